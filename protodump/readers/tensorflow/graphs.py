"""GraphDefs and their function libraries."""

import re
from collections.abc import Iterable
from typing import Any

from protodump.model.blob import MemoryBlob
from protodump.model.categories import Category
from protodump.model.graph import Attribute, AttributeKind, Function, Graph, Model, Node, Value
from protodump.model.remainder import Bag, Ref
from protodump.model.tensor import Tensor, pack_strings
from protodump.model.types import ValueType
from protodump.readers.protobuf.remainders import Remainders
from protodump.readers.protobuf.skeleton import Document
from protodump.readers.tensorflow.attributes import AttributeReader, plain
from protodump.readers.tensorflow.tensors import TensorProtoReader, dtype_name, shape_type

PLACEHOLDERS = ("Placeholder", "PlaceholderV2", "PlaceholderWithDefault")
# Up to this version of the graph, an empty shape on a placeholder meant any rank.
_LAST_VAGUE_PRODUCER = 21
_RANDOM_SHARD_FOLDER = re.compile(rb"_temp_[0-9a-f]{32}/part\Z")
_PORT = re.compile(r"(.*):([0-9]{1,9})\Z", re.DOTALL)


def split_port(name: str) -> tuple[str, int]:
    match = _PORT.match(name) if ":" in name else None
    return (match[1], int(match[2])) if match else (name, 0)


def mention_value(name: str) -> Any:
    node, port = split_port(name)
    return [Ref("value", node), port] if port else Ref("value", node)


def mention_function(name: str) -> Ref:
    return Ref("function", name)


_MENTIONS = {
    "tensorboard.CapturedTensor.concrete_function": mention_function,
    "tensorboard.CollectionDef.NodeList.value": mention_value,
    "tensorboard.GradientDef.function_name": mention_function,
    "tensorboard.GradientDef.gradient_func": mention_function,
    "tensorboard.RegisteredGradient.gradient_func": mention_function,
    "tensorboard.SavedBareConcreteFunction.concrete_function_name": mention_function,
    "tensorboard.SavedConstant.operation": mention_value,
    "tensorboard.SavedFunction.concrete_functions": mention_function,
    "tensorboard.SaverDef.filename_tensor_name": mention_value,
    "tensorboard.SaverDef.restore_op_name": mention_value,
    "tensorboard.SaverDef.save_tensor_name": mention_value,
    "tensorboard.TensorInfo.name": mention_value,
}


class GraphDefReader:
    def __init__(self, document: Document) -> None:
        self.remainders = Remainders(document, _MENTIONS)
        self.tensors = TensorProtoReader(document, self.remainders)
        self.attributes = AttributeReader(self.tensors, self.remainders)
        self._function_names: set[str] = set()

    def read(self, message: Any, model: Model, inputs: list[Value], outputs: list[Value]) -> None:
        """`inputs` and `outputs` are those that signatures declare."""
        remainders, library = self.remainders, message.library
        self._function_names = {function.signature.name for function in library.function}
        graph = model.graph = self._graph(message.node)
        model.functions = [self._function(function) for function in library.function]
        model.versions = {"graph version": message.versions.producer}
        if message.versions.min_consumer:
            model.versions["oldest consumer"] = message.versions.min_consumer
        graph.remainder = remainders.of(message, ("node", "library", "versions", "debug_info"))
        graph.remainder |= remainders.of(message.versions, ("producer", "min_consumer"))
        for key, rest in remainders.of(library, ("function",)).items():
            graph.remainder[f"library {key}"] = Bag(rest) if isinstance(rest, list) else rest
        if debug_info := remainders.of(message.debug_info):
            graph.notes["debug_info"] = debug_info
        _link(graph, [*inputs, *outputs], in_function=False)
        _find_interface(graph, inputs, outputs, message.versions.producer)

    def _graph(self, nodes: Iterable[Any]) -> Graph:
        graph = Graph()
        for message in nodes:
            node = self._node(message)
            graph.nodes.append(node)
            shapes = next((each for each in node.attributes if each.name == "_output_shapes"), None)
            if shapes is not None and (shapes.kind == AttributeKind.TYPES or shapes.value == []):
                shapes.is_restated = True
                node.outputs += [f"{node.name}:{port}" for port in range(1, len(shapes.value))]
                graph.annotations += [Value(*each) for each in zip(node.outputs, shapes.value, strict=False)]
                node.remainder |= shapes.remainder
                if not shapes.value:
                    node.notes["_output_shapes"] = []
            if node.op == "Const":
                _hold_constant(node)
        return graph

    def _node(self, message: Any) -> Node:
        names = message.input[:]
        node = Node(message.name, message.op, [n for n in names if not n.startswith("^")], [message.name])
        node.controls = [name[1:] for name in names if name.startswith("^")]
        node.attributes = self.attributes.all(message.attr)
        node.remainder = self.remainders.of(message, ("name", "op", "input", "attr"))
        if "experimental_debug_info" in node.remainder:
            node.notes["debug_info"] = node.remainder.pop("experimental_debug_info")
        node.calls = node.op if node.op in self._function_names else None
        return node

    def _function(self, message: Any) -> Function:
        signature, remainders = message.signature, self.remainders
        body = self._graph(message.node_def)
        body.name = signature.name
        body.inputs = [self._argument(each) for each in signature.input_arg]
        body.outputs = [self._argument(each) for each in signature.output_arg]
        body.remainder = remainders.of(message, ("signature", "attr", "arg_attr", "node_def", "ret", "control_ret"))
        body.remainder |= remainders.of(signature, ("name", "input_arg", "output_arg", "control_output"))
        body.notes = {key: body.remainder.pop(key) for key in ("summary", "description") if key in body.remainder}
        results = dict(message.ret)
        for value in body.outputs:
            value.binds = results.pop(value.name, f"{value.name} (not returned)")
        body.remainder |= {f"ret {name}": source for name, source in results.items()}
        if message.control_ret or signature.control_output:
            body.remainder["control_ret"] = Bag(Ref("value", name) for name in message.control_ret.values())
            body.notes["control outputs"] = [Bag(message.control_ret), Bag(signature.control_output)]
        for index in sorted(message.arg_attr):
            self._annotate_argument(body, index, message.arg_attr[index])
        _link(body, body.outputs, in_function=True)
        return Function(signature.name, body, self.attributes.all(message.attr))

    def _argument(self, message: Any) -> Value:
        remainder = self.remainders.of(message, ("name", "type", "handle_data"))
        # A resource's type includes that of the variable behind it.
        held = []
        for index, handle in enumerate(message.handle_data):
            held.append((f"holds{index or ''}", str(shape_type(handle.shape, dtype_name(handle.dtype)))))
            remainder |= self.remainders.unknown_within(handle, f"handle_data[{index}].")
        return Value(
            message.name,
            ValueType(dtype_name(message.type) if message.type else None, traits=tuple(held)),
            None,
            remainder,
        )

    def _annotate_argument(self, body: Graph, index: int, message: Any) -> None:
        argument = body.inputs[index] if index < len(body.inputs) else None
        holder, prefix = (argument, "") if argument else (body, f"argument {index} ")
        holder.remainder |= self.remainders.unknown(message, f"{prefix}attributes ")
        for attribute in self.attributes.all(message.attr):
            is_shape = (
                attribute.name == "_output_shapes"
                and attribute.kind == AttributeKind.TYPES
                and len(attribute.value) == 1
            )
            if argument and is_shape and not attribute.remainder:
                body.annotations.append(Value(argument.name, attribute.value[0]))
            else:
                fields = holder.notes if attribute.category == Category.METADATA else holder.remainder
                fields[prefix + attribute.name] = plain(attribute)


