"""What a step may work from."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Generic

from protodump.analysis.graph.layers import Path, parts_of
from protodump.analysis.graph.ops import Ops
from protodump.analysis.weights.form import F
from protodump.model.graph import Model


class Stock(Generic[F]):
    def __init__(self, model: Model, forms: Iterable[F], is_free: Callable[[F], bool], other: Ops) -> None:
        self.model_type = model.config.get("model_type")
        self.forms = list(forms)  # the weights of one side, before any step
        self.is_free = is_free  # whether a form still lacks a partner
        self.other = other  # what is known of the other side's format

    @cached_property
    def layers(self) -> dict[Path, dict[str, F]]:
        """A checkpoint's tensors, by their layers and then by the last parts of their names."""
        found: dict[Path, dict[str, F]] = {}
        for form in self.forms:
            if form.weight.constant is None:
                *layer, last = parts_of(form.weight.name.partition("/.")[0])
                found.setdefault(tuple(layer), {})[last] = form
        return found
