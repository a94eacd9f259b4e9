"""Graphs that PyTorch's add_graph wrote: GraphDefs with habits of their own."""

import re
from collections import Counter

from protodump.model.graph import AttributeKind, Model, Node, Value
from protodump.model.tensor import Tensor, tensor_of
from protodump.model.text import decode
from protodump.model.types import ValueType
from protodump.readers.torch_graph.formats import PYTORCH_DIALECT

_IO = "IO Node"
_CONSTANT = re.compile(rb"\{ value : (.*)\}\Z", re.DOTALL)


def adapt(model: Model) -> None:
    """Leaves any other graph as it is."""
    graph = model.graph
    if graph is None or not any(node.op == _IO or node.op.startswith(("aten::", "prim::")) for node in graph.nodes):
        return
    model.dialect = PYTORCH_DIALECT
    for node in graph.nodes:
        if node.op == "prim::Constant" and not node.inputs:
            _hold_constant(node)
    shapes = {value.name: value.type for value in graph.annotations}
    ports = sorted((node for node in graph.nodes if node.op == _IO), key=lambda node: _counted(node.name))
    graph.inputs = _ports([node for node in ports if not node.inputs], shapes)
    graph.outputs = _ports([node for node in ports if node.inputs], shapes)


def _counted(name: str) -> tuple[str, int]:
    match = re.match(r"(.*?)\.?([0-9]{1,18})\Z", name, re.DOTALL)
    return (match[1], int(match[2])) if match else (name, 0)


def _ports(nodes: list[Node], shapes: dict[str, ValueType | None]) -> list[Value]:
    """The tracer's counters shift with any edit, so ports of one name are numbered afresh."""
    seen: Counter[str] = Counter()
    ports = []
    for node in nodes:
        stem = _counted(node.name)[0]
        seen[stem] += 1
        ports.append(Value(stem if seen[stem] == 1 else f"{stem}.{seen[stem]}", shapes.get(node.name), node.name))
    return ports


def _hold_constant(node: Node) -> None:
    for attribute in node.attributes:
        match = (
            _CONSTANT.match(attribute.value)
            if (attribute.name, attribute.kind) == ("attr", AttributeKind.STRING)
            else None
        )
        if match and not attribute.remainder:
            node.constant, attribute.is_restated = _parse_constant(node.name, match[1]), True


def _parse_constant(name: str, printed: bytes) -> Tensor:
    text = decode(printed)
    if re.fullmatch(r"-?[0-9]{1,18}", text):
        return tensor_of(name, "int64", (), [int(text)])
    if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?", text) and repr(float(text)) == text:
        return tensor_of(name, "float64", (), [float(text)])
    return tensor_of(name, "string", (), [printed])
