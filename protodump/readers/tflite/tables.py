"""Walk a flatbuffer on disk. Every offset is checked, and lists of numbers are left where they lie."""

import struct
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

from protodump.base import limits
from protodump.base.errors import Malformed
from protodump.model.blob import Blob, Missing, Slice
from protodump.model.remainder import Remainder
from protodump.model.tensor import Tensor
from protodump.model.text import decode, shortest
from protodump.model.used_bytes import ByteRange, UsedBytes
from protodump.readers.protobuf.remainders import plain_scalar
from protodump.readers.protobuf.wire import Truncated
from protodump.readers.tflite import schema

_HEADER_BYTES = 8  # the offset of the root, and the identifier
_PAGE, _PAGES_KEPT = 1 << 13, 64
# Tables may share their parts, so a small file could ask for any amount of work.
_MOST_READ_PER_BYTE, _COST_OF_A_TABLE = 16, 32
# The enum that tells which table a union holds, by the union's field.
_UNIONS = {
    "builtin_options": "BuiltinOptions",
    "builtin_options2": "BuiltinOptions2",
    "details": "QuantizationDetails",
    "array_segments": "SparseIndexVector",
    "array_indices": "SparseIndexVector",
}
# Older files have a signature's tag here, which the schema has dropped and no runtime reads.
_RETIRED = {("SignatureDef", 3)}
_DTYPES = {"?": "bool", "f": "float32", "d": "float64", "b": "int8", "h": "int16", "i": "int32", "q": "int64"}
_DTYPES |= {code.upper(): f"u{dtype}" for code, dtype in _DTYPES.items() if dtype.startswith("int")}
_UNKNOWN = "the schema lacks this field, and it may point at more; upgrade protodump with its tflite extra"


class Layouts(Protocol):
    """What is known of a flatbuffer's tables, and of the members of its unions."""

    def fields(self, table: str) -> dict[int, schema.TableField]: ...

    def enum(self, name: str) -> dict[int, str]: ...


class Numbers(NamedTuple):
    code: str
    start: int
    length: int
    file: "Flatbuffer"

    def __bool__(self) -> bool:
        return self.length > 0

    def listed(self) -> list[Any]:
        content = self.file.read(self.start, self.length * struct.calcsize(self.code))
        return list(struct.unpack(f"<{self.length}{self.code}", content))

    def blob(self) -> Blob:
        return Slice(self.file.blob, self.start, self.length * struct.calcsize(self.code))

    def tensor(self) -> Tensor:
        return Tensor("", _DTYPES[self.code], (self.length,), self.blob())


class Table:
    """A reader takes the fields that it models, and `rest` gives all the others."""

    __slots__ = ("kind", "unknown", "values")

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.values: dict[str, Any] = {}  # those that are not at their defaults
        self.unknown: Remainder = {}

    def take(self, name: str, default: Any = None) -> Any:
        return self.values.pop(name, default)

    def take_list(self, name: str) -> list[Any]:
        found = self.values.pop(name, [])
        return found.listed() if isinstance(found, Numbers) else list(found)

    def rest(self, prefix: str = "") -> Remainder:
        return {prefix + name: plain(value) for name, value in (self.values | self.unknown).items()}


def plain(value: Any) -> Any:
    if isinstance(value, Table):
        return value.rest()
    if isinstance(value, Numbers):
        return value.tensor() if value.code == "B" else [plain(each) for each in value.listed()]
    if isinstance(value, list):
        return [plain(each) for each in value]
    return plain_scalar(shortest(value) if isinstance(value, float) else value)


