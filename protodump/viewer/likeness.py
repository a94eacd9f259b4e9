"""Say whether two layers are repeats: the same ops, wired alike, with the same settings and shapes of weights."""

import re
from collections import Counter
from collections.abc import Hashable
from functools import cache

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.attributes import attribute_key
from protodump.analysis.graph.flow import Constant, Edge, Vertex
from protodump.analysis.graph.weight import Weight
from protodump.model.categories import Category
from protodump.model.graph import Attribute, AttributeKind
from protodump.model.text import small_values
from protodump.viewer.scenes import Drawing, SceneBox

_NUMBER = re.compile(r"[0-9]+")
_PLAIN_KINDS = (AttributeKind.FLOAT, AttributeKind.DOUBLE, AttributeKind.INT, AttributeKind.BOOL, AttributeKind.SYMBOL)


class Likeness:
    def __init__(self, drawing: Drawing) -> None:
        self._sides = drawing.old, drawing.new
        self._node_key = cache(_node_key)

    def of(self, boxes: list[SceneBox]) -> Hashable:
        """Equal for repeats, in both models."""
        old, new = self._sides
        nodes = (
            old and self._of_nodes(old, {box.old for box in boxes if box.old}),
            new and self._of_nodes(new, {box.new for box in boxes if box.new}),
        )
        tensors = Counter(tuple(map(_tensor_key, box.weights)) for box in boxes if box.kind == "tensor")
        return nodes, frozenset(tensors.items())

    def _of_nodes(self, side: Analysis, vertices: set[Vertex]) -> Hashable:
        # Exporters work a shape out in the first repeat that needs it, and the others use that.
        working = (vertices - side.shape_plumbing) or vertices

        def source_ops(vertex: Vertex) -> tuple[str, ...]:
            return tuple(edge.source.op for edge in vertex.inputs if isinstance(edge, Edge) and edge.source in working)

        return frozenset(Counter((self._node_key(side, vertex), source_ops(vertex)) for vertex in working).items())


def _node_key(side: Analysis, vertex: Vertex) -> Hashable:
    stated = vertex.attributes
    settings = [attribute for attribute in stated if _is_setting(attribute) and not side.is_default(vertex, attribute)]
    weights = [side.constants[operand] for operand in vertex.inputs if isinstance(operand, Constant)]
    return (
        vertex.op,
        frozenset((attribute.name, attribute_key(attribute)) for attribute in settings),
        tuple(map(_constant_key, weights)),
    )


def _is_setting(attribute: Attribute) -> bool:
    if attribute.category != Category.ATTRIBUTE or attribute.is_restated:
        return False
    if attribute.kind == AttributeKind.STRING:
        # One with a number in it is a name, such as that of the repeat's own variable.
        return not re.search(rb"[0-9]", attribute.value or b"")
    return attribute.kind.item in _PLAIN_KINDS


def _constant_key(weight: Weight) -> Hashable:
    """An epsilon counts by its value. A whole number does not, since it often says which repeat this is."""
    if weight.is_setting and "float" in weight.tensor.dtype:
        return repr(small_values(weight.tensor, 1))
    return weight.tensor.shape


def _tensor_key(weight: Weight | None) -> Hashable:
    return weight and (_NUMBER.sub("", weight.name), weight.real_shape)
