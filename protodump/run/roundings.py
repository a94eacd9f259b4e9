"""How far a result may lie off, for the way that its weights are stored or its arithmetic is done."""

import math
from typing import NamedTuple

import numpy as np

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.weight import Weight
from protodump.analysis.values.views import Values
from protodump.base.errors import Unreadable

# About five times the relative error of rounding once, and three times for the floats of 8 bits.
NARROW_FLOATS = {"float16": 2e-3, "bfloat16": 1.6e-2, "float8_e4m3fn": 0.08, "float8_e4m3fnuz": 0.08}
NARROW_FLOATS |= {"float8_e5m2": 0.15, "float8_e5m2fnuz": 0.15}
# A result may lie this many times as far off as its rounding usually puts it.
ROUNDING_MARGIN = 2.0
# Before it multiplies with quantized weights, a runtime rounds the activations to 8 bits.
_ACTIVATIONS = 0.012
_OF_UNKNOWN_QUANTIZER = 0.15
_PLACES_SAMPLED, _ROWS_AT_A_PLACE = 3, 8


class WeightRounding(NamedTuple):
    error: float  # the relative one of a product with it
    storage: str
    is_quantized: bool = False
    row_size: float = 0.0  # the length of a usual row, by which a product multiplies its input's error


def narrowest_of(types: set[str]) -> str:
    """Empty if none is narrower than float32."""
    return max(types & NARROW_FLOATS.keys(), key=NARROW_FLOATS.__getitem__, default="")


def rounding_of_float(dtype: str) -> float:
    """Of a product whose two factors are both rounded to it."""
    return NARROW_FLOATS.get(dtype, 0.0) / 3


def weight_roundings(side: Analysis) -> dict[str, WeightRounding]:
    """By the name of the weight."""
    return {weight.name: rounding_of_weight(weight) for weight in side.weights if side.is_parameter(weight)}


@np.errstate(all="ignore")
def rounding_of_weight(weight: Weight) -> WeightRounding:
    dtype, is_quantized = weight.tensor.dtype, bool(weight.quantizations or weight.tensor.coding)
    error, row_size = _OF_UNKNOWN_QUANTIZER if is_quantized else rounding_of_float(dtype), 0.0
    try:
        if len(weight.real_shape) > 1 and weight.tensor.count and weight.has_numbers():
            values = weight.real_values()
            row_size, rounding = _row_size(values), values.rounding()
            if rounding and rounding.band:
                error = rounding.band
            elif rounding and rounding.steps and row_size:
                # The errors of rounding to the nearest level spread evenly over one step.
                error = _row_size(rounding.steps) / math.sqrt(12) / row_size
    except Unreadable:
        pass
    packing = weight.quantizations[0].packing if weight.quantizations else None
    storage = f"{packing.bits} bits" if packing else dtype
    return WeightRounding(math.hypot(error, _ACTIVATIONS) if is_quantized else error, storage, is_quantized, row_size)


def _row_size(values: Values) -> float:
    *outer, rows, columns = values.shape
    starts = range(0, rows, -(-rows // _PLACES_SAMPLED))
    boxes = ([*[range(1)] * len(outer), range(at, min(rows, at + _ROWS_AT_A_PLACE)), range(columns)] for at in starts)
    sample = np.concatenate([values.read(box).reshape(-1, columns) for box in boxes]).astype(np.float64)
    return float(np.nan_to_num(np.sqrt(np.square(sample).sum(1).mean()), posinf=0.0))
