"""An ML Program's weight.bin. The program gives the offset of a record, which says where the values lie."""

import struct
from collections.abc import Collection, Iterator
from functools import partial

from protodump.base.errors import Unreadable
from protodump.model.blob import Blob, Lazy, Slice
from protodump.model.used_bytes import ByteRange, UsedBytes
from protodump.sources.source import Folder

HEADER_BYTES = _RECORD_BYTES = 64
_RECORD, _SENTINEL, _VERSION = struct.Struct("<IIQQ"), 0xDEADBEEF, 2
# The file has its own numbers for them, from 1.
_NUMBERED = """float16 float32 uint8 int8 bfloat16 int16 uint16 int4 uint1 uint2 uint4 uint3 uint6 int32 uint32
float8_e4m3fn float8_e5m2"""
_DTYPES = dict(enumerate(_NUMBERED.split(), 1))


def used_bytes(folder: Folder, path: str, offsets: Collection[int]) -> UsedBytes:
    """Its header, and the records at these offsets with their values."""
    file = Lazy(partial(folder.side_file, path))

    def spans() -> Iterator[ByteRange]:
        yield 0, HEADER_BYTES
        for offset in offsets:
            record = file.read(offset, _RECORD.size) if offset < file.size else b""
            sentinel, _, size, start = _RECORD.unpack(record.ljust(_RECORD.size, b"\0"))
            if sentinel != _SENTINEL:
                raise Unreadable(f"{path} has no weight at byte {offset:,}")
            yield from ((offset, offset + _RECORD_BYTES), (start, start + size))

    return UsedBytes(file, spans)


def stored_at(folder: Folder, path: str, offset: int, dtype: str) -> Blob:
    file = folder.side_file(path)
    again = "copy or export the package again"
    if offset + _RECORD.size > file.size:
        raise Unreadable(f"{path} has {file.size:,} bytes, so it is cut short or is another model's; {again}")
    sentinel, number, size, start = _RECORD.unpack(file.read(offset, _RECORD.size))
    if sentinel != _SENTINEL:
        raise Unreadable(f"{path} has no weight at byte {offset:,}, so it is damaged or is another model's; {again}")
    if (version := int.from_bytes(file.read(4, 4), "little")) != _VERSION:
        raise Unreadable(f"{path} is of version {version}, and only {_VERSION} is known; {again}")
    if start + size > file.size:
        raise Unreadable(f"{path} has {file.size:,} bytes and {start + size:,} are needed, so it is cut short; {again}")
    if _DTYPES.get(number) != dtype and (number in _DTYPES or dtype in _DTYPES.values()):
        raise Unreadable(
            f"{path} has {_DTYPES.get(number, 'an unknown type')} where the model expects {dtype}; {again}"
        )
    return Slice(file, start, size)
