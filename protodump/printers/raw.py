"""Any protobuf file without its schema: field numbers, wire types, and a guess at what nests."""

import struct
from collections.abc import Iterator

import xxhash

from protodump.base import limits
from protodump.base.errors import Malformed, ProtodumpError
from protodump.model.blob import Blob, Slice
from protodump.model.text import decode, quote, shortest
from protodump.printers.styles import SourceStyle
from protodump.readers.detection.refusals import refuse_pointer
from protodump.readers.load import main_file
from protodump.readers.protobuf import wire
from protodump.readers.tensorflow.checksums import is_record_header
from protodump.readers.tensorflow.formats import is_named_as_events
from protodump.readers.tensorflow.records import CutRecord, records
from protodump.sources.source import Source
from protodump.sources.text import looks_like_text

_LONG = 256
_PREVIEW = 24


def raw_lines(source: Source, full: bool, warnings: list[str]) -> Iterator[str]:
    source = main_file(source)[0]
    runs = [name for name in source.folder.files() if is_named_as_events(name)] if source.blob is None else []
    blob = source.folder.side_file(runs[0]) if len(runs) == 1 else source.blob
    if blob is None:
        what = "a run of several event files" if runs else "a folder of several files"
        raise ProtodumpError(f"{source.label} is {what}; --style raw needs one of them")
    refuse_pointer(source)
    if not blob.size:
        raise ProtodumpError(f"{source.label} is empty; export or download it again")
    try:
        if is_record_header(blob.head(12)):
            for offset, record in records(blob):
                yield f"record at {offset} {{\n"
                yield from _message(record, 1, full)
                yield "}\n"
        else:
            for _ in wire.fields(blob):
                pass
            yield from _message(blob, 0, full)
    except CutRecord as cut:
        warnings.append(str(cut))
    except Malformed as error:
        if looks_like_text(blob):
            raise ProtodumpError(f"{source.label} is text, and --style raw reads binary; try --style pbtxt") from None
        raise ProtodumpError(f"{source.label} is not protobuf, or is truncated: {error}") from None


def _message(blob: Blob, depth: int, full: bool) -> Iterator[str]:
    indent = "  " * depth
    for field in wire.fields(blob):
        start = f"{indent}{field.number}:"
        if field.wire_type == wire.VARINT:
            negative = f" ({field.value - (1 << 64)})" if field.value >> 63 else ""
            yield f"{start} varint {field.value}{negative}\n"
        elif field.wire_type in (wire.FIXED32, wire.FIXED64):
            content = wire.payload(blob, field)
            real = shortest(struct.unpack("<f", content)[0]) if len(content) == 4 else struct.unpack("<d", content)[0]
            yield f"{start} i{8 * len(content)} 0x{content[::-1].hex()} ({real})\n"
        else:
            inner = Slice(blob, field.start, field.value)
            if depth < limits.MAX_NESTING and (field.wire_type == wire.GROUP or _is_message(inner)):
                yield f"{start} {'group' if field.wire_type == wire.GROUP else 'message'} {{\n"
                yield from _message(inner, depth + 1, full)
                yield f"{indent}}}\n"
            else:
                yield f"{start} "
                yield from _bytes(inner, full)


def _is_text(content: bytes) -> bool:
    return all(each.isprintable() or each in "\n\t\r" for each in decode(content))


def _is_message(blob: Blob) -> bool:
    head = blob.head(_LONG)
    # Many words parse as fields too. A message that opens with field 1 opens with a line break.
    if not head or (_is_text(head) and not head.startswith(b"\n")):
        return False
    try:
        return all(field.wire_type != wire.GROUP and field.number < 1 << 20 for field in wire.fields(blob))
    except Malformed:
        return False


def _bytes(blob: Blob, full: bool) -> Iterator[str]:
    is_text = _is_text(blob.head(_LONG - 4) if blob.size > _LONG else blob.whole())
    if blob.size > _LONG and not full:
        hasher = xxhash.xxh3_128()
        for chunk in blob.chunks():
            hasher.update(chunk)
        preview = quote(blob.head(2 * _PREVIEW)) if is_text else blob.head(_PREVIEW).hex()
        yield f"bytes {preview}... ({blob.size} bytes, #{hasher.hexdigest()})\n"
    elif is_text:
        yield f"string {quote(blob.whole())}\n"
    else:
        yield "bytes "
        yield from (chunk.hex() for chunk in blob.chunks())
        yield "\n"


STYLE = SourceStyle(lambda source, options, warnings: raw_lines(source, options.full, warnings))
