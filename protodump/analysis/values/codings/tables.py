"""Stored numbers that are places in a table of real ones."""

import copy
import math

import numpy as np

from protodump.analysis.values.codings.blocks import blocks_in, blocks_of
from protodump.analysis.values.views import Box, Rounding, Values, View, whole_box
from protodump.base.errors import Unreadable
from protodump.model.types import Sizes
from protodump.model.widening import Array

# Each index stands for a whole vector, so a small file could declare any number of values.
_LONGEST_VECTOR = 256


class LookedUp(View):
    """`tables` is a grid of blocks with two more axes: a table's entries, and the values that one entry stands for.

    Those values lie side by side along `vector_axis`. Raises Unreadable for parts that do not fit.
    """

    def __init__(self, indices: Values, tables: Values, shape: Sizes, vector_axis: int = 0) -> None:
        super().__init__(indices, shape)
        *grid, self._entries, self._length = (1,) * (2 - len(tables.shape)) + tables.shape
        if self.count != indices.count * self._length or self._length > _LONGEST_VECTOR:
            raise Unreadable("its lookup table has vectors that are too long, or no axis for them")
        if math.prod(grid) == 1:
            grid = [1] * len(shape)
        self._tables = tables.reshaped((*grid, self._entries, self._length))
        self._blocks, self._axis, self.dtype = blocks_of(shape, tuple(grid)), vector_axis, tables.dtype

    def read(self, box: Box) -> Array:
        places = np.ix_(*(np.arange(span.start, span.stop) for span in box))
        within: Array | int = 0
        if self._length == 1:
            chosen = self.inner.read(box)
        else:
            own, span = list(box), box[self._axis]
            own[self._axis] = range(span.start // self._length, -(-span.stop // self._length))
            rows, within = np.divmod(places[self._axis], self._length)
            chosen = self.inner.read(own).take(rows.ravel() - own[self._axis].start, self._axis)
        chosen = chosen.astype(np.intp)
        if chosen.size and not 0 <= chosen.min() <= chosen.max() < self._entries:
            raise Unreadable("it names an entry that its lookup table lacks")
        spans = blocks_in(box, self._blocks)
        tables = self._tables.read([*spans, *whole_box((self._entries, self._length))])
        if tables.size == self._entries:
            return np.asarray(tables.ravel()[chosen])
        blocks = [at // block - span.start for at, block, span in zip(places, self._blocks, spans, strict=True)]
        return np.asarray(tables[(*blocks, chosen, within)])

    def rounding(self) -> Rounding | None:
        """Each value goes to its nearest entry. Of vectors, or of only two entries, that says too little."""
        if self._length > 1 or self._entries < 3:
            return None
        steps = copy.copy(self)
        steps._tables = _Gaps(self._tables, self._tables.shape)
        return Rounding(steps)


class _Gaps(View):
    """From each entry of a table to the further of its neighbours. The two at the ends take all that lies beyond."""

    def read(self, box: Box) -> Array:
        entries = self.inner.read(box).astype(np.float32)
        gaps = np.empty_like(entries)
        for table, own in zip(entries.reshape(-1, self.shape[-2]), gaps.reshape(-1, self.shape[-2]), strict=True):
            levels, places = np.unique(table, return_inverse=True)
            between = np.diff(levels, prepend=-np.inf, append=np.inf)
            own[:] = np.maximum(between[:-1], between[1:])[places]
        return gaps
