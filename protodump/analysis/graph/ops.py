"""What a reader knows of its framework's ops. This base class knows nothing, which is always safe."""

from collections.abc import Callable, Iterable, Mapping
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

from protodump.analysis.graph.flow import Constant, Flow, Vertex
from protodump.analysis.graph.forests import Forest
from protodump.analysis.graph.quantization import Quantization
from protodump.analysis.graph.step import Step
from protodump.analysis.graph.usage import Linear, Usage
from protodump.base.guards import Failure
from protodump.model.graph import Attribute, Function, Graph, Model, Node, Value
from protodump.model.types import Sizes, ValueType

if TYPE_CHECKING:
    from protodump.analysis.values.views import Values

# Value types by name, for each graph.
InferredTypes = dict[Graph, dict[str, ValueType]]
# The sizes that each axis may have.
SizeRanges = tuple[range, ...]


class Shapes(NamedTuple):
    """Of a node's inputs and outputs. One that is not wholly known is None."""

    inputs: list[Sizes | None]
    outputs: list[Sizes | None]


class Role(Enum):
    SETTING = auto()  # chosen by whoever wrote the model, like an attribute
    LEARNED = auto()  # moves when the model is trained or quantized


class Undone(NamedTuple):
    values: "Values"
    step: Step | None = None  # what had been done to them
    mistake: str = ""  # if the other side has these values, this is how the converter went wrong


class OpFault(NamedTuple):
    text: str
    is_sure: bool = True  # otherwise the op may be newer than all that is known here


