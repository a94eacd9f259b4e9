"""Element types. A dtype is its NumPy or ml_dtypes name; one that is not listed compares as bytes."""

from typing import NamedTuple


class DType(NamedTuple):
    kind: str  # float, int, bool, complex or string
    width: int  # bytes an element, once read: types narrower than a byte are unpacked
    bits: int
    struct_code: str  # empty where the standard library cannot decode it
    number: int  # as the C++ printer shows it, which is ONNX's numbering; 0 if it has none


DTYPES = {
    "float32": DType("float", 4, 32, "f", 1),
    "uint8": DType("int", 1, 8, "B", 2),
    "int8": DType("int", 1, 8, "b", 3),
    "uint16": DType("int", 2, 16, "H", 4),
    "int16": DType("int", 2, 16, "h", 5),
    "int32": DType("int", 4, 32, "i", 6),
    "int64": DType("int", 8, 64, "q", 7),
    "string": DType("string", 0, 0, "", 8),
    "bool": DType("bool", 1, 8, "?", 9),
    "float16": DType("float", 2, 16, "e", 10),
    "float64": DType("float", 8, 64, "d", 11),
    "uint32": DType("int", 4, 32, "I", 12),
    "uint64": DType("int", 8, 64, "Q", 13),
    "complex64": DType("complex", 8, 64, "", 14),
    "complex128": DType("complex", 16, 128, "", 15),
    "bfloat16": DType("float", 2, 16, "", 16),
    "float8_e4m3fn": DType("float", 1, 8, "", 17),
    "float8_e4m3fnuz": DType("float", 1, 8, "", 18),
    "float8_e5m2": DType("float", 1, 8, "", 19),
    "float8_e5m2fnuz": DType("float", 1, 8, "", 20),
    "uint4": DType("int", 1, 4, "", 21),
    "int4": DType("int", 1, 4, "", 22),
    "float4_e2m1fn": DType("float", 1, 4, "", 23),
    "float8_e8m0fnu": DType("float", 1, 8, "", 24),
    "uint2": DType("int", 1, 2, "", 25),
    "int2": DType("int", 1, 2, "", 26),
    "float6_e2m3fn": DType("float", 1, 6, "", 27),
    "float6_e3m2fn": DType("float", 1, 6, "", 28),
    "float8_e4m3b11fnuz": DType("float", 1, 8, "", 0),
    "qint8": DType("int", 1, 8, "b", 0),
    "quint8": DType("int", 1, 8, "B", 0),
    "qint16": DType("int", 2, 16, "h", 0),
    "quint16": DType("int", 2, 16, "H", 0),
    "qint32": DType("int", 4, 32, "i", 0),
}
OPAQUE = DType("opaque", 0, 0, "", 0)

_BY_NUMBER = {dtype.number: name for name, dtype in DTYPES.items() if dtype.number}
_UNLISTED = "dtype#"


def facts(name: str | None) -> DType:
    return DTYPES.get(name or "", OPAQUE)


def from_number(number: int) -> str:
    return _BY_NUMBER.get(number) or f"{_UNLISTED}{number}"


def to_number(name: str) -> int:
    digits = name.removeprefix(_UNLISTED)
    return int(digits) if digits.lstrip("-").isdecimal() else facts(name).number
