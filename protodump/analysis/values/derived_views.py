"""Values made from several others, and read a box at a time as they are. Importing this module imports NumPy."""

import copy
import itertools
from collections.abc import Callable, Sequence

import numpy as np

from protodump.analysis.values.views import Box, Rounding, Stored, StoredValue, Values, View, boxes_for
from protodump.model import dtypes
from protodump.model.tensor import tensor_of
from protodump.model.types import Sizes
from protodump.model.widening import Array


class Listed(Stored):
    """A few integers that were worked out at once, such as a shape."""

    def __init__(self, values: Array, dtype: str = "int64") -> None:
        super().__init__(tensor_of("", dtype, values.shape, values.ravel().tolist()))


class Joined(Values):
    """Raises ValueError for parts that do not fit."""

    def __init__(self, parts: Sequence[Values], axis: int) -> None:
        first = parts[0]
        if len({(each.shape[:axis], each.shape[axis + 1 :], len(each.shape), each.dtype) for each in parts}) > 1:
            raise ValueError("the parts differ on another axis")
        self._parts, self._axis, self.dtype = parts, axis, first.dtype
        self._starts = [0, *itertools.accumulate(each.shape[axis] for each in parts)]
        self.shape = (*first.shape[:axis], self._starts[-1], *first.shape[axis + 1 :])
        self.is_dequantized = any(each.is_dequantized for each in parts)
        self.is_computed = any(each.is_computed for each in parts)
        self.reads_across_rows = any(each.reads_across_rows for each in parts)

    def read(self, box: Box) -> Array:
        axis, span, pieces = self._axis, box[self._axis], []
        for part, (start, stop) in zip(self._parts, itertools.pairwise(self._starts), strict=True):
            if own := range(max(span.start, start) - start, min(span.stop, stop) - start):
                pieces.append(part.read([*box[:axis], own, *box[axis + 1 :]]))
        return np.concatenate(pieces, axis)

    def locate(self, index: list[int]) -> StoredValue:
        axis = self._axis
        at = next(at for at, stop in enumerate(self._starts[1:]) if index[axis] < stop)
        return self._parts[at].locate([*index[:axis], index[axis] - self._starts[at], *index[axis + 1 :]])

    def parts(self) -> Sequence[Values]:
        return self._parts

    def with_parts(self, parts: Sequence[Values]) -> Values:
        joined = copy.copy(self)
        joined._parts = parts
        return joined

    def terms(self) -> Values:
        return Joined([each.terms() for each in self._parts], self._axis)

    def rounding(self) -> Rounding | None:
        roundings = list(filter(None, (part.rounding() for part in self._parts)))
        if len(roundings) < len(self._parts):
            return None
        steps = [Cast(rounding.steps, "float32") for rounding in roundings if rounding.steps]
        if len(steps) < len(roundings):
            return Rounding(band=max(rounding.band for rounding in roundings))
        return Rounding(Joined(steps, self._axis), clips=any(rounding.clips for rounding in roundings))


class Taken(View):
    """Some places of one axis."""

    def __init__(self, inner: Values, axis: int, places: Array) -> None:
        super().__init__(inner, (*inner.shape[:axis], len(places), *inner.shape[axis + 1 :]))
        self._axis, self._places = axis, places

    def read(self, box: Box) -> Array:
        axis, span = self._axis, box[self._axis]
        places = self._places[span.start : span.stop]
        # Places that lie far apart are read apart.
        runs = np.split(places, np.flatnonzero(np.abs(np.diff(places)) > len(places)) + 1)
        pieces = [
            self.inner.read([*box[:axis], range(int(run.min()), int(run.max()) + 1), *box[axis + 1 :]]).take(
                run - run.min(), axis
            )
            for run in runs
        ]
        return np.concatenate(pieces, axis)

    def locate(self, index: list[int]) -> StoredValue:
        axis = self._axis
        return self.inner.locate([*index[:axis], int(self._places[index[axis]]), *index[axis + 1 :]])


