"""Hold each weight to its bound: `--frozen`, or `--max-error`. A broken bound fails, whatever else the policy says."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from protodump.analysis.weights import Weight
from protodump.compare.changes import Bound, Change, Kind, Needed, Site
from protodump.compare.deltas import Measured, NumbersMoved
from protodump.compare.differences.findings import Findings, Target
from protodump.compare.pairing.result import Pairing
from protodump.compare.policy.names import layer_names, tensor_names
from protodump.compare.policy.patterns import last_match, matches_any
from protodump.compare.policy.rules import Policy
from protodump.model.categories import Category

_FROZEN = Bound(None)


def bound_by_names(policy: Policy, names: Sequence[str]) -> Bound | None:
    if last_match(names, policy.frozen):
        return _FROZEN
    pattern, most = next((each for each in reversed(policy.max_error) if matches_any(names, each[0])), ("!", 0))
    return None if pattern.startswith("!") else Bound(most)


def bound_of(pairing: Pairing, policy: Policy, weights: Sequence[Weight | None], sites: list[Site]) -> Bound | None:
    """Settings have none. A scale can be frozen, but has no error of its own: its weight has that."""
    sides = [(side, each) for side, each in zip((pairing.old, pairing.new), weights, strict=True) if each]
    if not policy.has_bounds or all(each.is_setting for _, each in sides):
        return None
    names, users = tensor_names(pairing, weights, sites)
    # A weight that several layers share is frozen with any of them.
    own = (name for side, each in sides for name in layer_names(side.layers.of_weight(each)))
    bound = bound_by_names(policy, [*names, *own])
    if bound == _FROZEN:
        return bound
    is_parameter = any(side.is_parameter(each) for side, each in sides)
    return bound if is_parameter and not policy.skips_tensor(names, users) else None


def within_bound(pairing: Pairing, policy: Policy, target: Target, compare: Callable[[Policy], Findings]) -> Findings:
    """Compare one weight, under the policy that its bound calls for."""
    bound = bound_of(pairing, policy, target.weights, target.sites)
    if bound is None:
        is_skipped = policy.has_patterns and policy.skips_tensor(*tensor_names(pairing, target.weights, target.sites))
        return Findings(unexamined=1) if is_skipped else compare(policy)
    weights = [each for each in target.weights if each]
    found = compare(policy_under(bound, policy, any(each.quantizations for each in weights)))
    return held_to(bound, found, all(each.has_real_units() for each in weights))


def policy_under(bound: Bound, policy: Policy, is_quantized: bool = False) -> Policy:
    """Any tolerance, even of zero, has quantized weights compared in real units."""
    reading = replace(policy, ignore=policy.ignore - {Category.WEIGHTS})
    if bound == _FROZEN:
        return replace(reading, atol=0.0 if is_quantized else None, rtol=None)
    return replace(reading, atol=policy.atol or 0.0) if is_quantized else reading


def held_to(bound: Bound, found: Findings, has_real_units: bool = True) -> Findings:
    kept = []
    for change in found.changes:
        if change.category == Category.WEIGHTS and has_real_units and _passes(bound, change):
            found.tolerated += 1
            continue
        is_turned = isinstance(change.delta, Measured) and not change.delta.changed
        if change.category == Category.WEIGHTS or (bound == _FROZEN and not is_turned):
            change.broken_bound = bound
        kept.append(change)
    return replace(found, changes=kept, not_compared=[Needed(*each) for each in found.not_compared])


def _passes(bound: Bound, change: Change) -> bool:
    delta = change.delta
    if bound.relative_l2 is None or not isinstance(delta, NumbersMoved):
        return False
    # The norms are those of the finite values.
    return delta.relative_l2 <= bound.relative_l2 and math.isfinite(delta.max_abs)


def mark_removed(pairing: Pairing, policy: Policy, change: Change) -> None:
    """An optimizer may drop a frozen bias of zeros."""
    old = change.weights[0]
    assert old is not None and change.kind == Kind.REMOVED
    is_frozen = bound_of(pairing, policy, change.weights, change.sites) == _FROZEN
    if is_frozen and pairing.old.is_parameter(old) and not pairing.old.does_nothing(old):
        change.broken_bound = _FROZEN
