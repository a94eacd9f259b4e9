"""A matrix that follows a layer norm may hold that norm's scale, and its bias the norm's shift."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from protodump.analysis.graph.step import NORM_FOLDED
from protodump.analysis.values.derived_views import Computed, Summed
from protodump.analysis.weights.form import F
from protodump.analysis.weights.steps.stock import Stock
from protodump.model.types import Sizes

_MOST_NORMS = 100


def forms(stock: Stock[F]) -> Iterator[F]:
    if not stock.other.takes_in_earlier_norms():
        return
    norms: dict[Sizes, list[dict[str, F]]] = {}
    for layer in stock.layers.values():
        shapes = {form.values.shape for form in layer.values()}
        if "weight" in layer and layer.keys() <= {"weight", "bias"} and len(shapes) == 1:
            norms.setdefault(shapes.pop(), []).append(layer)
    for layer in stock.layers.values():
        matrix, bias = layer.get("weight"), layer.get("bias")
        if matrix is None or len(matrix.values.shape) != 2 or not stock.is_free(matrix):
            continue
        if bias is None or bias.values.shape == matrix.values.shape[:1]:
            for norm in norms.get(matrix.values.shape[1:], [])[:_MOST_NORMS]:
                yield _folded(matrix, bias, norm["weight"], norm.get("bias"))


def _folded(matrix: F, bias: F | None, scale: F, shift: F | None) -> F:
    scaled = matrix.after(NORM_FOLDED, Computed(np.multiply, matrix.values, scale.values), scale)
    if not (bias and shift):
        return scaled
    moved = Summed(Computed(np.multiply, matrix.values, shift.values), 0)
    return replace(scaled, brings=bias.after(NORM_FOLDED, Computed(np.add, bias.values, moved), shift))
