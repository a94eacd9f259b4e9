"""Count the NaNs and infinities that the new model has and the old one had not."""

import math
from collections import Counter
from typing import Any

from protodump.analysis.graph.weight import Weight
from protodump.base.errors import Unreadable
from protodump.compare.changes.difference import Difference, Kind, Subject
from protodump.compare.deltas import Measured, NumbersMoved
from protodump.model import dtypes
from protodump.model.categories import Category


def new_non_finite(differences: list[Difference], may_read: bool) -> dict[Difference, Counter[str]]:
    """By the words "NaN" and "Inf", for those that have any. With `may_read`, also in unmeasured weights."""
    found = _in_unmeasured(differences) if may_read else {}
    for difference in differences:
        if isinstance(delta := difference.delta, NumbersMoved):
            found[difference] = +Counter(NaN=delta.new_nan or 0, Inf=delta.new_inf or 0)
        elif difference.category == Category.ATTRIBUTE or _is_learned_attribute(difference):
            found[difference] = _among(difference.after) - _among(difference.before)
    return {difference: counts for difference, counts in found.items() if counts}


def _is_learned_attribute(difference: Difference) -> bool:
    return difference.category == Category.WEIGHTS and difference.subject == Subject.NODE


def _among(values: Any) -> Counter[str]:
    numbers = [each for each in (values if isinstance(values, list) else [values]) if isinstance(each, float)]
    return Counter("NaN" if math.isnan(each) else "Inf" for each in numbers if not math.isfinite(each))


def _in_unmeasured(differences: list[Difference]) -> dict[Difference, Counter[str]]:
    """For the weights that were added, resized or otherwise not set against old values one by one."""
    measured = {difference.weights[1] for difference in differences if isinstance(difference.delta, Measured)}
    counted = {}
    removed: Counter[str] | None = None
    for difference in differences:
        old, new = difference.weights
        is_about_values = difference.kind == Kind.ADDED or difference.category in (Category.SHAPE, Category.WEIGHTS)
        if new is None or new in measured or not is_about_values or not (found := _in_weight(new)):
            continue
        measured.add(new)
        if old is None and removed is None:
            gone = (each.weights[0] for each in differences if each.kind == Kind.REMOVED)
            removed = sum(map(_in_weight, gone), Counter())
        counted[difference] = found - (_in_weight(old) if old else removed or Counter())
    return counted


def _in_weight(weight: Weight | None) -> Counter[str]:
    if weight is None or weight.is_setting or dtypes.facts(weight.tensor.real.dtype).kind not in ("float", "complex"):
        return Counter()
    from protodump.analysis.values.statistics import count_non_finite

    try:
        return count_non_finite(weight.tensor.real) if weight.has_numbers() else Counter()
    except Unreadable:
        # That it cannot be read is reported on its own.
        return Counter()
