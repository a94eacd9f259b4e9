"""What a reader knows of its framework's ops, so that the comparison need know no format."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from protodump.model.flow import Constant, Flow, Vertex
    from protodump.model.graph import Attribute, Graph, Model, Node
    from protodump.model.tensor import Tensor
    from protodump.model.types import ValueType

Role = Literal["setting", "weight"]
# Value types by name, for each graph.
InferredTypes = dict["Graph", dict[str, "ValueType"]]


class Quantization(NamedTuple):
    """value = (stored - zero_point) * scale, with one scale for the tensor, along `axis`, or for each block."""

    scale: Tensor
    zero_point: Tensor | None
    axis: int
    block_size: int = 0
    factor: Tensor | None = None  # one more scale, for the whole tensor


class Dialect:
    name = ""  # the framework; models of two different ones are not compared
    ordered_interface = False  # callers may pass inputs and take outputs by position
    named_interface = True  # the names of inputs and outputs are chosen, not counters
    declares_outputs = False  # a node lists all its outputs
    named_free_values = True  # an input that names no node still means that name
    named_functions = True  # the names of functions are chosen, not generated
    stored_role: Role | None = None  # what every constant is, where the format has only one sort

    def defaults(self, model: Model, flow: Flow, node: Node) -> Mapping[str, Attribute]:
        """What the node's attributes are when it leaves them out."""
        return {}

    def is_implied(self, vertex: Vertex, attribute: Attribute) -> bool:
        """Whether the value is a default that depends on the node, such as strides of one on every axis."""
        return False

    def role(self, vertex: Vertex, slot: int) -> Role | None:
        """What a constant at this input is. None leaves it to the constant's dtype and size."""
        return None

    def passes_on(self, vertex: Vertex, slot: int) -> bool:
        """Whether the node only casts, regroups or rescales this input, which then has its output's role."""
        return False

    def lists_weights_as_inputs(self, model: Model) -> bool:
        """Whether an input that has an initializer only describes that weight, and cannot be fed."""
        return False

    def is_generated_symbol(self, name: str) -> bool:
        return False

    def for_display(self, value_type: ValueType) -> ValueType:
        """Inference numbers its symbols as it goes, so they would all shift with any edit. They show as unknown."""
        if not value_type.shape:
            return value_type
        dims = (None if isinstance(dim, str) and self.is_generated_symbol(dim) else dim for dim in value_type.shape)
        return value_type._replace(shape=tuple(dims))

    def quantization(self, constant: Constant) -> Quantization | None:
        return None

    def start_inference(self, model: Model, flows: list[Flow]) -> Callable[[], InferredTypes]:
        """Begin to work out inner types, and return what waits for them. A failure gives no types."""
        return dict
