"""Whether two weights differ by no more than their storage explains. Importing this module imports NumPy."""

import math

import numpy as np

from protodump.analysis.values.arrays import sum_of_squares
from protodump.analysis.values.merging import leeway_of
from protodump.analysis.values.rounding import has_last_place, last_places
from protodump.analysis.values.views import Box, Values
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
    """It is shown the values that measuring reads, a box at a time."""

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
        self._count = self._beyond_half = 0
        self._squared_steps = self._squared_spread = 0.0

    @np.errstate(all="ignore")
    def add(self, box: Box | None, old: Array, new: Array, slack: Array | float = 0.0) -> None:
        """`slack` is what arithmetic on the way may have added. Only values that are not quantized need no box."""
        if not self._may_hold:
            return
        gaps = np.abs(np.subtract(new, old, dtype=np.result_type(old, new, np.float32)))
        if not math.isfinite(gaps.max(initial=0)):
            gaps[(old == new) | (np.isnan(old) & np.isnan(new))] = 0
        if not math.isfinite(gaps.max(initial=0)):
            self._may_hold = False
        elif self._cast:
            self._add_cast(box, old, gaps - slack)
        elif self._band:
            self._add_searched(box, old, gaps)
        else:
            self._add_nearest(self._steps_in(box), np.abs(old), gaps - slack - self._leeway_in(box))

    def _leeway_in(self, box: Box | None) -> Array | float:
        """What the merging of an adapter may have added."""
        return 0.0 if self._leeway is None or box is None else self._leeway.read(box).ravel()

    def _add_cast(self, box: Box | None, old: Array, gaps: Array) -> None:
        beyond = gaps - _HALF * last_places(old, self._cast)
        # Most merges are worked out in float32, and then the leeway, which is slow to find, is not needed.
        negligible = _FLOAT32_SUM * np.abs(old).max(initial=0) if self._leeway else 0
        is_plainly_within = (beyond <= negligible).all() and math.isfinite(negligible)
        self._may_hold = bool(is_plainly_within or (beyond <= self._leeway_in(box)).all())

    def _steps_in(self, box: Box | None) -> Array:
        assert box is not None
        first, *others = (steps.read(box).ravel() for steps in self._steps)
        return np.where(first == others[0], 0, first + others[0]) if others else first

    def _add_nearest(self, steps: Array, sizes: Array, gaps: Array) -> None:
        beyond = np.flatnonzero(gaps > _HALF * steps + _FLOAT16_TWICE * sizes)
        self._count += gaps.size
        if self._staged:
            in_steps = gaps / steps
            in_steps[~np.isfinite(in_steps)] = 0
            self._squared_spread += sum_of_squares(in_steps)
        self._beyond_half += beyond.size
        most = (2 if self._clips else 1) * _HALF * steps[beyond] + (_FLOAT16_TWICE + self._staged) * sizes[beyond]
        self._may_hold = bool((gaps[beyond] <= most).all())

    def _add_searched(self, box: Box | None, old: Array, gaps: Array) -> None:
        squared_steps = 0.0
        if self._steps:
            steps = np.nan_to_num(self._steps_in(box), posinf=0)
            squared_steps = sum_of_squares(steps)
        self._squared_steps += squared_steps
        most = self._most_moved(float(np.linalg.norm(old)), squared_steps)
        self._may_hold = gaps.size < _FEWEST_IN_PART or float(np.linalg.norm(gaps)) <= _BAND_OF_A_PART * most

    def _most_moved(self, size: float, squared_steps: float) -> float:
        return math.hypot(self._band * size, _MOST_SPREAD * math.sqrt(squared_steps))

    def holds(self, old_l2: float, moved_l2: float) -> bool:
        """Once it has seen all."""
        if not self._may_hold:
            return False
        if self._band:
            return moved_l2 <= self._most_moved(old_l2, self._squared_steps)
        if not self._beyond_half:
            return True
        # A few values lie further off, which clipping or a cast before quantizing may explain.
        is_spread_evenly = self._squared_spread <= _MOST_SPREAD**2 * self._count + math.sqrt(self._count)
        return self._beyond_half <= _MOST_CLIPPED * self._count + 1 and (self._clips or is_spread_evenly)


def _cast_between(source: Values, target: Values, is_direction_known: bool) -> str:
    """The dtype that one was rounded to, if neither is quantized."""
    if source.is_dequantized or target.is_dequantized:
        return ""
    if source.dtype == target.dtype and not (source.is_computed or target.is_computed):
        return ""
    is_reversed = not is_direction_known and dtypes.facts(source.dtype).bits < dtypes.facts(target.dtype).bits
    dtype = source.dtype if is_reversed else target.dtype
    return dtype if has_last_place(dtype) and dtypes.facts(source.dtype).kind == "float" else ""
