"""The masked CRC32C that event files and checkpoints use."""

from collections.abc import Iterable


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
