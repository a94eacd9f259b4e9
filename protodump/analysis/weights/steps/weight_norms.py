"""Weight normalization keeps a direction v and lengths g. An exporter stores g * v / |v|."""

from collections.abc import Iterator

import numpy as np

from protodump.analysis.graph.step import COMPUTED, Step
from protodump.analysis.values.derived_views import Computed, Summed
from protodump.analysis.values.views import Values
from protodump.analysis.weights.form import F
from protodump.analysis.weights.steps.stock import Stock

_WORKED_OUT = Step(COMPUTED.kind, "with its weight norm worked out")
_LENGTHS_AND_DIRECTIONS = (("weight_g", "weight_v"), ("original0", "original1"))


def forms(stock: Stock[F]) -> Iterator[F]:
    for layer in stock.layers.values():
        for names in _LENGTHS_AND_DIRECTIONS:
            lengths, direction = map(layer.get, names)
            if not (lengths and direction and stock.is_free(direction)):
                continue
            if whole := _with_lengths(direction.values, lengths.values):
                yield direction.after(_WORKED_OUT, whole, lengths)


def _with_lengths(direction: Values, lengths: Values) -> Values | None:
    axes = [axis for axis, size in enumerate(lengths.shape) if size != 1]
    if len(axes) != 1 or len(lengths.shape) != len(direction.shape) or lengths.count != direction.shape[axes[0]]:
        return None
    norms = Computed(np.sqrt, Summed(Computed(np.square, direction), axes[0])).reshaped(lengths.shape)
    return Computed(np.multiply, direction, Computed(np.divide, lengths, norms))
