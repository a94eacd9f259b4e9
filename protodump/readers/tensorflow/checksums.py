"""The masked CRC32C that event files and checkpoints use."""

from collections.abc import Hashable, Iterable, Iterator

from protodump.base.errors import Unreadable
from protodump.model.blob import CHUNK, Blob, Slice


class Checksummed(Slice):
    """Reading all of it raises Unreadable if its checksum is wrong, since TensorFlow would not load it either."""

    def __init__(self, stored: Blob, checksum: int, path: str) -> None:
        super().__init__(stored, 0, stored.size)
        self._checksum, self._path = checksum, path

    @property
    def identity(self) -> Hashable | None:
        identity = super().identity
        return None if identity is None else (identity, self._checksum)

    def read(self, offset: int, length: int) -> bytes:
        if offset == 0 and length >= self.size:
            return b"".join(self.chunks())
        return super().read(offset, length)

    def chunks(self, step: int = CHUNK) -> Iterator[bytes]:
        import google_crc32c

        crc, left = 0, self.size
        for chunk in super().chunks(step):
            crc, left = google_crc32c.extend(crc, chunk), left - len(chunk)
            # Before the last chunk is given out, since a caller may ask for no more.
            if not left and masked(crc) != self._checksum:
                raise Unreadable(f"{self._path} is damaged, or is another checkpoint's: a checksum is wrong")
            yield chunk


def masked_crc(pieces: Iterable[bytes]) -> int:
    import google_crc32c

    crc = 0
    for piece in pieces:
        crc = google_crc32c.extend(crc, piece)
    return masked(crc)


def masked(crc: int) -> int:
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def is_record_header(head: bytes) -> bool:
    # No record is a terabyte long, which spares most files the import.
    if len(head) < 12 or head[5:8] != b"\0\0\0":
        return False
    return masked_crc([head[:8]]) == int.from_bytes(head[8:12], "little")
