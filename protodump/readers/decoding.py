"""Turn stored bytes into a tensor's plain data when they are read, whatever the format."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

from protodump.base import limits
from protodump.base.errors import Malformed
from protodump.model import dtypes
from protodump.model.blob import CHUNK, Blob, Missing, rechunk
from protodump.model.tensor import Tensor
from protodump.sources.streams import Scratch


class Converted(Blob):
    """Each unit of some bytes becomes a unit of others, so any part can be read on its own."""

    def __init__(self, stored: Blob, units: tuple[int, int], convert: Callable[[bytes, int], bytes]) -> None:
        """`convert` takes whole units, and the number of the first."""
        self._stored, (self._stored_unit, self._unit), self._convert = stored, units, convert

    @property
    def size(self) -> int:
        return self._stored.size // self._stored_unit * self._unit

    def read(self, offset: int, length: int) -> bytes:
        first, end = offset // self._unit, -(-min(offset + length, self.size) // self._unit)
        if end <= first:
            return b""
        stored = self._stored.read(first * self._stored_unit, (end - first) * self._stored_unit)
        start = offset - first * self._unit
        return self._convert(stored, first)[start : start + length]


def byte_swapped(stored: Blob, width: int) -> Blob:
    def convert(content: bytes, _: int) -> bytes:
        swapped = bytearray(len(content))
        for at in range(width):
            swapped[at::width] = content[width - 1 - at :: width]
        return bytes(swapped)

    return Converted(stored, (width, width), convert) if width > 1 else stored


class Decoded(Blob):
    """Bytes that can only be produced from the start. Reading at random spills them to a scratch file."""

    def __init__(self, produce: Callable[[], Iterable[bytes]], size: Callable[[], int], scratch: Scratch) -> None:
        self._produce, self._measure, self._scratch = produce, size, scratch

    @cached_property
    def _size(self) -> int:
        return self._measure()

    @cached_property
    def _spilled(self) -> Blob:
        return self._scratch.keep(self._produce())

    @property
    def size(self) -> int:
        return self._size

    def read(self, offset: int, length: int) -> bytes:
        return self.head(length) if offset == 0 else self._spilled.read(offset, length)

    def head(self, length: int) -> bytes:
        return next(self.chunks(length), b"") if length else b""

    def chunks(self, step: int = CHUNK) -> Iterator[bytes]:
        return rechunk(self._produce(), step)


class Budget:
    """Counts the bytes that a file declares without storing them."""

    def __init__(self) -> None:
        self._spent = 0

    def spend(self, size: int, name: str) -> None:
        self._spent += size
        if self._spent > limits.MAX_IMPLIED_BYTES:
            most = limits.MAX_IMPLIED_BYTES // limits.GIB
            raise Malformed(f"with {name!r}, it declares over {most} GiB of values that it does not store")


def checked_shape(dims: Iterable[int], name: str) -> tuple[int, ...]:
    shape = tuple(dims)
    if len(shape) > limits.MAX_RANK:
        raise Malformed(f"the tensor {name!r} has more than {limits.MAX_RANK} dimensions")
    return shape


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
        # Eight elements fill a whole number of bytes.
        first, groups = offset // 8, -(-end // 8) - offset // 8
        stored = self._packed.read(first * bits, groups * bits).ljust(groups * bits, b"\0")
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


def scaled(stored: Tensor, scales: Sequence[float], zeros: Sequence[float], run: int) -> Blob:
    """(stored - zero) * scale, as float32. Each scale serves `run` values in turn, over and over."""
    if not (stored.data and stored.is_numeric()):
        return Missing(f"{stored.dtype} cannot be turned into real numbers")

    def convert(content: bytes, first: int) -> bytes:
        import numpy as np

        from protodump.model.widening import widen

        values = widen(content, stored.dtype).astype(np.float32)
        channels = np.arange(first, first + len(values)) // run % len(scales) if len(scales) > 1 else 0
        with np.errstate(all="ignore"):
            real = (values - np.array(zeros, np.float32)[channels]) * np.array(scales, np.float32)[channels]
        return bytes(real.astype("<f4").tobytes())

    return Converted(stored.data, (dtypes.facts(stored.dtype).width, 4), convert)
