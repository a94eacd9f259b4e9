"""Count the NaNs and infinities that the new model has and the old one had not."""

import math
from collections import Counter
from typing import Any

from protodump.analysis.weights import Weight
from protodump.base.errors import Unreadable
from protodump.compare.changes import Change, Kind, Subject
from protodump.compare.deltas import Measured, NumbersMoved
from protodump.model import dtypes
from protodump.model.categories import Category


def new_non_finite(change: Change) -> Counter[str]:
    """By the words "NaN" and "Inf"."""
    if isinstance(change.delta, NumbersMoved):
        return +Counter(NaN=change.delta.new_nan or 0, Inf=change.delta.new_inf or 0)
    if change.category == Category.ATTRIBUTE or (change.category, change.subject) == (Category.WEIGHTS, Subject.NODE):
        return _among(change.after) - _among(change.before)
    return change.non_finite or Counter()


def _among(values: Any) -> Counter[str]:
    numbers = [each for each in (values if isinstance(values, list) else [values]) if isinstance(each, float)]
    return Counter("NaN" if math.isnan(each) else "Inf" for each in numbers if not math.isfinite(each))


def count_new_non_finite(changes: list[Change]) -> None:
    """For the weights that were added, resized or otherwise not set against old values one by one."""
    measured = {change.weights[1] for change in changes if isinstance(change.delta, Measured)}
    removed: Counter[str] | None = None
    for change in changes:
        old, new = change.weights
        is_about_values = change.kind == Kind.ADDED or change.category in (Category.SHAPE, Category.WEIGHTS)
        if new is None or new in measured or not is_about_values or not (found := _in_weight(new)):
            continue
        measured.add(new)
        if old is None and removed is None:
            gone = (each.weights[0] for each in changes if each.kind == Kind.REMOVED)
            removed = sum(map(_in_weight, gone), Counter())
        change.non_finite = found - (_in_weight(old) if old else removed or Counter())


def _in_weight(weight: Weight | None) -> Counter[str]:
    if weight is None or weight.is_setting or dtypes.facts(weight.tensor.real.dtype).kind not in ("float", "complex"):
        return Counter()
    from protodump.analysis.statistics import count_non_finite

    try:
        return count_non_finite(weight.tensor.real) if weight.has_numbers() else Counter()
    except Unreadable:
        # That it cannot be read is reported on its own.
        return Counter()
