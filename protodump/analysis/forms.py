"""The weights that each node computes with, in each form that another model might store them in.

    w ─ Transpose ─▶ Gemm ─▶ Mul(s)        Gemm's matrix has the forms transpose(w) and transpose(w) * s.

folding.py makes the second sort. Importing this module imports NumPy.
"""

from dataclasses import dataclass, replace
from functools import cached_property

from protodump.analysis.analysis import Analysis
from protodump.analysis.constant_values import ConstantValues, Input, Known
from protodump.analysis.flow import Vertex
from protodump.analysis.usage import Usage
from protodump.analysis.values import Box, Values
from protodump.analysis.weights import Weight
from protodump.base.errors import Unreadable
from protodump.model import dtypes


@dataclass(eq=False)
class Form:
    values: Values
    usage: Usage
    user: Vertex
    slot: int
    sources: tuple[tuple[Weight, Input], ...]  # the first names it
    inputs: frozenset[Input]  # those that it stands for. Each can be followed in one form only
    constant_nodes: tuple[Vertex, ...] = ()
    folded_nodes: tuple[Vertex, ...] = ()  # with its user, if that is not read as it is
    borrowed: frozenset[Input] = frozenset()  # those of earlier nodes, which several matrices may take in
    is_relaid: bool = False  # out of an order that its user wants
    whole: "Form | None" = None  # for a part of a joined weight

    @property
    def weight(self) -> Weight:
        return self.sources[0][0]

    @property
    def is_as_stored(self) -> bool:
        return not (self.constant_nodes or self.folded_nodes or self.is_relaid or self.whole)

    @property
    def order(self) -> tuple[int, int, int]:
        """Where in its graph's dataflow it is used."""
        return self.user.index, self.usage.turn, self.slot

    @cached_property
    def squeezed(self) -> Values:
        return self.values.squeezed()

    @cached_property
    def is_turned(self) -> bool | None:
        """For a matrix, whether it has a row for each channel that leaves. None if that is not known."""
        long_axes = [axis for axis, size in enumerate(self.values.shape) if size != 1]
        return self.usage.out_axis == long_axes[0] if len(long_axes) == 2 and self.usage.out_axis in long_axes else None

    @cached_property
    def has_numbers(self) -> bool:
        try:
            return self.values.count > 0 and all(weight.has_numbers() for weight, _ in self.sources)
        except Unreadable:
            return False

    def part(self, box: Box) -> "Form":
        """`box` is one of its squeezed values."""
        spans = iter(box)
        own = [range(1) if size == 1 else next(spans) for size in self.values.shape]
        return replace(self, values=self.values.cropped(own), whole=self)


def plain_forms(side: Analysis, constants: ConstantValues) -> list[Form]:
    """Each weight as it reaches a node that also reads other things."""
    found = []
    for vertex in (vertex for flow in side.all_flows() for vertex in flow.vertices):
        for slot in () if constants.is_constant(vertex) else range(len(vertex.inputs)):
            known = constants.at(vertex, slot)
            if known and _is_weight(side, known) and not side.ops.is_scale(vertex, slot):
                usage = side.ops.usage(vertex, slot, len(known.values.shape))
                sources, inputs = named_first(side, known.sources), frozenset({(vertex, slot)})
                form = Form(known.values, usage, vertex, slot, sources, inputs, known.nodes)
                layouts = side.ops.layouts(vertex, slot, known.values) if known.values.count else []
                found += [replace(form, values=each, is_relaid=True) for each in layouts] or [form]
    return found


def _is_weight(side: Analysis, known: Known) -> bool:
    """A fill stores nothing, and an optimizer writes it out as a weight."""
    is_fill = bool(known.nodes) and known.values.count > 1 and dtypes.facts(known.values.dtype).kind == "float"
    return is_fill or any(side.is_parameter(weight) for weight, _ in known.sources)


def named_first(side: Analysis, sources: tuple[tuple[Weight, Input], ...]) -> tuple[tuple[Weight, Input], ...]:
    return tuple(sorted(sources, key=lambda source: not side.is_parameter(source[0])))
