"""Parse a GGUF header. The makers' own reader takes seconds over a vocabulary."""

import struct
from typing import Any, NamedTuple

from protodump.base import limits
from protodump.base.errors import Malformed
from protodump.model.blob import Blob
from protodump.model.text import decode
from protodump.readers.gguf.formats import MAGIC

_NUMBERS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_NAMES = "uint8 int8 uint16 int16 uint32 int32 float32 bool string array uint64 int64 float64".split()  # noqa: SIM905
_STRING, _ARRAY = 8, 9
_FIRST_READ, _MOST_ITEMS, _MOST_KEYS = 1 << 16, 16_000_000, 100_000


class TensorInfo(NamedTuple):
    type: str
    value: Any


class LongArray(NamedTuple):
    name: str
    shape: tuple[int, ...]  # outermost first, as NumPy has it
    type: int
    offset: int


class Header(NamedTuple):
    version: int
    is_big_endian: bool
    metadata: dict[str, TensorInfo]
    tensors: list[LongArray]
    end: int


def read_header(blob: Blob) -> Header:
    if blob.head(len(MAGIC)) != MAGIC:
        raise Malformed("it does not start as a GGUF file does")
    is_big_endian = blob.read(4, 2) == b"\0\0"
    cursor = _Cursor(blob, ">" if is_big_endian else "<")
    _, version = cursor.numbers("I", 2)
    if version not in (2, 3):
        raise Malformed(f"it is of GGUF version {version}, and only 2 and 3 are read; convert it again")
    tensor_count, key_count = cursor.numbers("Q", 2)
    if tensor_count > limits.MAX_TENSORS or key_count > _MOST_KEYS:
        raise Malformed(f"its header claims {tensor_count:,} tensors and {key_count:,} keys, which is past the limit")
    metadata: dict[str, TensorInfo] = {}
    for _ in range(key_count):
        if (key := cursor.strings(1)[0]) in metadata:
            raise Malformed(f"the key {key!r} comes twice")
        metadata[key] = cursor.entry(*cursor.numbers("I"))
    tensors = [cursor.listed() for _ in range(tensor_count)]
    return Header(version, is_big_endian, metadata, tensors, cursor.at)


class _Cursor:
    def __init__(self, blob: Blob, order: str) -> None:
        self._blob, self._order, self._content = blob, order, b""
        self.at = self._items = 0

    def _need(self, end: int) -> None:
        if end <= len(self._content):
            return
        if end > self._blob.size:
            raise Malformed(f"it is cut short: its header reaches byte {end:,}, and there are {self._blob.size:,}")
        if end > limits.MAX_HEADER_BYTES:
            raise Malformed(f"its header takes over {limits.MAX_HEADER_BYTES // limits.MIB} MiB")
        self._content = self._blob.head(min(max(end, 2 * len(self._content), _FIRST_READ), limits.MAX_HEADER_BYTES))

    def numbers(self, code: str, count: int = 1) -> tuple[Any, ...]:
        start = self.at
        self.at += count * struct.calcsize(code)
        self._need(self.at)
        return struct.unpack_from(f"{self._order}{count}{code}", self._content, start)

    def strings(self, count: int) -> list[str]:
        """A vocabulary is most of a header, so this loop is kept lean."""
        length_at, found, at = struct.Struct(self._order + "Q").unpack_from, [], self.at
        self._need(at + 8 * count)
        content, size = self._content, len(self._content)
        for _ in range(count):
            end = at + 8
            if end > size or (end := end + length_at(content, at)[0]) > size:
                self._need(at + 8)
                self._need(end := at + 8 + length_at(self._content, at)[0])
                content, size = self._content, len(self._content)
            found.append(content[at + 8 : end])
            at = end
        self.at = at
        return list(map(decode, found))

    def entry(self, kind: int, depth: int = 0) -> TensorInfo:
        if kind != _ARRAY:
            return TensorInfo(_name_of(kind), self._values(kind, 1)[0])
        if depth > limits.MAX_NESTING:
            raise Malformed(f"its arrays nest more than {limits.MAX_NESTING} deep")
        (item_kind,), (count,) = self.numbers("I"), self.numbers("Q")
        # An array costs far more than a number.
        self._items += count * (16 if item_kind == _ARRAY else 1)
        if self._items > _MOST_ITEMS:
            raise Malformed(f"its header claims over {_MOST_ITEMS:,} values")
        if item_kind != _ARRAY:
            return TensorInfo(f"array of {_name_of(item_kind)}", self._values(item_kind, count))
        inner = [self.entry(_ARRAY, depth + 1) for _ in range(count)]
        return TensorInfo(
            f"array of {' and '.join(sorted({each.type for each in inner})[:2])}", [each.value for each in inner]
        )

    def _values(self, kind: int, count: int) -> list[Any]:
        return self.strings(count) if kind == _STRING else list(self.numbers(_NUMBERS[kind], count))

    def listed(self) -> LongArray:
        (name,), (rank,) = self.strings(1), self.numbers("I")
        if rank > limits.MAX_RANK:
            raise Malformed(f"the tensor {name!r} has more than {limits.MAX_RANK} dimensions")
        shape = self.numbers("Q", rank)[::-1]
        if max(shape, default=0) >> 63:
            raise Malformed(f"the tensor {name!r} has a negative size")
        return LongArray(name, shape, *self.numbers("I"), *self.numbers("Q"))


def _name_of(kind: int) -> str:
    if kind >= len(_NAMES):
        raise Malformed(f"a value of its metadata is of the unknown type {kind}")
    return _NAMES[kind]
