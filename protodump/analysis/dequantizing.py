"""The real numbers that a quantized tensor stands for. Importing this module imports NumPy."""

import math

import numpy as np

from protodump.analysis.quantization import Packing, Quantization
from protodump.analysis.values import Box, Place, Stored, Values, View
from protodump.model.blob import Blob
from protodump.model.tensor import Tensor
from protodump.model.widening import Array


def dequantized(tensor: Tensor, quantization: Quantization) -> Values:
    packing = quantization.packing
    real: Values = _Dequantized(_Unpacked(tensor, packing) if packing else Stored(tensor), quantization)
    if len(real.shape) == len(quantization.shape):
        return _Real(real.cropped([range(size) for size in quantization.shape]), tensor)
    return _Real(real.reshaped(quantization.shape), tensor)


def decoded(tensor: Tensor) -> Values:
    real = _Real(Stored(tensor.real), tensor)
    real.is_dequantized, real.dtype = True, tensor.dtype
    return real


class _Real(View):
    """Places are those of the real values, however they are packed."""

    def __init__(self, inner: Values, tensor: Tensor) -> None:
        super().__init__(inner, inner.shape)
        self._tensor = tensor

    def read(self, box: Box) -> Array:
        return self.inner.read(box)

    def locate(self, index: list[int]) -> Place:
        return self._tensor, index


class _Unpacked(View):
    def __init__(self, tensor: Tensor, packing: Packing) -> None:
        shape = packing.stored_shape
        super().__init__(Stored(tensor, (*shape[:-1], tensor.count // math.prod(shape[:-1]))), shape)
        self._packing = packing

    def read(self, box: Box) -> Array:
        bits, last = self._packing.bits, box[-1]
        per_byte = 8 // bits
        octets = self.inner.read([*box[:-1], range(last.start // per_byte, -(-last.stop // per_byte))])
        shifts = np.arange(0, 8, bits, dtype=np.uint8)[:: -1 if self._packing.high_bits_first else 1]
        codes = (octets[..., None] >> shifts & (1 << bits) - 1).reshape(*octets.shape[:-1], -1)
        codes = codes[..., last.start % per_byte :][..., : len(last)]
        return np.array(self._packing.codebook)[codes] if self._packing.codebook else codes


class _Dequantized(View):
    def __init__(self, stored: Values, quantization: Quantization) -> None:
        super().__init__(stored, stored.shape)
        self.is_dequantized, self._quantization = True, quantization
        grid, zero_point, packing = quantization.grid, quantization.zero_point, quantization.packing
        self._scale = Stored(quantization.scale, grid)
        self._factor = float(Stored(quantization.factor, ()).whole()) if quantization.factor else 1.0
        self._zero: Values | float = float(quantization.default_zero)
        if zero_point and packing and quantization.has_packed_zero_points:
            self._zero = _Unpacked(zero_point, Packing(packing.bits, grid))
        elif zero_point:
            self._zero = float(Stored(zero_point, ()).whole()) if zero_point.count == 1 else Stored(zero_point, grid)

    def read(self, box: Box) -> Array:
        zero = self._spread(self._zero, box) if isinstance(self._zero, Values) else self._zero
        real = self.inner.read(box).astype(np.float64)
        real -= zero
        real *= self._spread(self._scale, box) * self._factor
        return real

    def _spread(self, by_block: Values, box: Box) -> Array:
        """The number of each value's block, in a shape that broadcasts to the box."""
        blocks = self._quantization.blocks
        spans = [range(span.start // n, -(-span.stop // n)) for span, n in zip(box, blocks, strict=True)]
        found = by_block.read(spans).astype(np.float64)
        for axis, (span, block) in enumerate(zip(box, blocks, strict=True)):
            if block > 1 and len(spans[axis]) > 1:
                found = found.take(np.arange(span.start, span.stop) // block - spans[axis].start, axis)
        return found


def real_tensor(weight_name: str, real: Values) -> Tensor:
    """The values as a tensor of float32, which is worked out as it is read."""
    return Tensor(weight_name, "float32", real.shape, _AsFloat32(real))


class _AsFloat32(Blob):
    def __init__(self, values: Values) -> None:
        self._flat = values.reshaped((values.count,))

    @property
    def size(self) -> int:
        return 4 * self._flat.count

    def read(self, offset: int, length: int) -> bytes:
        span = range(offset // 4, min(-(-(offset + length) // 4), self._flat.count))
        return self._flat.read([span]).astype("<f4").tobytes()[offset % 4 :][:length] if span else b""
