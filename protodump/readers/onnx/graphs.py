"""ONNX graphs, nodes, attributes and functions."""

from functools import partial
from operator import attrgetter
from typing import Any

from protodump.model.graph import Attribute, AttributeKind, Function, Graph, Node, Value
from protodump.model.remainder import NOTHING, Bag, Ref, Remainder
from protodump.model.tensor import Tensor, tensor_of
from protodump.model.text import decode
from protodump.readers.onnx import library
from protodump.readers.onnx.tensors import TensorReader, notes_of
from protodump.readers.onnx.types import read_type, type_remainder
from protodump.readers.protobuf.remainders import Remainders
from protodump.readers.protobuf.skeleton import Document
from protodump.sources.source import Folder

# An attribute's value field and kind, by its AttributeType.
ATTRIBUTE_TYPES = {
    1: ("f", AttributeKind.FLOAT),
    2: ("i", AttributeKind.INT),
    3: ("s", AttributeKind.STRING),
    5: ("g", AttributeKind.GRAPH),
    4: ("t", AttributeKind.TENSOR),
    6: ("floats", AttributeKind.FLOATS),
    7: ("ints", AttributeKind.INTS),
    8: ("strings", AttributeKind.STRINGS),
    9: ("tensors", AttributeKind.TENSORS),
    10: ("graphs", AttributeKind.GRAPHS),
    11: ("sparse_tensor", AttributeKind.TENSOR),
    12: ("sparse_tensors", AttributeKind.TENSORS),
    13: ("tp", AttributeKind.TYPE),
    14: ("type_protos", AttributeKind.TYPES),
}
_CONSTANT_FORMS = {
    ("value_float", AttributeKind.FLOAT): "float32",
    ("value_floats", AttributeKind.FLOATS): "float32",
    ("value_int", AttributeKind.INT): "int64",
    ("value_ints", AttributeKind.INTS): "int64",
    ("value_string", AttributeKind.STRING): "string",
    ("value_strings", AttributeKind.STRINGS): "string",
}
_TENSOR, _SMALL_BYTES = 4, 128
# Shared by all the nodes that have none, and never added to.
_NO_CONTROLS: list[str] = []
_NO_ATTRIBUTES: list[Attribute] = []
_NOTES = ("doc_string", "metadata_props")
_PLAIN_NODE = frozenset({"input", "output", "name", "op_type", "domain", "attribute"})
_GRAPH = {"node", "name", "initializer", "sparse_initializer", "input", "output", "value_info", *_NOTES}
_FUNCTION = {"name", "input", "output", "attribute", "attribute_proto", "node", "opset_import", *_NOTES}
_FUNCTION |= {"domain", "overload", "value_info"}


def function_key(domain: str, name: str, overload: str) -> str:
    return f"{domain}::{name}" + (f":{overload}" if overload else "")


def _names(repeated: Any) -> list[str]:
    # A name that is not UTF-8 arrives as bytes.
    return [name if type(name) is str else decode(name) for name in repeated[:]]


