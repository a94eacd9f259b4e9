"""Protobuf's text format, streamed, with large payloads shortened unless all is asked for."""

import struct
from collections.abc import Iterator
from typing import Any

import xxhash
from google.protobuf import text_encoding

from protodump.base.errors import ProtodumpError
from protodump.model.blob import Blob, MemoryBlob
from protodump.model.graph import Model
from protodump.model.text import encode, shortest
from protodump.printers.styles import ModelStyle
from protodump.readers.protobuf import payloads, wire
from protodump.readers.protobuf.skeleton import Document

_LONG_BYTES, _LONG_LIST = 256, 64
_DOUBLE, _FLOAT, _STRING, _BYTES = 1, 2, 9, 12  # FieldDescriptor.TYPE_*


class PbtxtPrinter:
    def __init__(self, model: Model, full: bool) -> None:
        if model.document is None:
            raise ProtodumpError(f"{model.label} is a {model.format}, not one protobuf message; use --style listing")
        self._model, self._full = model, full
        self._document: Document = model.document
        self._any_unknown = self._document.has_unknown_fields()
        self._warned: set[str] = set()

    def lines(self) -> Iterator[str]:
        return self._message(self._document.message, "")

    def _warn(self, warning: str) -> None:
        if self._full and warning not in self._warned:
            self._warned.add(warning)
            self._model.warnings.append(f"{self._model.label}: {warning}")

    def _message(self, message: Any, indent: str) -> Iterator[str]:
        deferred, layout = self._document.payloads_of(message), self._document.layout
        for field, value in message.ListFields():
            if deferred is None or layout is None or field.name != layout.raw:
                yield from self._field(field, value, indent)
        for name, pieces in (deferred or {}).items():
            yield from self._deferred(message, name, pieces, indent)
        if self._any_unknown:
            for unknown in self._document.unknown_fields(message):
                self._warn("it has fields that the schema lacks; they are comments here, and will not parse back")
                yield f"{indent}# unknown field {unknown.field_number}: {self._unknown(unknown.data)}\n"

    def _unknown(self, data: Any) -> str:
        if isinstance(data, bytes):
            return _summary([MemoryBlob(data)]) if len(data) > _LONG_BYTES and not self._full else _quoted(data)
        if isinstance(data, int):
            return str(data)
        return "{ " + " ".join(f"{each.field_number}: {self._unknown(each.data)}" for each in data) + " }"

    def _field(self, field: Any, value: Any, indent: str) -> Iterator[str]:
        name = f"[{field.full_name}]" if field.is_extension else field.name
        if field.type == field.TYPE_GROUP:
            name = field.message_type.name
        if field.message_type is not None and field.message_type.GetOptions().map_entry:
            entry = field.message_type.fields_by_name
            for key in sorted(value):
                yield f"{indent}{name} {{\n"
                yield from self._field(entry["key"], key, indent + "  ")
                yield from self._field(entry["value"], value[key], indent + "  ")
                yield f"{indent}}}\n"
        elif field.message_type is not None:
            items = value if field.is_repeated else [value]
            for item in items:
                yield f"{indent}{name} {{\n"
                yield from self._message(item, indent + "  ")
                yield f"{indent}}}\n"
        elif not self._full and field.is_repeated and field.type != _STRING and len(value) > _LONG_LIST:
            digest = xxhash.xxh3_128_hexdigest(_packed(field, value[:]))
            yield f"{indent}# {name}: {len(value)} values, #{digest}\n"
        else:
            items = value if field.is_repeated else [value]
            for item in items:
                if not self._full and field.type == _BYTES and len(item) > _LONG_BYTES:
                    yield f"{indent}# {name}: {_summary([MemoryBlob(item)])}\n"
                else:
                    yield f"{indent}{name}: {self._scalar(field, item)}\n"

    def _deferred(self, message: Any, name: str, pieces: list[Blob], indent: str) -> Iterator[str]:
        field = message.DESCRIPTOR.fields_by_name[name]
        if not self._full:
            yield f"{indent}# {name}: {_summary(pieces)}\n"
        elif field.type == _BYTES:
            yield f'{indent}{name}: "'
            yield from (text_encoding.CEscape(chunk, False) for chunk in pieces[0].chunks())
            yield '"\n'
        else:
            for run in payloads.packed_runs(pieces, type(message), name):
                yield "".join(f"{indent}{name}: {self._scalar(field, item)}\n" for item in run)

    def _scalar(self, field: Any, value: Any) -> str:
        if field.type in (_STRING, _BYTES):
            if field.type == _STRING and isinstance(value, bytes):
                self._warn(f"a {field.name} is not UTF-8, which protobuf's text parser will refuse")
            return _quoted(value)
        if field.type in (_FLOAT, _DOUBLE):
            if value != value and struct.pack("<d", value) != struct.pack("<d", float("nan")):
                self._warn("it has NaNs whose bits the text format cannot hold")
            return repr(shortest(value) if field.type == _FLOAT else value)
        if field.enum_type is not None and value in field.enum_type.values_by_number:
            return str(field.enum_type.values_by_number[value].name)
        return str(value).lower()


def _quoted(value: str | bytes) -> str:
    if isinstance(value, str) and value.isprintable():
        text = value.replace("\\", "\\\\").replace('"', '\\"')
    else:
        text = text_encoding.CEscape(encode(value) if isinstance(value, str) else value, False)
    return '"' + text.replace("##", "#\\043") + '"'


def _packed(field: Any, values: list[Any]) -> bytes:
    if field.type in (_FLOAT, _DOUBLE):
        return struct.pack(f"<{len(values)}{'f' if field.type == _FLOAT else 'd'}", *values)
    if field.type == _BYTES:
        return b"".join(wire.varint(len(value)) + value for value in values)
    return b"".join(wire.varint(value % (1 << 64)) for value in values)


def _summary(pieces: list[Blob]) -> str:
    hasher = xxhash.xxh3_128()
    for piece in pieces:
        for chunk in piece.chunks():
            hasher.update(chunk)
    return f"{sum(piece.size for piece in pieces)} bytes, #{hasher.hexdigest()}"


STYLE = ModelStyle(lambda model, options: PbtxtPrinter(model, options.full).lines(), needs_graph=False)
