"""How stored numbers stand for real ones: value = (stored - zero_point) * scale."""

import math
from typing import NamedTuple

from protodump.analysis.graph.flow import Vertex
from protodump.model import dtypes
from protodump.model.tensor import Tensor
from protodump.model.types import Sizes


class Packing(NamedTuple):
    """Several values to a byte, along the last axis."""

    bits: int
    stored_shape: Sizes  # in values, padding included
    high_bits_first: bool = False
    codebook: tuple[float, ...] = ()  # what each stored number stands for, if not for itself


class Quantization(NamedTuple):
    """One scale serves a block of values. `blocks` has the block's length along each axis.

    shape [40, 6]    blocks (40, 6)    one scale for the tensor
                     blocks (40, 1)    one for each column
                     blocks (8, 1)     one for every eight rows of a column
    """

    scale: Tensor
    zero_point: Tensor | None
    blocks: Sizes
    shape: Sizes  # of the real values
    uses: frozenset[tuple[Vertex, int]]  # the inputs at which the weight, its scale and its zero point are read
    factor: Tensor | None = None  # one more scale, for the whole tensor
    packing: Packing | None = None
    default_zero: int = 0  # where there is no zero point

    @property
    def grid(self) -> Sizes:
        """How many blocks there are along each axis."""
        stored = self.packing.stored_shape if self.packing else self.shape
        return tuple(-(-size // block) for size, block in zip(stored, self.blocks, strict=True))

    @property
    def tensors(self) -> list[Tensor]:
        return [each for each in (self.scale, self.zero_point, self.factor) if each]

    @property
    def has_packed_zero_points(self) -> bool:
        """Then each row of them is packed as the values are."""
        zero, packing = self.zero_point, self.packing
        return bool(zero and packing and packing.bits < 8 and zero.dtype == "uint8")

    def fits(self, tensor: Tensor) -> bool:
        """Whether all the sizes agree. Otherwise the file means something else, or nothing."""
        stored = self.packing.stored_shape if self.packing else self.shape
        if len(stored) != len(self.blocks) or min((*stored, *self.blocks, *self.shape), default=1) < 1:
            return False
        if self.packing and not (tensor.dtype == "uint8" and tensor.count == _bytes(stored, self.packing.bits)):
            return False
        blocks = math.prod(self.grid)
        zero_counts = (
            (_bytes(self.grid, self.packing.bits),) if self.packing and self.has_packed_zero_points else (1, blocks)
        )
        return (
            self.scale.count == blocks
            and math.prod(self.shape) <= math.prod(stored)
            and (self.zero_point is None or self.zero_point.count in zero_counts)
            and (self.factor is None or self.factor.count == 1)
            and all(dtypes.facts(each.dtype).kind in ("int", "float") for each in (tensor, *self.tensors))
        )


def _bytes(shape: Sizes, bits: int) -> int:
    return math.prod(shape[:-1]) * -(-shape[-1] * bits // 8)


def blocks_along(shape: Sizes, axis: int, block_size: int = 0) -> Sizes:
    """For a scale at each place of one axis or, with `block_size`, for blocks along it. Empty for no such axis."""
    if not -len(shape) <= axis < len(shape):
        return ()
    axis %= len(shape)
    if block_size > 0:
        return tuple(block_size if at == axis else 1 for at in range(len(shape)))
    return tuple(1 if at == axis else size for at, size in enumerate(shape))


def blocks_by_broadcasting(shape: Sizes, scale_shape: Sizes) -> Sizes:
    padded = (1,) * (len(shape) - len(scale_shape)) + scale_shape
    return tuple(size if scales == 1 else 1 for size, scales in zip(shape, padded, strict=False))
