"""The numbers behind the heat map and the histogram of a changed weight."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from protodump.analysis.values.views import Box, Values, boxes_for
from protodump.model.widening import Array

_BINS, _SAMPLE = 32, 1 << 14
# The bulk of some values lies between these quantiles. What lies as far again beyond it is an outlier.
_BULK = 0.05, 0.95
_MAP_ROWS, _MAP_COLUMNS = 16, 32
_SHADES, _NOT_FINITE = 9, "x"
# The shades span at most this ratio. Blocks that lie within the second one are alike, and shades would show only noise.
_WIDEST_SCALE, _ALIKE = 1000, 1.1


class _Extent(NamedTuple):
    """Halved, so that no difference overflows."""

    least: float
    most: float
    low: float  # this and the next leave out the outliers
    high: float


def _reals(values: Values, box: Box) -> Array:
    read = values.read(box)
    return np.abs(read) if read.dtype.kind == "c" else read


def _finite_halves(values: Values) -> Iterator[Array]:
    for box in boxes_for(values):
        reals = _reals(values, box).ravel()
        halves = np.divide(reals, 2, dtype=np.float32 if reals.dtype == np.float32 else np.float64)
        is_finite = np.isfinite(halves)
        yield halves if is_finite.all() else halves[is_finite]


def _extent(values: Values) -> _Extent | None:
    ends, samples = [], []
    # An even stride would meet the same few columns of every row.
    random = np.random.default_rng(0)
    for halves in _finite_halves(values):
        if halves.size:
            ends += [halves.min(), halves.max()]
            is_small = values.count <= _SAMPLE
            samples.append(halves if is_small else random.choice(halves, 1 + halves.size * _SAMPLE // values.count))
    if not ends:
        return None
    least, most = float(min(ends)), float(max(ends))
    low, high = np.quantile(np.concatenate(samples), _BULK).tolist()
    # Where nearly all are one value, as after pruning, the rest are what there is to see.
    if low == high:
        return _Extent(least, most, least, most)
    return _Extent(least, most, max(least, low - (high - low)), min(most, high + (high - low)))


@np.errstate(all="ignore")
def histograms(old: Values, new: Values) -> dict[str, Any] | None:
    """Of both sides, over one range. Values outside that are counted apart: old and new, below it and above it."""
    extents = list(filter(None, map(_extent, (old, new))))
    if not extents:
        return None
    least, most = min(extent.least for extent in extents), max(extent.most for extent in extents)
    low, high = min(extent.low for extent in extents), max(extent.high for extent in extents)
    if high - low > (most - least) / 2:
        low, high = least, most
    data: dict[str, Any] = {"range": [f"{2 * low:.3g}", f"{2 * high:.3g}"]}
    outliers = []
    for name, values in (("old", old), ("new", new)):
        counts, below, above = np.zeros(_BINS, np.int64), 0, 0
        for halves in _finite_halves(values):
            bins = np.clip((halves - low) / ((high - low) or 1.0) * _BINS, 0, _BINS - 1).astype(np.intp)
            counts += np.bincount(bins, minlength=_BINS)
            below, above = below + int(np.count_nonzero(halves < low)), above + int(np.count_nonzero(halves > high))
        counts[[0, -1]] -= below, above
        data[name] = counts.tolist()
        outliers.append(below + above)
    if any(outliers):
        data["outliers"] = {"counts": outliers, "range": [f"{2 * least:.3g}", f"{2 * most:.3g}"]}
    return data


@np.errstate(all="ignore")
def heat_map(old: Values, new: Values) -> dict[str, Any] | None:
    """The largest move in each block, as one digit; only 0 means none. The first long axis runs down the map."""
    long_axes = [size for size in old.shape if size != 1]
    height = long_axes[0] if len(long_axes) > 1 else 1
    shape = height, old.count // height
    moved = _largest_moves(old.reshaped(shape), new.reshaped(shape))
    if not moved.any():
        return None
    sizes = moved[np.isfinite(moved) & (moved > 0)]
    data: dict[str, Any] = {"shape": shape}
    shades = np.full(moved.shape, _SHADES)
    if sizes.size:
        least, most = sizes.min(), sizes.max()
        floor = max(least, most / _WIDEST_SCALE)
        data["scale"] = [f"{'≤ ' if floor > least else ''}{floor:.3g}", f"{most:.3g}"]
        if most > _ALIKE * least:
            shares = np.log(np.clip(moved, floor, most) / floor) / np.log(most / floor)
            shades = 1 + np.round(shares * (_SHADES - 1)).astype(int)
        elif sizes.size == moved.size > 1:
            data["isEven"] = True
    digits = np.where(np.isfinite(moved), np.where(moved > 0, shades, 0).astype(str), _NOT_FINITE)
    return data | {"rows": ["".join(row) for row in digits]}


def _largest_moves(old: Values, new: Values) -> Array:
    shape = old.shape
    moved = np.zeros((min(shape[0], _MAP_ROWS), min(shape[1], _MAP_COLUMNS)))
    for box in boxes_for(old, new):
        distances = _distances(_reals(old, box), _reals(new, box))
        touched = []
        for axis in (1, 0):
            cells = np.arange(box[axis].start, box[axis].stop) * moved.shape[axis] // shape[axis]
            starts = np.searchsorted(cells, np.arange(cells[0], cells[-1] + 1))
            distances = np.maximum.reduceat(distances, starts, axis=axis)
            touched.append(slice(cells[0], cells[-1] + 1))
        block = moved[touched[1], touched[0]]
        np.maximum(block, distances, out=block)
    return moved


def _distances(before: Array, after: Array) -> Array:
    """A value that became NaN or infinite moved further than any other."""
    distances: Array = np.abs(np.subtract(after, before, dtype=np.float64))
    if not np.isfinite(distances).all():
        is_same = (before == after) | (np.isnan(before) & np.isnan(after))
        distances[np.isnan(distances)] = np.inf
        distances[is_same] = 0
    return distances
