"""Swin learns a bias for each offset within a window. An exporter stores one for each pair of places in it."""

import math
from collections.abc import Iterator

import numpy as np

from protodump.analysis.graph.step import COMPUTED, Step
from protodump.analysis.values.derived_views import Taken
from protodump.analysis.weights.form import F
from protodump.analysis.weights.steps.stock import Stock
from protodump.model.widening import Array

_LOOKED_UP = Step(COMPUTED.kind, "looked up for each pair of places")
_WIDEST = 32


def forms(stock: Stock[F]) -> Iterator[F]:
    for layer in stock.layers.values():
        table = layer.get("relative_position_bias_table")
        if not (table and stock.is_free(table) and len(table.values.shape) == 2):
            continue
        offsets, heads = table.values.shape
        width = (math.isqrt(offsets) + 1) // 2
        if (2 * width - 1) ** 2 == offsets and width <= _WIDEST:
            rows = Taken(table.values, 0, _offset_of_each_pair(width).ravel())
            yield table.after(_LOOKED_UP, rows.transposed((1, 0)).reshaped((heads, width**2, width**2)))


def _offset_of_each_pair(width: int) -> Array:
    rows, columns = np.divmod(np.arange(width**2), width)
    down, across = (places[:, None] - places + width - 1 for places in (rows, columns))
    return np.asarray(down * (2 * width - 1) + across)
