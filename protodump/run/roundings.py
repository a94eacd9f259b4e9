"""How far a result may lie off, for the type that its weights or its arithmetic have."""

import math

from protodump.model import dtypes
from protodump.readers.gguf.rounding import band_of

# About five times the relative error of rounding once, and three times for the floats of 8 bits.
NARROW_FLOATS = {"float16": 2e-3, "bfloat16": 1.6e-2, "float8_e4m3fn": 0.08, "float8_e4m3fnuz": 0.08}
NARROW_FLOATS |= {"float8_e5m2": 0.15, "float8_e5m2fnuz": 0.15}
# A result may lie this many times as far off as its rounding, since it may be small beside what it is made from.
ROUNDING_MARGIN = 2.0
# Before it multiplies with quantized weights, a runtime rounds the activations to 8 bits.
_ACTIVATIONS = 0.02
# ONNX keeps weights of 4 bits in uint8 too.
_INTEGERS = 0.12


def narrowest_of(types: set[str]) -> str:
    """Empty if none is narrower than float32."""
    return max(types & NARROW_FLOATS.keys(), key=NARROW_FLOATS.__getitem__, default="")


def rounding_of_type(dtype: str) -> float:
    """The relative error of a product with weights of this type."""
    if dtype in NARROW_FLOATS:
        return NARROW_FLOATS[dtype] / ROUNDING_MARGIN
    facts = dtypes.facts(dtype)
    if facts.kind == "int" and facts.bits <= 8:
        return _INTEGERS
    band = band_of(dtype)
    return math.hypot(band, _ACTIVATIONS) if band else 0.0
