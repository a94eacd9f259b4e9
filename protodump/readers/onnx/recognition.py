"""Recognise ONNX's messages by their fields, and its text forms by their keys."""

from protodump.readers.protobuf import wire
from protodump.readers.protobuf.outline import Outline, number_field, sized_field, sized_fields
from protodump.readers.protobuf.text_outline import TextOutline

# ModelProto
_IR_VERSION, _GRAPH, _OPSET_IMPORT = number_field(1), sized_field(7), sized_field(8)
# GraphProto
_NODE, _GRAPH_NAME, _INITIALIZER, _OUTPUT = sized_field(1), sized_field(2), sized_field(5), sized_field(12)
_GRAPH_FIELDS = (_NODE, _GRAPH_NAME, _INITIALIZER, *sized_fields(10, 16))
# NodeProto
_NODE_OUTPUT, _OP_TYPE = sized_field(2), sized_field(4)
# ValueInfoProto, SequenceProto and OptionalProto
_NAME, _ELEMENT_TYPE, _TENSOR_VALUES = sized_field(1), number_field(2), sized_field(3)
_VALUES = sized_fields(3, 7)
_TENSOR_ELEMENTS, _LAST_ELEMENT_TYPE = 1, 5
# TensorProto. Its lists of numbers may be packed, or written one by one.
_DATA_TYPE, _TENSOR_NAME = number_field(2), sized_field(8)
_TENSOR_FIELDS = (
    *(sized_field(1), *sized_fields(3, 13), sized_field(16)),
    *map(number_field, (1, 2, 5, 7, 11, 14)),
    *((4, wire.FIXED32), (10, wire.FIXED64)),
)


def is_model(top: Outline) -> bool:
    # A MetaGraphDef has a field 7 too, and a TensorProto both 7 and 8.
    is_other_message = top.has_any(sized_field(1), _DATA_TYPE)
    # onnx opens a model that names no version at all.
    is_sure = top.has_any(_IR_VERSION, _OPSET_IMPORT) or is_graph(top.inner(_GRAPH))
    return top.has(_GRAPH) and is_sure and not is_other_message


def is_graph(top: Outline) -> bool:
    node = top.inner(_NODE)
    has_node = node.is_identifier(_OP_TYPE) and node.is_name(_NODE_OUTPUT) and not node.has(number_field(1))
    has_output = top.inner(_OUTPUT).is_name(_NAME)
    has_initializer = top.inner(_INITIALIZER).has(_DATA_TYPE, _TENSOR_NAME)
    return top.has_only(*_GRAPH_FIELDS) and (has_node or has_output or has_initializer)


def _may_hold_values(top: Outline) -> bool:
    """The layout that sequences and optionals share."""
    has_layout = top.has_only(_NAME, _ELEMENT_TYPE, *_VALUES) and top.number(_ELEMENT_TYPE) <= _LAST_ELEMENT_TYPE
    return has_layout and all(top.is_message(key) for key in _VALUES if top.has(key))


def _has_name_and_type(top: Outline) -> bool:
    # A writer may pack a tensor's dims, which then look like a name.
    may_be_dims = top.number(_NAME) > 0 and not top.is_identifier(_NAME) and top.number(_ELEMENT_TYPE) == 0
    return top.is_name(_NAME) and top.has(_ELEMENT_TYPE) and not may_be_dims


def is_sequence(top: Outline) -> bool:
    """An optional with a value has the layout of a sequence of one; only --as can tell them apart."""
    holds_tensors = top.number(_ELEMENT_TYPE) == _TENSOR_ELEMENTS and top.inner(_TENSOR_VALUES).number(_DATA_TYPE) > 0
    return _may_hold_values(top) and (holds_tensors or (_has_name_and_type(top) and top.has_any(*_VALUES)))


def is_empty_optional(top: Outline) -> bool:
    return _may_hold_values(top) and _has_name_and_type(top)


def is_tensor(top: Outline) -> bool:
    return 1 <= top.number(_DATA_TYPE) <= 127 and top.has_only(*_TENSOR_FIELDS)


def is_model_text(text: TextOutline) -> bool:
    has_graph = any(key.startswith(("graph.node", "graph.input", "graph.init")) for key in text.keys)
    return is_own_syntax(text) or has_graph or text.has_any("ir_version", "opset_import", "producer_name")


def is_own_syntax(text: TextOutline) -> bool:
    """`<ir_version: 9> name (float x) => (float y) { ... }`, with or without its header."""
    words = text.words
    has_header = words[:1] == ["<"] and words[2:3] == [":"] and bool({"ir_version", "opset_import"} & {*words[:40]})
    opens_with_graph = words[1:2] == ["("] and words[0].isidentifier() and "=>" in words
    return has_header or opens_with_graph


def is_tensor_text(text: TextOutline) -> bool:
    return text.has_any("data_type") and text.has_any("dims", "raw_data", "float_data", "int32_data", "int64_data")
