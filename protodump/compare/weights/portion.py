"""The values of two weights that are measured in one go. Importing this module imports NumPy."""

from collections.abc import Iterator

import numpy as np

from protodump.analysis.values.arrays import sums_of_squares
from protodump.analysis.values.views import Box
from protodump.model.widening import Array, without_float16


class Portion:
    """`old` and `new` are flat. A check that goes by parts of a weight takes `part_size` values for one."""

    def __init__(self, box: Box | None, old: Array, new: Array, part_size: int) -> None:
        self.box, self.part_size = box, part_size
        self.is_of_one_dtype = old.dtype == new.dtype
        self.old, self.new = without_float16(old), without_float16(new)
        self._gaps: tuple[Array, float] | None = None
        self._summed: list[tuple[Array, list[float]]] = []

    def gaps(self) -> tuple[Array, float]:
        """How far each value moved, and the most that any did, which is not finite if any gap is not."""
        if self._gaps is None:
            gaps = np.subtract(self.new, self.old, dtype=np.result_type(self.old, self.new, np.float32))
            gaps = np.abs(gaps, out=gaps if gaps.dtype.kind == "f" else None)
            self._gaps = gaps, float(gaps.max(initial=0))
        return self._gaps

    def parts(self) -> Iterator[slice]:
        return (slice(start, start + self.part_size) for start in range(0, self.old.size, self.part_size))

    def squares_by_part(self, values: Array) -> list[float]:
        """Their sums. The tally and the check of rounding both ask for those of the old values and of the gaps."""
        for summed, sums in self._summed:
            if summed is values:
                return sums
        sums = sums_of_squares(values, self.part_size)
        self._summed.append((values, sums))
        return sums
