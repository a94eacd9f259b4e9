"""The weights that each node computes with.

    w ─ Transpose ─▶ Gemm ─▶ Mul(s)        Gemm's matrix has the forms transpose(w) and transpose(w) * s.

folding.py makes the second sort. Importing this module imports NumPy.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Vertex
from protodump.analysis.graph.step import RELAID, Step
from protodump.analysis.graph.weight import Weight
from protodump.analysis.values.views import Values
from protodump.analysis.weights.constant_values import ConstantValues, Input, Known
from protodump.analysis.weights.form import Form
from protodump.model import dtypes

Sources = tuple[tuple[Weight, Input], ...]  # stored tensors, and where each is read


@dataclass(eq=False, kw_only=True)
class NodeForm(Form):
    """A form at one input of a node."""

    user: Vertex
    slot: int
    read_at: tuple[Input, ...]  # for each of its weights
    inputs: frozenset[Input]  # those that it stands for. Each can be followed in one form only
    constant_nodes: tuple[Vertex, ...] = ()
    folded_nodes: tuple[Vertex, ...] = ()  # with its user, if that is not read as it is
    borrowed: frozenset[Input] = frozenset()  # those of earlier nodes, which several matrices may take in
    in_factor: frozenset[Weight] = frozenset()  # of a bias: those of its weights for which its kernel answers

    @property
    def users(self) -> list[Vertex]:
        return [self.user]

    @property
    def is_as_stored(self) -> bool:
        return super().is_as_stored and not (self.constant_nodes or self.folded_nodes)

    @property
    def taken_in(self) -> tuple[Weight, ...]:
        """With no fold and no step, its other weights are only shapes, axes or parts."""
        if not (self.folded_nodes or self.step):
            return ()
        return tuple(weight for weight in self.weights[1:] if weight not in self.in_factor)

    @property
    def order(self) -> tuple[int, int, int]:
        """Where in its graph's dataflow it is used."""
        return self.user.index, self.usage.turn, self.slot

    def after(self, step: Step, values: Values, *taken_in: Self) -> Self:
        read_at = (*self.read_at, *(use for form in taken_in for use in form.read_at))
        inputs = self.inputs.union(*(form.inputs for form in taken_in))
        return replace(super().after(step, values, *taken_in), read_at=read_at, inputs=inputs)

    def rules_out(self, other: Self) -> bool:
        return self is other or not self.inputs.isdisjoint(other.inputs)

    def must_lie_like(self, other: Self) -> bool:
        return self.user.op == other.user.op or super().must_lie_like(other)


def plain_forms(side: Analysis, constants: ConstantValues) -> list[NodeForm]:
    """Each weight as it reaches a node that also reads other things."""
    found: list[NodeForm] = []
    for vertex in side.all_vertices():
        if not constants.is_constant(vertex):
            for slot in range(len(vertex.inputs)):
                found += _forms_at(side, vertex, slot, constants.at(vertex, slot))
    return found


def _forms_at(side: Analysis, user: Vertex, slot: int, known: Known | None) -> Iterator[NodeForm]:
    if known is None or not _is_weight(side, known) or side.ops.is_scale(user, slot):
        return
    weights, read_at = parameters_first(side, known.sources)
    form = NodeForm(
        values=known.values,
        weights=weights,
        usage=side.ops.usage(user, slot, len(known.values.shape)),
        user=user,
        slot=slot,
        read_at=read_at,
        inputs=frozenset({(user, slot)}),
        constant_nodes=known.nodes,
    )
    layouts = side.ops.layouts(user, slot, known.values) if known.values.count else []
    yield from [form.after(RELAID, values) for values in layouts] or [form]


def _is_weight(side: Analysis, known: Known) -> bool:
    """A fill stores nothing, and an optimizer writes it out as a weight."""
    is_fill = bool(known.nodes) and known.values.count > 1 and dtypes.facts(known.values.dtype).kind == "float"
    return is_fill or any(side.is_parameter(weight) for weight, _ in known.sources)


def parameters_first(side: Analysis, sources: Sources) -> tuple[tuple[Weight, ...], tuple[Input, ...]]:
    """So that a form is named after a parameter, and not after a shape."""
    ordered = sorted(sources, key=lambda source: not side.is_parameter(source[0]))
    return tuple(weight for weight, _ in ordered), tuple(use for _, use in ordered)
