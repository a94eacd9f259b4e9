"""PyTorch's recurrent layers have one bias for the input and one for the state. Others have their sum."""

from collections.abc import Iterator

import numpy as np

from protodump.analysis.graph.step import COMPUTED, Step
from protodump.analysis.values.derived_views import Computed
from protodump.analysis.weights.form import F
from protodump.analysis.weights.steps.stock import Stock

_ADDED = Step(COMPUTED.kind, "with two biases added")


def forms(stock: Stock[F]) -> Iterator[F]:
    for layer in stock.layers.values():
        for name, first in layer.items():
            second = layer.get(name.replace("bias_ih", "bias_hh")) if name.startswith("bias_ih") else None
            if second and first.values.shape == second.values.shape and stock.is_free(first):
                yield first.after(_ADDED, Computed(np.add, first.values, second.values), second)
