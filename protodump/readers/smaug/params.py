"""SMAUG's stored values: flat, padded arrays that are known by name."""

import math
from collections.abc import Iterator
from typing import Any

from protodump.model import dtypes
from protodump.model.blob import CHUNK, Blob, MemoryBlob, Slice
from protodump.model.tensor import Tensor
from protodump.readers import decoding
from protodump.readers.protobuf import payloads
from protodump.readers.protobuf.remainders import Remainders
from protodump.readers.protobuf.skeleton import Document, TensorLayout
from protodump.sources.streams import Scratch

# The dtype that each field holds, and the width of its entries. An entry of half_data is two halves.
_FIELDS = {
    "half_data": ("float16", 4),
    "float_data": ("float32", 4),
    "double_data": ("float64", 8),
    "int_data": ("int32", 4),
    "int64_data": ("int64", 8),
    "bool_data": ("bool", 1),
}
# The message has no bytes field, so the marker rides in an unknown one.
LAYOUT = TensorLayout("smaug.TensorData", "", frozenset(_FIELDS))


class Params:
    def __init__(self, document: Document) -> None:
        self._document, self.scratch = document, Scratch()
        self.remainders = Remainders(document)
        document.read_tensor = self.flat

    def flat(self, message: Any) -> Tensor:
        """With no shape to go by, the values are as stored, padding and all."""
        deferred = self._document.payloads_of(message)
        present = [name for name in _FIELDS if (name in deferred if deferred else getattr(message, name))]
        tensor = Tensor(message.name, "bytes", (0,), None, remainder=self.remainders.unknown(message))
        for name in present:
            dtype, width = _FIELDS[name]
            data = payloads.numbers(message, name, width, deferred, self.scratch)
            shape = (data.size // dtypes.facts(dtype).width,)
            if tensor.data is None:
                tensor.dtype, tensor.shape, tensor.data = dtype, shape, data
            else:
                tensor.remainder[name] = Tensor("", dtype, shape, data)
        return tensor


def unpadded(stored: Tensor, shape: tuple[int, ...], alignment: int, scratch: Scratch) -> Blob | None:
    """Only the last dimension is padded. Data of any other length is left as it is, to compare as bytes."""
    data, width = stored.data, dtypes.facts(stored.dtype).width
    if data is None or any(size < 0 for size in shape):
        return data
    columns, rows = (shape or (1,))[-1], math.prod(shape[:-1])
    stride = -(-columns // alignment) * alignment if alignment > 0 and shape else columns
    # Halves are stored in pairs, so an odd count has one more.
    spare = rows * stride % 2 if stored.dtype == "float16" else 0
    if data.size != (rows * stride + spare) * width or (stride == columns and not spare):
        return data
    if not rows * columns:
        return MemoryBlob(b"")

    def produce() -> Iterator[bytes]:
        row, kept = stride * width, columns * width
        for chunk in data.chunks(max(1, CHUNK // row) * row):
            yield b"".join(chunk[at : at + kept] for at in range(0, len(chunk) - row + 1, row))

    if stride == columns:
        return Slice(data, 0, rows * columns * width)
    return decoding.Streamed(produce, lambda: rows * columns * width, scratch)
