"""The real numbers that a tensor stands for, dequantized where need be, by range or by box."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from protodump.analysis.arrays import read_range
from protodump.analysis.ops import Quantization
from protodump.base.errors import Unreadable
from protodump.model.tensor import Tensor
from protodump.model.widening import Array

Box = list[range]
_BOX_COUNT = 1 << 20


class RealValues:
    def __init__(self, tensor: Tensor, quantization: Quantization | None) -> None:
        self.tensor = tensor
        self.quantization = quantization if quantization and _fits(tensor, quantization) else None
        if self.quantization:
            scale, zero_point = self.quantization[:2]
            self._scale = read_range(scale, 0, scale.count).astype(np.float64)
            if factor := self.quantization.factor:
                self._scale *= read_range(factor, 0, 1)
            self._zero = read_range(zero_point, 0, zero_point.count).astype(np.float64) if zero_point else np.zeros(1)

    def of_range(self, stored: Array, start: int) -> Array:
        if self.quantization is None:
            return stored
        if self._scale.size == 1:
            return self._dequantized(stored, None)
        if (
            self.quantization.block_size <= 0
            and self._scale.size <= stored.size
            and self.quantization.axis in (-1, len(self.tensor.shape) - 1)
        ):
            # The common case, a scale for each column, needs no index for each value.
            columns, first = self._scale.size, start % self._scale.size
            rows = -(-(first + stored.size) // columns)
            zero, scale = (
                np.tile(np.broadcast_to(each, columns), rows)[first : first + stored.size]
                for each in (self._zero, self._scale)
            )
            real: Array = (stored - zero) * scale
            return real
        return self._dequantized(stored, np.arange(start, start + stored.size))

    def of_box(self, box: Box) -> Array:
        shape = self.tensor.shape
        # Trailing axes that the box covers whole are read in one go with the axis before them.
        axis = max((at for at, span in enumerate(box) if len(span) != shape[at]), default=0)
        strides = [math.prod(shape[at + 1 :]) for at in range(len(shape))]
        length, first = len(box[axis]) * strides[axis], box[axis].start * strides[axis]
        starts = [first + sum(map(int.__mul__, index, strides)) for index in itertools.product(*box[:axis])]
        values = np.concatenate([self.of_range(read_range(self.tensor, start, length), start) for start in starts])
        return values.reshape([len(span) for span in box])

    def _dequantized(self, stored: Array, flat: Array | None) -> Array:
        assert self.quantization is not None
        index: Array | int = 0
        if flat is not None:
            shape, block = self.tensor.shape, self.quantization.block_size
            axis = self.quantization.axis % len(shape)
            inner = math.prod(shape[axis + 1 :])
            index = flat // inner % shape[axis]
            if block > 0:
                index = (
                    flat // (inner * shape[axis]) * -(-shape[axis] // block) + index // block
                ) * inner + flat % inner
        real: Array = (stored - self._zero[index if self._zero.size > 1 else 0]) * self._scale[index]
        return real


def _fits(tensor: Tensor, quantization: Quantization) -> bool:
    scale, zero_point, axis, block, factor = quantization
    try:
        if not all(
            each.is_numeric() and "complex" not in each.dtype for each in (tensor, scale, zero_point, factor) if each
        ):
            return False
    except Unreadable:
        return False
    if (factor and factor.count != 1) or (zero_point and zero_point.count not in (1, scale.count)):
        return False
    if scale.count == 1 or not -len(tensor.shape) <= axis < len(tensor.shape) or not tensor.count:
        return scale.count == 1
    size = tensor.shape[axis]
    return scale.count == (tensor.count // size * -(-size // block) if block > 0 else size)


def boxes(shape: tuple[int, ...], most: int = _BOX_COUNT) -> Iterator[Box]:
    """Tiles that cover a shape. They are near square, so both a tensor and its transpose read in long runs."""
    steps = list(shape)
    while math.prod(steps) > most:
        widest = steps.index(max(steps))
        steps[widest] = -(-steps[widest] // 2)
    for corner in itertools.product(*(range(0, size, step) for size, step in zip(shape, steps, strict=True))):
        yield [range(at, min(at + step, size)) for at, step, size in zip(corner, steps, shape, strict=True)]
