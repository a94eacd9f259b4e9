"""The records that stand for bytes and for NumPy's values. They are data beside the weights, and no weights."""

import math
from typing import Any

from protodump.model import dtypes
from protodump.model.blob import MemoryBlob
from protodump.model.tensor import Tensor
from protodump.readers.decoding import byte_swapped
from protodump.readers.pytorch.unpickling import Record

_KINDS = {"f": "float", "i": "int", "u": "uint", "c": "complex"}


def bytes_of(value: Any) -> bytes | None:
    """The older protocols write bytes as text that a call encodes."""
    match value:
        case bytes():
            return value
        case Record(name="_codecs.encode", arguments=(str(text), "latin1")):
            return text.encode("latin-1", "backslashreplace")
        case Record(name="builtins.bytes", arguments=()):
            return b""
    return None


def array_of(record: Record) -> Tensor | None:
    """None also for one of objects, text or several fields, which stays a record."""
    match record.name.rpartition(".")[2] if record.name.startswith("numpy.") else "", record.arguments, record.state:
        case "scalar", (dtype, content), None:
            return _array(dtype, (), content, False)
        case "_reconstruct", _, (_, tuple(shape), dtype, is_fortran, content):
            return _array(dtype, shape, content, is_fortran is True)
        case "_frombuffer", (content, dtype, tuple(shape), order), None:
            return _array(dtype, shape, content, order == "F")
    return None


def _array(dtype: Any, shape: tuple[Any, ...], stored: Any, is_fortran: bool) -> Tensor | None:
    content = bytes_of(stored)
    match dtype:
        case Record(name="numpy.dtype", arguments=(str(code), *_), state=(_, str(order), *_)) if code[1:] in (
            "1",
            "2",
            "4",
            "8",
            "16",
        ):
            name = "bool" if code == "b1" else f"{_KINDS.get(code[0])}{8 * int(code[1:])}"
        case _:
            return None
    width = dtypes.facts(name).width
    is_shape = len(shape) <= 64 and all(type(each) is int and 0 <= each < 1 << 48 for each in shape)
    if content is None or not (width and is_shape) or math.prod(shape) * width != len(content):
        return None
    number_width = width // 2 if code[0] == "c" else width
    data = byte_swapped(MemoryBlob(content), number_width if order == ">" else 1)
    return Tensor("", name, shape, data, remainder={"order": "F"} if is_fortran and len(shape) > 1 else {})
