"""The explanations that need only the weight itself. Importing this module imports NumPy.

Each is first tried on the figures that measuring gave, or on a corner. Only one that survives that reads the rest.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from protodump.analysis.values.derived_views import rounded_to
from protodump.analysis.values.views import Box, Values, boxes_for, tiles
from protodump.compare.deltas import Explanation, Happening, NumbersMoved
from protodump.compare.weights.measuring import PRECISIONS
from protodump.compare.weights.moved_slices import slice_keys, stretches_of
from protodump.compare.weights.transposing import exact_transposition
from protodump.model import dtypes
from protodump.model.widening import Array

_MANY = 1 << 16
_CORNER = 256
_ROUNDING_STEPS = 8
_LEAST_JUDGED = 16


class Case(NamedTuple):
    old: Values
    new: Values
    delta: NumbersMoved
    is_converted: bool

    @property
    def precision(self) -> float:
        return max(PRECISIONS.get(each.dtype, (0.0,))[0] for each in (self.old, self.new))

    @property
    def typical(self) -> float:
        return self.delta.old_l2 / math.sqrt(self.old.count)

    def pieces(self) -> Iterator[tuple[Box, Array, Array]]:
        """A corner, and then the whole."""
        for boxes in ([next(tiles(self.old.shape, _CORNER))], boxes_for(self.old, self.new)):
            yield from ((box, self.old.read(box), self.new.read(box)) for box in boxes)

    def always(self, holds: Callable[[Array, Array], Array]) -> bool:
        return all(holds(old, new).all() for _, old, new in self.pieces())


def are_real(*values: Values) -> bool:
    return all(each.is_dequantized or dtypes.facts(each.dtype).kind == "float" for each in values)


@np.errstate(all="ignore")
def exactly(case: Case) -> Explanation | None:
    tests = [_zeroed] if case.is_converted else [_transposed, _rounding, _narrowed, _zeroed, _permuted, _scaled]
    return next(filter(None, (test(case) for test in tests)), None)


def _keeps_its_norm(delta: NumbersMoved) -> bool:
    return delta.changed > 1 and math.isclose(delta.old_l2, delta.new_l2, rel_tol=1e-4)


def _transposed(case: Case) -> Explanation | None:
    is_transposed = _keeps_its_norm(case.delta) and exact_transposition(case.old, case.new)
    return Explanation(cause=Happening.TRANSPOSED) if is_transposed else None


def _rounding(case: Case) -> Explanation | None:
    """Two tools did the same arithmetic in another order."""
    delta, allowed = case.delta, _ROUNDING_STEPS * case.precision
    largest = max(case.typical, *map(abs, delta.max_values or [0]))
    # In a narrow float, a few steps are a real change.
    is_rounding = 0 < delta.relative_l2 <= min(allowed, 1e-5) and delta.max_abs <= allowed * largest
    return Explanation(cause=Happening.ROUNDING) if is_rounding else None


def _narrowed(case: Case) -> Explanation | None:
    for dtype in ("bfloat16", "float16"):
        is_near = 0 < case.delta.relative_l2 <= PRECISIONS[dtype][0]
        if is_near and case.always(lambda old, new: rounded_to(old, dtype) == new):  # noqa: B023
            return Explanation(cause=Happening.NARROWED, dtype=dtype)
    return None


def _zeroed(case: Case) -> Explanation | None:
    if not case.delta.new_l2 and case.delta.old_l2:
        return Explanation(cause=Happening.ZEROED, everywhere=True)
    if case.is_converted or case.delta.changed < 2 or (case.delta.max_values or [1])[-1] != 0:
        return None
    shape = case.old.shape
    moved, alive = ([np.zeros(size, bool) for size in shape] for _ in range(2))
    for box, old, new in case.pieces():
        differs = ~np.isclose(old, new, 1e-5, 0) if case.old.is_computed else old != new
        if (differs & (new != 0)).any():
            return None
        for axis, span in enumerate(box):
            others = tuple(at for at in range(len(shape)) if at != axis)
            moved[axis][span.start : span.stop] |= differs.any(others)
            alive[axis][span.start : span.stop] |= new.any(others)
    axis = next((at for at in range(len(shape)) if not (moved[at] & alive[at]).any()), -1)
    if axis < 0:
        return Explanation(cause=Happening.ZEROED)
    return Explanation(cause=Happening.ZEROED, axis=axis, stretches=stretches_of(np.flatnonzero(moved[axis])))


def _permuted(case: Case) -> Explanation | None:
    sides = case.old, case.new
    # Two values that trade places move as far as they lie apart.
    if not _keeps_its_norm(case.delta) or case.delta.max_abs < 1e-2 * case.typical or not case.old.shape:
        return None
    # A fine-tuned matrix may keep its norm too, and is costly to hash.
    if case.delta.changed > _MANY and case.delta.moved_l2 < 0.1 * case.typical * math.sqrt(case.delta.changed):
        return None
    if len({int(slice_keys(each, 0, is_ordered=False).sum()) for each in sides}) > 1:
        return None
    for axis in range(len(case.old.shape)):
        if np.array_equal(np.sort(slice_keys(case.old, axis)), np.sort(slice_keys(case.new, axis))):
            return Explanation(cause=Happening.PERMUTED, axis=axis)
    return Explanation(cause=Happening.PERMUTED)


def _scaled(case: Case) -> Explanation | None:
    old, new = case.delta.max_values or (0, 0)
    factor = new / old if old and case.delta.changed > 1 else math.nan
    if not math.isclose(abs(factor - 1), case.delta.relative_l2, rel_tol=1e-2) or abs(factor - 1) < 1e-3:
        return None
    is_scaled = case.always(lambda old, new: np.isclose(new, old * factor, max(1e-5, 2 * case.precision), 1e-30))
    return Explanation(cause=Happening.SCALED, factor=float(f"{factor:.4g}")) if is_scaled else None


def unrelated(case: Case) -> Explanation | None:
    """At right angles to the old, as two random draws are."""
    old, new, moved = case.delta.old_l2, case.delta.new_l2, case.delta.moved_l2
    if case.old.count < _LEAST_JUDGED or not (0 < old < 1e150 and 0 < new < 1e150 and old * new):
        return None
    cosine = (old * old + new * new - moved * moved) / (2 * old * new)
    is_unrelated = abs(cosine) < min(0.4, max(0.1, 3 / math.sqrt(case.old.count)))
    return Explanation(cause=Happening.UNRELATED) if is_unrelated and 2 * case.delta.changed > case.old.count else None
