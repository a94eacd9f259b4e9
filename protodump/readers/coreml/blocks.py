"""A block of an ML Program as a graph.

    s = const([2, 2])
    w = const(...)                        y = conv(x, w) strides=[2, 2]
    y = conv(x=x, weight=w, strides=s)

A `const` op is no node. It becomes an attribute of its users where it is a setting, and an initializer otherwise.
"""

from collections import ChainMap
from dataclasses import dataclass
from typing import Any

from protodump.base.naming import Namer
from protodump.model import dtypes
from protodump.model.graph import Attribute, AttributeKind, Graph, Node, Value
from protodump.model.remainder import Remainder
from protodump.model.tensor import Tensor
from protodump.readers import state_order
from protodump.readers.coreml import compressed
from protodump.readers.coreml.context import Context
from protodump.readers.coreml.formats import OPERAND_NAMES
from protodump.readers.coreml.operands import arranged
from protodump.readers.coreml.program_values import as_attribute, as_labels, read_constant, read_plain, typed_value

# An op computes with these, so they stay inputs however small they are.
_DATA = {"a", "b", "cond", "data", "input", "loop_vars", "scale", "updates", "values", "x", "y", "zero_point"}
_SCALED = ("quantize", "dequantize")


@dataclass
class _NamedConstant:
    """A name's constant value."""

    result: compressed.Expanded
    is_input: bool = False  # a node reads it by its name
    is_folded: bool = False  # it went into an attribute or another constant


# The names that are defined so far, each with its constant if it has one.
Constants = ChainMap[str, _NamedConstant | None]


