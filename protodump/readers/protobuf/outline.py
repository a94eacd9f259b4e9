"""The outline of a binary protobuf message: which fields it has, found without a schema.

A format names the fields that it looks for, and then asks:

    IR_VERSION, GRAPH = number_field(1), sized_field(7)
    top.has(GRAPH) and top.number(IR_VERSION) > 0
"""

import itertools
import re

from protodump.base.errors import Malformed
from protodump.model.blob import Blob
from protodump.readers.protobuf import wire

_IDENTIFIER = re.compile(rb"[A-Za-z_][\w:.> -]*\Z")
_ENOUGH_FIELDS = 2000
_ENOUGH_BYTES = 256

# A field's number and wire type.
FieldKey = tuple[int, int]


def number_field(number: int) -> FieldKey:
    """An integer, a bool or an enum."""
    return number, wire.VARINT


def sized_field(number: int) -> FieldKey:
    """A string, bytes, a message or a packed list."""
    return number, wire.LENGTH


def sized_fields(first: int, last: int) -> list[FieldKey]:
    return [sized_field(number) for number in range(first, last + 1)]


class Outline:
    """It is false unless it has fields, and they fill the message exactly."""

    def __init__(self, blob: Blob, first_fields: dict[FieldKey, wire.Field], cut: str = "") -> None:
        self._blob, self._first_fields = blob, first_fields
        self._inner: dict[FieldKey, Outline] = {}
        self.keys = set(first_fields)
        self.cut = cut  # why it seems to be cut short, if it does

    def __bool__(self) -> bool:
        return bool(self.keys) and not self.cut

    @classmethod
    def of(cls, blob: Blob, start: int = 0, end: int | None = None) -> "Outline":
        first_fields: dict[FieldKey, wire.Field] = {}
        try:
            for wire_field in itertools.islice(wire.fields(blob, start, end), _ENOUGH_FIELDS):
                first_fields.setdefault((wire_field.number, wire_field.wire_type), wire_field)
        except wire.Truncated as error:
            return cls(blob, first_fields, str(error))
        except Malformed:
            return cls(blob, {})
        return cls(blob, first_fields)

    @property
    def field_numbers(self) -> set[int]:
        return {number for number, _ in self.keys}

    def has(self, *keys: FieldKey) -> bool:
        return self.keys.issuperset(keys)

    def has_any(self, *keys: FieldKey) -> bool:
        return not self.keys.isdisjoint(keys)

    def has_only(self, *keys: FieldKey) -> bool:
        """Whether it has some of these, and no other."""
        return bool(self.keys) and self.keys.issubset(keys)

    # Of a field that comes several times, these look at the first.

    def inner(self, key: FieldKey) -> "Outline":
        """Empty if the field is absent, or holds no message."""
        if key not in self._inner:
            found = self._first_fields.get(key)
            inner = Outline.of(self._blob, found.start, found.end) if found else None
            self._inner[key] = inner or Outline(self._blob, {})
        return self._inner[key]

    def number(self, key: FieldKey) -> int:
        """The value of a number, the length of a sized field, or 0 for an absent one."""
        return self._first_fields[key].value if key in self.keys else 0

    def start_of(self, key: FieldKey) -> bytes:
        return wire.payload(self._blob, self._first_fields[key], _ENOUGH_BYTES) if key in self.keys else b""

    def is_name(self, key: FieldKey) -> bool:
        return key in self.keys and all(octet >= ord(" ") for octet in self.start_of(key))

    def is_identifier(self, key: FieldKey) -> bool:
        return bool(_IDENTIFIER.match(self.start_of(key)))

    def is_message(self, key: FieldKey) -> bool:
        return key in self.keys and (self.number(key) == 0 or bool(self.inner(key)))

    def is_descriptor(self) -> bool:
        """A compiled schema starts with its file's name, and otherwise looks like many a model's first entry."""
        return self.start_of(sized_field(1)).endswith(b".proto")
