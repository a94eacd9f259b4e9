"""A live `torch.jit.Graph`. PyTorch is never imported here: whoever has such a graph has imported it."""

import re
import sys
from collections.abc import Callable
from typing import Any

from protodump.model.blob import MemoryBlob
from protodump.model.graph import Attribute, AttributeKind, Graph, Model, Node, Value
from protodump.model.tensor import Tensor, tensor_of
from protodump.model.text import encode
from protodump.model.types import ValueType
from protodump.readers.torch_graph.formats import TORCHSCRIPT_DIALECT

_KINDS = {"f": AttributeKind.DOUBLE, "fs": AttributeKind.DOUBLES, "i": AttributeKind.INT, "is": AttributeKind.INTS}
_SCALAR_DTYPES = {AttributeKind.INT: "int64", AttributeKind.DOUBLE: "float64", AttributeKind.STRING: "string"}
# Each trace of a module gives its class another number.
_MANGLING = re.compile(r"___torch_mangle_\d+\.")


def is_torch_graph(candidate: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(candidate, torch.Graph)


def read_torch_graph(graph: Any) -> Model:
    return Model("torch-graph", TORCHSCRIPT_DIALECT, _graph(graph), label="<torch.jit.Graph>")


def _graph(block: Any) -> Graph:
    graph = Graph(inputs=[_value(each) for each in block.inputs()], outputs=[_value(each) for each in block.outputs()])
    for traced in block.nodes():
        outputs = [_value(value) for value in traced.outputs()]
        node = Node(
            "", traced.kind(), [value.debugName() for value in traced.inputs()], [value.name for value in outputs]
        )
        if traced.scopeName() and outputs:
            node.name = f"{traced.scopeName().rpartition('/')[2].removeprefix('__module.')}/{outputs[0].name}"
        node.attributes = [_attribute(traced, name) for name in sorted(traced.attributeNames())]
        node.attributes += [
            Attribute(f"block{at}", AttributeKind.GRAPH, _graph(inner)) for at, inner in enumerate(traced.blocks())
        ]
        if node.op == "prim::PythonOp":
            node.attributes.append(
                Attribute("function", AttributeKind.SYMBOL, f"{traced.pyname()}{traced.scalar_args()}")
            )
        if node.op == "prim::Constant" and len(node.attributes) == len(outputs) == 1:
            _hold_constant(node, outputs[0])
        # A constant is told by its value alone, so the type of None or of a function is kept as well.
        if node.constant is None:
            graph.annotations += outputs
        graph.nodes.append(node)
    return graph


def _hold_constant(node: Node, output: Value) -> None:
    attribute = node.attributes[0]
    if attribute.kind == AttributeKind.TENSOR:
        node.constant = attribute.value
        attribute.value.name = output.name
    elif attribute.kind in _SCALAR_DTYPES and attribute.name == "value":
        is_bool = output.type is not None and output.type.dtype == "bool"
        node.constant = tensor_of(
            output.name, "bool" if is_bool else _SCALAR_DTYPES[attribute.kind], (), [attribute.value]
        )
    else:
        return
    attribute.is_restated = True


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
    converted: dict[str, tuple[AttributeKind, Callable[[Any], Any]]] = {
        "s": (AttributeKind.STRING, encode),
        "t": (AttributeKind.TENSOR, _tensor),
        "g": (AttributeKind.GRAPH, _graph),
    }
    for letter, (item_kind, convert) in converted.items():
        if kind == letter:
            return Attribute(name, item_kind, convert(value))
        if kind == letter + "s":
            return Attribute(name, item_kind.as_list, [convert(item) for item in value])
    return Attribute(name, AttributeKind.PLAIN, _plain(value))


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
