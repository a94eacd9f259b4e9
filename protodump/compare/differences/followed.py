"""Compare the weights that were followed through a rewrite, and name those that could not be."""

from collections.abc import Container, Hashable
from dataclasses import replace
from functools import partial

from protodump.analysis.analysis import Analysis
from protodump.analysis.weights import Weight
from protodump.base.errors import Unreadable
from protodump.compare.changes import Aspect, Kind, Needed, NotCompared, Unquoted
from protodump.compare.deltas import NumbersMoved
from protodump.compare.differences.bounds import bound_of, within_bound
from protodump.compare.differences.findings import Findings, Target, lone_target, weight_target
from protodump.compare.differences.stored import unread
from protodump.compare.differences.tensors import is_of_unknown_scale, tolerance_for
from protodump.compare.pairing.links import Link
from protodump.compare.pairing.result import Pairing
from protodump.compare.policy.names import tensor_names
from protodump.compare.policy.rules import Policy
from protodump.compare.rewrites import Rewrite
from protodump.model import dtypes
from protodump.model.categories import Category

_UNFOLLOWED = "a rewrite removes some weights and adds others, and these could not be followed"
_HALF_FOLDED = "the other weights of its node were folded, and this one was not found again"


def compare_followed(pairing: Pairing, policy: Policy) -> Findings:
    findings = Findings()
    # A weight with several users is followed once for each.
    for link in {_key(each): each for each in pairing.followed.links}.values():
        target = _target(pairing, link, link.old.weight, link.new.weight)
        findings.take(within_bound(pairing, policy, target, partial(_compare_link, pairing, link, target)))
    return findings


def _compare_link(pairing: Pairing, link: Link, target: Target, policy: Policy) -> Findings:
    if Category.WEIGHTS in policy.ignore:
        return Findings(unexamined=1)
    findings = Findings()
    try:
        _compare(findings, pairing, policy, link, target)
    except Unreadable as error:
        findings.not_compared += unread(link.old.weight.tensor, link.new.weight.tensor, Category.WEIGHTS, error)
    return findings


def _key(link: Link) -> Hashable:
    old, new = link.old, link.new
    is_simple = not (old.whole or new.whole or old.folded_nodes or new.folded_nodes)
    sources = [tuple(weight for weight, _ in form.sources) for form in (old, new)]
    return (*sources, old.constant_nodes, new.constant_nodes, link.order) if is_simple else link


def _target(pairing: Pairing, link: Link, old: Weight, new: Weight) -> Target:
    before, after = link.old.user, link.new.user
    users = [(before, pairing.forward.get(before), link.old.slot), (pairing.backward.get(after), after, link.new.slot)]
    return weight_target(old, new, list(dict.fromkeys(users[:: -1 if link.is_new_side_written else 1])))


def _is_skipped(pairing: Pairing, policy: Policy, target: Target) -> bool:
    return policy.has_patterns and policy.skips_tensor(*tensor_names(pairing, target.weights, target.sites))


def _compare(findings: Findings, pairing: Pairing, policy: Policy, link: Link, target: Target) -> None:
    old, new = link.old_values, link.new_values
    # A fill is named after its shape.
    stored = [
        each.values.dtype if each.weight.is_setting else each.weight.tensor.dtype for each in (link.old, link.new)
    ]
    delta = _measured(link, policy) if link.old.has_numbers and link.new.has_numbers else None
    is_quantized = new.is_dequantized and not old.is_dequantized
    is_cast = old.dtype != new.dtype and not old.is_dequantized
    differs = delta is None or delta.changed > 0
    is_narrowed = delta is None or dtypes.facts(stored[1]).bits <= dtypes.facts(stored[0]).bits
    if stored[0] != stored[1] and (is_quantized or is_cast or (differs and is_narrowed)):
        change = findings.add(Category.WEIGHTS, Kind.CHANGED, target, Aspect.DTYPE, *map(Unquoted, stored))
    elif delta is None:
        findings.not_compared += _without_numbers(link)
        return
    elif differs:
        change = findings.add(Category.WEIGHTS, Kind.CHANGED, _where_it_moved(pairing, link, delta) or target)
    else:
        findings.tolerated += bool(delta.moved_l2)
        change = None
    findings.weights_compared += 1
    findings.followed[link] = change is None and not (delta and delta.moved_l2)
    if change and delta:
        written = new if link.is_new_side_written else old
        place = None if delta.max_at is None else written.locate(delta.max_at)[1]
        change.delta, change.values = replace(delta, max_at=place, transposed=_stored_order(link)), (old, new)
    if change:
        change.link = link


def _measured(link: Link, policy: Policy) -> NumbersMoved | None:
    from protodump.compare.measure import measure_in_place

    old, new = link.old_values, link.new_values
    # A quantized weight rounds where it is first turned into real numbers.
    is_rounded = old.is_computed or new.is_computed or old.is_dequantized
    delta = measure_in_place(old, new, tolerance_for(policy, link.old.weight, link.new.weight), is_rounded=is_rounded)
    return None if delta.changed and is_of_unknown_scale(old, new) else delta


def _stored_order(link: Link) -> list[int] | None:
    """Of the stored axes, where the two tensors have the same but for their order."""
    old, new = link.old.weight.real_shape, link.new.weight.real_shape
    if not link.order or link.old.constant_nodes or link.old.whole or link.new.whole or sorted(old) != sorted(new):
        return None
    long_axes = [axis for axis, size in enumerate(old) if size != 1]
    moved = iter(long_axes[axis] for axis in link.order)
    return (
        [axis if size == 1 else next(moved) for axis, size in enumerate(old)]
        if len(long_axes) == len(link.order)
        else None
    )


def _where_it_moved(pairing: Pairing, link: Link, delta: NumbersMoved) -> Target | None:
    """A form may be made of several weights side by side."""
    if delta.max_at is None:
        return None
    sides = (link.old, link.old_values), (link.new, link.new_values)
    tensors = [values.locate(delta.max_at)[0] for _, values in sides]
    old, new = (
        next((weight for weight, _ in form.sources if weight.tensor is tensor), form.weight)
        if not form.folded_nodes
        else form.weight
        for (form, _), tensor in zip(sides, tensors, strict=True)
    )
    return _target(pairing, link, old, new)


def _without_numbers(link: Link) -> list[NotCompared]:
    found = []
    for side, form in (("old", link.old), ("new", link.new)):
        for weight in (weight for weight, _ in form.sources if not weight.has_numbers()):
            cause = "only its digest is kept" if weight.tensor.has_only_digest else "it holds no numbers"
            found.append(NotCompared(side, weight.name, f"it was {link.step} in a rewrite, and {cause}"))
    return found or [NotCompared("new", link.new.weight.name, _UNFOLLOWED)]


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
