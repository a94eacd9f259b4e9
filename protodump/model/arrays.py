"""Tensor data as NumPy arrays. Importing this module imports NumPy."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from protodump.model import dtypes
from protodump.model.tensor import Tensor

Array = NDArray[Any]

# Elements handled at a time. As float64, a few such arrays fit in the processor's cache.
STEP = 1 << 16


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


def pieces(tensor: Tensor) -> Iterator[Array]:
    """The flattened values of a numeric tensor, STEP at a time."""
    assert tensor.data is not None
    for chunk in tensor.data.chunks(STEP * dtypes.facts(tensor.dtype).width):
        yield widen(chunk, tensor.dtype)


def read_range(tensor: Tensor, start: int, count: int) -> Array:
    assert tensor.data is not None
    width = dtypes.facts(tensor.dtype).width
    return widen(tensor.data.read(start * width, count * width), tensor.dtype)


def position(flat_index: int, shape: tuple[int, ...]) -> list[int]:
    indices = []
    for size in reversed(shape):
        flat_index, index = divmod(flat_index, size)
        indices.append(index)
    return indices[::-1]
