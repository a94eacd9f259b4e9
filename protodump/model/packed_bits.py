"""Numbers that are narrower than a byte."""

from protodump.model.blob import Blob


class Unpacked(Blob):
    """Elements narrower than a byte, as a byte each. They are packed from the low bit up, unless told otherwise."""

    def __init__(self, packed: Blob, bits: int, count: int, high_bits_first: bool = False) -> None:
        self._packed, self._bits, self._count, self._high_bits_first = packed, bits, count, high_bits_first

    @property
    def size(self) -> int:
        # Spare bits are padding, but only where the data is as long as the shape needs.
        is_exact = self._packed.size == -(-self._count * self._bits // 8)
        return self._count if is_exact else -(-self._packed.size * 8 // self._bits)

    def read(self, offset: int, length: int) -> bytes:
        import numpy as np

        bits, end = self._bits, min(offset + length, self.size)
        if end <= offset:
            return b""
        if bits == 8:
            return self._packed.read(offset, end - offset)
        # Eight elements fill a whole number of bytes.
        first, groups = offset // 8, -(-end // 8) - offset // 8
        stored = self._packed.read(first * bits, groups * bits).ljust(groups * bits, b"\0")
        if bits in (2, 4):
            return self._within_bytes(stored)[offset % 8 :][: end - offset]
        octets = np.frombuffer(stored, np.uint8).reshape(groups, bits)
        elements = np.empty((groups, 8), np.uint8)
        for at in range(8):
            byte, skipped = divmod(at * bits, 8)
            own, following = (octets[:, each].astype(np.uint16) for each in (byte, min(byte + 1, bits - 1)))
            if self._high_bits_first:
                elements[:, at] = (own << 8 | following) >> 16 - bits - skipped & (1 << bits) - 1
            else:
                elements[:, at] = (following << 8 | own) >> skipped & (1 << bits) - 1
        return elements.tobytes()[offset % 8 :][: end - offset]

    def _within_bytes(self, stored: bytes) -> bytes:
        """The usual widths, at which no element lies across two bytes."""
        import numpy as np

        octets = np.frombuffer(stored, np.uint8)
        if self._bits == 4:
            # As two bytes of one number, since writing every other byte is slow.
            pairs = octets.astype("<u2")
            pairs = pairs << 8 | pairs >> 4 if self._high_bits_first else pairs << 4 | pairs
            return bytes((pairs & 0x0F0F).astype("<u2", copy=False).tobytes())
        shifts = range(0, 8, self._bits)
        elements = np.empty((len(octets), len(shifts)), np.uint8)
        for at, shift in enumerate(reversed(shifts) if self._high_bits_first else shifts):
            elements[:, at] = octets >> shift & (1 << self._bits) - 1
        return elements.tobytes()
