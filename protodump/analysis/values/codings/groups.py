"""One number that serves a group of columns, which need not lie side by side."""

import numpy as np

from protodump.analysis.values.codings.blocks import ByBlock
from protodump.analysis.values.views import Box, Values, View
from protodump.base.errors import Unreadable
from protodump.model.widening import Array


def grouped(grid: Values, groups: Values) -> Values:
    """`grid` has a column for each group, and `groups` lists the group of each column. May raise Unreadable."""
    listed, count = groups.whole(), grid.shape[-1]
    if listed.min() < 0 or listed.max() >= count:
        stray = listed.min() if listed.min() < 0 else listed.max()
        raise Unreadable(f"its g_idx names group {stray}, and it has {count} groups")
    # Most lie in order, which reads faster.
    size = int(np.count_nonzero(listed == 0))
    if size and np.array_equal(listed, np.arange(len(listed)) // size):
        return ByBlock(grid, (*grid.shape[:-1], len(listed)), (*(1 for _ in grid.shape[1:]), size))
    return _ByGroup(grid, groups)


class _ByGroup(View):
    def __init__(self, grid: Values, groups: Values) -> None:
        super().__init__(grid, (*grid.shape[:-1], groups.count))
        self._groups = groups

    def read(self, box: Box) -> Array:
        groups = self._groups.read(box[-1:])
        if not groups.size:
            return np.zeros([len(span) for span in box], np.float32)
        first, last = int(groups.min()), int(groups.max())
        grid = self.inner.read([*box[:-1], range(first, last + 1)]).astype(np.float32, order="C")
        return grid.take(groups - first, axis=-1)
