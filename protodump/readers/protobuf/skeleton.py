"""Parse a binary message while its large tensor payloads stay on disk.

The wire format is scanned just far enough to find them. Each is replaced by a short marker, and the
skeleton that is left goes to protobuf. This also lifts protobuf's limit of 2 GB.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from protodump.base import limits
from protodump.base.errors import Malformed
from protodump.model.blob import Blob, Slice
from protodump.readers.protobuf import wire

# Anything smaller is cheaper to parse than to scan.
LARGE = 4096
_SPARE_FIELD = (1 << 29) - 1

# The pieces of each payload field, by field name.
Payloads = dict[str, list[Blob]]


class TensorLayout(NamedTuple):
    message: str  # the full name of the format's tensor message
    raw: str  # its field of raw bytes, which carries the marker; without one, an unknown field does
    packed: frozenset[str]  # its fields of packed numbers


@dataclass
class Document:
    _message: Any
    layout: TensorLayout | None = None
    deferred: list[Payloads] = field(default_factory=list)
    # Set by the reader: from a tensor message to a Tensor.
    read_tensor: Callable[[Any], Any] | None = None
    # Random, so that no file can hold a marker of its own.
    marker: bytes = field(default_factory=lambda: os.urandom(16))

    _parse_again: Callable[[], Any] | None = None

    @property
    def message(self) -> Any:
        if self._message is None and self._parse_again:
            self._message = self._parse_again()
        return self._message

    def set_aside(self) -> None:
        """Free the parsed message, which is many times larger than its bytes. Few commands need it again."""
        if self._parse_again:
            self._message = None

    def payloads(self, raw: bytes) -> Payloads | None:
        """What was set aside, if a tensor's raw bytes are a marker."""
        return self.deferred[int(raw[len(self.marker) :])] if raw.startswith(self.marker) else None

    def payloads_of(self, message: Any) -> Payloads | None:
        if self.layout is None or not self.deferred or message.DESCRIPTOR.full_name != self.layout.message:
            return None
        if self.layout.raw:
            return self.payloads(getattr(message, self.layout.raw))
        markers = [each.data for each in _all_unknown(message) if self._is_marker(each)]
        return self.payloads(markers[0]) if markers else None

    def has_unknown_fields(self) -> bool:
        """Asked once, since asking every message is slow."""
        known = type(self.message)()
        known.CopyFrom(self.message)
        known.DiscardUnknownFields()
        return bool(known.ByteSize() != self.message.ByteSize())

    def unknown_fields(self, message: Any) -> list[Any]:
        return [each for each in _all_unknown(message) if not self._is_marker(each)]

    def _is_marker(self, unknown_field: Any) -> bool:
        return isinstance(unknown_field.data, bytes) and unknown_field.data.startswith(self.marker)


def _all_unknown(message: Any) -> Any:
    return UnknownFieldSet(message)


def parse(blob: Blob, message_class: Any, layout: TensorLayout | None) -> Document:
    document = Document(message_class(), layout)
    content = _Scan(blob, document).message(0, blob.size, message_class.DESCRIPTOR, 0)
    try:
        document.message.ParseFromString(content)
    except DecodeError:
        cause = f"it is damaged, or its messages nest more than {limits.MAX_NESTING} deep"
        raise Malformed(f"it does not parse as a {message_class.DESCRIPTOR.name}: {cause}") from None
    document._parse_again = partial(message_class.FromString, content)
    return document


@cache
def _routes(descriptor: Any, tensor_message: str) -> dict[int, Any]:
    """The fields of a message that can lead to a tensor."""
    return {
        each.number: each
        for each in descriptor.fields
        if each.message_type is not None and _reaches(each.message_type, tensor_message)
    }


def _reaches(start: Any, target: str) -> bool:
    seen, pending = {start.full_name}, [start]
    while pending:
        for member in pending.pop().fields:
            if member.message_type is not None and member.message_type.full_name not in seen:
                seen.add(member.message_type.full_name)
                pending.append(member.message_type)
    return target in seen


class _Scan:
    def __init__(self, blob: Blob, document: Document) -> None:
        self._blob, self._document = blob, document
        self._copied = 0

    def message(self, start: int, end: int, descriptor: Any, depth: int) -> bytes:
        layout = self._document.layout
        if layout is None or end - start < LARGE:
            return self._copy(start, end)
        if depth > limits.MAX_NESTING:
            raise Malformed(f"messages nest more than {limits.MAX_NESTING} deep")
        if descriptor.full_name == layout.message:
            return self._tensor(start, end, descriptor, layout)
        routes = _routes(descriptor, layout.message)
        large, seen = [], set()
        lists = {number << 3 | wire.LENGTH for number, route in routes.items() if route.is_repeated and number < 16}
        for wire_field in wire.fields(self._blob, start, end, passed_over=lists):
            route = routes.get(wire_field.number)
            if route is None or wire_field.wire_type != wire.LENGTH:
                continue
            # Protobuf merges the parts of a message that comes twice, which markers would not survive.
            if wire_field.number in seen and not route.is_repeated:
                return self._copy(start, end)
            seen.add(wire_field.number)
            if wire_field.end - wire_field.start >= LARGE:
                large.append(wire_field)
        parts = []
        for wire_field in large:
            inner = self.message(wire_field.start, wire_field.end, routes[wire_field.number].message_type, depth + 1)
            parts += [self._copy(start, wire_field.tag_at), wire.header(wire_field.number, len(inner)), inner]
            start = wire_field.end
        return b"".join([*parts, self._copy(start, end)])

    def _tensor(self, start: int, end: int, descriptor: Any, layout: TensorLayout) -> bytes:
        names = {descriptor.fields_by_name[name].number: name for name in (layout.raw, *layout.packed) if name}
        found = []
        for wire_field in wire.fields(self._blob, start, end):
            if wire_field.number in names:
                # Numbers written one by one, unpacked, are left to protobuf.
                if wire_field.wire_type != wire.LENGTH:
                    return self._copy(start, end)
                found.append(wire_field)
        if not found:
            return self._copy(start, end)
        payloads: Payloads = {}
        parts = []
        for wire_field in found:
            name = names[wire_field.number]
            if name == layout.raw:
                payloads.pop(name, None)
            payloads.setdefault(name, []).append(Slice(self._blob, wire_field.start, wire_field.end - wire_field.start))
            parts.append(self._copy(start, wire_field.tag_at))
            start = wire_field.end
        marker = self._document.marker + str(len(self._document.deferred)).encode()
        self._document.deferred.append(payloads)
        raw_number = descriptor.fields_by_name[layout.raw].number if layout.raw else _SPARE_FIELD
        return b"".join([*parts, self._copy(start, end), wire.header(raw_number, len(marker)), marker])

    def _copy(self, start: int, end: int) -> bytes:
        self._copied += end - start
        if self._copied > limits.MAX_SKELETON_BYTES:
            raise Malformed(f"it holds over {limits.MAX_SKELETON_BYTES // limits.MIB} MiB besides its tensors")
        return self._blob.read(start, end - start) if end > start else b""
