"""Some models scale by one plus a norm's weight, and an exporter stores that sum."""

from collections.abc import Iterator

from protodump.analysis.graph.step import SHIFTED_BY_ONE
from protodump.analysis.values.derived_views import Computed
from protodump.analysis.weights.form import F
from protodump.analysis.weights.norm_kinds import is_shifted
from protodump.analysis.weights.steps.stock import Stock


def forms(stock: Stock[F]) -> Iterator[F]:
    for path, tensors in stock.layers.items():
        scale = tensors.get("weight")
        if scale and path and "norm" in path[-1] and is_shifted(stock.model_type, path) and stock.is_free(scale):
            yield scale.after(SHIFTED_BY_ONE, Computed(lambda values: values + 1, scale.values))
