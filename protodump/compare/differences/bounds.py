"""Hold each weight to its bound: `--frozen`, or `--max-error`. A broken bound fails, whatever else the policy says."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from protodump.analysis.graph.layers import is_named_number
from protodump.analysis.graph.weight import Weight
from protodump.compare.changes.difference import Aspect, Bound, Difference, Site, Target
from protodump.compare.changes.not_compared import Needed, NotCompared
from protodump.compare.deltas import Measured, NumbersMoved, Resized
from protodump.compare.differences.findings import Findings
from protodump.compare.nodes.paired_nodes import Sides
from protodump.compare.policy.names import layer_names, tensor_names
from protodump.compare.policy.patterns import last_match, matches_any
from protodump.compare.policy.rules import Policy
from protodump.compare.weights.pairing import Pairing
from protodump.model.categories import Category

FROZEN = Bound(None)


def bound_by_names(policy: Policy, names: Sequence[str]) -> Bound | None:
    if last_match(names, policy.frozen):
        return FROZEN
    pattern, most = next((each for each in reversed(policy.max_error) if matches_any(names, each[0])), ("!", 0))
    if pattern.startswith("!"):
        return None
    return Bound(0.0, allows_rounding=True) if isinstance(most, str) else Bound(most)


def bound_of(sides: Sides, policy: Policy, weights: Sequence[Weight | None], sites: list[Site]) -> Bound | None:
    """A scale can be frozen, but has no error of its own: its weight has that."""
    present = [(side, each) for side, each in zip((sides.old, sides.new), weights, strict=True) if each]
    if not policy.has_bounds or all(each.is_setting and not is_named_number(each) for _, each in present):
        return None
    names, users = tensor_names(sides, weights, sites)
    # A weight that several layers share is frozen with any of them.
    own = (name for side, each in present for name in layer_names(side.layers.of_weight(each)))
    bound = bound_by_names(policy, [*names, *own])
    if bound == FROZEN:
        return bound
    is_parameter = any(side.is_parameter(each) or is_named_number(each) for side, each in present)
    return bound if is_parameter and not policy.skips_tensor(names, users) else None


def within_bound(
    sides: Sides, policy: Policy, target: Target, compare: Callable[[Policy], Findings], bound: Bound | None
) -> Findings:
    """Compare one weight, under the policy that its bound calls for."""
    if bound is None:
        is_skipped = policy.has_patterns and policy.skips_tensor(*tensor_names(sides, target.weights, target.sites))
        return Findings(unexamined=1) if is_skipped else _noting_if_equal(target, compare(policy))
    weights = [each for each in target.weights if each]
    # Against a digest, an error cannot be measured, and a tolerance has that said.
    needs_units = any(each.quantizations or (each.tensor.has_only_digest and bound != FROZEN) for each in weights)
    found = held_to(
        bound, compare(policy_under(bound, policy, needs_units)), all(each.has_real_units() for each in weights)
    )
    if bound != FROZEN and any(isinstance(each.delta, Resized) and each.delta.removed for each in found.differences):
        found.not_compared.append(
            Needed("old", weights[0].name, "part of it was removed, so it has no error to measure")
        )
    return _noting_if_equal(target, found)


def _noting_if_equal(target: Target, found: Findings) -> Findings:
    if not (found.differences or found.not_compared or found.tolerated or found.unexamined):
        found.equal_weights.append(target.weights)
    return found


def policy_under(bound: Bound, policy: Policy, needs_units: bool = False) -> Policy:
    """Any tolerance, even of zero, has quantized weights compared in real units."""
    reading = replace(policy, ignore=policy.ignore - {Category.WEIGHTS})
    if bound == FROZEN:
        return replace(reading, atol=0.0 if needs_units else None, rtol=None)
    return replace(reading, atol=policy.atol or 0.0) if needs_units else reading


def held_to(bound: Bound, found: Findings, has_real_units: bool = True) -> Findings:
    kept, passed = [], []
    for difference in found.differences:
        is_number = difference.field is Aspect.VALUE and type(difference.before) is type(difference.after) is float
        if (difference.category == Category.WEIGHTS or is_number) and has_real_units and _passes(bound, difference):
            passed.append(difference)
            continue
        is_turned = isinstance(difference.delta, Measured) and not difference.delta.changed
        if difference.category == Category.WEIGHTS or is_number or (bound == FROZEN and not is_turned):
            kept.append(replace(difference, broken_bound=bound))
        else:
            kept.append(difference)
    return replace(
        found,
        differences=kept,
        not_compared=[Needed(*part) for part in found.not_compared],
        tolerated=found.tolerated + len(passed),
        within_bounds=passed,
    )


def _passes(bound: Bound, difference: Difference) -> bool:
    delta = difference.delta
    if bound.relative_l2 is not None and type(difference.before) is type(difference.after) is float:
        return abs(difference.after - difference.before) <= bound.relative_l2 * abs(difference.before) < math.inf
    if bound.relative_l2 is None or not isinstance(delta, NumbersMoved):
        return False
    if bound.allows_rounding:
        return bool(delta.rounding)
    # The norms are those of the finite values.
    return delta.relative_l2 <= bound.relative_l2 and math.isfinite(delta.max_abs)


def bound_of_removed(pairing: Pairing, policy: Policy, target: Target) -> Bound | None:
    """An optimizer may drop a bias of zeros, positions, or what nothing reads."""
    old = target.weights[0]
    assert old is not None
    bound = bound_of(pairing, policy, target.weights, target.sites)
    is_idle = old.constant is not None and (not old.uses or old.tensor.dtype in ("int64", "bool"))
    if bound is None or is_idle or not pairing.old.is_parameter(old) or pairing.old.does_nothing(old):
        return None
    return bound


def behind_new_arithmetic(pairing: Pairing, policy: Policy, target: Target) -> list[NotCompared]:
    """An unchanged weight that new nodes work on, in a way that could not be followed."""
    new, side = target.weights[1], pairing.new
    if not policy.has_bounds or new is None or not side.is_parameter(new) or new in pairing.followed.absorbed:
        return []
    users = [user for user, _ in new.uses if user in side.plumbing and user not in pairing.backward]
    users = [each for each in users if not (side.ops.only_casts(each) or side.ops.reads_only_shape(each))]
    if not users or bound_of(pairing, policy, target.weights, target.sites) is None:
        return []
    return [
        Needed(
            "new", new.name, "new nodes change it before it is used, and their result cannot be computed without a run"
        )
    ]
