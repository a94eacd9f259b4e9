"""Stored bytes as numbers that NumPy can compute with. Importing this module imports NumPy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from protodump.model import dtypes

Array = NDArray[Any]


def widen(content: bytes, dtype: str) -> Array:
    """The values in a type that NumPy can do arithmetic on, with nothing lost."""
    facts = dtypes.facts(dtype)
    if facts.struct_code:
        return np.frombuffer(content, "<" + facts.struct_code)
    if facts.kind == "complex":
        return np.frombuffer(content, f"<c{facts.width}")
    # ml_dtypes can take a second to import, and these two kinds need only a shift.
    if dtype == "bfloat16":
        return (np.frombuffer(content, "<u2").astype(np.uint32) << 16).view(np.float32)
    if facts.kind == "int":
        spare = 8 - facts.bits
        return (np.frombuffer(content, np.uint8 if dtype.startswith("u") else np.int8) << spare) >> spare
    import ml_dtypes

    return np.frombuffer(content, getattr(ml_dtypes, dtype)).astype(np.float32)
