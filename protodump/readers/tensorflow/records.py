"""The framing of event files: a length, its checksum, the payload, its checksum."""

from collections.abc import Callable, Iterator

from protodump.base.errors import Malformed
from protodump.base.progress import progress
from protodump.model.blob import CHUNK, Blob, MemoryBlob, Slice
from protodump.readers.tensorflow.checksums import masked, masked_crc

_HEADER, _FOOTER = 12, 4
_SHORT = 1 << 14


class DamagedRecord(Malformed):
    pass


class CutRecord(Exception):
    """The file ends within a record, which is normal for a live run."""

    def __init__(self, offset: int, payload: Blob) -> None:
        super().__init__(f"the last record, at offset {offset}, is truncated; the file may still be being written")
        self.payload = payload  # as much of it as is there


def records(blob: Blob, is_dull: Callable[[bytes], object] = lambda _: False) -> Iterator[tuple[int, Blob]]:
    """Each whole record and its offset.

    Short records that are dull may be left out, once their checksums are found right.
    """
    lengths: dict[bytes, int] = {}  # by the headers that were found right
    offset, window, base = 0, b"", 0

    def read(at: int, length: int) -> bytes:
        nonlocal window, base
        if not base <= at <= base + len(window) - length:
            window, base = blob.read(at, max(length, CHUNK)), at
        return window[at - base : at - base + length]

    while offset < blob.size:
        skipped = _past_dull(window, offset - base, lengths, is_dull) - (offset - base)
        progress.advance(skipped)
        if (offset := offset + skipped) == blob.size:
            return
        header = read(offset, _HEADER)
        length, start = int.from_bytes(header[:8], "little"), offset + _HEADER
        if len(header) == _HEADER and masked_crc([header[:8]]) != int.from_bytes(header[8:], "little"):
            raise DamagedRecord(f"the record at offset {offset} is damaged: the checksum of its length is wrong")
        if start + length + _FOOTER > blob.size:
            raise CutRecord(offset, Slice(blob, start, max(0, min(length, blob.size - start))))
        payload = MemoryBlob(read(start, length)) if length <= CHUNK else Slice(blob, start, length)
        if masked_crc(payload.chunks()) != int.from_bytes(read(start + length, _FOOTER), "little"):
            raise DamagedRecord(f"the record at offset {offset} is damaged: the checksum of its data is wrong")
        if length <= _SHORT:
            lengths[header] = length
        yield offset, payload
        progress.advance(length + _HEADER + _FOOTER)
        offset = start + length + _FOOTER


def _past_dull(window: bytes, at: int, lengths: dict[bytes, int], is_dull: Callable[[bytes], object]) -> int:
    """A run logs millions of scalars, so this loop does as little as it can."""
    from google_crc32c import value as crc_of

    while (length := lengths.get(window[at : at + _HEADER])) is not None:
        end = at + _HEADER + length
        payload, footer = window[at + _HEADER : end], window[end : end + _FOOTER]
        if masked(crc_of(payload)).to_bytes(_FOOTER, "little") != footer or not is_dull(payload):
            break
        at = end + _FOOTER
    return at


def frame(payload: bytes) -> bytes:
    length = len(payload).to_bytes(8, "little")
    return b"".join(part + masked_crc([part]).to_bytes(4, "little") for part in (length, payload))
