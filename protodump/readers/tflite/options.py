"""An operator's options as attributes, and the bytes that a custom one brings."""

from collections.abc import Callable
from typing import Any

from protodump.model.blob import Blob
from protodump.model.graph import Attribute, AttributeKind
from protodump.model.tensor import Tensor
from protodump.model.text import encode
from protodump.readers.tflite import schema
from protodump.readers.tflite.buffers import as_file
from protodump.readers.tflite.tables import Numbers, Table, plain

# The generated code has enums, and does not say which fields hold them. These go by a field's name.
_ENUMS = {
    "ActivationFunctionType": "fused_activation_function",
    "CombinerType": "combiner",
    "FullyConnectedOptionsWeightsFormat": "weights_format",
    "LSHProjectionType": "type",
    "LSTMKernelType": "kernel_type",
    "MirrorPadMode": "mode",
    "Padding": "padding",
    "ReduceWindowFunction": "reduce_function",
    "RngAlgorithm": "algorithm",
    "StablehloComparisonDirection": "comparison_direction",
    "StablehloComparisonType": "compare_type",
    "TensorType": "quantized_bias_type in_data_type out_data_type output_type out_type idx_out_type"
    " key_dtype value_dtype",
}
_ENUM_OF = {field: enum for enum, fields in _ENUMS.items() for field in fields.split()}
_SUBGRAPH_ENDINGS = ("subgraph", "subgraph_index", "subgraph_indices", "called_computations")
# Their zero is a choice, and not the lack of one.
_ALWAYS_STATED = ("padding", "mode", "axis")
_KINDS = {"?": AttributeKind.BOOL, "f": AttributeKind.FLOAT, "d": AttributeKind.DOUBLE}
_MOST_DECODED = 1 << 12


def attributes_of(options: Table, mention: Callable[[int], Any]) -> list[Attribute]:
    """All but those that are zero, which is what a runtime takes where an operator has no options.

    `mention` stands for the subgraph with a given number.
    """
    found = []
    for field in schema.fields(options.kind).values():
        value = options.take(field.name, field.default)
        if field.name.endswith(_SUBGRAPH_ENDINGS) and value is not None:
            callees = [*map(mention, value.listed())] if field.is_list else mention(value)
            kind = AttributeKind.FUNCTIONS if field.is_list else AttributeKind.FUNCTION
            found.append(Attribute(field.name.removesuffix("_index"), kind, callees))
        elif isinstance(value, Numbers) and value.code == "B":
            found += opaque_attributes(field.name, value.blob())
        elif value or repr(value) == "-0.0" or (value is not None and field.name in _ALWAYS_STATED):
            found.append(_attribute(field, value))
    for name, value in options.rest().items():
        found.append(Attribute(name, AttributeKind.TENSOR if isinstance(value, Tensor) else AttributeKind.INT, value))
    return found


def zeros_of(table: str) -> list[Attribute]:
    numbers = (each for each in schema.fields(table).values() if each.default is not None)
    return [_attribute(each, type(each.default)()) for each in numbers if not each.name.endswith(_SUBGRAPH_ENDINGS)]


def _attribute(field: schema.TableField, value: Any) -> Attribute:
    kind = _KINDS.get(field.holds, AttributeKind.INT)
    if isinstance(value, Numbers):
        return Attribute(field.name, kind.as_list, value.listed())
    if isinstance(value, str):
        return Attribute(field.name, AttributeKind.STRING, encode(value))
    if not schema.is_number(field.holds):
        return Attribute(field.name, AttributeKind.PLAIN, plain(value))
    if field.name in _ENUM_OF and field.holds != "f":
        return Attribute(field.name, AttributeKind.SYMBOL, schema.enum(_ENUM_OF[field.name]).get(value, str(value)))
    return Attribute(field.name, kind, value)


def opaque_attributes(name: str, content: Blob) -> list[Attribute]:
    """The bytes decide whether it changed. If they are a FlexBuffers map, its plain entries say how."""
    entries = _flat_map(content.whole()) if content.size <= _MOST_DECODED else {}
    found = [Attribute(f"{name}.{key}", AttributeKind.PLAIN, plain(value)) for key, value in entries.items()]
    return [*found, Attribute(name, AttributeKind.TENSOR, as_file(content))]


def _flat_map(content: bytes) -> dict[str, Any]:
    from flatbuffers import flexbuffers

    try:
        entries = flexbuffers.GetRoot(content).AsMap
        keys = [entries.Keys[at].AsKey for at in range(min(len(entries), len(content)))]
        values = {key: entries[key] for key in keys}
        return {key: each.Value for key, each in values.items() if each.IsNumeric or each.IsBool or each.IsString}
    except Exception:
        # A custom op may keep anything here, and the parser raises whatever such bytes lead it to.
        return {}
