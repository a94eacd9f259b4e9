"""Turn stored bytes into a tensor's plain data when they are read, whatever the format."""

from collections.abc import Callable, Iterable, Iterator

from protodump.base import limits
from protodump.base.cores import computed_once
from protodump.base.errors import Malformed
from protodump.model.blob import CHUNK, Blob, rechunk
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


class Streamed(Blob):
    """Bytes that can only be produced from the start. Reading at random spills them to a scratch file."""

    def __init__(self, produce: Callable[[], Iterable[bytes]], size: Callable[[], int], scratch: Scratch) -> None:
        self._produce, self._measure, self._scratch = produce, size, scratch

    @computed_once
    def _size(self) -> int:
        return self._measure()

    @computed_once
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
