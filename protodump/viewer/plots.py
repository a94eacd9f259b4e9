"""The numbers behind the heat map and the histogram of a changed weight."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from protodump.analysis.values.views import Box, Values, boxes_for
from protodump.model.widening import Array

_BINS = 32
_MAP_ROWS, _MAP_COLUMNS = 16, 32
_SHADES = 9


def _reals(values: Values, box: Box) -> Array:
    read = values.read(box)
    return (np.abs(read) if read.dtype.kind == "c" else read).astype(np.float64)


def _finite(values: Values) -> Iterator[Array]:
    for box in boxes_for(values):
        reals = _reals(values, box)
        is_finite = np.isfinite(reals)
        yield reals.ravel() if is_finite.all() else reals[is_finite]


@np.errstate(all="ignore")
def histograms(old: Values, new: Values) -> dict[str, Any] | None:
    """Of both sides, over one range. Values are halved first, so that no difference overflows."""
    ends = [(each.min(), each.max()) for values in (old, new) for each in _finite(values) if each.size]
    if not ends:
        return None
    low, high = np.min(ends), np.max(ends)
    span = (high / 2 - low / 2) or 1.0
    data: dict[str, Any] = {"range": [f"{low:.3g}", f"{high:.3g}"]}
    for name, values in (("old", old), ("new", new)):
        bins = (np.clip((each / 2 - low / 2) / span * _BINS, 0, _BINS - 1).astype(np.intp) for each in _finite(values))
        data[name] = np.sum([np.bincount(each, minlength=_BINS) for each in bins], axis=0).tolist()
    return data


@np.errstate(all="ignore")
def heat_map(old: Values, new: Values) -> dict[str, Any] | None:
    """The largest move in each block, as one digit; only 0 means none. The first long axis runs down the map."""
    long_axes = [size for size in old.shape if size != 1]
    height = long_axes[0] if len(long_axes) > 1 else 1
    shape = height, old.count // height
    old, new = old.reshaped(shape), new.reshaped(shape)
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
    if not moved.any():
        return None
    most = moved[np.isfinite(moved)].max(initial=0) or 1.0
    shades = np.clip(np.ceil(moved / most * _SHADES), moved > 0, _SHADES).astype(int)
    return {"shape": shape, "rows": ["".join(map(str, row)) for row in shades]}


def _distances(before: Array, after: Array) -> Array:
    """A value that became NaN or infinite moved further than any other."""
    distances: Array = np.abs(after - before)
    if not np.isfinite(distances).all():
        is_same = (before == after) | (np.isnan(before) & np.isnan(after))
        distances[np.isnan(distances)] = np.inf
        distances[is_same] = 0
    return distances
