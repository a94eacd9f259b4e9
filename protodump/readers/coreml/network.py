"""A neural network's layers as nodes. A layer's parameters are its attributes, and its weights are further inputs."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from protodump.base.naming import Namer
from protodump.model.categories import Category
from protodump.model.graph import Attribute, AttributeKind, Graph, Node, Value
from protodump.model.text import encode
from protodump.readers.coreml.context import Context
from protodump.readers.coreml.formats import OPERAND_NAMES
from protodump.readers.coreml.layer_weights import read_weight, shape_of
from protodump.readers.coreml.operands import arranged
from protodump.readers.coreml.schema import LAYOUT

_NETWORK = "CoreML.Specification.NeuralNetwork"
_CONSTANTS = ("loadConstant", "loadConstantND")
_DECLARED_SHAPES = ("inputTensor", "outputTensor")
# By FieldDescriptor.TYPE_*. All other numbers are integers.
_KINDS = {1: AttributeKind.DOUBLE, 2: AttributeKind.FLOAT, 8: AttributeKind.BOOL, 9: AttributeKind.STRING}


def read_network(context: Context, message: Any, graph: Graph) -> None:
    """Into a graph that has its inputs and outputs."""
    ports = [each.name for each in (*graph.inputs, *graph.outputs)]
    reader = _Reader(context, Counter([*ports, *_mentions(message)]))
    reader.read(message, graph, {each.name for each in graph.inputs})


def _networks_in(layer: Any) -> list[tuple[str, Any]]:
    params = getattr(layer, kind) if (kind := layer.WhichOneof("layer")) in ("branch", "loop") else None
    fields = params.ListFields() if params is not None else ()
    return [
        (each.name, value) for each, value in fields if each.message_type and each.message_type.full_name == _NETWORK
    ]


def _layers(network: Any) -> Iterator[Any]:
    for layer in network.layers:
        yield layer
        for _, inner in _networks_in(layer):
            yield from _layers(inner)


def _mentions(network: Any) -> Iterator[str]:
    for layer in _layers(network):
        yield from (*layer.input, *layer.output, *filter(None, [layer.loop.conditionVar]))


class _Reader:
    def __init__(self, context: Context, mentions: Counter[str]) -> None:
        self._context, self._remainders, self._mentions = context, context.remainders, mentions
        self._namer = Namer(mentions)

    def read(self, message: Any, graph: Graph, written: set[str]) -> None:
        """`written` has the names of the values that are there by now, and gains those of this network."""
        for layer in message.layers:
            graph.nodes.append(self._node(layer, graph, written))
            written.update(graph.nodes[-1].outputs)
        graph.remainder |= self._remainders.of(message, ("layers",))

    def _node(self, layer: Any, graph: Graph, written: set[str]) -> Node:
        op = layer.WhichOneof("layer") or "unknown layer"
        node = Node(layer.name, op, list(layer.input), list(layer.output))
        node.remainder = self._remainders.of(layer, ("name", "input", "output", *_DECLARED_SHAPES, op))
        for name in _DECLARED_SHAPES:
            if shapes := [self._remainders.of(shape) for shape in getattr(layer, name)]:
                node.attributes.append(Attribute(name, AttributeKind.PLAIN, shapes, Category.SHAPE))
        if layer.WhichOneof("layer") is None:
            return node
        params = getattr(layer, op)
        if op == "activation" and (function := params.WhichOneof("NonlinearityType")):
            node.remainder |= self._remainders.unknown(params, "activation.")
            node.op, params = function, getattr(params, function)
        self._declare_defaults(node.op, params)
        weights = dict(self._parameters(node, params, ""))
        axis = int(op == "convolution" and params.isDeconvolution)
        tensors = {
            name: read_weight(self._context, each, "", shape_of(op, params, name), axis if name == "weights" else 0)
            for name, each in weights.items()
        }
        if op in _CONSTANTS and "data" in tensors and len(node.outputs) == 1 and not node.inputs:
            node.constant, tensors["data"].name = tensors["data"], node.outputs[0]
            is_shape_used = tuple(params.shape) == node.constant.shape
            node.attributes = [each for each in node.attributes if each.name != "shape" or not is_shape_used]
        elif tensors:
            for name, tensor in tensors.items():
                tensor.name = self._namer.unique(f"{layer.name}/{name}")
            graph.initializers += tensors.values()
            operands = {"x": node.inputs} | {name: [each.name] for name, each in tensors.items()}
            node.inputs, names = arranged(node.op, operands)
            if names:
                node.attributes.append(Attribute(OPERAND_NAMES, AttributeKind.SYMBOLS, names))
        self._add_networks(node, layer, written)
        return node

    def _declare_defaults(self, op: str, params: Any) -> None:
        """Protobuf leaves out a field that is zero."""
        defaults = self._context.model.op_defaults
        if op not in defaults:
            numbers = (each for each in params.DESCRIPTOR.fields if not (each.message_type or each.containing_oneof))
            defaults[op] = [_attribute(each, each.name, each.default_value) for each in numbers]

    def _parameters(self, node: Node, params: Any, prefix: str) -> Iterator[tuple[str, Any]]:
        """Adds the attributes, and yields the weights."""
        node.remainder |= self._remainders.unknown(params, prefix or f"{node.op}.")
        for field, value in params.ListFields():
            name, kind = prefix + field.name, field.message_type and field.message_type.full_name
            is_list = kind and field.is_repeated
            items = {f"{name}[{at}]": each for at, each in enumerate(value)} if is_list else {name: value}
            if kind == LAYOUT.message:
                yield from ((key, each) for key, each in items.items() if each.ByteSize() or field.is_repeated)
            elif kind and kind.endswith(".LSTMWeightParams"):
                if field.is_repeated:
                    node.attributes.append(Attribute("directions", AttributeKind.INT, len(items)))
                for key, direction in items.items():
                    yield from self._parameters(node, direction, f"{key}.")
            elif kind and kind != _NETWORK:
                others = [each.name for each in params.DESCRIPTOR.fields if each is not field]
                value = self._remainders.of(params, others)[field.name]
                node.attributes.append(
                    Attribute(name, AttributeKind.PLAIN, _padding(value) if name == "valid" else value)
                )
            elif not kind and field.name != "conditionVar":
                node.attributes.append(_attribute(field, name, value))

    def _add_networks(self, node: Node, layer: Any, written: set[str]) -> None:
        """Those of a branch or a loop share their names with the network around them. Here that becomes edges."""
        networks = _networks_in(layer)
        condition = [layer.loop.conditionVar] if layer.loop.conditionVar else []
        if not (networks or condition):
            return
        shared = dict.fromkeys(condition)
        for _, network in networks:
            own = Counter(_mentions(network))
            outputs = (name for each in _layers(network) for name in each.output)
            shared |= dict.fromkeys(name for name in outputs if own[name] < self._mentions[name])
        # The shared names follow the layer's own, and must not pass for them.
        node.remainder["stated"] = {
            "inputs": len(node.inputs),
            "outputs": len(node.outputs),
            "conditions": len(condition),
        }
        node.inputs += [name if name in written else "" for name in shared]
        node.outputs += shared
        for name, network in networks:
            inner = Graph(inputs=[Value(each) for each in shared], outputs=[Value(each) for each in shared])
            self.read(network, inner, written)
            node.attributes.append(Attribute(name, AttributeKind.GRAPH, inner))


def _attribute(field: Any, name: str, value: Any) -> Attribute:
    items, kind = list(value) if field.is_repeated else [value], _KINDS.get(field.type, AttributeKind.INT)
    if field.enum_type is not None:
        members = field.enum_type.values_by_number
        items, kind = [members[each].name if each in members else str(each) for each in items], AttributeKind.SYMBOL
    elif isinstance(next(iter(items), None), str | bytes):
        items, kind = [encode(each) if isinstance(each, str) else each for each in items], AttributeKind.STRING
    return Attribute(name, kind.as_list, items) if field.is_repeated else Attribute(name, kind, items[0])


def _padding(valid: Any) -> Any:
    """As pairs of numbers, where that says it all."""
    edges = ("startEdgeSize", "endEdgeSize")
    borders = valid.get("paddingAmounts", {}).get("borderAmounts", [])
    is_plain = valid == {"paddingAmounts": {"borderAmounts": borders}} and all(
        set(each) <= set(edges) for each in borders
    )
    return [[each.get(edge, 0) for edge in edges] for each in borders] if is_plain else valid
