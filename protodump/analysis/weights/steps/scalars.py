"""An exporter works out what a model does to a learned number, such as exp(logit_scale) or 1 / temperature."""

from collections.abc import Iterator

import numpy as np

from protodump.analysis.graph.step import COMPUTED, Step
from protodump.analysis.values.derived_views import Computed
from protodump.analysis.weights.form import F
from protodump.analysis.weights.steps.stock import Stock

_STEPS = {
    Step(COMPUTED.kind, "with its exponential taken"): np.exp,
    Step(COMPUTED.kind, "with its reciprocal taken"): np.reciprocal,
}


def forms(stock: Stock[F]) -> Iterator[F]:
    for form in stock.forms:
        if form.weight.constant is None and form.values.count == 1 and stock.is_free(form):
            for step, function in _STEPS.items():
                yield form.after(step, Computed(function, form.values))
