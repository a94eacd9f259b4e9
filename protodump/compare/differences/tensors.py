"""Compare the values of two weights that stand for each other: as a setting, or as learned values."""

from dataclasses import replace
from typing import TYPE_CHECKING

from protodump.analysis.weights import Weight
from protodump.base.errors import Unreadable
from protodump.compare.changes import Aspect, Kind, NotCompared, Unquoted
from protodump.compare.deltas import AlsoTransposed, Measured, StringsChanged, is_only_transposed
from protodump.compare.differences.findings import Findings, Target
from protodump.compare.differences.settings import compare_setting
from protodump.compare.differences.stored import first_difference, report_if_different, report_shape, unread
from protodump.compare.policy.rules import Policy, Tolerance
from protodump.model import dtypes
from protodump.model.blob import Missing, OnlyDigest
from protodump.model.categories import Category
from protodump.model.tensor import Tensor
from protodump.model.text import small_values, tensor_text

if TYPE_CHECKING:
    from protodump.analysis.values import Values

_RESIZED = "it has another number of values, and they cannot be lined up with the old ones"


def compare_values(findings: Findings, policy: Policy, target: Target, old: Weight, new: Weight) -> None:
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
    else:
        try:
            _compare_learned(findings, target, old, new, tolerance_for(policy, old, new))
        except Unreadable as error:
            findings.not_compared += unread(old.tensor, new.tensor, Category.WEIGHTS, error)
            report_shape(findings, target, old.tensor, new.tensor)
            report_if_different(findings, Category.WEIGHTS, target, Aspect.DTYPE, old.tensor.dtype, new.tensor.dtype)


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


def _compare_learned(findings: Findings, target: Target, old: Weight, new: Weight, tolerance: Tolerance) -> None:
    before, after = old.tensor, new.tensor
    equal_bytes = first_difference(before, after) if before.count == after.count else 0
    findings.weights_compared += 1
    is_retyped = before.dtype != after.dtype
    # Under a tolerance a scale is not judged on its own, so the real values have to answer for it.
    if equal_bytes is None and not is_retyped and not (tolerance and _is_rescaled(old, new)):
        report_shape(findings, target, before, after)
        return

    values = _values(old, new, target, tolerance)
    if values and values[0][0].count != values[0][1].count:
        _compare_resized(findings, target, *values[0], tolerance)
        return
    delta = _measured(old, new, values, tolerance, equal_bytes or 0)
    only_transposed = is_only_transposed(delta) and not is_retyped
    also_transposed = AlsoTransposed(transposed=delta.transposed) if delta and delta.transposed else None
    report_shape(findings, target, before, after, delta if only_transposed else also_transposed)

    if is_retyped:
        change = findings.add(
            Category.WEIGHTS, Kind.CHANGED, target, Aspect.DTYPE, *map(Unquoted, (before.dtype, after.dtype))
        )
    elif before.shape != after.shape and only_transposed:
        return  # The change of shape says it all.
    elif before.count != after.count and delta is None:
        findings.not_compared.append(NotCompared("new", after.name, _RESIZED))
        return
    elif delta is None:
        _report_unmeasured(findings, target, old, new, tolerance)
        return
    elif tolerance and not delta.changed and not only_transposed:
        findings.tolerated += 1
        return
    else:
        change = findings.add(Category.WEIGHTS, Kind.CHANGED, target)
    change.delta = delta
    if delta and (not delta.transposed or (before.shape == after.shape and not is_retyped)):
        change.values = values[0][0], values[0][1].reshaped(values[0][0].shape)


