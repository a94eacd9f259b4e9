"""What each of GGUF's block types explains of a weight's error. Importing this module imports NumPy."""

from functools import partial
from typing import NamedTuple

import numpy as np

from protodump.analysis.values.arrays import each_repeated
from protodump.analysis.values.views import Rounding, Values
from protodump.model.widening import Array
from protodump.readers.gguf.block_values import FromBlocks
from protodump.readers.gguf.dequantizers import float16_at


class _Nearest(NamedTuple):
    scale_at: int  # where in a block its float16 step is
    levels: int  # the most steps that a value lies from zero
    clips: bool = False
    has_minimum: bool = False  # which is rounded to float16 too, and moves all values of its block


_NEAREST = {
    "Q8_0": _Nearest(0, 127),
    "Q5_0": _Nearest(0, 16, clips=True),
    "Q5_1": _Nearest(0, 31, has_minimum=True),
    "Q4_0": _Nearest(0, 8, clips=True),
    "Q4_1": _Nearest(0, 15, has_minimum=True),
    "TQ1_0": _Nearest(52, 1),
    "TQ2_0": _Nearest(64, 1),
}
# About a seventh above the worst that benchmarks/bands.py measured.
# The first four search only when they are given an importance matrix.
_BANDS = {"Q4_0": 0.115, "Q4_1": 0.1, "Q5_0": 0.056, "Q5_1": 0.049}
_BANDS |= {"Q2_K": 0.39, "Q3_K": 0.195, "Q4_K": 0.1, "Q5_K": 0.049, "Q6_K": 0.0245, "MXFP4": 0.142}
_BANDS |= {"IQ1_S": 0.65, "IQ1_M": 0.615, "IQ2_XXS": 0.47, "IQ2_XS": 0.405, "IQ2_S": 0.35}
_BANDS |= {"IQ3_XXS": 0.265, "IQ3_S": 0.212, "IQ4_NL": 0.098, "IQ4_XS": 0.098}
_SMALLEST_FLOAT16 = 2.0**-24


def rounding_of(name: str, stored: Values, block_values: int, block_size: int, is_searched: bool) -> Rounding | None:
    """`stored` has the bytes of each row."""
    if name in _BANDS and (is_searched or name not in _NEAREST):
        return Rounding(band=_BANDS[name], is_repeatable=True)
    if name not in _NEAREST:
        return None
    steps = FromBlocks(stored, block_size, block_values, partial(_steps, _NEAREST[name], block_values))
    return Rounding(steps, clips=_NEAREST[name].clips, is_repeatable=True)


def _steps(nearest: _Nearest, block_values: int, blocks: Array) -> Array:
    scales = float16_at(blocks, nearest.scale_at)
    # A small scale has few digits left in float16, and each level multiplies what it lost.
    steps = np.abs(scales) + np.float32(nearest.levels * _SMALLEST_FLOAT16)
    if nearest.has_minimum:
        steps *= 1 + nearest.levels * 2.0**-9
    return each_repeated(steps, block_values, 1)
