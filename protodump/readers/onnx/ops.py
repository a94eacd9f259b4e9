"""Facts about ONNX's ops: their defaults, and which of their inputs are settings."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING

from protodump.analysis.graph.flow import Constant, Flow, Vertex
from protodump.analysis.graph.forests import Forest
from protodump.analysis.graph.ops import InferredTypes, OpFault, Ops, Role, Shapes, Undone
from protodump.analysis.graph.quantization import Quantization
from protodump.analysis.graph.step import GATES_NOT_REORDERED, GATES_REORDERED
from protodump.analysis.graph.usage import Linear, Usage
from protodump.base.guards import Failure
from protodump.model.graph import Attribute, AttributeKind, Function, Model, Node
from protodump.model.remainder import PROPERTY_PREFIX
from protodump.model.text import small_values
from protodump.model.types import ValueType
from protodump.readers.onnx import classical, library, opsets, quantization, usages
from protodump.readers.onnx.graphs import ATTRIBUTE_TYPES
from protodump.readers.onnx.ranks import Ranks

if TYPE_CHECKING:
    from protodump.analysis.values.views import Values

_DTYPE_ATTRIBUTES = {"to", "dtype", "output_dtype", "output_datatype", "stash_type", "precision", "softmax_precision"}
# Only inputs that may hold floats, or long lists of integers, need listing: the general rule covers the rest.
_SETTING_SLOTS = {
    "Clip": (1, 2),
    "Dropout": (1, 2),
    "MelWeightMatrix": (0, 1, 2, 3, 4),
    "NonMaxSuppression": (2, 3, 4),
    "OneHot": (1, 2),
    "Pad": (1, 2, 3),
    "Pow": (1,),
    "Range": (0, 1, 2),
    "Reshape": (1,),
    "Resize": (1, 2, 3),
    "Slice": (1, 2, 3, 4),
    "Split": (1,),
    "Tile": (1,),
    "Upsample": (1,),
}
_PASSING = {"Cast", "CastLike", "Expand", "Identity", "Reshape", "Squeeze", "Unsqueeze"}
_PASSING |= {"Ceil", "Flatten", "Floor", "Gather", "Neg", "Reciprocal", "Slice", "Tile", "Transpose"}
_PASSING_ANY_INPUT = {"Add", "Concat", "Div", "Max", "Min", "Mul", "Sub", "Where"}
_ARRANGING = (_PASSING | _PASSING_ANY_INPUT) - {"Reciprocal"}
_ARRANGING |= {"ConstantOfShape", "Equal", "Mod", "Range", "ReduceProd", "Shape", "Size", "Split"}
_KEEPING_TYPE = {"Celu", "Elu", "Erf", "Exp", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Log", "LogSoftmax"}
_KEEPING_TYPE |= {"Mish", "Neg", "Relu", "Selu", "Sigmoid", "Softmax", "Softplus", "Softsign", "Swish", "Tanh"}
_REPLACED = {"epsilon": ("Add",), "alpha": ("Mul", "Div"), "scale": ("Mul", "Div")}
_WINDOWED = {"AveragePool", "Conv", "ConvInteger", "ConvTranspose", "DeformConv", "LpPool", "MaxPool"}
_WINDOWED |= {"MaxUnpool", "QLinearConv", "Col2Im"}
# The schemas give these defaults in prose only, since their length depends on the rank.
_SAME_ON_EVERY_AXIS = {"strides": 1, "dilations": 1, "pads": 0, "output_padding": 0}
_ACTIVATIONS = {"LSTM": [b"Sigmoid", b"Tanh", b"Tanh"], "GRU": [b"Sigmoid", b"Tanh"], "RNN": [b"Tanh"]}
_RUNTIME_DOMAINS = ("ai.onnx", "com.microsoft", "com.ms.", "com.nvidia", "org.openvinotoolkit", "org.pytorch", "trt")
_GENERATED_SYMBOL = re.compile(r"unk__\d+\Z")


class OnnxOps(Ops):
    def __init__(self, model: Model, restated_at: int | None = None) -> None:
        """`restated_at` is the opset in whose terms the nodes now stand, whichever the model imports."""
        super().__init__(model)
        self._restated_at = restated_at
        self._ranks = Ranks(self)

    def beside(self, other: Model) -> Ops:
        versions = opsets.standard_versions(self.model) | opsets.standard_versions(other)
        if len(versions) < 2:
            return self
        from protodump.readers.onnx.restating import restated

        return OnnxOps(restated(self.model, other, self._ranks, min(versions), max(versions)), max(versions))

    def defaults(self, flow: Flow, node: Node) -> Mapping[str, Attribute]:
        domain = opsets.canonical(node.domain)
        version = opsets.imports(self.model, flow.function, self._restated_at).get(domain)
        return _lasting_defaults(node.op, domain) if version is None else _schema_defaults(node.op, domain, version)

    def fault(self, vertex: Vertex) -> OpFault | None:
        from protodump.readers.onnx import known_ops

        return known_ops.fault(self.model, vertex)

    def missing_inputs(self, vertex: Vertex) -> list[str]:
        from protodump.readers.onnx import known_ops

        return known_ops.missing_inputs(self.model, vertex)

    def multiply_adds(self, vertex: Vertex, shapes: Shapes) -> int | None:
        from protodump.readers.onnx import costs

        return costs.multiply_adds(vertex, shapes)

    def is_initial_state(self, vertex: Vertex, slot: int) -> bool:
        return slot in (5, 6) and vertex.op in (*_ACTIVATIONS, "com.microsoft::DynamicQuantizeLSTM")

    def is_implied(self, vertex: Vertex, attribute: Attribute) -> bool:
        op, name, value = vertex.op, attribute.name, attribute.value
        if (op, name, attribute.kind) == ("Transpose", "perm", AttributeKind.INTS) and value:
            return bool(value == list(reversed(range(len(value)))))
        if (op, name, attribute.kind) == ("ConstantOfShape", "value", AttributeKind.TENSOR) and value:
            return value.type == ValueType("float32", (1,)) and repr(small_values(value)) == "[0.0]"
        if name == "activations" and op in _ACTIVATIONS:
            directions = 2 if vertex.stated("direction") == b"bidirectional" else 1
            # RNN's schema lists two, whatever its direction.
            return value in (directions * _ACTIVATIONS[op], [b"Tanh", b"Tanh"] if op == "RNN" else None)
        if attribute.kind != AttributeKind.INTS or not value or op not in _WINDOWED:
            return False
        if name == "kernel_shape" and op.startswith("Conv"):
            return bool(_weights_kernel(vertex) == value)
        return set(value) == {_SAME_ON_EVERY_AXIS.get(name)}

    def suits_input(self, vertex: Vertex, attribute: Attribute) -> bool:
        if vertex.op == "Transpose" and attribute.name == "perm":
            return self._ranks.of_input(vertex) in (None, len(attribute.value))
        if vertex.op not in _WINDOWED or attribute.name not in _SAME_ON_EVERY_AXIS or vertex.op == "Col2Im":
            return True
        kernel = vertex.stated("kernel_shape") or _weights_kernel(vertex)
        axes = len(kernel) if isinstance(kernel, list) and kernel else (self._ranks.of_input(vertex) or 0) - 2
        return axes < 1 or len(attribute.value) == (2 * axes if attribute.name == "pads" else axes)

    def is_exact(self, vertex: Vertex, slot: int) -> bool:
        op = vertex.node.op if vertex.node else ""
        return quantization.is_quantized_input(op, slot) or (slot == 1 and op.startswith(("Gather", "Scatter")))

    def is_scale(self, vertex: Vertex, slot: int) -> bool:
        return vertex.node is not None and quantization.is_scale(vertex.node.op, slot)

    def reads_only_dtype(self, vertex: Vertex, slot: int) -> bool:
        return (vertex.op, slot) == ("CastLike", 1)

    def reads_only_shape(self, vertex: Vertex) -> bool:
        return vertex.op in ("Shape", "Size")

    def may_be_kernel(self, function: Function) -> bool:
        domain = function.key.partition("::")[0]
        return not domain or domain.startswith(_RUNTIME_DOMAINS)

    def role(self, vertex: Vertex, slot: int) -> Role | None:
        if slot in _SETTING_SLOTS.get(vertex.op, ()):
            return Role.SETTING
        return Role.LEARNED if vertex.node and quantization.is_quantized_op(vertex.node.op) else None

    def passes_on(self, vertex: Vertex, slot: int) -> bool:
        return vertex.op in _PASSING_ANY_INPUT or (slot == 0 and vertex.op in _PASSING)

    def lists_weights_as_inputs(self) -> bool:
        return 0 < self.model.versions.get("IR version", 0) < 4

    def is_generated_symbol(self, name: str) -> bool:
        return _GENERATED_SYMBOL.match(name) is not None

    def quantizations(self, constant: Constant) -> list[Quantization]:
        return quantization.find(constant)

    def usage(self, vertex: Vertex, slot: int, rank: int) -> Usage:
        return usages.usage(vertex, slot, rank)

    def linear(self, vertex: Vertex) -> Linear | None:
        return usages.linear(vertex)

    def computed(self, vertex: Vertex, operands: "list[Values | None]") -> "list[Values] | None":
        from protodump.readers.onnx import computing

        return computing.computed(vertex, operands)

    def layouts(self, vertex: Vertex, slot: int, stored: "Values") -> "list[Values]":
        if (vertex.op, slot, len(stored.shape)) != (usages.BLOCKED_CONV, 1, 4):
            return []
        from protodump.readers.onnx import computing

        return computing.unblocked(stored)

    def undone(self, name: str, constant: Constant | None, values: "Values", other: Model) -> list[Undone]:
        from protodump.readers.onnx import computing

        if not constant:
            return [Undone(values)]
        uses = [(user.op, slot) for user, slot in constant.uses]
        gates = computing.gates_in_usual_order(*uses[0], values) if len(set(uses)) == 1 else None
        if gates is None:
            return [Undone(values)]
        return [Undone(gates, GATES_REORDERED), Undone(values.reshaped(gates.shape), mistake=GATES_NOT_REORDERED)]

    def only_arranges(self, vertex: Vertex) -> bool:
        return vertex.op in _ARRANGING

    def only_casts(self, vertex: Vertex) -> bool:
        return vertex.op in ("Cast", "Identity")

    def keeps_type(self, vertex: Vertex) -> bool:
        is_standard = vertex.node is not None and not vertex.node.calls and vertex.op in _KEEPING_TYPE
        return is_standard and len(vertex.inputs) == len(vertex.outputs) == 1

    def is_commutative(self, vertex: Vertex) -> bool:
        return vertex.op in ("Add", "And", "Equal", "Max", "Min", "Mul", "Or", "Xor") and not vertex.stated("broadcast")

    def names_dtype(self, vertex: Vertex, attribute: Attribute) -> bool:
        # Zero stands for "as its input".
        is_number = attribute.kind == AttributeKind.INT and bool(attribute.value)
        return is_number and attribute.name in _DTYPE_ATTRIBUTES and "::" not in vertex.op

    def restates_size(self, vertex: Vertex, attribute: str) -> bool:
        if vertex.op.startswith("com.microsoft.nchwc::"):
            return attribute in ("channels", "group")
        return attribute in ("K", "N") and vertex.op.startswith("com.microsoft::MatMul")

    def replaced_by(self, attribute: str) -> tuple[str, ...]:
        return _REPLACED.get(attribute, ())

    def stated_layer(self, node: Node) -> str | None:
        """PyTorch's dynamo exporter writes `: Net/blocks.1: Block/blocks.1.fc: Linear/linear_1: aten.linear`."""
        namespace = node.notes and node.notes.get(f"{PROPERTY_PREFIX}namespace")
        if not isinstance(namespace, str) or "/" not in namespace:
            return None
        return namespace.split("/")[-2].partition(":")[0]

    def is_learned(self, vertex: Vertex, old: Attribute | None, new: Attribute | None) -> bool:
        return vertex.node is not None and classical.is_learned(vertex.node, old, new)

    def forest(self, vertex: Vertex) -> Forest | None:
        return classical.forest(vertex.node) if vertex.node else None

    def traced_types(self, flows: list[Flow]) -> dict[str, ValueType]:
        from protodump.readers.onnx import tracing

        return tracing.traced_types(self.model, flows)

    def start_inference(self, flows: list[Flow]) -> Callable[[], InferredTypes | Failure]:
        from protodump.readers.onnx import inference

        return inference.start(self.model, flows, self._restated_at)