def _values(old: Weight, new: Weight, target: Target, tolerance: Tolerance) -> "list[tuple[Values, Values]]":
    """Under each scale that has to be checked. Empty where the numbers cannot be had."""
    if not (old.has_numbers() and new.has_numbers()):
        return []
    if not _needs_real_units(old, new, tolerance):
        return [(old.stored_values(), new.stored_values())]
    # One shared weight against a copy of it has many scales, and the one that counts is that of the copy's user.
    if len(old.quantizations) != len(new.quantizations) and target.sites and target.used_by:
        slot, sides = target.used_by[0].get("input"), zip((old, new), target.sites[0], strict=True)
        before, after = (each.real_values(each.under.get((user, slot), 0) if user else 0) for each, user in sides)
        return [(before, after)]
    scales = range(min(len(old.quantizations), len(new.quantizations)) if tolerance else 0)
    return [(old.real_values(under), new.real_values(under)) for under in scales or [0]]


def _measured(
    old: Weight, new: Weight, values: "list[tuple[Values, Values]]", tolerance: Tolerance, equal_bytes: int
) -> Measured | None:
    """None where the values cannot be set against each other."""
    if not values:
        return None
    from protodump.compare.measure import measure

    # A loader takes a variable as it lies.
    is_read = bool(old.uses and new.uses) or not (old.constant or new.constant)
    delta = max((measure(*pair, tolerance, equal_bytes, is_read) for pair in values), key=lambda each: each.changed)
    return None if delta.changed and is_of_unknown_scale(*values[0]) else delta


def is_of_unknown_scale(old: "Values", new: "Values") -> bool:
    """Such integers say nothing of how far real values moved."""
    return {"float" if each.is_dequantized else dtypes.facts(each.dtype).kind for each in (old, new)} == {
        "float",
        "int",
    }


def _compare_resized(findings: Findings, target: Target, old: "Values", new: "Values", tolerance: Tolerance) -> None:
    """A change of shape, and the part that was kept."""
    from protodump.compare.measure import measure_in_place
    from protodump.compare.resizing import kept_part

    before, after = (each.tensor for each in target.weights if each)
    can_line_up = len(old.shape) == len(new.shape) and not is_of_unknown_scale(old, new)
    kept = kept_part(old, new) if can_line_up and old.count and new.count else None
    report_shape(findings, target, before, after, kept.delta if kept else None)
    delta = measure_in_place(kept.old, kept.new, tolerance) if kept else None
    if kept and delta and delta.max_at is not None:
        delta = replace(delta, max_at=kept.old.locate(delta.max_at)[1])
    if before.dtype != after.dtype:
        report_if_different(findings, Category.WEIGHTS, target, Aspect.DTYPE, before.dtype, after.dtype, delta)
    elif kept and delta and delta.changed:
        change = findings.add(Category.WEIGHTS, Kind.CHANGED, target)
        change.delta, change.values = delta, (kept.old, kept.new)
    elif delta and delta.moved_l2:
        findings.tolerated += 1
    elif not kept and old.count and new.count:
        findings.not_compared.append(NotCompared("new", after.name, _RESIZED))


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


def _report_unmeasured(findings: Findings, target: Target, old: Weight, new: Weight, tolerance: Tolerance) -> None:
    for side, tensor in (("old", old.tensor), ("new", new.tensor)):
        if tolerance is not None and isinstance(tensor.data, OnlyDigest):
            reason = f"its digest differs, and a tolerance needs the values, which {tensor.data.keeper} lacks"
            findings.not_compared.append(NotCompared(side, tensor.name, reason))
            return
    shown = Unquoted(tensor_text(old.tensor)), Unquoted(tensor_text(new.tensor))
    change = findings.add(Category.WEIGHTS, Kind.CHANGED, target, Aspect.VALUE, *shown)
    change.delta = _changed_strings(old.tensor, new.tensor)


def _changed_strings(old: Tensor, new: Tensor) -> StringsChanged | None:
    if old.dtype != "string" or old.shape != new.shape or any(isinstance(t.data, Missing | None) for t in (old, new)):
        return None
    pairs = enumerate(zip(old.strings(), new.strings(), strict=False))
    differing = [index for index, (before, after) in pairs if before != after]
    return StringsChanged(changed=len(differing), total=old.count, first_at=differing[0]) if differing else None