class Flatbuffer:
    def __init__(self, blob: Blob, layouts: Layouts = schema) -> None:
        self.blob, self._size, self._layouts = blob, blob.size, layouts
        self.end = 0  # of all that has been found in it so far
        self._spans: list[ByteRange] = [(0, _HEADER_BYTES)]
        self._allowance = min(_MOST_READ_PER_BYTE * self._size + limits.MIB, limits.MAX_SKELETON_BYTES)
        self._page = lru_cache(_PAGES_KEPT)(lambda number: blob.read(number * _PAGE, _PAGE))

    def root(self, kind: str) -> Table:
        return self._table(self._follow(0), kind)

    def used_bytes(self) -> UsedBytes:
        """Up to its end, once all is read."""
        spans = self._spans
        return UsedBytes(Slice(self.blob, 0, self.end), lambda: spans)

    def claim(self, start: int, length: int, what: str = "") -> None:
        if start < 0 or start + length > self._size:
            raise Truncated(f"{what or 'a part'} lies at bytes {start:,} to {start + length:,}, of {self._size:,}")
        self.end = max(self.end, start + length)

    def stretch(self, start: int, length: int, what: str) -> Blob:
        self.claim(start, length, what)
        self._spans.append((start, start + length))
        return Slice(self.blob, start, length)

    def read(self, start: int, length: int) -> bytes:
        self.claim(start, length)
        self._spend(length)
        number, at = divmod(start, _PAGE)
        return self._page(number)[at : at + length] if at + length <= _PAGE else self.blob.read(start, length)

    def _spend(self, cost: int) -> None:
        self._allowance -= cost
        if self._allowance < 0:
            raise Malformed(
                "its tables refer to the same data so often that they would expand far beyond any real model's"
            )

    def _number(self, code: str, at: int) -> Any:
        return struct.unpack(f"<{code}", self.read(at, struct.calcsize(code)))[0]

    def _follow(self, at: int) -> int:
        return at + int.from_bytes(self.read(at, 4), "little")

    def _table(self, start: int, kind: str) -> Table:
        self._spend(_COST_OF_A_TABLE)
        layout_at = start - self._number("i", start)
        layout_size, size = struct.unpack("<HH", self.read(layout_at, 4))
        if layout_size < 4 or layout_size % 2:
            raise Malformed(f"the {kind} at byte {start:,} has no proper list of its fields")
        offsets = struct.unpack(f"<{layout_size // 2 - 2}H", self.read(layout_at + 4, layout_size - 4))
        self._spans += [(layout_at, layout_at + layout_size), (start, start + size)]
        table, fields = Table(kind), self._layouts.fields(kind)
        for slot, offset in enumerate(offsets):
            if offset and slot in fields:
                self._add_field(table, fields[slot], start + offset)
            elif offset and (kind, slot) in _RETIRED:
                self._item(start + offset, schema.STRING)
            elif offset:
                self._spend(len(offsets))
                end = min((each for each in (*offsets, size) if each > offset), default=offset + 1)
                table.unknown[f"unknown field {slot}"] = self._unknown(start + offset, end - offset, kind, slot)
        return table

    def _add_field(self, table: Table, field: schema.TableField, at: int) -> None:
        value: Any
        if field.is_list:
            value = self._list(self._follow(at), field.holds)
        elif schema.is_number(field.holds):
            value = self._number(field.holds, at)
            if value != field.default or repr(value) == "-0.0":
                table.values[field.name] = value
            return
        elif field.holds == schema.UNION:
            # A runtime does not look at a union that has no type.
            number, union = table.take(f"{field.name}_type"), _UNIONS.get(field.name, field.name)
            value = number and self._item(at, self._layouts.enum(union).get(number, f"{union} {number}"))
        else:
            value = self._item(at, field.holds)
        if value:
            table.values[field.name] = value

    def _list(self, start: int, holds: str) -> Any:
        length, is_numbers = self._number("I", start), schema.is_number(holds)
        self.stretch(start, 4 + length * (struct.calcsize(holds) if is_numbers else 4), "a list")
        if is_numbers:
            return Numbers(holds, start + 4, length, self)
        return [self._item(start + 4 + 4 * at, holds) for at in range(length)]

    def _item(self, at: int, holds: str) -> Any:
        start = self._follow(at)
        if holds != schema.STRING:
            return self._table(start, holds)
        length = self._number("I", start)
        self._spans.append((start, start + 4 + length))
        return decode(self.read(start + 4, length + 1)[:-1])

    def _unknown(self, at: int, room: int, kind: str, slot: int) -> int | Tensor:
        """A file does not say what a field holds. One that cannot be an offset is a number, and the rest is unseen."""
        content = self.read(at, min(room, 8))
        distance = int.from_bytes(content[:4], "little")
        if room >= 4 and at % 4 == distance % 4 == 0 and 4 <= distance <= self._size - at - 4:
            # What it points at may lie anywhere, and is reported as not compared.
            self._spans.append((0, self._size))
            return Tensor(f"field {slot} of {kind}", "unknown", (), Missing(_UNKNOWN))
        return int.from_bytes(content, "little")