class GraphReader:
    def __init__(self, document: Document, folder: Folder) -> None:
        self.remainders = Remainders(document, {"onnx.ShardingSpecProto.tensor_name": partial(Ref, "value")})
        self.tensors = TensorReader(document, self.remainders, folder)
        self.function_keys: set[str] = set()
        # Large graphs repeat a few attributes and types many times over.
        self._seen_attributes: dict[bytes, Attribute] = {}
        node_fields = library.schema().NodeProto.DESCRIPTOR.fields
        self._rare_fields = attrgetter(*(each.name for each in node_fields if each.name not in _PLAIN_NODE))
        self._seen_names: dict[str, str] = {}
        self._seen_types: dict[bytes, Value] = {}

    def graph(self, message: Any) -> Graph:
        graph = Graph(
            decode(message.name),
            [self.node(each) for each in message.node],
            [self.value(each) for each in message.input],
            [self.value(each) for each in message.output],
            [self.value(each) for each in message.value_info],
            [self.tensors.dense(each) for each in message.initializer],
            self.remainders.of(message, {*_GRAPH, "quantization_annotation"}),
            notes_of(message, self.remainders),
        )
        graph.initializers += [self.tensors.sparse(each) for each in message.sparse_initializer]
        _note_repeated_annotations(graph)
        if message.quantization_annotation:
            graph.remainder["quantization_annotation"] = Bag(map(self._quantization, message.quantization_annotation))
        return graph

    def _quantization(self, message: Any) -> Remainder:
        parameters = self.remainders.entries(message.quant_parameter_tensor_names)
        return self.remainders.unknown(message) | {
            "tensor_name": Ref("value", decode(message.tensor_name)),
            "parameters": {key: Ref("value", str(name)) for key, name in parameters.items()},
        }

    def function(self, message: Any) -> Function:
        body = Graph(
            decode(message.name),
            [self.node(each) for each in message.node],
            [Value(name) for name in _names(message.input)],
            [Value(name) for name in _names(message.output)],
            [self.value(each) for each in message.value_info],
            remainder=self.remainders.of(message, _FUNCTION),
            notes=notes_of(message, self.remainders),
        )
        attributes = [Attribute(name, AttributeKind.SYMBOL, "(no default)") for name in _names(message.attribute)]
        for default in message.attribute_proto:
            attribute = self.attribute(default)
            # A default graph is wired only where a call uses it, so it is compared as written.
            is_graph = bool(attribute.graphs())
            attributes.append(
                Attribute(attribute.name, AttributeKind.PLAIN, self.remainders.of(default)) if is_graph else attribute
            )
        key = function_key(decode(message.domain), body.name, decode(message.overload))
        return Function(key, body, attributes, self.opsets(message, body.remainder))

    def opsets(self, message: Any, remainder: Remainder) -> list[tuple[str, int]]:
        for opset in message.opset_import:
            remainder |= self.remainders.unknown(opset, f"opset_import {decode(opset.domain)} ")
        return [(decode(each.domain), each.version) for each in message.opset_import]

    def value(self, message: Any) -> Value:
        stored = message.type.SerializeToString()
        if (typed := self._seen_types.get(stored)) is None:
            typed = Value("", read_type(message.type), None, type_remainder(message.type, self.remainders))
            self._seen_types[stored] = typed
        remainder = typed.remainder | self.remainders.unknown(message)
        return Value(decode(message.name), typed.type, None, remainder, notes_of(message, self.remainders))

    def node(self, message: Any) -> Node:
        attributes, name, domain = message.attribute, message.name, message.domain
        node = Node(
            name if type(name) is str else decode(name),
            self._shared(message.op_type),
            self._shared_names(message.input[:]),
            self._shared_names(message.output[:]),
            [self._shared_attribute(each) for each in attributes] if attributes else _NO_ATTRIBUTES,
            domain and decode(domain),
            _NO_CONTROLS,
            NOTHING,
            None,
            None,
            NOTHING,
            NOTHING,
        )
        if self.remainders.any_unknown or any(self._rare_fields(message)):
            node.remainder = self.remainders.of(message, {*_PLAIN_NODE, *_NOTES})
            node.notes = notes_of(message, self.remainders)
        if (
            self.function_keys
            and (key := function_key(node.domain, node.op, decode(message.overload))) in self.function_keys
        ):
            node.calls = key
            node.remainder.pop("overload", None)
        elif node.op == "Constant" and node.full_op == "Constant":
            _hold_constant(node)
        return node

    def forget_names(self) -> None:
        self._seen_names = {}

    def _shared(self, name: str | bytes) -> str:
        """One string for all the mentions of a name."""
        return self._seen_names.setdefault(name, name) if type(name) is str else decode(name)

    def _shared_names(self, names: list[Any]) -> list[str]:
        for at, name in enumerate(names):
            names[at] = self._seen_names.setdefault(name, name) if type(name) is str else decode(name)
        return names

    def _shared_attribute(self, message: Any) -> Attribute:
        if message.type == _TENSOR and message.ByteSize() <= _SMALL_BYTES:
            return self._small_tensor_attribute(message)
        if message.type not in (1, 2, 3, 7) or message.HasField("g") or message.graphs:
            return self.attribute(message)
        stored = message.SerializeToString()
        if stored not in self._seen_attributes:
            self._seen_attributes[stored] = self.attribute(message)
        return self._seen_attributes[stored]

    def _small_tensor_attribute(self, message: Any) -> Attribute:
        """An exporter writes the same few constants thousands of times. Each copy gets a name of its own later."""
        stored = message.SerializeToString()
        if (seen := self._seen_attributes.get(stored)) is None:
            seen = self.attribute(message)
            own = seen.value
            if (
                seen.remainder
                or seen.notes
                or type(own) is not Tensor
                or own.remainder
                or own.notes
                or own.location
                or own.sparse
            ):
                return seen
            self._seen_attributes[stored] = seen
        own = seen.value
        return Attribute(seen.name, seen.kind, Tensor(own.name, own.dtype, own.shape, own.data))

    def attribute(self, message: Any) -> Attribute:
        fields = {field.name: value for field, value in message.ListFields()}
        name, declared = decode(fields.pop("name", "")), fields.pop("type", 0)
        attribute = Attribute(name, AttributeKind.PLAIN, None)
        field, attribute.kind = ATTRIBUTE_TYPES.get(declared, ("", AttributeKind.PLAIN))
        if field not in fields:
            # Before IR 2 the type was optional; the value's own field then tells it.
            present = next((pair for pair in ATTRIBUTE_TYPES.values() if pair[0] in fields), None)
            field, attribute.kind = present or (field, attribute.kind)
        if reference := decode(fields.pop("ref_attr_name", "")):
            attribute.kind, attribute.value, field = AttributeKind.REFERENCE, reference, ""
        elif field in fields:
            attribute.value = self._attribute_value(field, fields.pop(field), attribute)
        if fields or self.remainders.any_unknown:
            attribute.remainder |= self.remainders.of(message, ("name", "type", "ref_attr_name", "doc_string", field))
            attribute.notes = {"doc_string": decode(message.doc_string)} if message.doc_string else {}
        if declared and ATTRIBUTE_TYPES[declared][0] != field:
            attribute.remainder["type"] = ATTRIBUTE_TYPES[declared][1].value
        return attribute

    def _attribute_value(self, field: str, value: Any, attribute: Attribute) -> Any:
        if field in ("f", "i", "s"):
            return value
        if field in ("floats", "ints", "strings"):
            return value[:]
        is_list = attribute.kind.is_list
        items = list(value) if is_list else [value]
        read: list[Any]
        if attribute.kind.item == AttributeKind.GRAPH:
            read = [self.graph(each) for each in items]
        elif attribute.kind.item == AttributeKind.TENSOR:
            read = [(self.tensors.sparse if field.startswith("sparse") else self.tensors.dense)(t) for t in items]
        else:
            read = [read_type(each) for each in items]
            for index, item in enumerate(items):
                attribute.remainder |= type_remainder(item, self.remainders, f"type[{index}].")
        return read if is_list else read[0]


