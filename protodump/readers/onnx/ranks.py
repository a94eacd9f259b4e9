"""The shapes of a model's values, for the few questions about a node that depend on them."""

from functools import cached_property

from protodump.analysis.graph.flow import Constant, Edge, Flow, Vertex, model_flows
from protodump.analysis.graph.ops import InferredTypes, Ops, types_or_none
from protodump.model.graph import Graph
from protodump.model.tensor import Tensor
from protodump.model.types import ValueType


class Ranks:
    """Inference runs only once a shape is asked for that the file does not declare."""

    def __init__(self, ops: Ops) -> None:
        self._ops = ops

    @cached_property
    def _flows(self) -> list[Flow]:
        return model_flows(self._ops.model, self._ops.lists_weights_as_inputs())

    @cached_property
    def _declared(self) -> dict[Graph, tuple[Flow, dict[str, ValueType]]]:
        return {flow.graph: (flow, flow.declared_types()) for top in self._flows for flow in top.walk()}

    @cached_property
    def _inferred(self) -> InferredTypes:
        # After a failure no rank is known, and whoever asks must then assume the worst.
        return types_or_none(self._ops.start_inference(self._flows)())

    def type_of(self, graph: Graph, name: str) -> ValueType:
        found = self._declared[graph][0].find(name) if graph in self._declared else None
        if not isinstance(found, Edge):
            return found.tensor.type if found else ValueType()
        home = found.source.flow.graph
        declared = self._declared[home][1].get(name, ValueType())
        return declared if declared.shape is not None else self._inferred.get(home, {}).get(name, declared)

    def constant(self, graph: Graph, name: str) -> Tensor | None:
        found = self._declared[graph][0].find(name) if graph in self._declared else None
        return found.tensor if isinstance(found, Constant) else None

    def of_input(self, vertex: Vertex) -> int | None:
        shape = (
            self.type_of(vertex.flow.graph, vertex.inputs[0].name).shape if vertex.inputs and vertex.inputs[0] else None
        )
        return None if shape is None else len(shape)
