"""Tensor data as NumPy arrays. Importing this module imports NumPy."""

import math
from collections.abc import Iterator

import numpy as np

from protodump.model import dtypes
from protodump.model.tensor import Tensor
from protodump.model.widening import Array, widen

# Elements handled at a time. As float64, a few such arrays fit in the processor's cache.
STEP = 1 << 16
# A longer sum in float32 would lose digits that reports show.
_SHORT_SUM = 1 << 13
# So it is split into runs. With over 500 of them, NumPy lets other threads run meanwhile.
_RUN, _SHORTEST_RUN = 512, 64
_LONG_REPEAT = 16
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
    whole = values.size - values.size % _RUN
    runs, rest = values[:whole].reshape(-1, _RUN), values[whole:]
    return float(np.vecdot(runs, runs).sum(dtype=np.float64)) + float(rest @ rest)


def sums_of_squares(values: Array, part_size: int) -> list[float]:
    """Of each part of a flat array of floats. The last may be short."""
    length = math.gcd(part_size, _RUN)
    whole = values.size - values.size % part_size
    if values.dtype != np.float32 or length < _SHORTEST_RUN or whole <= part_size:
        return [sum_of_squares(values[start : start + part_size]) for start in range(0, values.size, part_size)]
    runs = values[:whole].reshape(-1, part_size // length, length)
    sums: list[float] = np.vecdot(runs, runs).sum(1, np.float64).tolist()
    return [*sums, sum_of_squares(values[whole:])] if whole < values.size else sums


def each_repeated(values: Array, times: int, axis: int) -> Array:
    """As `np.repeat`, which lets no other thread run meanwhile."""
    if times < _LONG_REPEAT:
        return values.repeat(times, axis)
    before, length, after = values.shape[:axis], values.shape[axis], values.shape[axis + 1 :]
    repeated = np.empty((*before, length, times, *after), values.dtype)
    repeated[...] = values.reshape(*before, length, 1, *after)
    return repeated.reshape(*before, length * times, *after)


def tamed(values: Array) -> Array:
    """As real float64 numbers whose squares can be summed, for a sample that only has to show a likeness."""
    real = np.array(values.real, np.float64)
    if np.abs(real).max(initial=0) <= _LARGEST_TAME:
        return real
    return np.asarray(np.nan_to_num(real).clip(-_LARGEST_TAME, _LARGEST_TAME))
