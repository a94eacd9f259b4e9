"""The `ModelProto { ... }` layout of PyTorch's C++ printer: as of 2018, or with `torch` as libtorch has it.

The odd separators and blank lines are the original's, and are kept byte for byte.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

from protodump.model import dtypes
from protodump.model.graph import Attribute, AttributeKind, Graph, Model, Node, Value
from protodump.model.tensor import Tensor
from protodump.model.text import attribute_value, decode, escape, value_text
from protodump.model.types import ValueType
from protodump.printers.styles import ModelStyle

_LONE_VALUES = ("onnx-tensor", "onnx-sequence", "onnx-optional", "tf-tensor")


def _pad(depth: int) -> str:
    return "  " * depth


def _number(value: float) -> str:
    """As a C++ stream writes it: six digits, and a sign on NaN."""
    return "-nan" if math.isnan(value) and math.copysign(1, value) < 0 else f"{value:g}"


def _tensor(tensor: Tensor) -> str:
    return f"TensorProto shape: [{' '.join(map(str, tensor.shape))}]"


def _dims(value_type: ValueType) -> str:
    return " ".join(str(dim) if isinstance(dim, int) else "?" for dim in value_type.shape or ())


class CppPrinter:
    def __init__(self, modern: bool, for_terminal: bool) -> None:
        self._modern = modern
        self._text: Callable[[str], str] = escape if for_terminal else str
        self._is_native = True

    def model(self, model: Model) -> Iterator[str]:
        kind, text = model.snapshot_of or model.format, self._text
        # The original knows only ONNX, and leaves out its functions and sparse tensors.
        self._is_native = kind.startswith("onnx")
        if kind in _LONE_VALUES:
            yield from (_tensor(tensor) + "\n" for tensor in model.variables)
            return
        if kind == "onnx-graph":
            yield from self._graph(model.graph or Graph(), 0)
            return
        producer = model.notes.get("producer_name", "" if self._is_native else model.dialect.name)
        fields = {"producer_name": producer, "domain": model.remainder.get("domain", "")}
        yield "ModelProto {"
        for name, value in (fields | {"doc_string": model.notes.get("doc_string", "")}).items():
            yield f'\n  {name}: "{text(str(value))}"'
        if model.graph is not None or not self._is_native:
            yield "\n  graph:\n"
            yield from self._graph(model.graph or Graph(), 2, model.variables)
        if model.functions and not self._is_native:
            yield "  functions:\n"
            for function in model.functions:
                yield from self._graph(function.body, 2)
        if model.opsets:
            yield f"  opset_import: [{''.join(self._opset(*opset) for opset in model.opsets)}],\n"
        yield "}\n"

    def _opset(self, domain: str, version: int) -> str:
        return f"OperatorSetIdProto {{ domain: {self._text(domain)}{f', version: {version}' if self._modern else ''}}}"

    def _graph(self, graph: Graph, depth: int, variables: list[Tensor] | None = None) -> Iterator[str]:
        inner = _pad(depth + 1)
        yield f'{_pad(depth)}GraphProto {{\n{inner}name: "{self._text(graph.name)}"\n'
        lists = {"inputs": graph.inputs, "outputs": graph.outputs}
        for title, values in (lists | ({"value_infos": graph.annotations} if self._modern else {})).items():
            yield f"{inner}{title}: [{','.join(map(self._value, values))}]\n"
        tensors = [each for each in (*graph.initializers, *(variables or ())) if not each.sparse]
        yield f"{inner}initializers: [{','.join(map(_tensor, tensors))}]\n{inner}nodes: [\n{_pad(depth + 2)}"
        for index, node in enumerate(graph.nodes):
            yield (f",\n{_pad(depth + 2)}" if index else "") + self._node(node, depth + 3)
        yield f"\n{inner}]\n{_pad(depth)}}}\n"

    def _value(self, value: Value) -> str:
        if self._modern:
            described = self._modern_type(value.type)
        else:
            described = "Tensor dims: " + (_dims(value.type) if value.type and value.type.kind == "tensor" else "")
        return f'{{name: "{self._text(value.name)}", type:{described}}}'

    def _modern_type(self, value_type: ValueType | None) -> str:
        if value_type is None or value_type.kind not in ("tensor", "sequence", "optional"):
            return "None"
        if value_type.kind != "tensor":
            return f"{value_type.kind.capitalize()}<{self._modern_type(value_type.element)}>"
        dtype = "None." if value_type.dtype is None else dtypes.to_number(value_type.dtype)
        return f"Tensor dtype: {dtype}, Tensor dims: {'None.' if value_type.shape is None else _dims(value_type)}"

    def _node(self, node: Node, depth: int) -> str:
        text = self._text
        inputs = ",".join([*node.inputs, *(f"^{name}" for name in node.controls)])
        attributes = ",".join(
            f"{{ name: '{text(each.name)}', type: {self._attribute(each, depth)}}}" for each in node.attributes
        )
        return (
            f'Node {{type: "{text(node.op)}", inputs: [{text(inputs)}], '
            f"outputs: [{text(','.join(node.outputs))}], attributes: [{attributes}]}}"
        )

    def _attribute(self, attribute: Attribute, depth: int) -> str:
        kind, value = attribute.kind, attribute.value
        items: list[Any] = value if isinstance(value, list) else [value]
        if self._is_native:
            is_blank = value is None or value == [] or (value == b"" and not self._modern)
            if (
                is_blank
                or kind in (AttributeKind.TYPE, AttributeKind.TYPES, AttributeKind.REFERENCE)
                or getattr(items[0], "sparse", False)
            ):
                return "UNKNOWN"
        if kind == AttributeKind.GRAPH:
            return f"graph, value:\n{''.join(self._graph(value, depth + 1))}\n{_pad(depth)}"
        if kind == AttributeKind.TENSOR:
            return f"tensor, value:{_tensor(value)}"
        if kind == AttributeKind.GRAPHS:
            body = "".join(piece for graph in items for piece in self._graph(graph, depth + 1))
        elif kind == AttributeKind.TENSORS:
            body = "".join(map(_tensor, items))
        elif kind in (AttributeKind.FLOAT, AttributeKind.FLOATS):
            body = " ".join(map(_number, items))
        elif kind in (AttributeKind.STRING, AttributeKind.STRINGS):
            body = " ".join(f"'{self._text(decode(item))}'" for item in items)
        else:
            shown = attribute_value(attribute)
            body = " ".join(map(value_text, shown if isinstance(shown, list) else [shown]))
        return f"{kind}, values: [{body}]" if isinstance(value, list) else f"{kind}, value: {body}"


STYLE = ModelStyle(lambda model, options: CppPrinter(False, options.for_terminal).model(model))
TORCH_STYLE = ModelStyle(lambda model, options: CppPrinter(True, options.for_terminal).model(model))
