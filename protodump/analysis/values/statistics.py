"""Summary figures of one tensor, gathered in chunks. Importing this module imports NumPy."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from protodump.analysis.values.arrays import pieces
from protodump.model.tensor import Tensor
from protodump.model.widening import Array, without_float16


@dataclass
class Statistics:
    """The first four are of the finite values, and None without any. Complex numbers count by magnitude."""

    minimum: float | None = None
    maximum: float | None = None
    mean: float | None = None
    deviation: float | None = None
    zeros: int = 0
    nans: int = 0
    infinities: int = 0
    negative_infinities: int = 0


def _reals(tensor: Tensor) -> Iterator[Array]:
    for piece in pieces(tensor):
        yield (np.abs(piece) if piece.dtype.kind == "c" else without_float16(piece)).astype(np.float64)


@np.errstate(all="ignore")
def statistics(tensor: Tensor) -> Statistics:
    result = Statistics()
    count, mean, squares, low, high = 0, 0.0, 0.0, math.inf, -math.inf
    for values in _reals(tensor):
        result.zeros += values.size - int(np.count_nonzero(values))
        finite = np.isfinite(values)
        if not finite.all():
            result.nans += int(np.isnan(values).sum())
            result.infinities += int(np.isinf(values).sum())
            result.negative_infinities += int(np.isneginf(values).sum())
            values = values[finite]
        if values.size:
            low, high = min(low, float(values.min())), max(high, float(values.max()))
            # Chan's update: a plain sum of squares loses a small spread around a large mean.
            own_mean = float(values.mean())
            shift, total, centred = own_mean - mean, count + values.size, values - own_mean
            squares += float(centred @ centred) + shift * shift * count * values.size / total
            mean, count = mean + shift * values.size / total, total
    if count:
        result.minimum, result.maximum, result.mean = low, high, mean
        result.deviation = math.sqrt(squares / count)
    return result


@np.errstate(all="ignore")
def histogram(tensor: Tensor, low: float, high: float, bins: int) -> list[int]:
    """How many finite values fall in each of `bins` equal steps from `low` to `high`."""
    counts = np.zeros(bins, np.int64)
    # Halved, so that the span of two huge values stays finite.
    span = (high / 2 - low / 2) or 1.0
    for values in _reals(tensor):
        steps = (values[np.isfinite(values)] / 2 - low / 2) / span * bins
        counts += np.bincount(np.clip(steps, 0, bins - 1).astype(np.intp), minlength=bins)
    return [int(count) for count in counts]


def count_non_finite(tensor: Tensor) -> Counter[str]:
    """By the words "NaN" and "Inf"."""
    found: Counter[str] = Counter()
    for piece in map(without_float16, pieces(tensor)):
        if not np.isfinite(piece).all():
            found += Counter(NaN=int(np.isnan(piece).sum()), Inf=int(np.isinf(piece).sum()))
    return found
