"""The multiply-adds of each node, for one pass over inputs of known sizes."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Constant, Operand, Vertex
from protodump.analysis.graph.ops import Shapes, types_or_none
from protodump.analysis.summary.value_types import map_dims
from protodump.model.graph import Graph, Value
from protodump.model.types import Sizes, ValueType

# An image of one pixel is no use, but a batch or a sequence of one is.
_MOST_AXES_OF_A_SEQUENCE = 3


class Costs(NamedTuple):
    side: Analysis  # whose nodes these are
    by_node: dict[Vertex, int | None]  # of the main graph; None for one that cannot be counted
    sizes: dict[str, int]  # those that were taken for the inputs' named dimensions

    @property
    def total(self) -> int:
        return sum(filter(None, self.by_node.values()))

    @property
    def uncounted(self) -> Counter[str]:
        """By op."""
        return Counter(vertex.op for vertex, cost in self.by_node.items() if cost is None)


def costs_of(side: Analysis, given: Mapping[str, int]) -> Costs:
    graph = side.model.graph
    nodes = [each for each in side.main.vertices if each.node]
    if graph is None or not any(_multiplies(side, node) or _holds_products(side, node) for node in nodes):
        return Costs(side, {}, {})
    sizes = _sizes(graph, given)
    fixed = replace(
        graph,
        inputs=[_with_sizes(each, sizes, is_input=True) for each in graph.inputs],
        outputs=[_with_sizes(each, sizes) for each in graph.outputs],
        annotations=[_with_sizes(each, sizes) for each in graph.annotations],
    )
    sized = Analysis(replace(side.model, graph=fixed))
    types = sized.main.declared_types() | types_or_none(sized.inferred()).get(sized.main.graph, {})

    repeated = sized.ops.repeated(sized.main)

    def shape_of(operand: Operand) -> Sizes | None:
        if isinstance(operand, Constant):
            return operand.tensor.shape
        return _known(types.get(operand.value_name)) if operand else None

    def cost(vertex: Vertex) -> int | None:
        # How often a subgraph runs is not known, and a function has no shapes of its own.
        if _holds_products(sized, vertex) or (vertex in repeated and _multiplies(sized, vertex)):
            return None
        outputs = [_known(types.get(name)) for name in vertex.outputs]
        return side.ops.multiply_adds(vertex, Shapes([shape_of(each) for each in vertex.inputs], outputs))

    by_node = {each: cost(each) for each in sized.main.vertices if each.node}
    if None in by_node.values() and (traced := sized.ops.traced_types(sized.flows)):
        types |= {name: each for name, each in traced.items() if _known(each) is not None}
        by_node = {each: cost(each) for each in by_node}
    return Costs(sized, by_node, sizes)


def _multiplies(side: Analysis, vertex: Vertex) -> bool:
    return side.ops.multiply_adds(vertex, Shapes([], [])) != 0


def _holds_products(side: Analysis, vertex: Vertex) -> bool:
    pending = [*vertex.subflows, *side.callees(vertex)]
    seen = set(pending)
    while pending:
        for inner in pending.pop().vertices:
            if inner.node and _multiplies(side, inner):
                return True
            fresh = {*inner.subflows, *side.callees(inner)} - seen
            seen |= fresh
            pending += fresh
    return False


def _sizes(graph: Graph, given: Mapping[str, int]) -> dict[str, int]:
    found = {}
    for port in graph.inputs:
        if not port.type:
            continue
        shape = port.type.shape or ()
        for axis, dim in enumerate(shape):
            if isinstance(dim, str) and (dim in given or axis == 0 or len(shape) <= _MOST_AXES_OF_A_SEQUENCE):
                found[dim] = given.get(dim, 1)
    return found


def _with_sizes(value: Value, sizes: dict[str, int], is_input: bool = False) -> Value:
    sized = map_dims(value.type, sizes.get)
    if is_input and sized and sized.shape and sized.shape[0] is None:
        sized = sized._replace(shape=(1, *sized.shape[1:]))
    return replace(value, type=sized)


def _known(value_type: ValueType | None) -> Sizes | None:
    if value_type is None or value_type.shape is None:
        return None
    sizes = tuple(each for each in value_type.shape if isinstance(each, int) and each >= 0)
    return sizes if len(sizes) == len(value_type.shape) else None