def _attribute(node: Node, name: str, kind: AttributeKind) -> Attribute | None:
    return next((each for each in node.attributes if each.name == name and each.kind == kind), None)


def _hold_constant(node: Node) -> None:
    value, dtype = _attribute(node, "value", AttributeKind.TENSOR), _attribute(node, "dtype", AttributeKind.SYMBOL)
    if value is None or node.inputs or value.remainder:
        return
    tensor: Tensor = value.value
    tensor.name, node.constant, value.is_restated = node.name, tensor, True
    if dtype is not None and dtype.value == tensor.dtype and not dtype.remainder:
        dtype.is_restated = True
    if tensor.dtype == "string" and not tensor.shape:
        # A TF1 saver draws this folder's name anew for every graph.
        text = next(tensor.strings(), b"")
        if _RANDOM_SHARD_FOLDER.match(text):
            tensor.notes["shard folder"] = text.decode()
            tensor.data = MemoryBlob(pack_strings([b"_temp/part"]))


def _link(graph: Graph, ports: list[Value], in_function: bool) -> None:
    """Record each spelling by which an output is used, since nodes do not list their outputs."""
    nodes = {node.name: node for node in reversed(graph.nodes)}

    def link(name: str) -> str:
        if name in nodes or ":" not in name:
            return name
        base, port = split_port(name)
        label: int | str = port
        if in_function and base not in nodes:
            # `node:output:i` counts within one named output. Only the op's definition could flatten that.
            base, _, named = name.partition(":")
            label = named if ":" in named or base not in nodes else f"{named}:all"
        node = nodes.get(base)
        if node is not None and (node.constant is None or label in (0, "output:0", "output:all")):
            node.aliases[name] = label
            return name
        return name.removesuffix(":0") if name.count(":") == 1 else name

    for node in graph.nodes:
        node.inputs = [link(name) for name in node.inputs]
    for value in ports:
        value.binds = link(value.binds or value.name)


def _placeholder_input(node: Node, producer: int) -> tuple[Value, list[Attribute]]:
    dtype, shape = _attribute(node, "dtype", AttributeKind.SYMBOL), _attribute(node, "shape", AttributeKind.TYPE)
    value_type = shape.value if shape else ValueType()
    if value_type.shape == () and producer <= _LAST_VAGUE_PRODUCER and node.op == "Placeholder":
        value_type = ValueType()
    value = Value(node.name, value_type._replace(dtype=dtype.value if dtype else None), node.name)
    value.optional = node.op == "PlaceholderWithDefault"
    return value, [each for each in (dtype, shape) if each is not None and not each.remainder]


def _find_interface(graph: Graph, inputs: list[Value], outputs: list[Value], producer: int) -> None:
    fed: dict[str, list[Value]] = {}
    for value in inputs:
        fed.setdefault(split_port(value.binds or "")[0], []).append(value)
    graph.inputs, graph.outputs = list(inputs), list(outputs)
    for node in graph.nodes:
        if node.op in PLACEHOLDERS:
            value, stated = _placeholder_input(node, producer)
            if node.name not in fed:
                graph.inputs.append(value)
            elif all(each.type != value.type for each in fed[node.name]):
                continue
            for attribute in stated:
                attribute.is_restated = True
    if not outputs:
        used = {split_port(name)[0] for node in graph.nodes for name in (*node.inputs, *node.controls)}
        ends = [node for node in graph.nodes if node.name not in used and node.constant is None]
        graph.outputs = [Value(node.name) for node in ends if node.op not in PLACEHOLDERS]
    graph.inputs.sort(key=lambda value: value.name)
    graph.outputs.sort(key=lambda value: value.name)
