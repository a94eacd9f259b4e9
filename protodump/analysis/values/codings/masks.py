"""Weights of which only the values that are not zero are kept."""

import numpy as np

from protodump.analysis.values.codings.blocks import ByBlock
from protodump.analysis.values.views import Box, Values, View
from protodump.base.errors import Unreadable
from protodump.model.widening import Array

_STEP = 1 << 14


class Scattered(View):
    """A list that has the values in turn at the places where the mask is set, and zeros elsewhere.

    Raises Unreadable for a mask with another number of such places.
    """

    def __init__(self, values: Values, mask: Values) -> None:
        super().__init__(values, (mask.count,))
        self._mask = mask
        starts = range(0, mask.count, _STEP)
        counts = (np.count_nonzero(mask.read_flat(start, min(start + _STEP, mask.count))) for start in starts)
        self._set_before = np.cumsum([0, *counts])
        if self._set_before[-1] != values.count:
            raise Unreadable(f"its mask has {self._set_before[-1]:,} places for {values.count:,} values")

    def read(self, box: Box) -> Array:
        step, skipped = divmod(box[0].start, _STEP)
        is_set = self._mask.read_flat(step * _STEP, box[0].stop) != 0
        first, count = int(self._set_before[step]), int(np.count_nonzero(is_set))
        found = self.inner.read_flat(first, first + count) if count else np.zeros(0, np.float32)
        dense = np.zeros(len(is_set), found.dtype)
        dense[is_set] = found
        return dense[skipped:]


class Masked(View):
    """With zeros where the mask is not set."""

    def __init__(self, dense: Values, mask: ByBlock) -> None:
        super().__init__(dense, dense.shape)
        self._mask = mask

    def read(self, box: Box) -> Array:
        return np.where(self._mask.read(box) != 0, self.inner.read(box), 0)
