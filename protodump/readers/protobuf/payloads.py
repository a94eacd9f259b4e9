"""Turn the ways in which protobuf stores numbers into plain little-endian bytes, a chunk at a time."""

import math
import struct
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

from google.protobuf.message import DecodeError

from protodump.base import limits
from protodump.base.errors import Malformed, Unreadable
from protodump.model.blob import CHUNK, Blob, MemoryBlob, rechunk
from protodump.readers.protobuf import wire
from protodump.readers.protobuf.skeleton import Payloads
from protodump.sources.streams import Scratch

_UNSIGNED = {1: "B", 2: "H", 4: "I", 8: "Q"}
_DOUBLE, _FLOAT = 1, 2  # FieldDescriptor.TYPE_DOUBLE and TYPE_FLOAT
_CONTINUATION_BYTES = bytes(range(0x80, 0x100))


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
            raise Malformed(f"with {name!r}, its filled and sparse tensors declare more than {most} GiB")


def checked_shape(dims: Iterable[int], name: str) -> tuple[int, ...]:
    shape = tuple(dims)
    if len(shape) > limits.MAX_RANK:
        raise Malformed(f"the tensor {name!r} has more than {limits.MAX_RANK} dimensions")
    return shape


def raw_field(fields: dict[str, Any], name: str, deferred: Payloads | None) -> dict[str, Blob]:
    """A tensor's raw bytes under their field's name, or nothing if they are absent or empty."""
    found = [MemoryBlob(fields.get(name, b""))] if deferred is None else deferred.get(name, [])
    return {name: found[0]} if found and found[0].size else {}


def numbers(message: Any, name: str, width: int, deferred: Payloads | None, scratch: Scratch) -> Blob:
    """A repeated numeric field. Floats keep their own width; integers are cut to `width` bytes."""
    descriptor = message.DESCRIPTOR.fields_by_name[name]
    is_float = descriptor.type in (_FLOAT, _DOUBLE)
    if deferred is not None:
        pieces = deferred.get(name, [])
        return joined(pieces, scratch) if is_float else varints(pieces, type(message), name, width, scratch)
    values = getattr(message, name)[:]
    if not is_float:
        return MemoryBlob(_narrowed(values, width))
    if any(map(math.isnan, values)):
        # A trip through Python's float can change a NaN's bits.
        stored = MemoryBlob(message.SerializeToString())
        own = (each for each in wire.fields(stored) if each.number == descriptor.number)
        return MemoryBlob(b"".join(wire.payload(stored, each) for each in own))
    return MemoryBlob(struct.pack(f"<{len(values)}{'f' if descriptor.type == _FLOAT else 'd'}", *values))


def joined(pieces: list[Blob], scratch: Scratch) -> Blob:
    if len(pieces) == 1:
        return pieces[0]
    return Decoded(
        lambda: (chunk for piece in pieces for chunk in piece.chunks()),
        lambda: sum(piece.size for piece in pieces),
        scratch,
    )


def _narrowed(values: list[int], width: int) -> bytes:
    mask = (1 << 8 * width) - 1
    return struct.pack(f"<{len(values)}{_UNSIGNED[width]}", *[value & mask for value in values])


def varints(pieces: list[Blob], message_class: Any, name: str, width: int, scratch: Scratch) -> Blob:
    def produce() -> Iterator[bytes]:
        import numpy as np

        # Left to guess, NumPy reads a mix of small and huge integers as floats.
        dtype = np.uint64 if name.startswith("uint") else np.int64
        for values in packed_runs(pieces, message_class, name):
            yield np.asarray(values, dtype).astype(f"<u{width}").tobytes()

    def size() -> int:
        chunks = (chunk for piece in pieces for chunk in piece.chunks())
        return width * sum(len(chunk.translate(None, _CONTINUATION_BYTES)) for chunk in chunks)

    return Decoded(produce, size, scratch)


def packed_runs(pieces: list[Blob], message_class: Any, name: str) -> Iterator[Any]:
    """The numbers of a packed field, in runs that protobuf decodes one at a time."""
    descriptor = message_class.DESCRIPTOR.fields_by_name[name]
    for piece in pieces:
        carried = b""
        for chunk in piece.chunks():
            run = carried + chunk
            if descriptor.type not in (_FLOAT, _DOUBLE):
                whole = len(run.rstrip(_CONTINUATION_BYTES))
                run, carried = run[:whole], run[whole:]
            try:
                yield getattr(message_class.FromString(wire.header(descriptor.number, len(run)) + run), name)
            except DecodeError:
                raise Unreadable(f"its {name} is damaged") from None
            if len(carried) > 10:
                break
        if carried:
            raise Unreadable(f"its {name} is damaged")


def unpacked(packed: Blob, bits: int, count: int, scratch: Scratch) -> Blob:
    """Elements narrower than a byte, packed from the low bit up, as a byte each."""

    def size() -> int:
        # Spare bits are padding, but only where the data is as long as the shape needs.
        return count if packed.size == -(-count * bits // 8) else -(-packed.size * 8 // bits)

    def produce() -> Iterator[bytes]:
        import numpy as np

        left = size()
        # Three bytes hold a whole number of elements of 2, 4 or 6 bits.
        for chunk in packed.chunks(3 << 15):
            octets = np.frombuffer(chunk + bytes(-len(chunk) % 3), np.uint8).reshape(-1, 3).astype(np.uint32)
            words = octets[:, 0] | octets[:, 1] << 8 | octets[:, 2] << 16
            elements = words[:, None] >> np.arange(0, 24, bits, dtype=np.uint32) & (1 << bits) - 1
            piece = elements.astype(np.uint8).tobytes()[:left]
            left -= len(piece)
            yield piece

    return Decoded(produce, size, scratch)
