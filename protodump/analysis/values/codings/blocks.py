"""One number, or one table, that serves a block of values."""

import numpy as np

from protodump.analysis.values.arrays import each_repeated
from protodump.analysis.values.views import Box, Values, View
from protodump.base.errors import Unreadable
from protodump.model.types import Sizes
from protodump.model.widening import Array, without_float16


class ByBlock(View):
    """For each value of `shape`, the number that the grid has for its block. `blocks` has a block's lengths."""

    def __init__(self, grid: Values, shape: Sizes, blocks: Sizes) -> None:
        super().__init__(grid, shape)
        self._blocks = blocks

    @classmethod
    def dividing(cls, grid: Values, shape: Sizes) -> "ByBlock":
        """For blocks of one size that fill the shape. Raises Unreadable for a grid that gives none."""
        grid = grid.reshaped((1,) * len(shape)) if grid.count == 1 else grid
        return cls(grid, shape, blocks_of(shape, grid.shape))

    def read(self, box: Box) -> Array:
        """In a shape that broadcasts to the box."""
        spans = blocks_in(box, self._blocks)
        found = without_float16(self.inner.read(spans))
        for axis, (span, block) in enumerate(zip(box, self._blocks, strict=True)):
            if block == 1 or len(spans[axis]) < 2:
                continue
            if len(span) == block * len(spans[axis]):
                found = each_repeated(found, block, axis)
            else:
                lengths = np.full(len(spans[axis]), block)
                lengths[0] -= span.start % block
                lengths[-1] -= -span.stop % block
                found = found.repeat(lengths, axis)
        return found


def blocks_of(shape: Sizes, grid: Sizes) -> Sizes:
    if len(grid) != len(shape) or any(count < 1 or size % count for size, count in zip(shape, grid, strict=True)):
        raise Unreadable(f"its scales or tables, {list(grid)}, do not divide its shape, {list(shape)}")
    return tuple(size // count or 1 for size, count in zip(shape, grid, strict=True))


def blocks_in(box: Box, blocks: Sizes) -> Box:
    """Those that the box meets."""
    return [range(span.start // block, -(-span.stop // block)) for span, block in zip(box, blocks, strict=True)]
