"""What a reader knows of its framework's ops. This base class knows nothing, which is always safe."""

from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import NamedTuple

from protodump.analysis.flow import Constant, Flow, Vertex
from protodump.model.graph import Attribute, Graph, Model, Node
from protodump.model.tensor import Tensor
from protodump.model.types import ValueType

# Value types by name, for each graph.
InferredTypes = dict[Graph, dict[str, ValueType]]


class Role(Enum):
    SETTING = auto()  # chosen by whoever wrote the model, like an attribute
    LEARNED = auto()  # moves when the model is trained or quantized


class Quantization(NamedTuple):
    """value = (stored - zero_point) * scale, with one scale for the tensor, along `axis`, or for each block."""

    scale: Tensor
    zero_point: Tensor | None
    axis: int
    block_size: int = 0
    factor: Tensor | None = None  # one more scale, for the whole tensor


class Ops:
    def __init__(self, model: Model) -> None:
        self.model = model

    def defaults(self, flow: Flow, node: Node) -> Mapping[str, Attribute]:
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

    def lists_weights_as_inputs(self) -> bool:
        """Whether an input that has an initializer only describes that weight, and cannot be fed."""
        return False

    def is_generated_symbol(self, name: str) -> bool:
        """Whether a dimension's name is a counter that shape inference made up."""
        return False

    def quantization(self, constant: Constant) -> Quantization | None:
        return None

    def start_inference(self, flows: list[Flow]) -> Callable[[], InferredTypes]:
        """Begin to work out inner types, and return what waits for them. A failure gives no types."""
        return dict
