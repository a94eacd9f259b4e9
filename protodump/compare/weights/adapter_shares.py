"""How much of an adapter's update a new weight has. Importing this module imports NumPy.

An update can be smaller than the rounding of each single value, and still show in the sum over many.
So what the weight gained is projected on the update: a slope of 1 is a right merge, 0 is none, and 2 is two.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from protodump.analysis.values.derived_views import Cast, rounded_to
from protodump.analysis.values.merging import leeway_of, merges_in, with_merges
from protodump.analysis.values.views import Box, Values, boxes_for
from protodump.model.widening import Array

_MOST_SAMPLED = 1 << 18
_SURE, _LEAST_WRONG = 5, 0.02  # in standard errors; and in shares, since a merge's own rounding is not all noise
_NEAR, _NO_SHARE = 4, 0.002  # likewise
_NARROW = ("bfloat16", "float16")
_FEWEST_VALUES = 32
_MOST_UNEXPLAINED, _RELATED = 0.25, 0.5
_MOST_SHARE, _HALVINGS = 4096, 14


class Slope(NamedTuple):
    found: float
    error: float  # standard
    # What a right merge gives. Rounding to a narrow float loses a part of a small update.
    least: float
    most: float

    @property
    def is_wrong(self) -> bool:
        allowed = max(_SURE * self.error, _LEAST_WRONG)
        return not self.least - allowed <= self.found <= self.most + allowed

    def is_near(self, other: float) -> bool:
        return abs(self.found - other) <= max(_NEAR * self.error, _LEAST_WRONG * abs(other), _NO_SHARE)

    @property
    def is_telling(self) -> bool:
        """Whether it shows a wrong merge, or rules out that there was none."""
        return self.is_wrong or self.found > _SURE * self.error


def pooled(slopes: Sequence[Slope]) -> Slope:
    weights = np.array([max(slope.error, 1e-9) ** -2 for slope in slopes])
    found, _, least, most = np.average(np.array(slopes), axis=0, weights=weights).tolist()
    return Slope(found, float(weights.sum()) ** -0.5, least, most)


class MergeSample:
    """Some values of a form of a merged weight, and of the new one."""

    def __init__(self, old: Values, new: Values) -> None:
        self._old, self._is_quantized = old, new.is_dequantized
        self._boxes = _spread_boxes(old, new)
        self._new = self._read(new.reshaped(old.shape))
        self._start = self._varied(share=0)
        self._update = self._read(old) - self._start
        # A quantizer may shrink all values a little, which must not pass for a part of the update.
        self._direction = _without(self._update, self._start) if self._is_quantized else self._update
        self._reach = float(self._direction @ self._update)

    def _read(self, values: Values) -> Array:
        return np.concatenate([values.read(box).ravel() for box in self._boxes], dtype=np.float64)

    @property
    def has_update(self) -> bool:
        return 0 < self._reach < math.inf and bool(np.isfinite(self._new).all())

    @property
    def has_enough_values(self) -> bool:
        """An update that lies in a few values has no reliable error."""
        squares = self._direction**2
        return bool(squares.sum() ** 2 >= _FEWEST_VALUES * (squares @ squares))

    @cached_property
    def _precision(self) -> str:
        """The one that it was most likely merged in. Its values say which, unless they were worked on since."""
        if self._is_quantized or self._old.is_computed:
            possible = {dtype for merged in merges_in(self._old) for dtype in merged.precisions}
            return next((dtype for dtype in _NARROW if dtype in possible), "float32")
        return next((dtype for dtype in _NARROW if (rounded_to(self._new, dtype) == self._new).mean() > 0.9), "float32")

    def _slope_of(self, values: Array) -> float:
        return float(self._direction @ (values - self._start)) / self._reach

    def _merged_at(self, share: float, dtype: str, is_cast_first: bool) -> Array:
        """A base may be cast as it is loaded, or only once it is merged."""
        if self._old.is_computed:
            return self._read(with_merges(self._old, lambda merged: Cast(merged.varied(share), dtype)))
        cast = rounded_to(self._base, dtype) - self._base if is_cast_first else 0
        return rounded_to(self._start + cast + share * self._update, dtype)

    @cached_property
    def _shrinking(self) -> float:
        if not (self._is_quantized and self._start.any()):
            return 1.0
        apart = _without(self._start, self._update)
        return float(np.clip(np.nan_to_num((apart @ self._new) / (apart @ self._start), nan=1), 0.5, 2))

    @cached_property
    def slope(self) -> Slope:
        new = self._new / self._shrinking
        found = self._slope_of(new)
        rest = new - self._start - found * self._update
        error = float(np.linalg.norm(rest * self._direction)) / self._reach
        ways = [(self._precision, False), (self._precision, True)]
        if self._is_quantized or self._old.is_computed:
            ways += [("float32", False), ("bfloat16", True)]
        right = [self._slope_of(self._merged_at(1, *way)) for way in ways]
        return Slope(found, error, min(right), max(right))

    def share(self, likely: Sequence[float]) -> float:
        """Of the update, that a merge with this slope had before it was rounded. Those `likely` are tried first."""
        found, dtype = self.slope.found, self._precision
        is_cast_first = min(
            (False, True), key=lambda is_first: np.abs(self._merged_at(found, dtype, is_first) - self._new).sum()
        )

        def slope_at(share: float) -> float:
            return self._slope_of(self._merged_at(share, dtype, is_cast_first))

        for share in likely:
            if self.slope.is_near(slope_at(share)):
                return share
        # Each of two merges loses its own part to rounding.
        if self.slope.is_near(2 * slope_at(1)):
            return 2.0
        low, high = found - 1, found + 1
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            low, high = (middle, high) if slope_at(middle) < found else (low, middle)
        return (low + high) / 2

    def exact_share(self) -> float | None:
        """0 or 2, where the values are just those. This needs no statistics, and holds for DoRA too."""
        moved = np.linalg.norm(self._new - self._start - self._update)
        for share, guess in ((0, self._base), (2, self._varied(is_repeated=True))):
            if np.linalg.norm(self._new - guess) <= _LEAST_WRONG * moved:
                return share
        return None

    @cached_property
    def _base(self) -> Array:
        return self._read(with_merges(self._old, lambda merged: merged.inner))

    def _varied(self, **how: Any) -> Array:
        return self._read(with_merges(self._old, lambda merged: merged.varied(**how)))

    def is_explained_by(self, share: float) -> bool:
        if share == 0:
            return self._is_near(self._base)
        return abs(share) < _MOST_SHARE and self._is_near(self._start + share * self._update)

    def lacks_magnitudes(self) -> bool:
        if self._is_quantized or all(merged.magnitudes is None for merged in merges_in(self._old)):
            return False
        return self._is_near(self._varied(has_magnitudes=False))

    def _is_near(self, guess: Array) -> bool:
        off = np.linalg.norm(self._new - guess)
        if self._is_quantized:
            return bool(off <= _RELATED * np.linalg.norm(guess))
        leeway = leeway_of(self._old)
        assert leeway is not None
        moved = np.linalg.norm(self._new - self._start - self._update)
        return bool(off <= _MOST_UNEXPLAINED * moved + np.linalg.norm(self._read(leeway)))


def _without(values: Array, other: Array) -> Array:
    """The part at right angles to `other`. If the two are nearly one direction, they cannot be told apart."""
    if not other.any():
        return values
    rest: Array = values - other * ((values @ other) / (other @ other))
    return rest if np.linalg.norm(rest) > 0.1 * np.linalg.norm(values) else values


def _spread_boxes(old: Values, new: Values) -> list[Box]:
    """From all over the weight."""
    every = -(-old.count // _MOST_SAMPLED)
    return list(boxes_for(old, new))[::every]
