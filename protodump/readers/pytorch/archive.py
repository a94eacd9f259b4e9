"""The entries of a zip archive, as blobs. PyTorch stores tensors uncompressed, so they are read where they lie."""

import io
import struct
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

from protodump.base.errors import Malformed, Unreadable
from protodump.model.blob import CHUNK, Blob, Slice
from protodump.readers.decoding import Budget, Decoded
from protodump.sources.streams import Scratch

PICKLE = "data.pkl"
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_ENCRYPTED = 1


class _File(io.RawIOBase):
    def __init__(self, blob: Blob) -> None:
        self._blob, self._at = blob, 0

    def seek(self, offset: int, whence: int = 0) -> int:
        if (at := offset + (0, self._at, self._blob.size)[whence]) < 0:
            raise OSError("before the start")
        self._at = at
        return at

    def read(self, size: int | None = -1) -> bytes:
        left = max(0, self._blob.size - self._at)
        content = self._blob.read(self._at, left if size is None or size < 0 else min(size, left)) if left else b""
        self._at += len(content)
        return content


def _listing(blob: Blob) -> list[zipfile.ZipInfo] | None:
    file: Any = _File(blob)
    try:
        with zipfile.ZipFile(file) as archive:
            return archive.infolist()
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError, struct.error):
        return None


def _is_pickle(entry: zipfile.ZipInfo) -> bool:
    return entry.filename.partition("/")[2] == PICKLE


def has_pickle(blob: Blob) -> bool | None:
    """None if the archive cannot be listed."""
    listing = _listing(blob)
    return None if listing is None else any(map(_is_pickle, listing))


def entries_of(blob: Blob, budget: Budget) -> dict[str, Blob]:
    """By their names within the archive's one folder, which is named after the file as it was saved."""
    listing = _listing(blob)
    if listing is None:
        raise Malformed("it is a zip archive whose directory is missing or damaged, so it may be cut short")
    if not any(map(_is_pickle, listing)):
        raise Malformed(f"it is a zip archive with no {PICKLE}; save the model with torch.save")
    prefix = next(filter(_is_pickle, listing)).filename.removesuffix(PICKLE)
    found, scratch = {}, Scratch()
    for entry in (each for each in listing if not each.filename.endswith("/")):
        if (name := entry.filename.removeprefix(prefix)) in found:
            raise Malformed(f"its entry {name} comes twice")
        found[name] = _content(blob, entry, budget, scratch)
    if sum(each.compress_size for each in listing) > blob.size:
        raise Malformed("its entries overlap")
    return found


def _content(blob: Blob, entry: zipfile.ZipInfo, budget: Budget, scratch: Scratch) -> Blob:
    is_inside = 0 <= entry.header_offset <= blob.size - _LOCAL_HEADER.size
    head = blob.read(entry.header_offset, _LOCAL_HEADER.size) if is_inside else bytes(_LOCAL_HEADER.size)
    magic, name_length, extra_length = _LOCAL_HEADER.unpack(head)
    start = entry.header_offset + _LOCAL_HEADER.size + name_length + extra_length
    if magic != b"PK\x03\x04" or start + entry.compress_size > blob.size:
        raise Malformed(f"its entry {entry.filename} is not where the directory says")
    stored = Slice(blob, start, entry.compress_size)
    if entry.flag_bits & _ENCRYPTED or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Malformed(f"its entry {entry.filename} is encrypted, or compressed in a way that PyTorch does not read")
    if entry.compress_type == zipfile.ZIP_STORED:
        return stored
    budget.spend(entry.file_size, entry.filename)
    return Decoded(lambda: _inflated(stored, entry), lambda: entry.file_size, scratch)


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