class BlockReader:
    def __init__(self, context: Context, namer: Namer) -> None:
        """`namer` keeps the names of this function apart from those of others in its graph."""
        self._context, self._remainders, self._namer = context, context.remainders, namer
        self._names: dict[str, str] = {}

    def name(self, written: str, prefix: str = "") -> str:
        """`prefix` counts when a name is first met."""
        if written not in self._names:
            self._names[written] = self._namer.unique(prefix + written)
        return self._names[written]

    def value(self, message: Any) -> Value:
        value = typed_value(self._context, message)
        value.name = self.name(value.name)
        return value

    def attributes(self, message: Any, prefix: str = "") -> Remainder:
        return {prefix + key: read_plain(self._context, each) for key, each in message.attributes.items()}

    def read(self, block: Any, outer: Constants | None = None) -> Graph:
        graph = Graph(inputs=[self.value(each) for each in block.inputs])
        scope = (outer or ChainMap()).new_child(dict.fromkeys(each.name for each in graph.inputs))
        constants: list[tuple[_NamedConstant, Node]] = []
        for operation in block.operations:
            outputs = [self.value(each) for each in operation.outputs]
            node = Node(self._own_name(operation), operation.type, [], [each.name for each in outputs])
            if results := self._constant_results(operation, outputs, scope):
                # An op with two outputs gives its mask first, which has gone into the second too.
                for output, result in zip(outputs, results, strict=True):
                    scope[output.name] = known = _NamedConstant(result, is_folded=output is not outputs[-1])
                    constants.append((known, Node(node.name, node.op, [], [output.name])))
            else:
                self._fill(node, operation, graph, scope)
                scope.update(dict.fromkeys(node.outputs))
                graph.nodes.append(node)
                graph.annotations += outputs
        graph.outputs = [Value(self._as_input(self.name(each), scope)) for each in block.outputs]
        graph.remainder = self.attributes(block) | self._remainders.unknown(block)
        state_order.keep_in_order(_touches(graph.nodes))
        _add_constants(graph, [each for each in constants if each[0].is_input or not each[0].is_folded])
        return graph

    def _own_name(self, operation: Any) -> str:
        name = read_plain(self._context, operation.attributes["name"]) if "name" in operation.attributes else ""
        return name if isinstance(name, str) else ""

    def _attribute_values(self, operation: Any) -> dict[str, Any]:
        has_name = bool(self._own_name(operation))
        return {key: each for key, each in sorted(operation.attributes.items()) if not (has_name and key == "name")}

    def _unknown(self, operation: Any) -> Remainder:
        found = self._remainders.unknown(operation)
        if not self._remainders.any_unknown:
            return found
        for key, argument in operation.inputs.items():
            found |= self._remainders.unknown(argument, f"{key}.")
            for at, binding in enumerate(argument.arguments):
                found |= self._remainders.unknown(binding, f"{key}[{at}].")
        return found

    def _constant_results(
        self, operation: Any, outputs: list[Value], scope: Constants
    ) -> list[compressed.Expanded] | None:
        """None unless the op only gives constants, and they say all that it does."""
        is_constant = operation.type == "const" or operation.type.startswith(compressed.PREFIX)
        if not (is_constant and outputs) or operation.blocks or self._unknown(operation):
            return None
        if any(each.remainder or each.name in scope.maps[0] for each in outputs):
            return None
        given = {key: self._literal(each) for key, each in self._attribute_values(operation).items()}
        for key, argument in operation.inputs.items():
            is_single = len(argument.arguments) == 1 and key not in given
            given[key] = self._bound(argument.arguments[0], scope) if is_single else None
        operands = {key: each.result for key, each in given.items() if each}
        last = outputs[-1].type
        if len(operands) < len(given) or last is None or last.dtype is None:
            return None
        if operation.type == "const":
            results = [operands["val"]] if operands.keys() == {"val"} and not operation.inputs else None
        else:
            results = compressed.results_of(operation.type, operands, last.dtype)
        if not results or len(results) != len(outputs) or not _is_of_type(results[-1], outputs[-1]):
            return None
        for constant in given.values():
            if constant:
                constant.is_folded = True
        return results

    def _literal(self, message: Any) -> _NamedConstant | None:
        tensor = read_constant(self._context, message)
        return _NamedConstant(compressed.of_constant(tensor)) if tensor else None

    def _bound(self, binding: Any, scope: Constants) -> _NamedConstant | None:
        return self._literal(binding.value) if binding.HasField("value") else scope.get(self.name(binding.name))

    def _fill(self, node: Node, operation: Any, graph: Graph, scope: Constants) -> None:
        operands: dict[str, list[str]] = {}
        for key, argument in sorted(operation.inputs.items()):
            known = self._bound(argument.arguments[0], scope) if len(argument.arguments) == 1 else None
            if known and (setting := _setting(node.op, key, known.result)):
                known.is_folded = True
                node.attributes.append(setting)
            else:
                operands[key] = [self._operand(node, key, each, graph, scope) for each in argument.arguments]
        node.inputs, names = arranged(node.op, operands)
        if names:
            node.attributes.append(Attribute(OPERAND_NAMES, AttributeKind.SYMBOLS, names))
        for key, message in self._attribute_values(operation).items():
            tensor = read_constant(self._context, message)
            setting = as_attribute(key, tensor) if tensor else None
            node.attributes.append(setting or self._other_attribute(key, message))
        if operation.blocks:
            blocks = [self.read(each, scope) for each in operation.blocks]
            node.attributes.append(Attribute("blocks", AttributeKind.GRAPHS, blocks))
        node.remainder = self._unknown(operation) | {f"input {key}": [] for key, each in operands.items() if not each}
        if "" in node.outputs:
            node.remainder["outputs with no name"] = node.outputs.count("")

    def _operand(self, node: Node, key: str, binding: Any, graph: Graph, scope: Constants) -> str:
        if not binding.HasField("value"):
            return self._as_input(self.name(binding.name), scope) if binding.name else ""
        if tensor := read_constant(self._context, binding.value):
            tensor.name = self._namer.unique(f"{node.name or node.op}/{key}")
            graph.initializers.append(tensor)
            return tensor.name
        node.attributes.append(self._other_attribute(key, binding.value))
        return ""

    def _other_attribute(self, key: str, message: Any) -> Attribute:
        labels = as_labels(self._context, key, message)
        return labels or Attribute(key, AttributeKind.PLAIN, read_plain(self._context, message))

    def _as_input(self, name: str, scope: Constants) -> str:
        if known := scope.get(name):
            known.is_input = True
        return name


def _is_of_type(result: compressed.Expanded, output: Value) -> bool:
    if isinstance(result.values, Tensor) and not result.recipe:
        return result.values.type == output.type
    return bool(output.type and (result.is_scattered or result.values.shape == output.type.shape))


def _setting(op: str, key: str, result: compressed.Expanded) -> Attribute | None:
    """A list of real numbers, however short, is a weight."""
    tensor = result.values
    if not isinstance(tensor, Tensor):
        return None
    is_learned = dtypes.facts(tensor.dtype).kind == "float" and bool(tensor.shape)
    is_data = key in _DATA and (op in _SCALED or key not in ("scale", "zero_point"))
    return None if result.recipe or is_learned or is_data else as_attribute(key, tensor)


def _add_constants(graph: Graph, constants: list[tuple[_NamedConstant, Node]]) -> None:
    holders = []
    for known, node in constants:
        tensor: Tensor = known.result.as_tensor()
        tensor.name = node.outputs[0]
        if known.result.recipe:
            node.constant = tensor
            holders.append(node)
        else:
            graph.initializers.append(tensor)
    graph.nodes[:0] = holders


def _touches(nodes: list[Node]) -> list[tuple[Node, str]]:
    found = []
    for node in nodes:
        if node.op in ("read_state", "write_state") and node.inputs:
            found.append((node, node.inputs[0]))
        elif any(each.graphs() for each in node.attributes):
            found.append((node, state_order.ANY_STATE))
    return found
