"""How a checkpoint names the slices of a variable."""

from typing import Any

from protodump.readers.sliced_variables import Extents


def extents_of(message: Any) -> Extents:
    return [(each.start, each.length if each.HasField("length") else -1) for each in message.extent]


def slice_key(name: bytes, extents: Extents) -> bytes:
    """TensorFlow's order-preserving code for (0, name, rank, each start and length)."""
    escaped = b"".join({0: b"\0\xff", 0xFF: b"\xff\0"}.get(octet, bytes([octet])) for octet in name)
    rank = len(extents).to_bytes(-(-len(extents).bit_length() // 8), "big")
    numbers = b"".join(_signed(number) for extent in extents for number in extent)
    return b"\0" + escaped + b"\0\x01" + bytes([len(rank)]) + rank + numbers


def _signed(number: int) -> bytes:
    """Two's complement in the fewest bytes of seven bits, with as many leading bits flipped as bytes."""
    length = (~number if number < 0 else number).bit_length() // 7 + 1
    flipped = ((1 << length) - 1) << 7 * length
    return ((number & (1 << 8 * length) - 1) ^ flipped).to_bytes(length, "big")
