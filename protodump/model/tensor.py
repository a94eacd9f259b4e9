"""A stored tensor. Its values stay where they are until something asks for them."""

import math
import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import xxhash

from protodump.model import dtypes
from protodump.model.blob import Blob, Lazy, MemoryBlob, OnlyDigest
from protodump.model.remainder import Remainder
from protodump.model.types import ValueType

# Tensors of at most this many elements are shown inline, kept whole in snapshots, and may be settings.
SMALL_COUNT = 64


class Coding(NamedTuple):
    """For a tensor that brings its own scales, and so stands for real numbers whoever reads it."""

    decode: Callable[[], Any]  # gives those as `Values`, or raises Unreadable
    stored_bytes: int
    parameters: tuple[Blob, ...] = ()  # the scales and tables, where they are no part of its data

    def parameter_chunks(self) -> Iterator[bytes]:
        return (chunk for each in self.parameters for chunk in each.chunks())


@dataclass(slots=True, eq=False)
class Tensor:
    """`data` is the same however the file stores it: little-endian, row-major and unpadded.

    An element narrower than a byte takes a byte. A string is its length in eight bytes, then its bytes.
    `data` is None for a tensor that was stored without values.
    """

    name: str
    dtype: str
    shape: tuple[int, ...]
    data: Blob | None
    location: str = ""  # where the values lie, if not in the model's own file
    sparse: bool = False
    known_digest: str | None = None
    remainder: Remainder = field(default_factory=dict)
    notes: Remainder = field(default_factory=dict)
    held_by: str = ""  # for a variable, the node that stands for it
    coding: Coding | None = None
    merged: Any = None  # with an adapter applied, its exact `Values`. `data` has those as its dtype rounds them
    is_shared: bool = False  # another entry point of the model has the same stored bytes, and counts them
    parts: "tuple[Tensor, ...]" = ()  # for a packed weight, the tensors that its file has in its place

    @property
    def count(self) -> int:
        return 0 if self.shape and min(self.shape) < 0 else math.prod(self.shape)

    @property
    def type(self) -> ValueType:
        return ValueType(self.dtype, self.shape)

    @property
    def nominal_bytes(self) -> int:
        """The size that the dtype and shape imply, known without reading anything."""
        return self.coding.stored_bytes if self.coding else -(-self.count * dtypes.facts(self.dtype).bits // 8)

    @property
    def real(self) -> "Tensor":
        """Itself, unless it has a coding."""
        coding = self.coding
        if coding is None:
            return self
        data = self.data if self.has_only_digest else Lazy(lambda: coding.decode().as_float32())
        return Tensor(self.name, "float32", self.shape, data)

    @property
    def has_only_digest(self) -> bool:
        return isinstance(self.data, OnlyDigest)

    def is_numeric(self) -> bool:
        """Whether the data is as many numbers as the shape says. If not, it can be compared only as bytes."""
        width = dtypes.facts(self.dtype).width
        if width == 0 or self.data is None or any(not 0 <= size < 1 << 48 for size in self.shape):
            return False
        return self.data.size == self.count * width

    def digest(self) -> str:
        """XXH3-128 of the values and their scales, in hex."""
        if self.known_digest is None:
            hasher = xxhash.xxh3_128()
            if self.data:
                for chunk in self.data.chunks():
                    hasher.update(chunk)
            if self.coding:
                for chunk in self.coding.parameter_chunks():
                    hasher.update(chunk)
            self.known_digest = hasher.hexdigest()
        return self.known_digest

    def values(self) -> list[Any] | None:
        """All values as a flat list, for a small tensor; None where the data does not decode."""
        if self.data is None:
            return None
        if self.dtype == "string":
            return list(self.strings())
        if not self.is_numeric():
            return None
        if code := dtypes.facts(self.dtype).struct_code:
            return list(struct.unpack(f"<{self.count}{code}", self.data.whole()))

        from protodump.model.widening import widen

        return list(widen(self.data.whole(), self.dtype).tolist())

    def strings(self) -> Iterator[bytes]:
        if not self.data:
            return
        pending, at = b"", 0
        for chunk in self.data.chunks():
            pending, at = pending[at:] + chunk, 0
            while (end := at + 8 + int.from_bytes(pending[at : at + 8], "little")) <= len(pending):
                yield pending[at + 8 : end]
                at = end


def pack_strings(strings: Iterable[bytes]) -> bytes:
    return b"".join(len(string).to_bytes(8, "little") + string for string in strings)


def tensor_of(name: str, dtype: str, shape: tuple[int, ...], values: list[Any]) -> Tensor:
    if dtype == "string":
        return Tensor(name, dtype, shape, MemoryBlob(pack_strings(values)))
    content = struct.pack(f"<{len(values)}{dtypes.facts(dtype).struct_code}", *values)
    return Tensor(name, dtype, shape, MemoryBlob(content))
