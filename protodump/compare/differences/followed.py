"""Compare the weights that were followed through a rewrite, and name those that could not be."""

from __future__ import annotations

from collections.abc import Container, Hashable
from functools import partial
from typing import TYPE_CHECKING

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.weight import Weight
from protodump.compare.changes.difference import Target
from protodump.compare.changes.not_compared import Needed, NotCompared
from protodump.compare.differences.bounds import bound_of
from protodump.compare.differences.findings import Findings, lone_target, weight_target
from protodump.compare.differences.linked import compare_link, lined_up
from protodump.compare.differences.numbers import LinedUp
from protodump.compare.grouping.rewrites import Rewrite
from protodump.compare.policy.names import tensor_names
from protodump.compare.policy.rules import Policy
from protodump.compare.weights.links import Link
from protodump.compare.weights.pairing import Pairing

if TYPE_CHECKING:
    from protodump.analysis.values.views import Values
    from protodump.analysis.weights.node_forms import NodeForm

_UNFOLLOWED = "a rewrite removes some weights and adds others, and these could not be followed"
_HALF_FOLDED = "the other weights of its node were folded, and this one was not found again"


def compare_followed(pairing: Pairing, policy: Policy) -> Findings:
    findings = Findings()
    # A weight with several users is followed once for each.
    for link in {_key(each): each for each in pairing.followed.links}.values():
        target = _target(pairing, link, link.old.weight, link.new.weight)
        findings.take(compare_link(pairing, policy, target, link, _lined_up(pairing, link)))
    return findings


def _lined_up(pairing: Pairing, link: Link[NodeForm]) -> LinedUp:
    pair, old, new = lined_up(link), link.old_values, link.new_values
    # A weight that is cast back before it is used reaches its node as it did.
    is_converted = not old.is_dequantized and (new.is_dequantized or old.dtype != new.dtype)
    return pair._replace(
        is_retyped=is_converted and pair.dtypes[0] != pair.dtypes[1],
        transposed=_stored_order(link),
        target_at=partial(_target_at, pairing, link),
    )


def _key(link: Link[NodeForm]) -> Hashable:
    old, new = link.old, link.new
    is_simple = not (old.whole or new.whole or old.folded_nodes or new.folded_nodes)
    return (old.weights, new.weights, old.constant_nodes, new.constant_nodes, link.order) if is_simple else link


def _target(pairing: Pairing, link: Link[NodeForm], old: Weight, new: Weight) -> Target:
    before, after = link.old.user, link.new.user
    users = [(before, pairing.forward.get(before), link.old.slot), (pairing.backward.get(after), after, link.new.slot)]
    if link.is_new_side_written:
        users.reverse()
    return weight_target(old, new, list(dict.fromkeys(users)))


def _is_skipped(pairing: Pairing, policy: Policy, target: Target) -> bool:
    return policy.has_patterns and policy.skips_tensor(*tensor_names(pairing, target.weights, target.sites))


def _stored_order(link: Link[NodeForm]) -> list[int] | None:
    """Of the stored axes, where the two tensors have the same but for their order."""
    old, new = link.old.weight.real_shape, link.new.weight.real_shape
    if not link.order or link.old.constant_nodes or link.old.whole or link.new.whole or sorted(old) != sorted(new):
        return None
    long_axes = [axis for axis, size in enumerate(old) if size != 1]
    if len(long_axes) != len(link.order):
        return None
    moved = iter(long_axes[axis] for axis in link.order)
    return [axis if size == 1 else next(moved) for axis, size in enumerate(old)]


def _target_at(pairing: Pairing, link: Link[NodeForm], index: list[int]) -> Target:
    """A form may be made of several weights side by side."""

    def weight_at(form: NodeForm, values: Values) -> Weight:
        if form.folded_nodes:
            return form.weight
        tensor = values.locate(index)[0]
        return next((weight for weight in form.weights if weight.tensor is tensor), form.weight)

    return _target(pairing, link, weight_at(link.old, link.old_values), weight_at(link.new, link.new_values))


def unfollowed(pairing: Pairing, policy: Policy, rewrites: list[Rewrite]) -> Findings:
    """Weights that are only added, or only removed, are a change of structure and no more."""
    left = {*pairing.removed_weights, *pairing.added_weights}
    parts = dict.fromkeys(pairing.followed.half_folded, _HALF_FOLDED)
    for rewrite in rewrites:
        sides = (pairing.old, rewrite.old_weights), (pairing.new, rewrite.new_weights)
        for sort in (_is_parameter, _is_activation_scale):
            olds, news = ([each for each in weights if each in left and sort(side, each)] for side, weights in sides)
            parts |= dict.fromkeys(olds + news if olds and news else [], _UNFOLLOWED)
    parts |= dict.fromkeys(_perhaps_moved(pairing, parts), _UNFOLLOWED)
    findings = Findings()
    for weight, reason in parts.items():
        is_old = pairing.side_of(weight.flow) is pairing.old
        target, part = lone_target(weight, is_old), NotCompared("old" if is_old else "new", weight.name, reason)
        if bound_of(pairing, policy, target.weights, target.sites) is not None:
            findings.not_compared.append(Needed(*part))
        elif not _is_skipped(pairing, policy, target):
            findings.not_compared.append(part)
    return findings


def _perhaps_moved(pairing: Pairing, listed: Container[Weight]) -> list[Weight]:
    """Where two like nodes were paired crosswise, a changed weight leaves one rewrite and joins another."""
    by_size: dict[int, tuple[list[Weight], list[Weight]]] = {}
    for at, (side, weights) in enumerate(
        ((pairing.old, pairing.removed_weights), (pairing.new, pairing.added_weights))
    ):
        for weight in weights:
            if weight.constant and weight.uses and weight not in listed and _is_parameter(side, weight):
                by_size.setdefault(weight.tensor.count, ([], []))[at].append(weight)

    def is_read_by_paired(weight: Weight) -> bool:
        return any(user in pairing.forward or user in pairing.backward for user, _ in weight.uses)

    rivals = (olds + news for olds, news in by_size.values() if olds and news)
    return [weight for weights in rivals if any(map(is_read_by_paired, weights)) for weight in weights]


def _is_parameter(side: Analysis, weight: Weight) -> bool:
    """Exporters each have their own tables of positions and masks."""
    return side.is_parameter(weight) and weight.tensor.dtype not in ("int64", "bool") and not side.does_nothing(weight)


def _is_activation_scale(side: Analysis, weight: Weight) -> bool:
    is_scale = not (weight.is_setting or side.is_parameter(weight) or weight.tensor in side.quantization_tensors)
    return is_scale and weight.tensor.dtype.startswith(("float", "bfloat"))
