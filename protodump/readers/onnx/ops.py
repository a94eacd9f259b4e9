"""Facts about ONNX's ops: their defaults, and which of their inputs are settings."""

import re
from collections.abc import Callable, Mapping
from functools import cache

from protodump.analysis.flow import Constant, Flow, Vertex
from protodump.analysis.ops import InferredTypes, Ops, Quantization, Role
from protodump.model.graph import Attribute, AttributeKind, Node
from protodump.model.text import small_values
from protodump.model.types import ValueType
from protodump.readers.onnx import library, quantization
from protodump.readers.onnx.graphs import ATTRIBUTE_TYPES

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
_WINDOWED = {"AveragePool", "Conv", "ConvInteger", "ConvTranspose", "DeformConv", "LpPool", "MaxPool"}
_WINDOWED |= {"MaxUnpool", "QLinearConv", "Col2Im"}
# The schemas give these defaults in prose only, since their length depends on the rank.
_SAME_ON_EVERY_AXIS = {"strides": 1, "dilations": 1, "pads": 0, "output_padding": 0}
_ACTIVATIONS = {"LSTM": [b"Sigmoid", b"Tanh", b"Tanh"], "GRU": [b"Sigmoid", b"Tanh"], "RNN": [b"Tanh"]}
_GENERATED_SYMBOL = re.compile(r"unk__\d+\Z")


class OnnxOps(Ops):
    def defaults(self, flow: Flow, node: Node) -> Mapping[str, Attribute]:
        domain = "" if node.domain == "ai.onnx" else node.domain
        for name, version in (*(flow.function.opsets if flow.function else ()), *self.model.opsets):
            if name == domain or (name == "ai.onnx" and not domain):
                return _schema_defaults(node.op, domain, version)
        # Before IR 3 there was only the first opset.
        is_ancient = 0 < self.model.versions.get("IR version", 0) < 3
        return _schema_defaults(node.op, domain, 1) if is_ancient else _lasting_defaults(node.op, domain)

    def is_implied(self, vertex: Vertex, attribute: Attribute) -> bool:
        op, name, value = vertex.op, attribute.name, attribute.value
        if (op, name, attribute.kind) == ("Transpose", "perm", AttributeKind.INTS) and value:
            return bool(value == list(reversed(range(len(value)))))
        if (op, name, attribute.kind) == ("ConstantOfShape", "value", AttributeKind.TENSOR) and value:
            return value.type == ValueType("float32", (1,)) and repr(small_values(value)) == "[0.0]"
        if name == "activations" and op in _ACTIVATIONS:
            return value in (_ACTIVATIONS[op], 2 * _ACTIVATIONS[op])
        if attribute.kind != AttributeKind.INTS or not attribute.value or vertex.op not in _WINDOWED:
            return False
        if attribute.name == "kernel_shape" and vertex.op.startswith("Conv"):
            weight = vertex.inputs[1] if len(vertex.inputs) > 1 else None
            return isinstance(weight, Constant) and list(weight.tensor.shape[2:]) == attribute.value
        return set(attribute.value) == {_SAME_ON_EVERY_AXIS.get(attribute.name)}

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

    def quantization(self, constant: Constant) -> Quantization | None:
        return quantization.find(constant)

    def start_inference(self, flows: list[Flow]) -> Callable[[], InferredTypes]:
        from protodump.readers.onnx import inference

        return inference.start(self.model, flows)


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
        if kind.item in (AttributeKind.FLOAT, AttributeKind.INT, AttributeKind.STRING):
            value = getattr(default, field)
            found[name] = Attribute(name, kind, value[:] if kind.is_list else value)
    return found
