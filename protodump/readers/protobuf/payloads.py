"""Turn the ways in which protobuf stores numbers into plain little-endian bytes, a chunk at a time."""

import math
import struct
from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError

from protodump.base.errors import Unreadable
from protodump.model.blob import Blob, MemoryBlob
from protodump.readers.decoding import Streamed
from protodump.readers.protobuf import wire
from protodump.readers.protobuf.skeleton import Payloads
from protodump.sources.streams import Scratch

_UNSIGNED = {1: "B", 2: "H", 4: "I", 8: "Q"}
_DOUBLE, _FLOAT = 1, 2  # FieldDescriptor.TYPE_DOUBLE and TYPE_FLOAT
_RUN = 1 << 16
_CONTINUATION_BYTES = bytes(range(0x80, 0x100))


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
    values = getattr(message, name)
    # As Python's objects, all of a long list would take many times its size.
    runs = (values[at : at + _RUN] for at in range(0, len(values), _RUN))
    if not is_float:
        return MemoryBlob(b"".join(_narrowed(run, width) for run in runs))
    if any(map(math.isnan, values)):
        # A trip through Python's float can change a NaN's bits.
        stored = MemoryBlob(message.SerializeToString())
        own = (each for each in wire.fields(stored) if each.number == descriptor.number)
        return MemoryBlob(b"".join(wire.payload(stored, each) for each in own))
    code = "f" if descriptor.type == _FLOAT else "d"
    return MemoryBlob(b"".join(struct.pack(f"<{len(run)}{code}", *run) for run in runs))


def joined(pieces: list[Blob], scratch: Scratch) -> Blob:
    if len(pieces) == 1:
        return pieces[0]
    return Streamed(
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

    return Streamed(produce, size, scratch)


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
