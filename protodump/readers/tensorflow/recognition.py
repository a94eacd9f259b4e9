"""Recognise TensorFlow's messages by their fields, and its text forms by their keys."""

import re

from protodump.model.blob import Blob
from protodump.readers.protobuf.outline import Outline, number_field, sized_field, sized_fields
from protodump.readers.protobuf.text_outline import TextOutline
from protodump.readers.tensorflow.checksums import is_record_header

TABLE_MAGIC = bytes.fromhex("57fb808b247547db")
TABLE_FOOTER_BYTES = 48

# SavedModel
_SCHEMA_VERSION, _META_GRAPHS = number_field(1), sized_field(2)
# MetaGraphDef
_GRAPH_DEF, _META_GRAPH_FIELDS = sized_field(2), sized_fields(1, 7)
# GraphDef
_NODE, _LIBRARY, _VERSIONS = sized_field(1), sized_field(2), sized_field(4)
_GRAPH_FIELDS = (_NODE, _LIBRARY, number_field(3), _VERSIONS, sized_field(5))
# NodeDef
_NAME, _OP, _DEVICE = sized_field(1), sized_field(2), sized_field(4)
# FunctionDefLibrary, FunctionDef and VersionDef
_FUNCTION, _SIGNATURE = sized_field(1), sized_field(1)
_VERSION_FIELDS = (number_field(1), number_field(2), sized_field(3))
# TensorProto and TensorShapeProto
_DTYPE, _SHAPE = number_field(1), sized_field(2)
_LAST_DTYPE, _FIRST_VALUE_FIELD, _LAST_TENSOR_FIELD = 133, 4, 18
_SHAPE_FIELDS = {sized_field(2), number_field(3)}


def is_saved_model(top: Outline) -> bool:
    return top.has_only(_SCHEMA_VERSION, _META_GRAPHS) and is_meta_graph(top.inner(_META_GRAPHS))


def is_meta_graph(top: Outline) -> bool:
    return top.has_only(*_META_GRAPH_FIELDS) and is_graph(top.inner(_GRAPH_DEF))


def is_graph(top: Outline) -> bool:
    if not top.has_only(*_GRAPH_FIELDS):
        return False
    if top.has(_NODE):
        return _is_node(top.inner(_NODE))
    has_function = top.inner(_LIBRARY).inner(_FUNCTION).inner(_SIGNATURE).is_name(_NAME)
    return has_function or top.inner(_VERSIONS).has_only(*_VERSION_FIELDS)


def _is_node(node: Outline) -> bool:
    # An ONNX node has its op in this field. A device has a slash or a colon.
    device = node.start_of(_DEVICE)
    is_device = not device or (node.is_name(_DEVICE) and bool(re.search(rb"[/:]", device)))
    return node.is_name(_NAME) and node.is_identifier(_OP) and is_device and not node.is_descriptor()


def is_tensor(top: Outline) -> bool:
    numbers = top.field_numbers
    has_shape = top.is_message(_SHAPE) and top.inner(_SHAPE).keys <= _SHAPE_FIELDS
    # A scalar may leave its shape out.
    is_scalar = len(numbers) == 2 and max(numbers) >= _FIRST_VALUE_FIELD
    return 1 <= top.number(_DTYPE) <= _LAST_DTYPE and max(numbers) <= _LAST_TENSOR_FIELD and (has_shape or is_scalar)


def is_graph_text(text: TextOutline) -> bool:
    has_only_nodes = all(key.partition(".")[0] == "node" for key in text.keys)
    has_nodes_without_ops = has_only_nodes and text.has_any("node.name") and not text.has_any("node.op_type")
    return text.has_any("node.op", "library", "versions") or (has_nodes_without_ops and not text.is_json)


def is_event_file(blob: Blob) -> bool:
    return is_record_header(blob.head(12))


def is_table(blob: Blob) -> bool:
    return blob.size >= TABLE_FOOTER_BYTES and blob.read(blob.size - len(TABLE_MAGIC), len(TABLE_MAGIC)) == TABLE_MAGIC
