"""From protobuf fields to plain data, for all that a reader does not model."""

import math
from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any

import xxhash

from protodump.model.remainder import Remainder
from protodump.model.text import decode
from protodump.readers.protobuf.skeleton import Document

_LONG_BYTES = 1024


class Remainders:
    """`mentions` maps the full names of string fields that name something to what makes a Ref of it."""

    def __init__(self, document: Document, mentions: Mapping[str, Callable[[str], Any]] | None = None) -> None:
        self._document = document
        self._mentions = mentions or {}
        self.any_unknown = document.has_unknown_fields()

    def of(self, message: Any, modelled: Container[str] = ()) -> Remainder:
        """Every field that is set and not in `modelled`, unknown fields included."""
        found = {
            field.full_name if field.is_extension else field.name: self._field(field, value)
            for field, value in message.ListFields()
            if field.name not in modelled and not _is_blank(field, value)
        }
        return found | self.unknown(message) if self.any_unknown else found

    def unknown(self, message: Any, prefix: str = "") -> Remainder:
        found: Remainder = {}
        if self.any_unknown:
            for unknown in self._document.unknown_fields(message):
                key = f"{prefix}unknown field {unknown.field_number}"
                found.setdefault(key, []).append(_unknown_value(unknown.data))
        return {key: values[0] if len(values) == 1 else values for key, values in found.items()}

    def unknown_within(self, message: Any, prefix: str = "") -> Remainder:
        """The unknown fields of a message that is modelled whole, at any depth short of a tensor."""
        layout = self._document.layout
        if not self.any_unknown or (layout and message.DESCRIPTOR.full_name == layout.message):
            return {}
        found = self.unknown(message, prefix)
        for field, value in message.ListFields():
            if field.message_type is None:
                continue
            if field.message_type.GetOptions().map_entry:
                items = [(key, value[key]) for key in value if hasattr(value[key], "DESCRIPTOR")]
            else:
                items = list(enumerate(value if field.is_repeated else [value]))
            for key, item in items:
                found |= self.unknown_within(item, f"{prefix}{field.name}[{key}].")
        return found

    def entries(self, entries: Iterable[Any], prefix: str = "") -> Remainder:
        """A list of key and value messages, whose order means nothing."""
        found: Remainder = {}
        for entry in entries:
            key = prefix + decode(entry.key)
            while key in found:
                key += " (again)"
            found[key] = decode(entry.value)
            found |= self.unknown(entry, key + " ")
        return found

    def _field(self, field: Any, value: Any) -> Any:
        if field.message_type is not None and field.message_type.GetOptions().map_entry:
            item = field.message_type.fields_by_name["value"]
            return {str(key): self._item(item, value[key]) for key in sorted(value)}
        return [self._item(field, each) for each in value] if field.is_repeated else self._item(field, value)

    def _item(self, field: Any, value: Any) -> Any:
        if field.message_type is not None:
            layout, read_tensor = self._document.layout, self._document.read_tensor
            if layout and read_tensor and field.message_type.full_name == layout.message:
                return read_tensor(value)
            return self.of(value)
        if field.enum_type is not None and value in field.enum_type.values_by_number:
            return field.enum_type.values_by_number[value].name
        if mention := self._mentions.get(field.full_name):
            return mention(decode(value))
        return plain_scalar(value)


def _is_blank(field: Any, value: Any) -> bool:
    """Whether a writer may as well have left the field out."""
    return type(value) in (str, int) and value == field.default_value and not field.containing_oneof


def plain_scalar(value: Any) -> Any:
    if isinstance(value, bytes):
        if len(value) > _LONG_BYTES:
            return f"{len(value)} bytes #{xxhash.xxh3_128_hexdigest(value)}"
        return decode(value)
    # As numbers, NaN would differ from itself and -0.0 would equal 0.0.
    if isinstance(value, float) and (not math.isfinite(value) or value == 0):
        return repr(value)
    return value


def _unknown_value(data: Any) -> Any:
    if isinstance(data, int | bytes):
        return plain_scalar(data)
    return [[each.field_number, _unknown_value(each.data)] for each in data]
