"""Compressed weights, as the tensors that they stand for. A value is worked out only when it is read.

Each function takes tensors and gives one, so steps can be chained. Where the parts do not fit each other,
reading the result raises Unreadable.
"""

import math
import sys
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from protodump.base.errors import Unreadable
from protodump.model import dtypes
from protodump.model.blob import CHUNK, Blob, Lazy, MemoryBlob, Missing
from protodump.model.tensor import Coding, Tensor

Sizes = tuple[int, ...]
# From a start and a stop, in row-major order, to a NumPy array of the values between them.
Read = Callable[[int, int], Any]
_MASK_STEP = 1 << 14
# Each index stands for a whole vector, so a small file could declare any number of values.
_LONGEST_VECTOR = 256
# Once unpacked these are bytes, whatever their width.
_SMALL_UNSIGNED = {f"uint{bits}" for bits in range(1, 8)}


def coded(stored: Tensor, real: Tensor, recipe: str, parts: Sequence[Tensor]) -> Tensor:
    """`stored` with its real values. `recipe` and `parts` are all else that decides those, and go into its digest."""
    heading = f"{recipe} of {[str(each.type) for each in (stored, *parts)]}".encode(errors="backslashreplace")
    parameters = (MemoryBlob(heading), *(each.data for each in parts if each.data))
    values = _derived("float32", real.shape, partial(_reader, real)).data
    assert values is not None
    coding = Coding(values, min(sum(map(_stored_bytes, (stored, *parts))), sys.maxsize), parameters)
    return Tensor(stored.name, stored.dtype, real.shape, stored.data, stored.location, coding=coding)


