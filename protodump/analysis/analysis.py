"""All that is worked out about one model, each part when it is first needed."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from functools import cache, cached_property

from protodump.analysis.graph.attributes import attribute_key
from protodump.analysis.graph.flow import Constant, Flow, Vertex, model_flows
from protodump.analysis.graph.layers import Layers
from protodump.analysis.graph.ops import InferredTypes, Ops
from protodump.analysis.graph.roles import Roles
from protodump.analysis.graph.usage import Purpose
from protodump.analysis.graph.weight import Weight
from protodump.base.errors import Unreadable
from protodump.base.guards import Failure
from protodump.base.registry import imported
from protodump.model.graph import Attribute, Model
from protodump.model.packing import activation_scales
from protodump.model.tensor import Tensor
from protodump.model.text import small_values

_MOST_CHANNELS = 1 << 16
_NEUTRAL: dict[Purpose | None, int] = {Purpose.FACTOR: 1, Purpose.DIVISOR: 1, Purpose.SHIFT: 0, Purpose.MEAN: 0}


class Analysis:
    def __init__(self, model: Model, beside: Model | None = None) -> None:
        """`beside` is a model that this one will be compared with."""
        ops: Ops = (imported(model.dialect.ops) if model.dialect.ops else Ops)(model)
        self.ops = ops.beside(beside) if beside else ops
        self.original = model  # `model` may be restated
        self.model, self.dialect = self.ops.model, model.dialect
        self.flows = model_flows(self.model, self.ops.lists_weights_as_inputs())
        self.main = self.flows[0]
        self.functions = {flow.function.key: flow for flow in self.flows if flow.function}
        self._roles = Roles(self.ops, self.functions)
        self._defaults: dict[tuple[str, str, Hashable], Mapping[str, Attribute]] = {}

    def all_vertices(self) -> Iterator[Vertex]:
        return (vertex for flow in self.all_flows for vertex in flow.vertices)

    @cached_property
    def all_flows(self) -> list[Flow]:
        return [inner for flow in self.flows for inner in flow.walk()]

    @cached_property
    def constants(self) -> dict[Constant, Weight]:
        """The Weight that each constant of each graph is."""
        found = {each: Weight.of_constant(each, self._roles) for flow in self.all_flows for each in flow.constants}
        # A weight's scale may be a scalar that a plain Mul applies, and still moves with the weight.
        quantized = (each for each in found.values() if not each.is_setting and each.tensor.dtype != "float32")
        scales = {each.scale for weight in quantized for each in weight.quantizations}
        if scales:
            for weight in found.values():
                weight.is_setting &= weight.tensor not in scales
        return found

    @cached_property
    def quantization_tensors(self) -> set[Tensor]:
        """The scales and zero points of its weights, and of a packed checkpoint's activations."""
        if self.dialect.is_weight_file:
            return activation_scales(self.model)
        quantized = (each for each in self.constants.values() if not each.is_setting and each.tensor.dtype != "float32")
        return {tensor for weight in quantized for each in weight.quantizations for tensor in each.tensors}

    @cached_property
    def scales(self) -> set[float]:
        """The single scales of its activations and weights."""
        scales = (each for each in self.constants.values() if not (each.is_setting or self.is_parameter(each)))
        return {value for each in scales if isinstance(value := small_values(each.tensor, 1), float)}

    def is_parameter(self, weight: Weight) -> bool:
        """Learned, and no scale or zero point."""
        return not (weight.is_setting or weight.tensor in self.quantization_tensors or weight.is_scale)

    def does_nothing(self, weight: Weight) -> bool:
        """Whether it only adds zeros or multiplies by ones, so that an optimizer may leave it out."""
        tensor = weight.tensor
        if weight.constant is None or tensor.count > _MOST_CHANNELS or tensor.count != max(tensor.shape, default=1):
            return False
        purposes = {self.ops.usage(user, slot, 1).purpose for user, slot in weight.constant.uses}
        try:
            return (
                len(purposes) == 1
                and not weight.quantizations
                and set(tensor.values() or ()) == {_NEUTRAL.get(purposes.pop())}
            )
        except Unreadable:
            return False

    @cached_property
    def inferred(self) -> Callable[[], InferredTypes | Failure]:
        """Asking for this starts inference, and calling it waits for the result."""
        return cache(self.ops.start_inference(self.flows))

    @cached_property
    def domains(self) -> set[str]:
        """Those that its nodes use."""
        return {node.domain or self.dialect.default_domain for node in self.model.nodes()}

    @cached_property
    def layers(self) -> Layers:
        return Layers(self.all_flows, self.ops)

    @cached_property
    def plumbing(self) -> set[Vertex]:
        """The nodes that work only on shapes and constants, and so carry no values of the model's inputs."""
        found: set[Vertex] = set()
        for vertex in self.all_vertices():
            if not vertex.node:
                continue
            reads_no_values = vertex.inputs and not vertex.subflows and found.issuperset(vertex.sources())
            if reads_no_values or self.ops.reads_only_shape(vertex):
                found.add(vertex)
        return found

    @cached_property
    def shape_plumbing(self) -> set[Vertex]:
        """The part of the plumbing that only works out shapes and positions."""
        found: set[Vertex] = set()
        for vertex in self.all_vertices():
            if vertex not in self.plumbing:
                continue
            dtypes = {each.tensor.dtype for each in vertex.inputs if isinstance(each, Constant)}
            reads_sizes = found.issuperset(vertex.sources()) and dtypes <= {"int64", "int32", "bool"}
            if self.ops.reads_only_shape(vertex) or (reads_sizes and self.ops.only_arranges(vertex)):
                found.add(vertex)
        return found

    def are_shape_plumbing(self, vertices: Collection[Vertex]) -> bool:
        # Their ops mostly answer, without a pass over the whole model.
        could_be = all(self.ops.reads_only_shape(each) or self.ops.only_arranges(each) for each in vertices)
        return could_be and all(each in self.shape_plumbing for each in vertices)

    @cached_property
    def variables(self) -> list[Weight]:
        return [Weight.of_variable(tensor, self.main, self._roles) for tensor in self.model.variables]

    @property
    def weights(self) -> list[Weight]:
        return [*self.variables, *self.constants.values()]

    def callees(self, vertex: Vertex) -> list[Flow]:
        keys = vertex.node.callees() if vertex.node and self.functions else []
        return [self.functions[key] for key in keys if key in self.functions]

    @cached_property
    def callers(self) -> dict[Flow, list[Vertex]]:
        found: dict[Flow, list[Vertex]] = {}
        for vertex in self.all_vertices():
            for callee in self.callees(vertex):
                found.setdefault(callee, []).append(vertex)
        return found

    def defaults(self, vertex: Vertex) -> Mapping[str, Attribute]:
        """What the node's attributes are when it leaves them out: its function or its op says."""
        node = vertex.node
        assert node is not None
        key = (node.op, node.domain, vertex.flow.function)
        if key not in self._defaults:
            callee = self.functions[node.calls].function if node.calls in self.functions else None
            if callee is None:
                self._defaults[key] = self.ops.defaults(vertex.flow, node)
            else:
                self._defaults[key] = {each.name: each for each in callee.attributes}
        return self._defaults[key]

    def is_default(self, vertex: Vertex, attribute: Attribute) -> bool:
        default = self.defaults(vertex).get(attribute.name)
        if default is not None:
            return attribute_key(default) == attribute_key(attribute)
        return self.ops.is_implied(vertex, attribute)