def _note_repeated_annotations(graph: Graph) -> None:
    """The last annotation of a value counts. Earlier ones that say something else are kept as notes."""
    last = {value.name: value for value in graph.annotations}
    if len(last) < len(graph.annotations):
        overruled = [value for value in graph.annotations if value is not last[value.name]]
        graph.notes["repeated value_info"] = Bag(
            [Ref("value", v.name), str(v.type), v.remainder, v.notes] for v in overruled
        )


def _hold_constant(node: Node) -> None:
    """Give a well-formed Constant node its value. Any other stays an ordinary node."""
    if len(node.attributes) != 1 or len(node.outputs) != 1 or not node.outputs[0] or any(node.inputs):
        return
    attribute, name = node.attributes[0], node.outputs[0]
    if attribute.value is None or attribute.remainder:
        return
    if attribute.kind == AttributeKind.TENSOR and attribute.name == (
        "sparse_value" if attribute.value.sparse else "value"
    ):
        tensor: Tensor = attribute.value
        if tensor.name not in ("", name):
            tensor.notes["name"] = tensor.name
        tensor.name = name
    elif dtype := _CONSTANT_FORMS.get((attribute.name, attribute.kind)):
        values = attribute.value if isinstance(attribute.value, list) else [attribute.value]
        tensor = tensor_of(name, dtype, (len(values),) if values is attribute.value else (), values)
    else:
        return
    node.constant = tensor
    node.notes |= {f"value {key}": note for key, note in attribute.notes.items()}
    node.attributes = [Attribute(attribute.name, attribute.kind, attribute.value, is_restated=True)]
