"""The sorted table, in LevelDB's format, that indexes a checkpoint."""

from collections.abc import Iterator

from protodump.base import limits
from protodump.base.errors import Malformed
from protodump.model.blob import Blob
from protodump.readers.protobuf.wire import read_varint
from protodump.readers.tensorflow.checksums import masked_crc
from protodump.readers.tensorflow.recognition import TABLE_FOOTER_BYTES, is_table

_TRAILER = 5
_PLAIN, _SNAPPY = 0, 1


def read_table(blob: Blob) -> dict[bytes, bytes]:
    if not is_table(blob):
        raise Malformed("it does not end as a checkpoint index does, so it may be truncated")
    footer = blob.read(blob.size - TABLE_FOOTER_BYTES, TABLE_FOOTER_BYTES)
    _, at = read_varint(footer, read_varint(footer, 0)[1])
    reader = _Blocks(blob)
    return {key: value for _, handle in reader.entries(footer[at:]) for key, value in reader.entries(handle)}


class _Blocks:
    def __init__(self, blob: Blob) -> None:
        self._blob, self._spent = blob, 0

    def _spend(self, size: int) -> None:
        # Compression, shared key prefixes and repeated handles can each make much of little.
        self._spent += size
        if self._spent > limits.MAX_INDEX_BYTES:
            raise Malformed(f"its index unpacks to over {limits.MAX_INDEX_BYTES // limits.MIB} MiB")

    def _block(self, handle: bytes) -> bytes:
        offset, at = read_varint(handle, 0)
        size, _ = read_varint(handle, at)
        if offset + size + _TRAILER > self._blob.size:
            raise Malformed(f"the block at offset {offset} runs past the end of the file")
        self._spend(size)
        stored = self._blob.read(offset, size + _TRAILER)
        if masked_crc([stored[: size + 1]]) != int.from_bytes(stored[size + 1 :], "little"):
            raise Malformed(f"the block at offset {offset} is damaged: its checksum is wrong")
        if stored[size] == _PLAIN:
            return stored[:size]
        if stored[size] != _SNAPPY:
            raise Malformed(f"the block at offset {offset} has an unknown compression, {stored[size]}")
        import cramjam

        self._spend(read_varint(stored, 0)[0])
        try:
            return bytes(cramjam.snappy.decompress_raw(stored[:size]))
        except cramjam.DecompressionError:
            raise Malformed(f"the block at offset {offset} does not decompress") from None

    def entries(self, handle: bytes) -> Iterator[tuple[bytes, bytes]]:
        block = self._block(handle)
        end = len(block) - 4 * (1 + int.from_bytes(block[-4:], "little"))
        if end < 0:
            raise Malformed("a block of its index is too short for its restart points")
        key, at = b"", 0
        while at < end:
            shared, at = read_varint(block, at)
            fresh, at = read_varint(block, at)
            length, at = read_varint(block, at)
            if shared > len(key) or at + fresh + length > end:
                raise Malformed("an entry of its index runs past its block")
            # An entry costs far more as Python objects than as bytes.
            self._spend(shared + 100)
            key, at = key[:shared] + block[at : at + fresh], at + fresh + length
            yield key, block[at - length : at]
