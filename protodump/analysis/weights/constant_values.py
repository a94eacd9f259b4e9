"""Work out, without reading them, the values of the nodes that read only constants.

    w ─ Transpose ─ Cast ─▶ MatMul       MatMul's input is a view of w, and compares as a stored weight would.

Importing this module imports NumPy.
"""

from typing import NamedTuple

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Constant, Edge, Vertex
from protodump.analysis.graph.weight import Weight
from protodump.analysis.values.derived_views import Listed
from protodump.analysis.values.views import Values
from protodump.base.errors import Unreadable

Input = tuple[Vertex, int]

# A read goes through every node each time that it is used, and a shape can be declared for free.
_MOST_COST, _MOST_NODES, _MOST_IMPLIED = 100, 400, 1 << 28


class Known(NamedTuple):
    values: Values
    sources: tuple[tuple[Weight, Input], ...]  # each stored tensor that goes into it, and where it is read
    nodes: tuple[Vertex, ...] = ()
    cost: int = 0  # the nodes that a read goes through


class ConstantValues:
    def __init__(self, side: Analysis) -> None:
        self._side = side
        self._outputs: dict[Vertex, list[Known]] = {}
        for vertex in side.all_vertices():
            if vertex.node and vertex.inputs:
                self._work_out(vertex)

    def is_constant(self, vertex: Vertex) -> bool:
        return vertex in self._outputs

    def at(self, vertex: Vertex, slot: int) -> Known | None:
        operand = vertex.operand(slot)
        if isinstance(operand, Constant):
            weight = self._side.constants[operand]
            under = weight.under.get((vertex, slot)) if weight.quantizations else None
            values = (
                weight.stored_values() if under is None and not weight.tensor.coding else weight.real_values(under or 0)
            )
            return Known(values, ((weight, (vertex, slot)),)) if min(values.shape, default=0) >= 0 else None
        if isinstance(operand, Edge) and isinstance(operand.port, int):
            outputs = self._outputs.get(operand.source, ())
            return outputs[operand.port] if operand.port < len(outputs) else None
        return None

    def _work_out(self, vertex: Vertex) -> None:
        ops = self._side.ops
        slots = [slot for slot, each in enumerate(vertex.inputs) if each and not ops.reads_only_dtype(vertex, slot)]
        if any(isinstance(each := vertex.inputs[slot], Edge) and each.source not in self._outputs for slot in slots):
            return
        operands = [self.at(vertex, slot) for slot in range(len(vertex.inputs))]
        given = [known for slot in slots if (known := operands[slot])]
        nodes = (*dict.fromkeys(node for each in given for node in each.nodes), vertex)
        cost = 1 + sum(each.cost for each in given)
        if len(given) < len(slots) or cost > _MOST_COST or len(nodes) > _MOST_NODES:
            return
        try:
            outputs = ops.computed(vertex, [each.values if each else None for each in operands]) or []
        except (Unreadable, ValueError):
            # Its constants then count as read by a node of which nothing is known.
            return
        most = max(_MOST_IMPLIED, sum(each.values.count for each in given))
        sources = tuple(dict.fromkeys(source for each in given for source in each.sources))
        if outputs and all(isinstance(each, Listed) for each in outputs):
            self._outputs[vertex] = [
                Known(each, () if ops.reads_only_shape(vertex) else sources, nodes) for each in outputs
            ]
        elif outputs and all(0 < each.count <= most and (sources or each.dtype == "int64") for each in outputs):
            self._outputs[vertex] = [Known(each, sources, nodes, cost) for each in outputs]