class Ops:
    def __init__(self, model: Model) -> None:
        self.model = model

    def beside(self, other: Model) -> "Ops":
        """For the same model, restated where its nodes would mean something else in the other's versions."""
        return self

    def defaults(self, flow: Flow, node: Node) -> Mapping[str, Attribute]:
        """What the node's attributes are when it leaves them out."""
        return {}

    def fault(self, vertex: Vertex) -> OpFault | None:
        """Why the op does not exist in the version that the model asks for, if it is a standard one."""
        return None

    def missing_inputs(self, vertex: Vertex) -> list[str]:
        """The names of those that its op cannot do without."""
        return []

    def is_made_by_runtime(self, output: Vertex) -> bool:
        """Whether the runtime works this output out by itself, so that no node makes it."""
        return False

    def multiply_adds(self, vertex: Vertex, shapes: Shapes) -> int | None:
        """Those of its products of matrices and its convolutions. None if it may have some that cannot be counted."""
        return 0

    def repeated(self, flow: Flow) -> set[Vertex]:
        """The nodes that run any number of times, although they lie in no subgraph."""
        return set()

    def is_initial_state(self, vertex: Vertex, slot: int) -> bool:
        """Whether a recurrent layer starts from this input."""
        return False

    def name_without_signature(self, port: Value) -> str | None:
        """The name by which callers reach an input or output if they use no signature. None if they cannot."""
        return None

    def allowed_shapes(self, port: Value) -> list[SizeRanges] | None:
        """Where an input takes fewer shapes than its type says."""
        return None

    def knows_defaults(self, vertex: Vertex, name: str) -> bool:
        """Whether `defaults` would have this attribute if it had a default."""
        return True

    def is_implied(self, vertex: Vertex, attribute: Attribute) -> bool:
        """Whether the value is a default that depends on the node, such as strides of one on every axis."""
        return False

    def suits_input(self, vertex: Vertex, attribute: Attribute) -> bool:
        """Whether an implied value has the length that the node's input needs. Finding out may be slow."""
        return True

    def role(self, vertex: Vertex, slot: int) -> Role | None:
        """What a constant at this input is. None leaves it to the constant's dtype and size."""
        return None

    def passes_on(self, vertex: Vertex, slot: int) -> bool:
        """Whether the node only casts, regroups or rescales this input, which then has its output's role."""
        return False

    def lists_weights_as_inputs(self) -> bool:
        """Whether an input that has an initializer only describes that weight, and cannot be fed."""
        return False

    def may_be_kernel(self, function: Function) -> bool:
        """Whether a runtime may go by the function's name, and run a kernel of its own in place of the body."""
        return False

    def is_generated_symbol(self, name: str) -> bool:
        """Whether a dimension's name is a counter that shape inference made up."""
        return False

    def is_exact(self, vertex: Vertex, slot: int) -> bool:
        """Whether this input is not in the units of the model's values: an index, a scale, or quantized numbers."""
        return False

    def is_scale(self, vertex: Vertex, slot: int) -> bool:
        """Whether this input is a scale or a zero point."""
        return False

    def reads_only_shape(self, vertex: Vertex) -> bool:
        return False

    def reads_only_dtype(self, vertex: Vertex, slot: int) -> bool:
        return False

    def quantizations(self, constant: Constant) -> list[Quantization]:
        """One for each scale under which it is used."""
        return []

    def usage(self, vertex: Vertex, slot: int, rank: int) -> Usage:
        """`rank` is that of the weight."""
        return Usage()

    def linear(self, vertex: Vertex) -> Linear | None:
        return None

    def computed(self, vertex: Vertex, operands: "list[Values | None]") -> "list[Values] | None":
        """The outputs of a node that reads only constants. May raise Unreadable, or ValueError for a bad node."""
        return None

    def layouts(self, vertex: Vertex, slot: int, stored: "Values") -> "list[Values]":
        """If the node wants its weight in an order of its own: the plain values, for each order that it may be."""
        return []

    def own_names(self, names: Iterable[str]) -> dict[str, str]:
        """What this format calls the tensors of another, where its converter has a table for that."""
        return {}

    def written_name(self, name: str) -> str | None:
        """A weight's name without what its converter added; empty if it made it all up. None leaves it as it is."""
        return None

    def takes_in_earlier_norms(self) -> bool:
        """Whether its converter folds a layer norm's scale and shift into the matrices that follow it."""
        return False

    def undone(self, name: str, constant: Constant | None, values: "Values", other: Model) -> list[Undone]:
        """A weight as another format may have it, where this one's converters rearrange it."""
        return [Undone(values)]

    def only_arranges(self, vertex: Vertex) -> bool:
        """Whether the op is one of those with which exporters work out shapes."""
        return False

    def only_casts(self, vertex: Vertex) -> bool:
        """Whether it changes at most the dtype."""
        return False

    def keeps_type(self, vertex: Vertex) -> bool:
        """Whether its one output has the dtype and shape of its one input, whatever its attributes."""
        return False

    def is_commutative(self, vertex: Vertex) -> bool:
        return False

    def restates_size(self, vertex: Vertex, attribute: str) -> bool:
        """Whether the attribute only says how large a weight or a value is."""
        return False

    def names_dtype(self, vertex: Vertex, attribute: Attribute) -> bool:
        """Whether the attribute's value is the number of a dtype."""
        return False

    def replaced_by(self, attribute: str) -> tuple[str, ...]:
        """The ops whose scalar a fused node takes as this attribute."""
        return ()

    def stated_layer(self, node: Node) -> str | None:
        """The dotted path of its module, where the file records that apart from the name."""
        return None

    def is_learned(self, vertex: Vertex, old: Attribute | None, new: Attribute | None) -> bool:
        """Whether the two differ only as training would make them."""
        return False

    def forest(self, vertex: Vertex) -> Forest | None:
        return None

    def traced_types(self, flows: list[Flow]) -> dict[str, ValueType]:
        """Of the main graph, with the sizes that it works out from other sizes. Slower than inference."""
        return {}

    def start_inference(self, flows: list[Flow]) -> Callable[[], InferredTypes | Failure]:
        """Begin to work out inner types, and return what waits for them."""
        return dict


def types_or_none(inferred: InferredTypes | Failure) -> InferredTypes:
    """For showing. A comparison has to say that inference failed."""
    return {} if isinstance(inferred, Failure) else inferred
