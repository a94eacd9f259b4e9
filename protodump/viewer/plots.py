"""The numbers behind the small plot of a changed weight."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from protodump.analysis.quantization import Sizes
from protodump.analysis.values import Values, rows
from protodump.model.widening import Array

_BINS, _STRETCHES = 32, 64


def _reals(values: Values, shape: Sizes) -> Iterator[Array]:
    values = values.reshaped(shape)
    for box in rows(shape):
        real = values.read(box).ravel()
        yield (np.abs(real) if real.dtype.kind == "c" else real).astype(np.float64)


@np.errstate(all="ignore")
def plot_data(old: Values, new: Values, aligned: bool) -> dict[str, Any]:
    """Both histograms and, if the values line up, the largest movement in each stretch of the tensor."""
    count = old.count
    stretches = min(_STRETCHES, count)
    low, high, moved = np.inf, -np.inf, np.zeros(stretches)
    start = 0
    for before, after in zip(_reals(old, old.shape), _reals(new, old.shape), strict=True):
        for each in (before, after):
            low, high = each.min(initial=low, where=np.isfinite(each)), each.max(initial=high, where=np.isfinite(each))
        # A value that became NaN or infinite moved further than any other.
        distance = np.nan_to_num(np.abs(after / 2 - before / 2))
        distance[np.isfinite(before) != np.isfinite(after)] = np.finfo(np.float64).max
        stretch = np.arange(start, start := start + before.size) * stretches // count
        starts = np.searchsorted(stretch, np.arange(stretch[0], stretch[-1] + 1))
        touched = moved[stretch[0] : stretch[-1] + 1]
        np.maximum(touched, np.maximum.reduceat(distance, starts), out=touched)
    span = (high / 2 - low / 2) or 1.0
    data: dict[str, Any] = {"range": [f"{low:.3g}", f"{high:.3g}"]}
    for name, values in (("old", old), ("new", new)):
        finite = (each[np.isfinite(each)] for each in _reals(values, values.shape))
        bins = (np.clip((each / 2 - low / 2) / span * _BINS, 0, _BINS - 1).astype(np.intp) for each in finite)
        data[name] = np.sum([np.bincount(each, minlength=_BINS) for each in bins], axis=0).tolist()
    if aligned and moved.max() > 0:
        data["moved"] = np.ceil(moved / moved.max() * 100).astype(int).tolist()
    return data
