"""Whether a factor was moved between neighbours, and which. Importing this module imports NumPy.

The giver says what it was divided by, and a sample of each taker says what that was multiplied by. A factor is
followed only where the two agree, so one that nothing makes up for stays an error, of the weight that has it.
"""

import math
from typing import NamedTuple

import numpy as np

from protodump.analysis.values.views import Values, rows
from protodump.analysis.weights.neighbours import Neighbours
from protodump.model.widening import Array

Pair = tuple[Values, Values]  # the source's, and the quantizer's

_SAMPLED_ROWS, _SAMPLED_COLUMNS, _MOST_TAKERS = 128, 512, 3
# In standard errors.
_SURE, _FAR_OFF = 4, 6
_LEAST_NOISE, _OUTLIER = 2e-3, 1.5
# Clipping and coarse levels shrink a matrix by up to this much.
_SAME_LEVEL = math.log(1.25)


class _Slopes(NamedTuple):
    """For each channel, the factor that takes the source's values nearest to the others."""

    factors: Array
    weights: Array  # how much each can be trusted
    errors: Array


@np.errstate(all="ignore")
def moved_factors(
    neighbours: Neighbours, giver: Pair, bias: Pair | None, takers: list[Pair], shifts: tuple[float, ...]
) -> tuple[Array, float] | None:
    """What the takers were multiplied by, and the shift of the norm. `takers` are matrices."""
    is_norm = len(giver[0].shape) == 1
    if not takers or (is_norm and np.array_equal(giver[0].whole(), giver[1].whole())):
        return None
    taken = [_of_columns(taker, neighbours) for taker in takers[:_MOST_TAKERS]]
    if not any(map(_stands_out, taken)):
        return None
    if is_norm:
        by_shift = {shift: _ratios(giver, shift) for shift in shifts}
    else:
        by_shift = {0.0: 1 / _of_rows(giver, neighbours.channels).factors}
    found = []
    for shift, given in by_shift.items():
        factors = _agreed(np.where((given > 0) & (given < math.inf), given, 1), taken, is_norm)
        if factors is not None:
            found.append((min(_unexplained(factors, own) for own in taken), factors, shift))
    if not found:
        return None
    _, factors, shift = min(found, key=lambda candidate: candidate[0])
    if bias and not is_norm:
        # A bias is not quantized, and so says it more exactly.
        exact = _ratios(bias, 0.0)[-neighbours.channels :]
        factors = np.where(np.abs(exact / factors - 1) < 0.05, exact, factors)
    return factors, shift


def _ratios(pair: Pair, shift: float) -> Array:
    source, other = (values.whole().astype(np.float64) + shift for values in pair)
    return np.asarray(source / other)


def _slopes(sums: Array, count: int) -> _Slopes:
    own, both, other = sums
    is_known = (own > 0) & np.isfinite(sums).all(0)
    errors = np.sqrt(np.maximum(other - both * both / own, 0) / (own * max(1, count - 1)))
    return _Slopes(np.where(is_known, both / own, 1), np.where(is_known, own, 0), np.where(is_known, errors, 0))


def _sums(pair: Pair, axis: int) -> Array:
    """For each place of the axis: source², source * other, and other²."""
    sums, formula = np.zeros((3, pair[0].shape[axis])), "ij,ij->" + "ij"[axis]
    for box in rows(pair[0].shape, 1 << 19):
        source, other = (values.read(box).astype(np.float64) for values in pair)
        products = (source, source), (source, other), (other, other)
        sums[:, box[axis].start : box[axis].stop] += [np.einsum(formula, *operands) for operands in products]
    return sums


def _of_columns(taker: Pair, neighbours: Neighbours) -> _Slopes:
    box = [range(min(taker[0].shape[0], _SAMPLED_ROWS)), range(taker[0].shape[1])]
    sums = _sums((taker[0].cropped(box), taker[1].cropped(box)), 1)
    if size := neighbours.head_size:
        sums = sums.reshape(3, neighbours.channels // size, -1, size).sum(2).reshape(3, -1)
    return _slopes(sums, len(box[0]))


def _of_rows(giver: Pair, channels: int) -> _Slopes:
    count, columns = giver[0].shape
    box = [range(count - channels, count), range(min(columns, _SAMPLED_COLUMNS))]
    return _slopes(_sums((giver[0].cropped(box), giver[1].cropped(box)), 0), len(box[1]))


def _level(factors: Array) -> float:
    """The logarithm of a usual one."""
    return float(np.log(np.median(factors)))


def _stands_out(taken: _Slopes) -> bool:
    """Whether its columns differ by more than noise. Most do not, and then the giver need not be read."""
    apart = np.abs(taken.factors - np.median(taken.factors)) / np.maximum(taken.errors, _LEAST_NOISE)
    return bool(apart.max() > _FAR_OFF or (apart * apart).mean() > 2 or abs(_level(taken.factors)) > _SAME_LEVEL)


def _agreed(given: Array, taken: list[_Slopes], is_exact: bool) -> Array | None:
    gaps = [_level(own.factors / given) for own in taken]
    gap = min((gap for gap in gaps if math.isfinite(gap)), key=abs, default=math.inf)
    is_level = abs(gap) <= _SAME_LEVEL
    has_a_pattern = any(_follows_pattern(given, own) for own in taken)
    if not (math.isfinite(gap) and (has_a_pattern or (is_level and abs(_level(given)) > _SAME_LEVEL))):
        return None
    if is_level:
        return _with_outliers_of_takers(given if is_exact else given * math.exp(gap / 2), taken)
    # One of them is wrong as a whole. Several takers outvote the giver; and AWQ centres its factors on 1.
    centre = math.log(given.min() * given.max()) / 2
    is_giver_wrong = len(taken) > 1 or abs(centre + gap) < abs(centre)
    return given * math.exp(gap) if is_giver_wrong else given


def _with_outliers_of_takers(factors: Array, taken: list[_Slopes]) -> Array:
    """A channel that the giver alone made larger would count for next to nothing in the takers."""
    least = np.min([np.where(own.weights, own.factors - _FAR_OFF * own.errors, 0) for own in taken], axis=0)
    return np.where(least > _OUTLIER * factors, np.min([own.factors for own in taken], axis=0), factors)


def _unexplained(factors: Array, taken: _Slopes) -> float:
    """By any multiple of these."""
    weighted = taken.weights * factors
    gaps = taken.factors - factors * (weighted @ taken.factors) / (weighted @ factors)
    return float(taken.weights @ (gaps * gaps))


def _follows_pattern(given: Array, taken: _Slopes) -> bool:
    without, with_them = _unexplained(np.ones_like(given), taken), _unexplained(given, taken)
    return without - with_them > _SURE**2 * with_them / len(given) and _stands_out(taken)
