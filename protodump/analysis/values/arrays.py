"""Tensor data as NumPy arrays. Importing this module imports NumPy."""

from collections.abc import Iterator

import numpy as np

from protodump.model import dtypes
from protodump.model.tensor import Tensor
from protodump.model.widening import Array, widen

# Elements handled at a time. As float64, a few such arrays fit in the processor's cache.
STEP = 1 << 16
# A longer sum in float32 would lose digits that reports show.
_SHORT_SUM = 1 << 13
_LARGEST_TAME = 1e38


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


def sum_of_squares(values: Array) -> float:
    """Of a flat array of floats."""
    if values.dtype == np.float64:
        # BLAS would start threads, which take ten times as long on a busy machine.
        return float(np.einsum("i,i->", values, values))
    if values.size <= _SHORT_SUM:
        return float(values @ values)
    whole = values.size - values.size % _SHORT_SUM
    runs, rest = values[:whole].reshape(-1, _SHORT_SUM), values[whole:]
    return sum(np.vecdot(runs, runs).tolist(), float(rest @ rest) if rest.size else 0.0)


def tamed(values: Array) -> Array:
    """As real float64 numbers whose squares can be summed, for a sample that only has to show a likeness."""
    real = np.array(values.real, np.float64)
    if np.abs(real).max(initial=0) <= _LARGEST_TAME:
        return real
    return np.asarray(np.nan_to_num(real).clip(-_LARGEST_TAME, _LARGEST_TAME))
