"""The inputs and outputs of both models, side by side."""

from typing import NamedTuple

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Vertex
from protodump.compare.weights.pairing import Pairing
from protodump.model.types import ValueType


class Port(NamedTuple):
    old: Vertex | None
    new: Vertex | None
    pairing: Pairing

    @property
    def both(self) -> tuple[Vertex | None, Vertex | None]:
        return self.old, self.new

    @property
    def sides(self) -> tuple[Analysis, Analysis]:
        return self.pairing.old, self.pairing.new

    def side_of(self, vertex: Vertex) -> Analysis:
        return self.pairing.side_of(vertex.flow)

    @property
    def vertices(self) -> list[Vertex]:
        return [each for each in self.both if each]

    @property
    def name(self) -> str:
        return self.vertices[0].name

    @property
    def words(self) -> str:
        """Both names, to look for a word in."""
        return " ".join(each.name for each in self.vertices).lower()

    @property
    def tensor_type(self) -> ValueType:
        return tensor_type_of(self.vertices[0])

    @property
    def is_float(self) -> bool:
        return "float" in (self.tensor_type.dtype or "float")

    @property
    def has_default(self) -> bool:
        return all(each.inputs for each in self.vertices)


def type_of(vertex: Vertex) -> ValueType:
    declared = (vertex.value.type if vertex.value else None) or ValueType()
    return declared.element if declared.kind == "optional" and declared.element else declared


def tensor_type_of(vertex: Vertex) -> ValueType:
    """Its own, or that of what it holds."""
    declared = type_of(vertex)
    return declared.element or declared


def input_ports(pairing: Pairing) -> list[Port]:
    return _ports(pairing, pairing.old.main.inputs, pairing.new.main.inputs)


def output_ports(pairing: Pairing) -> list[Port]:
    return _ports(pairing, pairing.old.main.outputs, pairing.new.main.outputs)


def _ports(pairing: Pairing, olds: list[Vertex], news: list[Vertex]) -> list[Port]:
    """If as many are left over on each side, they go by their order, as callers' arguments would."""
    partners = {each: pairing.forward[each] for each in olds if each in pairing.forward}
    left = [each for each in olds if each not in partners], [each for each in news if each not in pairing.backward]
    needed = [[each for each in side if each.kind == "output" or not each.inputs] for side in left]
    if len(needed[0]) == len(needed[1]):
        partners |= dict(zip(*needed, strict=True))
    taken = set(partners.values())
    added = [Port(None, each, pairing) for each in news if each not in taken]
    return [Port(each, partners.get(each), pairing) for each in olds] + added
