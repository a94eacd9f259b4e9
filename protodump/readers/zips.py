"""The entries of a zip archive, as blobs. Those that are not compressed are read where they lie."""

import io
import struct
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

from protodump.base.errors import Malformed, Unreadable
from protodump.model.blob import CHUNK, Blob, Slice
from protodump.model.used_bytes import ByteRange, UsedBytes
from protodump.readers.decoding import Budget, Streamed
from protodump.readers.format import ZIP
from protodump.sources.streams import Scratch

_LOCAL_HEADER = struct.Struct("<4s22xHH")
# The record that ends an archive, and the two that stand before it in one of 64 bits. Each gives the directory's size.
_END, _END_MAGIC = struct.Struct("<12xI6x"), b"PK\x05\x06"
_LONG_END, _LONG_END_MAGIC = struct.Struct("<4s36xQ28x"), b"PK\x06\x06"
_LONGEST_COMMENT = 1 << 16
_ENCRYPTED, _HAS_DESCRIPTOR = 1, 8


class _Member(io.RawIOBase):
    def __init__(self, blob: Blob) -> None:
        self._blob, self._at = blob, 0

    def seek(self, offset: int, whence: int = 0) -> int:
        if (at := offset + (0, self._at, self._blob.size)[whence]) < 0:
            raise OSError("before the start")
        self._at = at
        return at

    def read(self, size: int | None = -1) -> bytes:
        left = max(0, self._blob.size - self._at)
        if not left:
            return b""
        content = self._blob.read(self._at, left if size is None or size < 0 else min(size, left))
        self._at += len(content)
        return content


def listing_of(blob: Blob) -> list[zipfile.ZipInfo] | None:
    """None if it cannot be listed."""
    file: Any = _Member(blob)
    try:
        with zipfile.ZipFile(file) as archive:
            return archive.infolist()
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError, struct.error):
        return None


def entries_of(blob: Blob, budget: Budget) -> dict[str, Blob]:
    """Its files, by their paths."""
    listing = listing_of(blob)
    if listing is None:
        raise Malformed("it is a zip archive whose directory is missing or damaged, so it may be cut short")
    if sum(entry.compress_size for entry in listing) > blob.size:
        raise Malformed("its entries overlap")
    found, scratch = {}, Scratch()
    for entry in listing:
        if entry.filename in found:
            raise Malformed(f"its entry {entry.filename} comes twice")
        if not entry.filename.endswith("/"):
            found[entry.filename] = _content(blob, entry, budget, scratch)
    return found


def used_bytes(blob: Blob) -> UsedBytes:
    """Its entries and their directory. That leaves its comment, and what lies before, between or behind them."""

    def spans() -> Iterator[ByteRange]:
        for entry in listing_of(blob) or ():
            start = _start_of_data(blob, entry)
            if start is None:
                continue
            end = start + entry.compress_size
            yield entry.header_offset, start if entry.filename.endswith("/") and entry.file_size else end
            yield end, end + _size_of_descriptor(blob, entry, end)
        yield _directory(blob)

    return UsedBytes(blob, spans)


def _start_of_data(blob: Blob, entry: zipfile.ZipInfo) -> int | None:
    if not 0 <= entry.header_offset <= blob.size - _LOCAL_HEADER.size:
        return None
    magic, name_length, extra_length = _LOCAL_HEADER.unpack(blob.read(entry.header_offset, _LOCAL_HEADER.size))
    start: int = entry.header_offset + _LOCAL_HEADER.size + name_length + extra_length
    return start if magic == ZIP and start + entry.compress_size <= blob.size else None


def _size_of_descriptor(blob: Blob, entry: zipfile.ZipInfo, at: int) -> int:
    """A writer that cannot go back repeats the checksum and the sizes behind the data, in one of four ways."""
    if not entry.flag_bits & _HAS_DESCRIPTOR:
        return 0
    following = blob.read(at, 24)
    for magic in (b"PK\x07\x08", b""):
        for width in (8, 4):
            sizes = (size % 256**width for size in (entry.compress_size, entry.file_size))
            expected = magic + struct.pack("<I", entry.CRC) + b"".join(size.to_bytes(width, "little") for size in sizes)
            if following.startswith(expected):
                return len(expected)
    return 0


def _directory(blob: Blob) -> ByteRange:
    """With the records that end it."""
    tail_at = max(0, blob.size - _END.size - _LONGEST_COMMENT)
    tail = blob.read(tail_at, blob.size - tail_at)
    found = tail.rfind(_END_MAGIC, 0, len(tail) - _END.size + len(_END_MAGIC))
    if found < 0:
        return 0, 0
    at = tail_at + found
    if at >= _LONG_END.size:
        magic, size = _LONG_END.unpack(blob.read(at - _LONG_END.size, _LONG_END.size))
        if magic == _LONG_END_MAGIC:
            return at - _LONG_END.size - size, at + _END.size
    return at - _END.unpack_from(tail, found)[0], at + _END.size


def _content(blob: Blob, entry: zipfile.ZipInfo, budget: Budget, scratch: Scratch) -> Blob:
    start = _start_of_data(blob, entry)
    if start is None:
        raise Malformed(f"its entry {entry.filename} is not where the directory says")
    stored = Slice(blob, start, entry.compress_size)
    if entry.flag_bits & _ENCRYPTED or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Malformed(f"its entry {entry.filename} is encrypted, or compressed with another method than deflate")
    if entry.compress_type == zipfile.ZIP_STORED:
        return stored
    budget.spend(entry.file_size, entry.filename)
    return Streamed(lambda: _inflated(stored, entry), lambda: entry.file_size, scratch)


def _inflated(stored: Blob, entry: zipfile.ZipInfo) -> Iterator[bytes]:
    inflater, left = zlib.decompressobj(-zlib.MAX_WBITS), entry.file_size
    try:
        for chunk in stored.chunks():
            while left and (piece := inflater.decompress(chunk, min(left, CHUNK))):
                chunk, left = inflater.unconsumed_tail, left - len(piece)
                yield piece
    except zlib.error:
        left = 1
    if left:
        raise Unreadable(f"the entry {entry.filename} is damaged; copy or download the file again")
