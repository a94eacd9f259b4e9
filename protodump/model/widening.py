"""Stored bytes as numbers that NumPy can compute with. Importing this module imports NumPy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from protodump.model import dtypes

Array = NDArray[Any]

_FEW = 4096
_FLOAT16_EXPONENT = 0x7C00
_SIGN_AND_LOW_28_BITS = np.int32(-0x70000001)
_BETWEEN_BIASES = np.float32(2.0**112)
_SUBNORMAL = np.uint32(1).view(np.float32)


def widen(content: bytes, dtype: str) -> Array:
    """The values in a type that NumPy can do arithmetic on, with nothing lost."""
    facts = dtypes.facts(dtype)
    if facts.struct_code:
        return np.frombuffer(content, "<" + facts.struct_code)
    if facts.kind == "complex":
        return np.frombuffer(content, f"<c{facts.width}")
    # ml_dtypes can take a second to import, and these two kinds need only a shift.
    if dtype == "bfloat16":
        bits = np.frombuffer(content, "<u2").astype(np.uint32)
        bits <<= 16
        return bits.view(np.float32)
    if facts.kind == "int":
        spare = 8 - facts.bits
        return (np.frombuffer(content, np.uint8 if dtype.startswith("u") else np.int8) << spare) >> spare
    import ml_dtypes

    return np.frombuffer(content, getattr(ml_dtypes, dtype)).astype(np.float32)


def without_float16(values: Array) -> Array:
    """As float32 if they are float16, which NumPy converts and computes with one value at a time."""
    if values.dtype != np.float16:
        return values
    # Another library may have told the processor to take subnormal numbers for zero.
    if values.size < _FEW or _SUBNORMAL * _BETWEEN_BIASES == 0:
        return values.astype(np.float32)
    are_finite = (values.view(np.uint16) & _FLOAT16_EXPONENT).max() < _FLOAT16_EXPONENT
    if not are_finite:
        return values.astype(np.float32)
    # The fields move to their places in a float32, and a product then corrects the exponent.
    bits = values.view(np.int16).astype(np.int32)
    bits <<= 13
    bits &= _SIGN_AND_LOW_28_BITS
    wide = bits.view(np.float32)
    wide *= _BETWEEN_BIASES
    return wide
