"""Compare the values of two weights that stand for each other: as a setting, or as learned values."""

import contextlib
import math
from typing import TYPE_CHECKING

from protodump.analysis.graph.weight import Weight
from protodump.base.errors import Unreadable
from protodump.compare.changes.difference import Aspect, Kind, Target, Unquoted
from protodump.compare.changes.not_compared import NotCompared
from protodump.compare.deltas import AlsoTransposed, Delta, OnlyTransposed, StringsChanged
from protodump.compare.differences.findings import Findings
from protodump.compare.differences.numbers import LinedUp, compare_numbers, is_of_unknown_scale
from protodump.compare.differences.settings import compare_setting
from protodump.compare.differences.stored import first_difference, report_if_different, report_shape, unread
from protodump.compare.policy.rules import Policy
from protodump.compare.weights.tolerance import Tolerance
from protodump.model.blob import Missing, OnlyDigest
from protodump.model.categories import Category
from protodump.model.packing import is_not_read
from protodump.model.tensor import Tensor
from protodump.model.text import small_values, tensor_text

if TYPE_CHECKING:
    from protodump.analysis.values.views import Values

_RESIZED = "it has another number of values, and they cannot be lined up with the old ones"


def compare_values(target: Target, old: Weight, new: Weight, policy: Policy) -> Findings:
    findings = Findings()
    if old.is_setting or new.is_setting:
        try:
            compare_setting(findings, target, old.tensor, new.tensor)
        except Unreadable as error:
            findings.not_compared += unread(old.tensor, new.tensor, Category.ATTRIBUTE, error)
            report_if_different(findings, Category.ATTRIBUTE, target, Aspect.VALUE, old.tensor.type, new.tensor.type)
    elif _is_same_zero_point(old, new):
        report_if_different(findings, Category.ATTRIBUTE, target, Aspect.DTYPE, old.tensor.dtype, new.tensor.dtype)
    elif Category.WEIGHTS in policy.ignore:
        findings.unexamined += 1
        report_shape(findings, target, old.tensor, new.tensor)
    elif is_not_read(old.tensor) or is_not_read(new.tensor):
        findings = _compare_still_packed(old.tensor, new.tensor)
    else:
        try:
            findings = _compare_learned(target, old, new, tolerance_for(policy, old, new))
            findings.weights_compared = 1
        except Unreadable as error:
            findings.not_compared += unread(old.tensor, new.tensor, Category.WEIGHTS, error)
            report_shape(findings, target, old.tensor, new.tensor)
            report_if_different(findings, Category.WEIGHTS, target, Aspect.DTYPE, old.tensor.dtype, new.tensor.dtype)
    return findings


def _compare_still_packed(old: Tensor, new: Tensor) -> Findings:
    """Of a method that we cannot unpack, only equal bytes say anything."""
    with contextlib.suppress(Unreadable):
        if old.type == new.type and first_difference(old, new) is None:
            return Findings(weights_compared=1)
    side, tensor = ("new", new) if is_not_read(new) else ("old", old)
    reason = f"it is {tensor.dtype}"
    try:
        if tensor.coding and not tensor.has_only_digest:
            tensor.coding.decode()
    except Unreadable as error:
        reason = str(error)
    return Findings(not_compared=[NotCompared(side, tensor.name, reason)])


def _is_same_zero_point(old: Weight, new: Weight) -> bool:
    """A runtime may move an activation from int8 to uint8, which shifts its zero point by half the range."""
    if {old.tensor.dtype, new.tensor.dtype} != {"int8", "uint8"} or not (old.is_scale and new.is_scale):
        return False
    signed, unsigned = (small_values(each.tensor, 1) for each in sorted((old, new), key=lambda each: each.tensor.dtype))
    return isinstance(signed, int) and signed + 128 == unsigned


def tolerance_for(policy: Policy, old: Weight, new: Weight) -> Tolerance:
    """A tolerance is in real units, or does not apply."""
    if policy.tolerance is None or len(old.quantizations) != len(new.quantizations):
        return None
    return policy.tolerance if old.has_real_units() and new.has_real_units() else None


def _compare_learned(target: Target, old: Weight, new: Weight, tolerance: Tolerance) -> Findings:
    before, after = old.tensor, new.tensor
    same_bytes = first_difference(before, after) if before.count == after.count else 0
    is_retyped = before.dtype != after.dtype
    # Under a tolerance a scale is not judged on its own, so the real values have to answer for it.
    if same_bytes is None and not is_retyped and not (tolerance and _is_rescaled(old, new)):
        return _shape_change(target, before, after)

    values = _values(old, new, target, tolerance)
    pair = LinedUp(values, (before.dtype, after.dtype), is_retyped, bytes_differ=True, same_bytes=same_bytes or 0)
    if values and values[0].count != values[1].count:
        return _compare_resized(target, values, pair, tolerance)
    if values:
        # A node reads both alike, and a loader takes a variable as it lies.
        is_read = bool(old.uses and new.uses) or not (old.constant or new.constant)
        pair, is_only_moved = _with_transposition(pair, must_stay=is_read and values[0].shape == values[1].shape)
        if is_only_moved:
            return _only_transposed(
                target, before, after, OnlyTransposed(total=before.count, transposed=pair.transposed or [])
            )
    findings = compare_numbers(target, pair, tolerance) or _unmeasured(target, old, new, tolerance)
    also_transposed = AlsoTransposed(transposed=pair.transposed) if pair.transposed else None
    return _shape_change(target, before, after, also_transposed) + findings


