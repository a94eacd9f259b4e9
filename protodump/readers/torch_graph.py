"""A live `torch.jit.Graph`. PyTorch is never imported here: whoever has such a graph has imported it."""

import re
import sys
from typing import Any

from protodump.model.blob import MemoryBlob
from protodump.model.dialect import Dialect
from protodump.model.graph import RESTATED, Attribute, Graph, Model, Node, Value
from protodump.model.tensor import Tensor, tensor_of
from protodump.model.text import encode
from protodump.model.types import ValueType

_KINDS = {"f": "double", "fs": "doubles", "i": "int", "is": "ints"}
_SCALAR_DTYPES = {"int": "int64", "double": "float64", "string": "string"}
# Each trace of a module gives its class another number.
_MANGLING = re.compile(r"___torch_mangle_\d+\.")


class PyTorchDialect(Dialect):
    name = "PyTorch"
    named_free_values = False
    named_functions = False


class TorchScriptDialect(PyTorchDialect):
    name = "TorchScript"
    ordered_interface = True
    named_interface = False
    declares_outputs = True


def is_torch_graph(candidate: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(candidate, torch.Graph)


def read_torch_graph(graph: Any) -> Model:
    return Model("torch-graph", TorchScriptDialect(), _graph(graph), label="<torch.jit.Graph>")


def _graph(block: Any) -> Graph:
    graph = Graph(inputs=[_value(each) for each in block.inputs()], outputs=[_value(each) for each in block.outputs()])
    for each in block.nodes():
        outputs = [_value(value) for value in each.outputs()]
        node = Node("", each.kind(), [value.debugName() for value in each.inputs()], [value.name for value in outputs])
        if each.scopeName() and outputs:
            node.name = f"{each.scopeName().rpartition('/')[2].removeprefix('__module.')}/{outputs[0].name}"
        node.attributes = [_attribute(each, name) for name in sorted(each.attributeNames())]
        node.attributes += [Attribute(f"block{at}", "graph", _graph(inner)) for at, inner in enumerate(each.blocks())]
        if node.op == "prim::PythonOp":
            node.attributes.append(Attribute("function", "symbol", f"{each.pyname()}{each.scalar_args()}"))
        if node.op == "prim::Constant" and len(node.attributes) == len(outputs) == 1:
            _hold_constant(node, outputs[0])
        # A constant is told by its value alone, so the type of None or of a function is kept as well.
        if node.constant is None:
            graph.annotations += outputs
        graph.nodes.append(node)
    return graph


def _hold_constant(node: Node, output: Value) -> None:
    attribute = node.attributes[0]
    if attribute.kind == "tensor":
        node.constant = attribute.value
        attribute.value.name = output.name
    elif attribute.kind in _SCALAR_DTYPES and attribute.name == "value":
        is_bool = output.type is not None and output.type.dtype == "bool"
        node.constant = tensor_of(
            output.name, "bool" if is_bool else _SCALAR_DTYPES[attribute.kind], (), [attribute.value]
        )
    else:
        return
    attribute.category = RESTATED


def _value(value: Any) -> Value:
    return Value(value.debugName(), _type(value.type()))


def _type(torch_type: Any) -> ValueType:
    kind = torch_type.kind()
    if kind == "TensorType":
        dtype, sizes = torch_type.dtype(), torch_type.varyingSizes()
        return ValueType(None if dtype is None else _dtype(dtype), None if sizes is None else tuple(sizes))
    if kind in ("ListType", "OptionalType"):
        return ValueType(
            kind="sequence" if kind == "ListType" else "optional", element=_type(torch_type.getElementType())
        )
    return ValueType(_MANGLING.sub("", str(torch_type)), kind="opaque")


def _dtype(torch_dtype: Any) -> str:
    return str(torch_dtype).removeprefix("torch.")


def _attribute(node: Any, name: str) -> Attribute:
    kind = node.kindOf(name)
    value = getattr(node, "is_" if kind == "is" and hasattr(node, "is_") else kind)(name)
    if kind in _KINDS:
        return Attribute(name, _KINDS[kind], value)
    if kind in ("s", "ss"):
        return (
            Attribute(name, "string", encode(value))
            if kind == "s"
            else Attribute(name, "strings", [*map(encode, value)])
        )
    if kind in ("t", "ts"):
        return (
            Attribute(name, "tensor", _tensor(value))
            if kind == "t"
            else Attribute(name, "tensors", [*map(_tensor, value)])
        )
    if kind in ("g", "gs"):
        return (
            Attribute(name, "graph", _graph(value)) if kind == "g" else Attribute(name, "graphs", [*map(_graph, value)])
        )
    return Attribute(name, "plain", _plain(value))


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    # Printing a tensor would leave out most of its values.
    return _tensor(value) if hasattr(value, "untyped_storage") else _MANGLING.sub("", str(value))


def _tensor(tensor: Any) -> Tensor:
    dense = tensor.detach().cpu()
    dense = dense.dequantize() if dense.is_quantized else dense.to_dense()
    octets = dense.resolve_conj().contiguous().reshape(-1).view(sys.modules["torch"].uint8)
    return Tensor("", _dtype(dense.dtype), tuple(dense.shape), MemoryBlob(octets.numpy().tobytes()))
