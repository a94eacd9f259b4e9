"""Protobuf's wire format, walked without a schema and without reading payloads."""

from collections.abc import Container, Iterator
from typing import NamedTuple

from protodump.base import limits
from protodump.base.errors import Malformed
from protodump.model.blob import Blob

VARINT, FIXED64, LENGTH, GROUP, END_GROUP, FIXED32 = range(6)
_MAX_FIELD_NUMBER = (1 << 29) - 1
_MAX_HEADER = 20
_WINDOW = 1 << 14


class Truncated(Malformed):
    """A field runs past the end of its message."""


class Field(NamedTuple):
    number: int
    wire_type: int
    tag_at: int
    start: int  # of the payload
    end: int
    value: int  # of a varint


def read_varint(content: bytes, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        if at >= len(content):
            raise Truncated("a number is cut short")
        byte = content[at]
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value & 0xFFFF_FFFF_FFFF_FFFF, at
    raise Malformed("a number is over ten bytes long")


def varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def header(number: int, length: int) -> bytes:
    return varint(number << 3 | LENGTH) + varint(length)


def fields(blob: Blob, at: int = 0, end: int | None = None, passed_over: Container[int] = ()) -> Iterator[Field]:
    """The fields of one message. They must fill it exactly. A group is one field.

    A field whose tag is `passed_over` is left out if it is short. The tag must be one byte, of a field with a length.
    """
    end = blob.size if end is None else end
    window, base, safe = b"", at, at
    groups: list[tuple[int, int, int]] = []
    while at < end:
        if at >= safe:
            window, base = blob.read(at, min(_WINDOW, end - at)), at
            safe = end if base + len(window) >= end else base + len(window) - _MAX_HEADER
        tag, cursor = window[at - base], at - base + 1
        if tag in passed_over and cursor < len(window) and (size := window[cursor]) < 0x80 and at + 2 + size <= end:
            at += 2 + size
            continue
        if tag >= 0x80:
            tag, cursor = read_varint(window, cursor - 1)
        number, wire_type, value = tag >> 3, tag & 7, 0
        if not 0 < number <= _MAX_FIELD_NUMBER or wire_type > FIXED32:
            raise Malformed(f"the byte at offset {at} starts no protobuf field")
        start = stop = base + cursor
        if wire_type in (VARINT, LENGTH):
            if cursor < len(window) and window[cursor] < 0x80:
                value, stop = window[cursor], start + 1
            else:
                value, cursor = read_varint(window, cursor)
                stop = base + cursor
            if wire_type == LENGTH:
                start, stop = stop, stop + value
        elif wire_type in (FIXED32, FIXED64):
            stop = start + (4 if wire_type == FIXED32 else 8)
        if stop > end:
            raise Truncated(f"the field at offset {at} needs {stop - start} bytes and {end - start} are left")
        if wire_type == GROUP:
            groups.append((number, at, start))
            if len(groups) > limits.MAX_NESTING:
                raise Malformed(f"messages nest more than {limits.MAX_NESTING} deep")
        elif wire_type == END_GROUP:
            if not groups or groups[-1][0] != number:
                raise Malformed(f"the byte at offset {at} ends a group that was never begun")
            _, tag_at, inner = groups.pop()
            if not groups:
                yield Field(number, GROUP, tag_at, inner, stop, at - inner)
        elif not groups:
            yield Field(number, wire_type, at, start, stop, value)
        at = stop
    if groups:
        raise Truncated(f"the group at offset {groups[0][1]} never ends")


def payload(blob: Blob, field: Field, most: int | None = None) -> bytes:
    length = field.end - field.start
    return blob.read(field.start, length if most is None else min(length, most))
