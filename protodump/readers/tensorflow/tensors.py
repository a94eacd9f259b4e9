"""TensorFlow's dtypes, shapes and tensors."""

from collections.abc import Iterator
from typing import Any

from protodump.base.errors import Malformed
from protodump.model import dtypes
from protodump.model.blob import Blob, Filled, MemoryBlob, Slice
from protodump.model.tensor import Tensor, pack_strings
from protodump.model.types import ValueType
from protodump.readers import decoding
from protodump.readers.protobuf import payloads, wire
from protodump.readers.protobuf.remainders import Remainders
from protodump.readers.protobuf.skeleton import Document, TensorLayout
from protodump.sources.streams import Scratch

_DTYPE_NAMES = """invalid float32 float64 int32 uint8 int16 int8 string complex64 int64 bool qint8 quint8 qint32
bfloat16 qint16 quint16 uint16 complex128 float16 resource variant uint32 uint64 float8_e5m2 float8_e4m3fn
float8_e4m3fnuz float8_e4m3b11fnuz float8_e5m2fnuz int4 uint4 int2 uint2 float4_e2m1fn"""
DTYPE_NAMES = _DTYPE_NAMES.split()
_REF = 100
_FIELD_OF = {
    "float32": "float_val",
    "float64": "double_val",
    "float16": "half_val",
    "bfloat16": "half_val",
    "int64": "int64_val",
    "uint32": "uint32_val",
    "uint64": "uint64_val",
    "bool": "bool_val",
    "complex64": "scomplex_val",
    "complex128": "dcomplex_val",
}
_PACKED = ("int_val", *dict.fromkeys(_FIELD_OF.values()))
LAYOUT = TensorLayout("tensorboard.TensorProto", "tensor_content", frozenset(_PACKED))
_MODELLED = {"dtype", "tensor_shape", "tensor_content", "string_val", "float8_val", *_PACKED}


def dtype_name(number: int) -> str:
    if 0 < number - _REF < len(DTYPE_NAMES):
        return DTYPE_NAMES[number - _REF] + "_ref"
    return DTYPE_NAMES[number] if 0 <= number < len(DTYPE_NAMES) else f"dtype({number})"


def shape_type(message: Any, dtype: str | None = None) -> ValueType:
    dims = [(dim.size, dim.name) for dim in message.dim]
    if message.unknown_rank:
        return ValueType(dtype, None, traits=(("dims", str(dims)),) if dims else ())
    shape = tuple((name or None) if size == -1 else size for size, name in dims)
    named = tuple((f"dim {axis}", name) for axis, (size, name) in enumerate(dims) if name and size != -1)
    return ValueType(dtype, shape, traits=named)


def shaped_tensor(name: str, dtype: int, shape: Any) -> Tensor:
    tensor = Tensor(name, dtype_name(dtype), decoding.checked_shape((dim.size for dim in shape.dim), name), None)
    if shape.unknown_rank or any(dim.name for dim in shape.dim):
        tensor.remainder["shape"] = str(shape_type(shape))
    return tensor


def split_strings(content: bytes, count: int, gap: int = 0) -> bytes:
    """All the lengths come first, then `gap` bytes, then all the strings."""
    if count > len(content):
        raise Malformed("a tensor has more strings than bytes")
    lengths, at = [], 0
    for _ in range(count):
        length, at = wire.read_varint(content, at)
        lengths.append(length)
    at += gap
    if at + sum(lengths) != len(content):
        raise Malformed("the lengths of a tensor's strings do not add up")

    def strings(at: int) -> Iterator[bytes]:
        for length in lengths:
            yield content[at : at + length]
            at += length

    return pack_strings(strings(at))


def masked(blob: Blob, dtype: str, scratch: Scratch) -> Blob:
    """Elements narrower than a byte take a byte each, whose high bits mean nothing."""
    bits = dtypes.facts(dtype).bits
    if not 0 < bits < 8:
        return blob
    table = bytes(octet & (1 << bits) - 1 for octet in range(256))
    return decoding.Streamed(lambda: (chunk.translate(table) for chunk in blob.chunks()), lambda: blob.size, scratch)


class TensorProtoReader:
    def __init__(self, document: Document, remainders: Remainders) -> None:
        self._document, self._remainders = document, remainders
        self._scratch, self._budget = Scratch(), decoding.Budget()
        document.read_tensor = self.read

    def read(self, message: Any) -> Tensor:
        tensor = shaped_tensor("", message.dtype, message.tensor_shape)
        tensor.remainder |= self._remainders.of(message, _MODELLED)
        tensor.remainder |= self._remainders.unknown_within(message.tensor_shape, "shape ")
        facts = dtypes.facts(tensor.dtype)
        narrow = {"float": "float8_val", "string": "string_val"}.get(facts.kind, "int_val")
        typed = _FIELD_OF.get(tensor.dtype, narrow)
        stored = self._stored(message, typed, facts.width or 8)
        if "tensor_content" in stored:
            tensor.data = self._content(stored.pop("tensor_content"), tensor)
        elif facts.kind != "opaque" and all(size >= 0 for size in tensor.shape):
            tensor.data = self._filled(stored.pop(typed, MemoryBlob(b"")), tensor, message.string_val)
        if tensor.data is not None:
            tensor.data = masked(tensor.data, tensor.dtype, self._scratch)
        tensor.remainder |= {key: Tensor("", "bytes", (), blob) for key, blob in stored.items()}
        return tensor

    def _stored(self, message: Any, typed: str, width: int) -> dict[str, Blob]:
        fields = {field.name: value for field, value in message.ListFields()}
        deferred = self._document.payloads(fields.get("tensor_content", b""))
        stored = payloads.raw_field(fields, "tensor_content", deferred)
        for name in _PACKED:
            if name in (fields if deferred is None else deferred):
                stored[name] = payloads.numbers(message, name, width if name == typed else 8, deferred, self._scratch)
        if "string_val" in fields:
            stored["string_val"] = MemoryBlob(pack_strings(fields["string_val"]))
        if "float8_val" in fields:
            stored["float8_val"] = MemoryBlob(fields["float8_val"])
        return stored

    def _content(self, content: Blob, tensor: Tensor) -> Blob:
        if tensor.dtype == "string":
            try:
                return MemoryBlob(split_strings(content.whole(), tensor.count))
            except Malformed:
                tensor.dtype = "string as raw bytes"
        return content

    def _filled(self, values: Blob, tensor: Tensor, strings: Any) -> Blob:
        """The last value repeats to the end, no value means zeros, and surplus values are ignored."""
        count, width = tensor.count, dtypes.facts(tensor.dtype).width
        if tensor.dtype == "string":
            start: Blob = MemoryBlob(pack_strings(strings[: min(count, len(strings))]))
            last, missing = pack_strings(strings[-1:] or [b""]), count - len(strings)
        else:
            given = min(count, values.size // width)
            start = values if values.size == given * width else Slice(values, 0, given * width)
            missing = count - given
            last = start.read(start.size - width, width) if given and missing else bytes(width)
        if missing <= 0:
            return start
        self._budget.spend(missing * len(last), str(tensor.type))
        return Filled(start, last, start.size + missing * len(last))
