"""The explanations that name another weight. Importing this module imports NumPy."""

from bisect import bisect_left
from collections.abc import Hashable
from functools import cache, cached_property

import numpy as np

from protodump.analysis.graph.weight import Weight
from protodump.analysis.values.views import Values, boxes_for
from protodump.base.errors import Unreadable
from protodump.compare.changes.change import Place
from protodump.compare.changes.difference import Difference
from protodump.compare.deltas import Explanation, Happening, NumbersMoved
from protodump.compare.explaining.own_values import Case, unrelated
from protodump.compare.grouping.naming import label_of
from protodump.compare.weights.pairing import Pairing
from protodump.compare.weights.transposing import exact_transposition

_MOST_TRIED, _LEAST_COUNT = 4, 4
_NEAR = 1e-5


def _key(values: Values) -> Hashable:
    """No transposition moves the first value or the last."""
    try:
        ends = [range(1)] * len(values.shape), [range(size - 1, size) for size in values.shape]
        return values.count, *(values.read(box).item() for box in ends)
    except Unreadable:
        return values


def _are_equal(one: Values, other: Values) -> bool:
    one, other = one.squeezed(), other.squeezed()
    is_equal = one.shape == other.shape and all(
        np.array_equal(one.read(b), other.read(b)) for b in boxes_for(one, other)
    )
    return is_equal or exact_transposition(one, other) is not None


class Twins:
    def __init__(
        self, pairing: Pairing, moved: dict[Difference, NumbersMoved], places: dict[Difference, Place]
    ) -> None:
        self._pairing, self._places = pairing, places
        # Measuring gave each one's norm, so most candidates are ruled out without a read.
        self._differences = sorted(moved, key=lambda each: moved[each].old_l2)
        self._old_norms = [moved[each].old_l2 for each in self._differences]
        self._key = cache(_key)
        self._kept: dict[int, dict[Hashable, list[tuple[Weight, Weight]]]] = {}

    def of(self, difference: Difference, case: Case) -> Explanation | None:
        # Only an edit of most values can have come from elsewhere.
        if case.old.count < _LEAST_COUNT or case.is_converted or 2 * case.delta.changed <= case.old.count:
            return None
        first, last = (bisect_left(self._old_norms, case.delta.new_l2 * each) for each in (1 - _NEAR, 1 + _NEAR))
        for other in self._differences[first : min(last, first + _MOST_TRIED)]:
            if other is difference or not other.values or self._key(other.values[0]) != self._key(case.new):
                continue
            if _are_equal(other.values[0], case.new):
                is_mutual = _are_equal(other.values[1], case.old)
                return Explanation(
                    cause=Happening.TRADED if is_mutual else Happening.COPIED, other=self._places[other].label
                )
        rivals = self._by_new_values(case.new.count).get(_key(case.new), ()) if unrelated(case) else ()
        for old, new in [pair for pair in rivals if pair[0] is not difference.weights[0]][:_MOST_TRIED]:
            was_tied = old.has_numbers() and _key(old.real_values()) == _key(case.old)
            if not was_tied and _are_equal(new.real_values(), case.new):
                return Explanation(cause=Happening.TIED, other=label_of(self._pairing.old, old))
        return None

    def _by_new_values(self, count: int) -> dict[Hashable, list[tuple[Weight, Weight]]]:
        if count not in self._kept:
            found = self._kept[count] = {}
            for old, new in self._by_count.get(count, ()):
                if new.has_numbers():
                    found.setdefault(_key(new.real_values()), []).append((old, new))
        return self._kept[count]

    @cached_property
    def _by_count(self) -> dict[int, list[tuple[Weight, Weight]]]:
        found: dict[int, list[tuple[Weight, Weight]]] = {}
        for old, new in self._pairing.weights:
            found.setdefault(new.tensor.count, []).append((old, new))
        return found
