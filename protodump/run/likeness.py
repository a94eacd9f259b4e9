"""Find the old values that are most like a new one, by their samples."""

import math
from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from protodump.model.widening import Array
from protodump.run.values import RunValue

# Distances between samples, relative to the old one. Unrelated values have about 1.4.
EQUAL, ROUNDED, ROUGH, ALIKE = 1e-6, 1e-4, 0.1, 0.5
_MOST_COMPARED = 256


class Nearest(NamedTuple):
    distance: float
    twins: list[str]


class _Shelf:
    """The old values of one sort, ordered by the size of their samples."""

    def __init__(self, values: dict[str, RunValue]) -> None:
        self._values = values

    @cached_property
    def _sorted(self) -> tuple[list[str], Array, Array]:
        names, samples = list(self._values), np.stack([each.sample for each in self._values.values()])
        norms = norms_of(samples)
        order = np.argsort(norms, kind="stable")
        return [names[at] for at in order], samples[order], norms[order]

    @np.errstate(all="ignore")
    def nearest(self, sample: Array, margin: float) -> Nearest:
        names, samples, norms = self._sorted
        start = max(0, int(np.searchsorted(norms, norms_of(sample))) - _MOST_COMPARED // 2)
        span = slice(start, start + _MOST_COMPARED)
        distances = np.nan_to_num(norms_of(samples[span] - sample) / np.maximum(norms[span], 1e-300), nan=math.inf)
        best = float(distances.min())
        return Nearest(best, [names[start + at] for at in np.flatnonzero(distances <= best * margin + EQUAL)])


def norms_of(samples: Array) -> Array:
    norms: Array = np.sqrt(np.einsum("...i,...i", samples, samples))
    return norms


def _sort_of(value: RunValue) -> Hashable:
    """Equal for values of which one could be fed in place of the other."""
    return value.kind, value.is_float or value.dtype, value.count


class Shelves:
    def __init__(self, old_values: Mapping[str, RunValue]) -> None:
        shelves: dict[Hashable, dict[str, RunValue]] = {}
        for name, value in old_values.items():
            if value.kind == "tensor" and len(value.sample):
                shelves.setdefault(_sort_of(value), {})[name] = value
        self._shelves = {sort: _Shelf(values) for sort, values in shelves.items()}
        self._nearest: dict[RunValue, Nearest] = {}

    def nearest(self, value: RunValue) -> Nearest:
        if value not in self._nearest:
            self._nearest[value] = self.about_as_near(value, 1.001)
        return self._nearest[value]

    def about_as_near(self, value: RunValue, margin: float) -> Nearest:
        """Its twins are all that lie within `margin` times the least distance."""
        shelf = self._shelves.get(_sort_of(value))
        return shelf.nearest(value.sample, margin) if shelf else Nearest(math.inf, [])
