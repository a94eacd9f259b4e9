"""A weight with an adapter applied, worked out a box at a time. Importing this module imports NumPy."""

from collections.abc import Callable, Collection, Sequence
from functools import lru_cache

import numpy as np

from protodump.analysis.values.derived_views import Computed
from protodump.analysis.values.rounding import last_places
from protodump.analysis.values.views import Box, Values, View, boxes_for, slices
from protodump.base.cores import computed_once
from protodump.model.widening import Array

_MOST_KEPT, _BAND_COUNT = 1 << 21, 1 << 20
# The relative error of a few operations in each dtype. That of float32 allows for long sums.
_ARITHMETIC = {"bfloat16": 2.0**-7, "float16": 2.0**-10, "float32": 2.0**-19}
# DoRA rounds a sum, its norm, the magnitude, and their quotient.
_DORA_ROUNDINGS = 2


@lru_cache(maxsize=4)
def _kept(factor: Values) -> Array:
    return factor.whole().astype(np.float32, copy=False)


def _part_of(factor: Values, box: Box) -> Array:
    """Each box of a product needs much of one factor, so those of the weight in hand are kept."""
    if factor.count <= _MOST_KEPT:
        return _kept(factor)[slices(box)]
    return factor.read(box).astype(np.float32, copy=False)


class Product(Values):
    """scale · left @ right, or with `takes_sizes` that of their absolute values."""

    dtype = "float32"

    def __init__(self, left: Values, right: Values, scale: float, takes_sizes: bool = False) -> None:
        self._left, self._right, self._scale, self._takes_sizes = left, right, scale, takes_sizes
        self.shape = left.shape[0], right.shape[1]

    def read(self, box: Box) -> Array:
        rows, columns = box
        height = _BAND_COUNT // max(1, self.shape[1])
        if len(columns) < self.shape[1] or not 0 < len(rows) < height:
            return self.multiplied(box)
        # A product of a few rows takes nearly as long as one of many, so they are cut from bands.
        start = rows.start - rows.start % height
        bands = [_band(self, first, height) for first in range(start, rows.stop, height)]
        return np.concatenate([band[max(0, rows.start - first) : rows.stop - first] for first, band in bands])

    def multiplied(self, box: Box) -> Array:
        rank = range(self._left.shape[1])
        left = np.float32(self._scale) * _part_of(self._left, [box[0], rank])
        right = _part_of(self._right, [rank, box[1]])
        return np.asarray(np.abs(left) @ np.abs(right) if self._takes_sizes else left @ right)

    @computed_once
    def _terms(self) -> Values:
        return Product(self._left, self._right, self._scale, takes_sizes=True)

    def terms(self) -> Values:
        return self._terms


@lru_cache(maxsize=4)
def _band(product: Product, first: int, height: int) -> tuple[int, Array]:
    return first, product.multiplied([range(first, min(first + height, product.shape[0])), range(product.shape[1])])


class Replacement(View):
    """What must be added to `base` for it to become `saved`: all of it, or only these rows."""

    def __init__(self, base: Values, saved: Values, rows: Sequence[int] | None = None) -> None:
        super().__init__(base, base.shape)
        self._saved, self._rows = saved, None if rows is None else np.asarray(rows)

    def read(self, box: Box) -> Array:
        base = self.inner.read(box).astype(np.float64)
        if self._rows is None:
            return np.asarray(self._saved.read(box) - base)
        update = np.zeros_like(base)
        for at in np.flatnonzero((box[0].start <= self._rows) & (self._rows < box[0].stop)).tolist():
            row = self._rows[at] - box[0].start
            update[row] = self._saved.read([range(at, at + 1), box[1]])[0] - base[row]
        return update

    def terms(self) -> Values:
        return self