def _with_transposition(pair: LinedUp, must_stay: bool) -> tuple[LinedUp, bool]:
    """And whether that is all that happened. With `must_stay`, a transposition changes what the model computes."""
    from protodump.compare.weights.lining_up import turned_back
    from protodump.compare.weights.transposing import exact_transposition, likely_transposition

    assert pair.values is not None
    old, new = pair.values
    if not (old.is_dequantized or new.is_dequantized or old.dtype != new.dtype):
        if order := exact_transposition(old, new):
            return pair._replace(transposed=list(order)), not must_stay
    elif not must_stay and (order := likely_transposition(old, new)):
        return pair._replace(values=(old, turned_back(new, order)), transposed=list(order), same_bytes=0), False
    return pair._replace(values=(old, new.reshaped(old.shape))), False


def _shape_change(target: Target, old: Tensor, new: Tensor, delta: Delta | None = None) -> Findings:
    findings = Findings()
    report_shape(findings, target, old, new, delta)
    return findings


def _only_transposed(target: Target, old: Tensor, new: Tensor, delta: OnlyTransposed) -> Findings:
    """A change of shape says it all, where there is one."""
    findings = _shape_change(target, old, new, delta)
    if not findings.differences:
        findings.add(Category.WEIGHTS, Kind.CHANGED, target, delta=delta)
    return findings


def _values(old: Weight, new: Weight, target: Target, tolerance: Tolerance) -> "tuple[Values, Values] | None":
    """Under the scale that counts. None where the numbers cannot be had."""
    if not (old.has_numbers() and new.has_numbers()):
        return None
    if not _needs_real_units(old, new, tolerance):
        return old.stored_values(), new.stored_values()
    # One shared weight against a copy of it has many scales, and the one that counts is that of the copy's user.
    if len(old.quantizations) != len(new.quantizations) and target.sites and target.used_by:
        slot, sides = target.used_by[0].get("input"), zip((old, new), target.sites[0], strict=True)
        before, after = (weight.real_values(weight.under.get((user, slot), 0) if user else 0) for weight, user in sides)
        return before, after
    if not tolerance or len(old.quantizations) < 2 or math.prod(old.real_shape) != math.prod(new.real_shape):
        return old.real_values(), new.real_values()
    from protodump.compare.weights.measuring import measure

    pairs = [(old.real_values(under), new.real_values(under)) for under in range(len(old.quantizations))]
    return max(pairs, key=lambda pair: measure(pair[0], pair[1], tolerance).changed)


def _compare_resized(target: Target, values: "tuple[Values, Values]", pair: LinedUp, tolerance: Tolerance) -> Findings:
    """A change of shape, and the part that was kept."""
    from protodump.compare.weights.resizing import kept_part

    old, new = values
    before, after = (weight.tensor for weight in target.weights if weight)
    can_line_up = len(old.shape) == len(new.shape) and not is_of_unknown_scale(old, new)
    kept = kept_part(old, new) if can_line_up and old.count and new.count else None
    findings = _shape_change(target, before, after, kept.delta if kept else None)
    pair = pair._replace(values=(kept.old, kept.new) if kept else None, bytes_differ=False, same_bytes=0)
    if compared := compare_numbers(target, pair, tolerance):
        findings.take(compared)
    elif old.count and new.count:
        findings.not_compared.append(NotCompared("new", after.name, _RESIZED))
    return findings


def _needs_real_units(old: Weight, new: Weight, tolerance: Tolerance) -> bool:
    """Stored integers are compared as they are while they mean the same, unless a tolerance asks for real units."""
    if old.tensor.dtype != new.tensor.dtype or old.tensor.coding or new.tensor.coding:
        return True
    before, after = old.quantization(), new.quantization()
    return bool(before and after and (tolerance or before.packing or after.packing or _is_rescaled(old, new)))


def _is_rescaled(old: Weight, new: Weight) -> bool:
    def digests(weight: Weight) -> list[str]:
        return [tensor.digest() for each in weight.quantizations for tensor in each.tensors]

    counts = len(old.quantizations), len(new.quantizations)
    return all(counts) and (counts[0] != counts[1] or digests(old) != digests(new))


def _unmeasured(target: Target, old: Weight, new: Weight, tolerance: Tolerance) -> Findings:
    if old.tensor.count != new.tensor.count:
        return Findings(not_compared=[NotCompared("new", new.name, _RESIZED)])
    for side, tensor in (("old", old.tensor), ("new", new.tensor)):
        if tolerance is not None and isinstance(tensor.data, OnlyDigest):
            reason = f"its digest differs, and a tolerance needs the values, which {tensor.data.keeper} lacks"
            return Findings(not_compared=[NotCompared(side, tensor.name, reason)])
    findings = Findings()
    shown = Unquoted(tensor_text(old.tensor)), Unquoted(tensor_text(new.tensor))
    findings.add(
        Category.WEIGHTS, Kind.CHANGED, target, Aspect.VALUE, *shown, delta=_changed_strings(old.tensor, new.tensor)
    )
    return findings


def _changed_strings(old: Tensor, new: Tensor) -> StringsChanged | None:
    if old.dtype != "string" or old.shape != new.shape or any(isinstance(t.data, Missing | None) for t in (old, new)):
        return None
    pairs = enumerate(zip(old.strings(), new.strings(), strict=False))
    differing = [index for index, (before, after) in pairs if before != after]
    return StringsChanged(changed=len(differing), total=old.count, first_at=differing[0]) if differing else None
