"""The sorted table, in LevelDB's format, that indexes a checkpoint."""

from collections.abc import Iterator

from protodump.base import limits
from protodump.base.errors import Malformed
from protodump.model.blob import CHUNK, Blob, MemoryBlob, Slice
from protodump.model.used_bytes import ByteRange, UsedBytes
from protodump.readers.protobuf.wire import read_varint
from protodump.readers.tensorflow.checksums import masked_crc
from protodump.readers.tensorflow.recognition import TABLE_FOOTER_BYTES, is_table

_TRAILER, _EMPTY_BLOCK = 5, 8
_PLAIN, _SNAPPY = 0, 1
_LONGEST_HEADER = 30  # three numbers


class SortedTable:
    """Its entries, and which of them have been asked for."""

    def __init__(self, entries: dict[bytes, Blob], blocks: UsedBytes) -> None:
        self.entries, self._blocks = entries, blocks
        self._taken: set[bytes] = set()

    def take(self, key: bytes) -> Blob | None:
        self._taken.add(key)
        return self.entries.get(key)

    def used_bytes(self) -> list[UsedBytes]:
        return [self._blocks, *(UsedBytes(value) for key, value in self.entries.items() if key not in self._taken)]


def read_table(blob: Blob) -> SortedTable:
    if not is_table(blob):
        raise Malformed("it does not end as a checkpoint index does, so it may be truncated")
    footer = blob.read(blob.size - TABLE_FOOTER_BYTES, TABLE_FOOTER_BYTES)
    # The first handle is of a block for filters, which a checkpoint leaves empty.
    filters_at, at = read_varint(footer, 0)
    filters_size, at = read_varint(footer, at)
    index, data, entries = _Blocks(blob), _Blocks(blob), dict[bytes, Blob]()
    for _, handle in index.entries(footer[at:]):
        for key, value in data.entries(handle.head(_LONGEST_HEADER)):
            if key in entries:
                raise Malformed("a key of its index comes twice")
            entries[key] = value
    spans = [*index.spans, *data.spans, (blob.size - TABLE_FOOTER_BYTES, blob.size)]
    if filters_size <= _EMPTY_BLOCK:
        spans.append((filters_at, filters_at + filters_size + _TRAILER))
    return SortedTable(entries, UsedBytes(blob, spans.copy))


class _Blocks:
    def __init__(self, blob: Blob) -> None:
        self._blob, self._spent = blob, 0
        self.spans: list[ByteRange] = []
        self._verified = 0  # the end of the last large block, so that repeated handles cannot read it for free

    def _spend(self, size: int) -> None:
        # Compression, shared key prefixes and repeated handles can each make much of little.
        self._spent += size
        if self._spent > limits.MAX_INDEX_BYTES:
            raise Malformed(f"its index unpacks to over {limits.MAX_INDEX_BYTES // limits.MIB} MiB")

    def _block(self, handle: bytes) -> Blob:
        offset, at = read_varint(handle, 0)
        size, _ = read_varint(handle, at)
        if offset + size + _TRAILER > self._blob.size:
            raise Malformed(f"the block at offset {offset} runs past the end of the file")
        self.spans.append((offset, offset + size + _TRAILER))
        trailer = self._blob.read(offset + size, _TRAILER)
        # A V1 checkpoint keeps its values in the table, and they stay on disk.
        stays_on_disk = size > CHUNK and trailer[0] == _PLAIN and offset >= self._verified
        self._spend(0 if stays_on_disk else size)
        self._verified = max(self._verified, offset + size) if stays_on_disk else self._verified
        if masked_crc(Slice(self._blob, offset, size + 1).chunks()) != int.from_bytes(trailer[1:], "little"):
            raise Malformed(f"the block at offset {offset} is damaged: its checksum is wrong")
        if stays_on_disk:
            return Slice(self._blob, offset, size)
        stored = self._blob.read(offset, size)
        if trailer[0] == _PLAIN:
            return MemoryBlob(stored)
        if trailer[0] != _SNAPPY:
            raise Malformed(f"the block at offset {offset} has an unknown compression, {trailer[0]}")
        import cramjam

        self._spend(read_varint(stored, 0)[0])
        try:
            return MemoryBlob(bytes(cramjam.snappy.decompress_raw(stored)))
        except cramjam.DecompressionError:
            raise Malformed(f"the block at offset {offset} does not decompress") from None

    def entries(self, handle: bytes) -> Iterator[tuple[bytes, Blob]]:
        block = self._block(handle)
        end = block.size - 4 * (1 + int.from_bytes(block.read(max(0, block.size - 4), 4), "little"))
        if end < 0:
            raise Malformed("a block of its index is too short for its restart points")
        key, at = b"", 0
        while at < end:
            header = block.read(at, _LONGEST_HEADER)
            shared, used = read_varint(header, 0)
            fresh, used = read_varint(header, used)
            length, used = read_varint(header, used)
            if shared > len(key) or at + used + fresh + length > end:
                raise Malformed("an entry of its index runs past its block")
            # An entry costs far more as Python objects than as bytes.
            self._spend(shared + fresh + 100)
            key, at = key[:shared] + block.read(at + used, fresh), at + used + fresh + length
            yield key, Slice(block, at - length, length)
