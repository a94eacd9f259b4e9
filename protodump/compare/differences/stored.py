"""Compare two tensors as they are stored: their bytes, dtypes and shapes."""

from collections.abc import Iterator
from itertools import takewhile, zip_longest
from typing import Any

from protodump.base.cores import on_all_cores
from protodump.base.errors import Unreadable
from protodump.base.progress import progress
from protodump.compare.changes.difference import Aspect, Kind, Target, Unquoted
from protodump.compare.changes.not_compared import NotCompared
from protodump.compare.deltas import Delta
from protodump.compare.differences.findings import Findings
from protodump.model.blob import CHUNK, Blob
from protodump.model.categories import Category
from protodump.model.tensor import Tensor
from protodump.model.types import shape_text

_GLANCE, _STRETCH = 1024, 8 * CHUNK


def first_difference(old: Tensor, new: Tensor) -> int | None:
    """An offset before which the data agree, or None if they agree throughout."""
    if old.data is None or new.data is None:
        return None if old.data is new.data else 0
    if old.known_digest or new.known_digest:
        return None if old.digest() == new.digest() else 0
    if old.data.size != new.data.size or not _are_coded_alike(old, new):
        return 0
    if old.data.identity is not None and old.data.identity == new.data.identity:
        return None
    if old.data.size > _STRETCH and old.data.is_on_disk and new.data.is_on_disk:
        return _first_unequal_on_disk(old.data, new.data)
    return _first_unequal(old.data.chunks(), new.data.chunks())


def _first_unequal(old: Iterator[bytes], new: Iterator[bytes]) -> int | None:
    for index, (old_chunk, new_chunk) in enumerate(zip(old, new, strict=True)):
        if old_chunk != new_chunk:
            return index * CHUNK
        progress.advance(len(old_chunk))
    return None


def _first_unequal_on_disk(old: Blob, new: Blob) -> int | None:
    # Most weights that differ do so at once, and need no threads.
    if old.head(_GLANCE) != new.head(_GLANCE):
        return 0
    offsets: list[int] = []

    def compare(_: int, start: int) -> None:
        end = min(start + _STRETCH, old.size)
        offset = _first_unequal(old.chunks_between(start, end, CHUNK), new.chunks_between(start, end, CHUNK))
        if offset is not None:
            offsets.append(start + offset)

    on_all_cores(compare, takewhile(lambda _: not offsets, range(0, old.size, _STRETCH)))
    return min(offsets, default=None)


def _are_coded_alike(old: Tensor, new: Tensor) -> bool:
    if old.coding is None or new.coding is None:
        return old.coding is new.coding
    return all(
        before == after for before, after in zip_longest(*(t.parameter_chunks() for t in (old.coding, new.coding)))
    )


def unread(old: Tensor, new: Tensor, category: Category, error: Unreadable) -> list[NotCompared]:
    found = []
    for side, tensor in (("old", old), ("new", new)):
        try:
            if tensor.data is not None and not tensor.known_digest:
                tensor.data.head(1)
        except Unreadable as own:
            found.append(NotCompared(side, tensor.name, str(own), category))
    if not found:
        side = "old" if _fails_to_digest(old) else "new"
        found.append(NotCompared(side, old.name if side == "old" else new.name, str(error), category))
    return found


def _fails_to_digest(tensor: Tensor) -> bool:
    try:
        tensor.digest()
    except Unreadable:
        return True
    return False


def report_if_different(
    findings: Findings,
    category: Category,
    target: Target,
    aspect: Aspect,
    old: Any,
    new: Any,
    delta: Delta | None = None,
) -> None:
    if old != new:
        findings.add(category, Kind.CHANGED, target, aspect, Unquoted(old), Unquoted(new), delta=delta)


def report_shape(findings: Findings, target: Target, old: Tensor, new: Tensor, delta: Delta | None = None) -> None:
    if old.shape != new.shape:
        report_if_different(
            findings, Category.SHAPE, target, Aspect.SHAPE, shape_text(old.shape), shape_text(new.shape), delta
        )
