"""A variable that is stored in slices, cut along any of its axes."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from protodump.base.errors import Unreadable
from protodump.model import dtypes
from protodump.model.blob import Blob, Lazy, MemoryBlob
from protodump.model.tensor import Tensor, pack_strings
from protodump.readers import decoding
from protodump.readers.protobuf import payloads
from protodump.sources.streams import Scratch

Extents = list[tuple[int, int]]  # a start and a length on each axis; a length of -1 is the whole axis
_MOST_CHECKED = 2000


class TensorPiece(NamedTuple):
    extents: Extents
    tensor: Tensor

    @property
    def box(self) -> list[range]:
        return [range(start, start + size) for (start, _), size in zip(self.extents, self.tensor.shape, strict=True)]


def part_name(name: str, extents: Extents) -> str:
    return f"{name}[{','.join(':' if length < 0 else f'{start}:{start + length}' for start, length in extents)}]"


def is_cut_into_rows(whole: Tensor, parts: list[TensorPiece]) -> bool:
    return all(part.tensor.shape[1:] == whole.shape[1:] for part in parts)


def joined(whole: Tensor, parts: list[TensorPiece], scratch: Scratch) -> list[Tensor]:
    """The whole variable or, if the parts do not make it up exactly, the parts."""
    parts = sorted(parts, key=lambda part: part.extents)
    if not _cover_exactly(whole, parts):
        return [part.tensor for part in parts]
    blobs = [part.tensor.data for part in parts if part.tensor.data]
    width = dtypes.facts(whole.dtype).width
    if is_cut_into_rows(whole, parts):
        data = payloads.joined(blobs, scratch)
    elif width:
        data = decoding.Streamed(lambda: _numbers(whole, parts), lambda: _checked_size(whole, parts), scratch)
    elif whole.dtype == "string":
        data = Lazy(lambda: _strings(whole, parts))
    else:
        return [part.tensor for part in parts]
    return [replace(whole, data=data, location=parts[0].tensor.location)]


def _cover_exactly(whole: Tensor, parts: list[TensorPiece]) -> bool:
    rank = len(whole.shape)
    if not parts or any(len(p.extents) != rank or len(p.tensor.shape) != rank or p.tensor.data is None for p in parts):
        return False
    boxes = [part.box for part in parts]
    are_inside = all(0 <= s.start <= s.stop <= n for box in boxes for s, n in zip(box, whole.shape, strict=True))
    if not are_inside or sum(part.tensor.count for part in parts) != whole.count:
        return False
    if any(part.tensor.dtype != whole.dtype for part in parts):
        return False
    # Rows come sorted, so only neighbours can overlap.
    is_rows = is_cut_into_rows(whole, parts)
    pairs = itertools.pairwise(boxes) if is_rows else itertools.combinations(boxes, 2)
    return (is_rows or len(parts) <= _MOST_CHECKED) and not any(all(_overlap(*pair)) for pair in pairs)


def _overlap(one: list[range], other: list[range]) -> list[range]:
    return [range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(one, other, strict=True)]


def _checked_size(whole: Tensor, parts: list[TensorPiece]) -> int:
    for part in parts:
        if not part.tensor.is_numeric():
            raise Unreadable(f"{part.tensor.name} does not hold as many values as its shape says")
    return whole.count * dtypes.facts(whole.dtype).width


def _numbers(whole: Tensor, parts: list[TensorPiece]) -> Iterator[bytes]:
    import numpy as np

    from protodump.analysis.values.views import Stored, rows, slices

    _checked_size(whole, parts)
    # Only the bytes are moved, so each element is read as that many of them.
    width = dtypes.facts(whole.dtype).width
    stored = [Stored(replace(p.tensor, dtype="uint8", shape=(*p.tensor.shape, width))) for p in parts]
    for box in rows(whole.shape):
        piece = np.empty([*map(len, box), width], np.uint8)
        for part, values in zip(parts, stored, strict=True):
            if all(shared := _overlap(box, part.box)):
                piece[slices(_within(shared, box))] = values.read([*_within(shared, part.box), range(width)])
        yield piece.tobytes()


def _within(inner: list[range], outer: list[range]) -> list[range]:
    return [range(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True)]


def _strings(whole: Tensor, parts: list[TensorPiece]) -> Blob:
    placed = {at: text for p in parts for text, at in zip(p.tensor.strings(), _places(p.box), strict=False)}
    if len(placed) != whole.count:
        raise Unreadable(f"the parts of {whole.name} do not hold as many strings as their shapes say")
    return MemoryBlob(pack_strings(placed[at] for at in sorted(placed)))


def _places(box: list[range]) -> Iterator[tuple[int, ...]]:
    """As itertools.product, which would first list every index of a shape that may be huge."""
    if len(box) == 1:
        yield from ((first,) for first in box[0])
    elif box:
        for first in box[0]:
            yield from ((first, *rest) for rest in _places(box[1:]))