class Merged(View):
    """The exact sum of a matrix and its updates. With DoRA, each output is then scaled to its magnitude.

    `precisions` are the dtypes that a tool may have merged it in, and `update_dtype` is that of the adapter.
    """

    def __init__(
        self, base: Values, updates: Sequence[Values], dtype: str, precisions: Collection[str], update_dtype: str
    ) -> None:
        super().__init__(base, base.shape)
        self.updates, self.dtype, self.precisions, self._update_dtype = updates, dtype, precisions, update_dtype
        self.magnitudes: Values | None = None
        self.out_axis = 0
        self.share = 1.0  # of its updates

    def varied(self, share: float = 1.0, has_magnitudes: bool = True, is_repeated: bool = False) -> "Merged":
        """As a wrong merge would have it."""
        base = self if is_repeated else self.inner
        other = Merged(base, self.updates, self.dtype, self.precisions, self._update_dtype)
        other.magnitudes, other.out_axis = self.magnitudes if has_magnitudes else None, self.out_axis
        other.share = share
        return other

    def _sum(self, box: Box) -> Array:
        total: Array = self.inner.read(box).astype(np.float32, copy=False)
        if self.share:
            for update in self.updates:
                total = total + self.share * update.read(box)
        return total.astype(np.float32, copy=False)

    @computed_once
    def _factors(self) -> Array:
        assert self.magnitudes is not None
        squares = np.zeros(self.shape[self.out_axis])
        for box in boxes_for(self):
            squares[slices(box)[self.out_axis]] += np.square(self._sum(box), dtype=np.float64).sum(1 - self.out_axis)
        return np.asarray(self.magnitudes.whole().ravel() / np.sqrt(squares), np.float32)

    def _scaled(self, values: Array, box: Box) -> Array:
        if self.magnitudes is None:
            return values
        return np.asarray(values * np.expand_dims(self._factors[slices(box)[self.out_axis]], 1 - self.out_axis))

    @np.errstate(all="ignore")
    def read(self, box: Box) -> Array:
        return self._scaled(self._sum(box), box)

    def terms(self) -> Values:
        return self

    def rounding(self) -> None:
        return None

    @np.errstate(all="ignore")
    def leeway(self, box: Box) -> Array:
        """How far from the exact values a right merge may come."""
        base, exact = self.inner.read(box), self.read(box)
        error = max(_ARITHMETIC.get(dtype, 0.0) for dtype in (*self.precisions, self._update_dtype, "float32"))
        before_scaling = np.zeros(exact.shape, np.float32)
        for update in self.updates:
            before_scaling += error * np.abs(update.terms().read(box))
        for dtype in set(self.precisions) - {self.inner.dtype}:
            before_scaling += last_places(base, dtype) / 2
        leeway = np.abs(self._scaled(before_scaling, box))
        if self.magnitudes is not None:
            leeway += _DORA_ROUNDINGS * error * np.abs(exact)
        # What has gone astray so far may carry a value over to where the steps are wider.
        for dtype in self.precisions:
            leeway += last_places(np.abs(exact) + leeway, dtype) / 2
        return leeway


class _Furthest(View):
    """The values at the upper end of their leeway."""

    def __init__(self, merged: Merged) -> None:
        super().__init__(merged, merged.shape)
        self._merged = merged

    def read(self, box: Box) -> Array:
        return np.asarray(self._merged.read(box).astype(np.float64) + self._merged.leeway(box))


def merges_in(values: Values) -> list[Merged]:
    if isinstance(values, Merged):
        return [values]
    return [merged for part in values.parts() for merged in merges_in(part)]


def with_merges(values: Values, change: Callable[[Merged], Values]) -> Values:
    """The same form, such as a transposed or a folded one, of other values in place of the merged ones."""
    if isinstance(values, Merged):
        return change(values)
    return values.with_parts([with_merges(part, change) for part in values.parts()])


def leeway_of(values: Values) -> Values | None:
    """That of a form of a merged weight. None for any other."""
    if not merges_in(values):
        return None
    return Computed(lambda furthest, exact: np.abs(furthest - exact), with_merges(values, _Furthest), values)