def _stored_bytes(tensor: Tensor) -> int:
    return -(-tensor.count * int(tensor.dtype[-1]) // 8) if tensor.dtype in _SMALL_UNSIGNED else tensor.nominal_bytes


def undecodable(shape: Sizes, reason: str) -> Tensor:
    return Tensor("", "float32", shape, Missing(reason))


def reshaped(tensor: Tensor, shape: Sizes) -> Tensor:
    return Tensor(tensor.name, tensor.dtype, shape, tensor.data)


def along(tensor: Tensor, axis: int, rank: int) -> Tensor:
    """A list with an entry for each place of one axis, or with one for all, as a grid of blocks."""
    return reshaped(tensor, tuple(tensor.count if at in (axis, axis + rank) else 1 for at in range(rank)))


def scaled(
    stored: Tensor, scale: Tensor, zero: Tensor | None = None, shift: Tensor | None = None, dtype: str = "float32"
) -> Tensor:
    """(stored - zero) * scale + shift. The other three are grids: each of their values serves a block of `stored`."""

    def prepare() -> Read:
        values, scales = _reader(stored), _by_block(scale, stored.shape)
        zeros, shifts = (each and _by_block(each, stored.shape) for each in (zero, shift))

        def read(start: int, stop: int) -> Any:
            real = values(start, stop).astype("f8" if shifts else "f4")
            if zeros:
                real -= zeros(start, stop)
            real *= scales(start, stop)
            return real + shifts(start, stop) if shifts else real

        return read

    return _derived(dtype, stored.shape, prepare)


def looked_up(indices: Tensor, tables: Tensor, vector_axis: int = 0) -> Tensor:
    """`tables` is a grid of blocks with two more axes: a table's entries, and the values that one entry stands for.

    Those values lie side by side along `vector_axis`.
    """
    entries, length = (1, 1, *tables.shape)[-2:]
    rank = len(indices.shape)
    shape = tuple(n * length if at in (vector_axis, vector_axis + rank) else n for at, n in enumerate(indices.shape))

    def prepare() -> Read:
        import numpy as np

        if math.prod(shape) != indices.count * length or length > _LONGEST_VECTOR:
            raise Unreadable("its lookup table has vectors that are too long, or no axis for them")
        codes, table, blocks = _reader(indices), _reader(tables), _block_numbers(shape, tables.shape[:-2])
        stride = math.prod(shape[vector_axis % rank + 1 :]) if length > 1 else 1

        def read(start: int, stop: int) -> Any:
            within: Any = 0
            if length == 1:
                chosen = codes(start, stop).astype(np.int64)
            else:
                places = np.arange(start, stop)
                rows, within = np.divmod(places // stride, length)
                chosen = _taken(codes, rows * stride + places % stride).astype(np.int64)
            if not 0 <= chosen.min() <= chosen.max() < entries:
                raise Unreadable("it names an entry that its lookup table lacks")
            return _taken(table, (np.repeat(*blocks(start, stop)) * entries + chosen) * length + within)

        return read

    return _derived(_computable(tables.dtype), shape, prepare)


def scattered(values: Tensor, mask: Tensor) -> Tensor:
    """The values in turn at the places where the mask is set, and zeros elsewhere."""

    def prepare() -> Read:
        import numpy as np

        listed, flags = _reader(values), _reader(mask)
        steps = range(0, mask.count, _MASK_STEP)
        before = np.cumsum([0, *(np.count_nonzero(flags(at, min(at + _MASK_STEP, mask.count))) for at in steps)])
        if before[-1] != values.count:
            raise Unreadable(f"its mask has {before[-1]:,} places for {values.count:,} values")

        def read(start: int, stop: int) -> Any:
            step, skipped = divmod(start, _MASK_STEP)
            is_set = flags(start - skipped, stop) != 0
            first = int(before[step])
            found = listed(first, first + int(np.count_nonzero(is_set)))
            dense = np.zeros(len(is_set), found.dtype)
            dense[is_set] = found
            return dense[skipped:]

        return read

    return _derived(_computable(values.dtype), mask.shape, prepare)


def masked(dense: Tensor, mask: Tensor) -> Tensor:
    """With zeros where the mask is not set. One of its values may serve a block."""

    def prepare() -> Read:
        import numpy as np

        values, flags = _reader(dense), _by_block(mask, dense.shape)
        return lambda start, stop: np.where(flags(start, stop) != 0, values(start, stop), 0)

    return _derived(_computable(dense.dtype), dense.shape, prepare)


class _Computed(Blob):
    def __init__(self, dtype: str, count: int, prepare: Callable[[], Read]) -> None:
        self._facts, self._count, self._read = dtypes.facts(dtype), count, prepare()

    @property
    def size(self) -> int:
        return self._count * self._facts.width

    def read(self, offset: int, length: int) -> bytes:
        import numpy as np

        width = self._facts.width
        start, stop = offset // width, min(-(-(offset + length) // width), self._count)
        if stop <= start:
            return b""
        with np.errstate(all="ignore"):
            content = self._read(start, stop).astype(f"<{self._facts.struct_code}", copy=False).tobytes()
        return bytes(content[offset % width :][:length])


def _derived(dtype: str, shape: Sizes, prepare: Callable[[], Read]) -> Tensor:
    tensor = Tensor("", _computable(dtype), shape, None)
    tensor.data = Lazy(partial(_Computed, tensor.dtype, tensor.count, prepare))
    return tensor


def _computable(dtype: str) -> str:
    """Itself if NumPy has it, and otherwise one that holds all its values."""
    return dtype if dtypes.facts(dtype).struct_code else "float32"


def _reader(tensor: Tensor) -> Read:
    from protodump.analysis.arrays import read_range

    plain = Tensor("", "uint8" if tensor.dtype in _SMALL_UNSIGNED else tensor.dtype, tensor.shape, tensor.data)
    if not plain.is_numeric() or dtypes.facts(plain.dtype).kind == "complex":
        raise Unreadable(f"a part of it does not hold the real numbers of {tensor.type}")
    return lambda start, stop: read_range(plain, start, stop - start)


def _taken(read: Read, places: Any) -> Any:
    first = int(places.min())
    return read(first, int(places.max()) + 1)[places - first]


def _by_block(grid: Tensor, shape: Sizes) -> Read:
    """For each value of `shape`, that of its block."""
    import numpy as np

    read, blocks = _reader(grid), _block_numbers(shape, grid.shape)
    whole = cache(partial(read, 0, grid.count))

    def spread(start: int, stop: int) -> Any:
        numbers, lengths = blocks(start, stop)
        return np.repeat(whole()[numbers] if grid.count <= CHUNK // 64 else _taken(read, numbers), lengths)

    return spread


def _block_numbers(shape: Sizes, grid: Sizes) -> Read:
    """For a range of values: the block of each run of them that lies in one, and the lengths of those runs."""
    import numpy as np

    grid = grid if math.prod(grid) != 1 else (1,) * len(shape)
    if len(grid) != len(shape) or any(count < 1 or size % count for size, count in zip(shape, grid, strict=True)):
        raise Unreadable(f"its scales or tables, {list(grid)}, do not divide its shape, {list(shape)}")
    # For each axis that is divided: how many values lie between one block and the next, and how many blocks.
    axes = [(math.prod(shape[at:]) // count, count) for at, count in enumerate(grid) if count > 1]
    run = axes[-1][0] if axes else math.prod(shape)

    def numbers(start: int, stop: int) -> Any:
        starts = np.arange(start // run, -(-stop // run)) * run
        found = np.zeros(len(starts), np.int64)
        for stride, count in axes:
            found = found * count + starts // stride % count
        return found, np.minimum(starts + run, stop) - np.maximum(starts, start)

    return numbers