def _weights_kernel(vertex: Vertex) -> list[int] | None:
    weight = vertex.operand(3 if vertex.op == "QLinearConv" else 1)
    return list(weight.tensor.shape[2:]) if isinstance(weight, Constant) and "Conv" in vertex.op else None


@cache
def _lasting_defaults(op: str, domain: str) -> Mapping[str, Attribute]:
    """For a lone graph, which names no opset: the defaults on which all opsets agree."""
    newest = library.native().defs.schema_version_map().get(domain, (0, 0))[1]
    versions = [_schema_defaults(op, domain, version) for version in range(1, newest + 1)]
    found = {name: default for defaults in versions for name, default in defaults.items()}
    return {name: d for name, d in found.items() if all(each.get(name, d).value == d.value for each in versions)}


@cache
def _schema_defaults(op: str, domain: str, version: int) -> Mapping[str, Attribute]:
    definitions = library.native().defs
    try:
        schema = definitions.get_schema(op, version, domain)
    except (definitions.SchemaError, TypeError, ValueError):
        return {}
    found = {}
    for name, declared in schema.attributes.items():
        default = library.schema().AttributeProto.FromString(declared._default_value)
        field, kind = ATTRIBUTE_TYPES.get(default.type, ("", AttributeKind.PLAIN))
        if name != "activations" and kind.item in (AttributeKind.FLOAT, AttributeKind.INT, AttributeKind.STRING):
            value = getattr(default, field)
            found[name] = Attribute(name, kind, value[:] if kind.is_list else value)
    return found