class Broadcast(View):
    """Raises ValueError for a shape that does not fit."""

    def __init__(self, inner: Values, shape: Sizes) -> None:
        super().__init__(inner, np.broadcast_shapes(inner.shape, shape))

    def read(self, box: Box) -> Array:
        own = box[len(box) - len(self.inner.shape) :]
        values = self.inner.read([range(1) if n == 1 else span for n, span in zip(self.inner.shape, own, strict=True)])
        return np.broadcast_to(values, [len(span) for span in box])

    def locate(self, index: list[int]) -> StoredValue:
        own = index[len(index) - len(self.inner.shape) :]
        return self.inner.locate([min(at, size - 1) for at, size in zip(own, self.inner.shape, strict=True)])


class Cast(View):
    """To a dtype that NumPy has, or to bfloat16."""

    def __init__(self, inner: Values, dtype: str) -> None:
        super().__init__(inner, inner.shape)
        self.dtype = dtype

    @np.errstate(all="ignore")
    def read(self, box: Box) -> Array:
        return rounded_to(self.inner.read(box), self.dtype)


def rounded_to(values: Array, dtype: str) -> Array:
    if dtype != "bfloat16":
        return values.astype(dtypes.facts(dtype).struct_code)
    # To the nearest, and in a tie to the even one. ml_dtypes would take a second to import.
    bits = np.array(values, np.float32, ndmin=1).view(np.uint32)
    nearest = ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32).reshape(np.shape(values))
    return np.where(np.isnan(values), np.float32("nan"), nearest)


class Computed(Values):
    """Value by value, in float64. Raises ValueError for operands that do not broadcast."""

    is_computed = True

    def __init__(self, function: Callable[..., Array], *operands: Values) -> None:
        self.shape = np.broadcast_shapes(*(each.shape for each in operands))
        self._function, self._operands = function, operands
        self._main = max(operands, key=lambda each: each.count)
        self.dtype, self.is_dequantized = self._main.dtype, self._main.is_dequantized
        self.reads_across_rows = self._main.reads_across_rows

    @np.errstate(all="ignore")
    def read(self, box: Box) -> Array:
        parts = (Broadcast(each, self.shape).read(box).astype(np.float64) for each in self._operands)
        return np.asarray(self._function(*parts))

    def locate(self, index: list[int]) -> StoredValue:
        return Broadcast(self._main, self.shape).locate(index)

    def parts(self) -> Sequence[Values]:
        return self._operands

    def with_parts(self, parts: Sequence[Values]) -> Values:
        return Computed(self._function, *parts)

    def terms(self) -> Values:
        if self._function in (np.add, np.subtract):
            return Computed(lambda one, other: np.abs(one) + np.abs(other), *(each.terms() for each in self._operands))
        if self._function in (np.sin, np.cos):
            return Computed(lambda angle: 1 + np.abs(angle), self._operands[0].terms())
        if self._function is np.multiply:
            return Computed(np.multiply, *(each.terms() for each in self._operands))
        return self


class Summed(View):
    """Over all axes but one."""

    def __init__(self, inner: Values, axis: int) -> None:
        super().__init__(inner, (inner.shape[axis],))
        self._axis, self.is_computed, self.reads_across_rows = axis, True, False

    def read(self, box: Box) -> Array:
        part = self.inner.cropped([box[0] if at == self._axis else range(n) for at, n in enumerate(self.inner.shape)])
        others, sums = tuple(at for at in range(len(part.shape)) if at != self._axis), np.zeros(len(box[0]))
        for block in boxes_for(part):
            sums[block[self._axis].start : block[self._axis].stop] += part.read(block).sum(others, np.float64)
        return sums

    def locate(self, index: list[int]) -> StoredValue:
        return self.inner.locate([index[0] if at == self._axis else 0 for at in range(len(self.inner.shape))])

    def terms(self) -> Values:
        return Summed(Computed(np.abs, self.inner.terms()), self._axis)

    def rounding(self) -> None:
        return None
