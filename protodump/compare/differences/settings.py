"""Compare two constants that act as attributes."""

import struct
from typing import Any

from protodump.compare.changes.difference import Aspect, Kind, Target, Unquoted
from protodump.compare.differences.findings import Findings
from protodump.compare.differences.stored import first_difference, report_if_different
from protodump.model import dtypes
from protodump.model.categories import Category
from protodump.model.tensor import Tensor
from protodump.model.text import decode, small_values, tensor_text


def compare_setting(findings: Findings, target: Target, old: Tensor, new: Tensor) -> None:
    if first_difference(old, new) is None and old.type == new.type:
        return
    if old.dtype != new.dtype and old.shape == new.shape and _is_cast(old, new):
        report_if_different(findings, Category.ATTRIBUTE, target, Aspect.DTYPE, old.dtype, new.dtype)
        return
    before, after = small_values(old), small_values(new)
    values_show_it = None not in (before, after) and repr(before) != repr(after) and len(old.shape) <= 1
    if old.dtype != new.dtype or not values_show_it:
        before, after = Unquoted(tensor_text(old)), Unquoted(tensor_text(new))
    findings.add(Category.ATTRIBUTE, Kind.CHANGED, target, Aspect.VALUE, _as_text(before), _as_text(after))


def _as_text(values: Any) -> Any:
    if isinstance(values, list):
        return [_as_text(each) for each in values]
    return decode(values) if isinstance(values, bytes) else values


def _is_cast(old: Tensor, new: Tensor) -> bool:
    """Whether the values are the same but for rounding."""
    if small_values(old) is None or small_values(new) is None:
        return False
    old_values, new_values = old.values() or [], new.values() or []
    narrow = min((old, new), key=lambda tensor: dtypes.facts(tensor.dtype).bits).dtype
    if narrow not in ("float16", "float32"):
        return old_values == new_values
    layout = f"<{len(old_values)}{dtypes.facts(narrow).struct_code}"
    try:
        return struct.pack(layout, *old_values) == struct.pack(layout, *new_values)
    except (struct.error, OverflowError):
        return False
