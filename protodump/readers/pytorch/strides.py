"""A view of a storage, as plain row-major data."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from protodump.model.blob import Blob, MemoryBlob, Slice
from protodump.readers.decoding import Streamed
from protodump.sources.streams import Scratch

if TYPE_CHECKING:
    from protodump.model.widening import Array

StridedAxes = list[tuple[int, int]]  # a size and a stride each, in elements
# Few readers want more than the start, so the pieces begin small.
_FIRST_PIECE, _LARGEST_PIECE, _ONE_READ = 1 << 12, 1 << 22, 1 << 12


def span_of(axes: StridedAxes) -> int:
    """From its first element to just past its last."""
    return 1 + sum((size - 1) * stride for size, stride in axes) if all(size for size, _ in axes) else 0


def viewed(storage: Blob, width: int, offset: int, axes: StridedAxes, scratch: Scratch) -> Blob:
    count, axes = math.prod(size for size, _ in axes), [each for each in axes if each[0] != 1]
    if not count:
        return MemoryBlob(b"")
    if all(stride == math.prod(size for size, _ in axes[at + 1 :]) for at, (_, stride) in enumerate(axes)):
        return Slice(storage, offset * width, count * width)

    def pieces(offset: int, axes: StridedAxes, most: int) -> Iterator[bytes]:
        (size, stride), row, done = axes[0], math.prod(size for size, _ in axes[1:]), 0
        while done < size:
            rows, start = min(size - done, most // row), offset + done * stride
            if rows:
                yield _gathered(storage, width, start, [(rows, stride), *axes[1:]]).tobytes()
            else:
                yield from pieces(start, axes[1:], most)
            done, most = done + (rows or 1), min(8 * most, _LARGEST_PIECE)

    return Streamed(lambda: pieces(offset, axes, _FIRST_PIECE), lambda: count * width, scratch)


def _gathered(storage: Blob, width: int, offset: int, axes: StridedAxes) -> "Array":
    """Elements that lie far apart are read apart."""
    import numpy as np

    sizes, span = [size for size, _ in axes], span_of(axes)
    if span <= max(_ONE_READ, 4 * math.prod(sizes)):
        content = storage.read(offset * width, span * width)
        return np.ndarray(sizes, f"V{width}", content, 0, [stride * width for _, stride in axes])
    steps = [stride if size > 1 else 0 for size, stride in axes]
    at = steps.index(max(steps))
    size, stride = axes[at]
    halves = [(0, size // 2), (size // 2, size - size // 2)]
    parts = [
        _gathered(storage, width, offset + start * stride, [*axes[:at], (length, stride), *axes[at + 1 :]])
        for start, length in halves
    ]
    return np.concatenate(parts, at)
