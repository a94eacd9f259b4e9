"""Facts about ONNX's ops: their defaults, and which of their inputs are settings."""

import re
from collections.abc import Callable, Mapping
from functools import cache

from protodump.model.dialect import Dialect, InferredTypes, Quantization, Role
from protodump.model.flow import Constant, Flow, Vertex
from protodump.model.graph import Attribute, Model, Node
from protodump.readers.onnx import library, quantization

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
_WINDOWED = {"AveragePool", "Conv", "ConvInteger", "ConvTranspose", "DeformConv", "LpPool", "MaxPool"}
_WINDOWED |= {"MaxUnpool", "QLinearConv", "Col2Im"}
# The schemas give these defaults in prose only, since their length depends on the rank.
_SAME_ON_EVERY_AXIS = {"strides": 1, "dilations": 1, "pads": 0, "output_padding": 0}
_GENERATED_SYMBOL = re.compile(r"unk__\d+\Z")


class OnnxDialect(Dialect):
    name = "ONNX"
    ordered_interface = True
    declares_outputs = True

    def defaults(self, model: Model, flow: Flow, node: Node) -> Mapping[str, Attribute]:
        domain = "" if node.domain == "ai.onnx" else node.domain
        for name, version in (*(flow.function.opsets if flow.function else ()), *model.opsets):
            if name == domain or (name == "ai.onnx" and not domain):
                return _schema_defaults(node.op, domain, version)
        # Before IR 3 there was only the first opset. A lone graph says nothing of its own.
        return _schema_defaults(node.op, domain, 1) if 0 < model.versions.get("IR version", 0) < 3 else {}

    def is_implied(self, vertex: Vertex, attribute: Attribute) -> bool:
        if attribute.kind != "ints" or not attribute.value or vertex.op not in _WINDOWED:
            return False
        if attribute.name == "kernel_shape" and vertex.op.startswith("Conv"):
            weight = vertex.inputs[1] if len(vertex.inputs) > 1 else None
            return isinstance(weight, Constant) and list(weight.tensor.shape[2:]) == attribute.value
        return set(attribute.value) == {_SAME_ON_EVERY_AXIS.get(attribute.name)}

    def role(self, vertex: Vertex, slot: int) -> Role | None:
        if slot in _SETTING_SLOTS.get(vertex.op, ()):
            return "setting"
        return "weight" if vertex.node and quantization.is_quantized_op(vertex.node.op) else None

    def passes_on(self, vertex: Vertex, slot: int) -> bool:
        return vertex.op == "Concat" or (slot == 0 and vertex.op in _PASSING)

    def lists_weights_as_inputs(self, model: Model) -> bool:
        return 0 < model.versions.get("IR version", 0) < 4

    def is_generated_symbol(self, name: str) -> bool:
        return _GENERATED_SYMBOL.match(name) is not None

    def quantization(self, constant: Constant) -> Quantization | None:
        return quantization.find(constant)

    def start_inference(self, model: Model, flows: list[Flow]) -> Callable[[], InferredTypes]:
        from protodump.readers.onnx import inference

        return inference.start(model, flows)


@cache
def _schema_defaults(op: str, domain: str, version: int) -> Mapping[str, Attribute]:
    from protodump.readers.onnx.graphs import ATTRIBUTE_TYPES

    definitions = library.native().defs
    try:
        schema = definitions.get_schema(op, version, domain)
    except (definitions.SchemaError, TypeError, ValueError):
        return {}
    found = {}
    for name, declared in schema.attributes.items():
        default = library.schema().AttributeProto.FromString(declared._default_value)
        field, kind = ATTRIBUTE_TYPES.get(default.type, ("", ""))
        if kind.removesuffix("s") in ("float", "int", "string"):
            value = getattr(default, field)
            found[name] = Attribute(name, kind, value[:] if kind.endswith("s") else value)
    return found
