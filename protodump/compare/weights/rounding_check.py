"""Whether two weights differ by no more than their storage explains. Importing this module imports NumPy."""

import math

import numpy as np

from protodump.analysis.values.arrays import sum_of_squares
from protodump.analysis.values.merging import leeway_of
from protodump.analysis.values.rounding import finest_step, has_last_place, last_places
from protodump.analysis.values.views import Box, Values
from protodump.compare.weights.portion import Portion
from protodump.model import dtypes
from protodump.model.widening import Array

# A scale is itself rounded, often to float16, and so may the values be before they are quantized.
_FLOAT16_TWICE, _BFLOAT16 = 2.0**-10, 2.0**-8
_HALF = 0.501
_FLOAT32_SUM = 2.0**-23
# Of an error that is spread evenly over a step, the root of the mean square is 0.29 steps.
_MOST_SPREAD = 0.33
_MOST_CLIPPED = 0.1
# A band is measured on whole matrices, and a part of one varies more.
_BAND_OF_A_PART, _FEWEST_IN_PART = 1.5, 4096


class RoundingCheck:
    """It is shown the values that measuring reads, a portion at a time."""

    def __init__(self, source: Values, target: Values, is_direction_known: bool) -> None:
        roundings = list(filter(None, (source.rounding(), target.rounding())))
        self._steps = [rounding.steps for rounding in roundings if rounding.steps]
        self._band = math.hypot(*(rounding.band for rounding in roundings))
        self._clips = any(rounding.clips for rounding in roundings)
        self._cast = _cast_between(source, target, is_direction_known)
        self._leeway = leeway_of(source) or leeway_of(target)
        if self._leeway and not roundings and has_last_place(target.dtype):
            self._cast = target.dtype
        self._staged = _BFLOAT16 if "float32" in (source.dtype, target.dtype) else 0.0
        is_repeated = source.dtype == target.dtype and any(rounding.is_repeatable for rounding in roundings)
        self._may_hold = bool(self._cast or (roundings and not is_repeated))
        # An entry for each portion, since threads add them side by side. Sorted, they give the same sum on every run.
        self._counts: list[int] = []
        self._beyond_half: list[int] = []
        self._squared_steps: list[float] = []
        self._squared_spreads: list[float] = []

    def add(self, portion: Portion, slack: Array | None = None) -> None:
        """`slack` is what arithmetic on the way may have added. Only values that are not quantized need no box."""
        if self._may_hold and not self._explains(portion, slack):
            self._may_hold = False

    def _explains(self, portion: Portion, slack: Array | None) -> bool:
        old, new = portion.old, portion.new
        gaps, widest = portion.gaps()
        if not math.isfinite(widest):
            gaps = np.where((old == new) | (np.isnan(old) & np.isnan(new)), 0, gaps)
            if not math.isfinite(widest := gaps.max()):
                return False
        if self._band and not self._cast:
            return self._is_within_band(portion, gaps)
        if self._cast and widest <= _HALF * finest_step(self._cast):
            return True
        if slack is not None:
            gaps = gaps - slack
        if self._cast:
            return self._is_within_cast(portion, gaps)
        if self._leeway:
            gaps = gaps - self._leeway_in(portion.box)
        return self._is_nearest(self._steps_in(portion.box), np.abs(old), gaps)

    def _leeway_in(self, box: Box | None) -> Array | float:
        """What the merging of an adapter may have added."""
        return 0.0 if self._leeway is None or box is None else self._leeway.read(box).ravel()

    def _is_within_cast(self, portion: Portion, gaps: Array) -> bool:
        beyond = gaps - _HALF * last_places(portion.old, self._cast)
        if not self._leeway:
            return bool((beyond <= 0).all())
        # Most merges are worked out in float32, and then the leeway, which is slow to find, is not needed.
        doubtful = [
            part
            for part in portion.parts()
            if not beyond[part].max() <= _FLOAT32_SUM * np.abs(portion.old[part]).max() < math.inf
        ]
        if doubtful:
            beyond = beyond - self._leeway_in(portion.box)
        return all(beyond[part].max() <= 0 for part in doubtful)

    def _steps_in(self, box: Box | None) -> Array:
        assert box is not None
        first, *others = (steps.read(box).ravel() for steps in self._steps)
        return np.where(first == others[0], 0, first + others[0]) if others else first

    def _is_nearest(self, steps: Array, sizes: Array, gaps: Array) -> bool:
        self._counts.append(gaps.size)
        if self._staged:
            in_steps = gaps / steps
            in_steps[~np.isfinite(in_steps)] = 0
            self._squared_spreads.append(sum_of_squares(in_steps))
        beyond = np.flatnonzero(gaps > _HALF * steps + _FLOAT16_TWICE * sizes)
        if not beyond.size:
            return True
        self._beyond_half.append(beyond.size)
        most = (2 if self._clips else 1) * _HALF * steps[beyond] + (_FLOAT16_TWICE + self._staged) * sizes[beyond]
        return bool((gaps[beyond] <= most).all())

    def _is_within_band(self, portion: Portion, gaps: Array) -> bool:
        old = portion.old if portion.old.dtype.kind == "f" else np.abs(portion.old).astype(np.float64)
        of_old, of_gaps = portion.squares_by_part(old), portion.squares_by_part(gaps)
        of_steps = _finite_squares(portion, self._steps_in(portion.box)) if self._steps else [0.0] * len(of_old)
        self._squared_steps.extend(of_steps)
        for number, part in enumerate(portion.parts()):
            most = self._most_moved(math.sqrt(of_old[number]), of_steps[number])
            is_within = math.sqrt(of_gaps[number]) <= _BAND_OF_A_PART * most
            if not is_within and gaps[part].size >= _FEWEST_IN_PART:
                return False
        return True

    def _most_moved(self, size: float, squared_steps: float) -> float:
        return math.hypot(self._band * size, _MOST_SPREAD * math.sqrt(squared_steps))

    def holds(self, old_l2: float, moved_l2: float) -> bool:
        """Once it has seen all."""
        if not self._may_hold:
            return False
        if self._band:
            return moved_l2 <= self._most_moved(old_l2, sum(sorted(self._squared_steps)))
        if not self._beyond_half:
            return True
        # A few values lie further off, which clipping or a cast before quantizing may explain.
        count = sum(self._counts)
        is_spread_evenly = sum(sorted(self._squared_spreads)) <= _MOST_SPREAD**2 * count + math.sqrt(count)
        return sum(self._beyond_half) <= _MOST_CLIPPED * count + 1 and (self._clips or is_spread_evenly)


def _finite_squares(portion: Portion, steps: Array) -> list[float]:
    squares = portion.squares_by_part(steps)
    return squares if math.isfinite(sum(squares)) else portion.squares_by_part(np.nan_to_num(steps, posinf=0))


def _cast_between(source: Values, target: Values, is_direction_known: bool) -> str:
    """The dtype that one was rounded to, if neither is quantized."""
    if source.is_dequantized or target.is_dequantized:
        return ""
    if source.dtype == target.dtype and not (source.is_computed or target.is_computed):
        return ""
    is_reversed = not is_direction_known and dtypes.facts(source.dtype).bits < dtypes.facts(target.dtype).bits
    dtype = source.dtype if is_reversed else target.dtype
    return dtype if has_last_place(dtype) and dtypes.facts(source.dtype).kind == "float" else ""
