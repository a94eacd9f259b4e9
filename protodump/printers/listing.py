"""A line for each node, in dataflow order, for people and for git's textconv.

Nothing in it depends on where things lie in the file, so an edit changes only the lines concerned.
"""

from collections.abc import Iterator
from typing import Any

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Constant, Flow, Operand, Vertex
from protodump.analysis.graph.ops import InferredTypes, types_or_none
from protodump.analysis.summary.value_types import for_display
from protodump.base.progress import progress
from protodump.model.categories import Category
from protodump.model.folder_files import FileSort
from protodump.model.graph import Attribute, Model
from protodump.model.remainder import Remainder
from protodump.model.tensor import Tensor
from protodump.model.text import attribute_text, defuse, escape, quote, tensor_text, value_text
from protodump.model.tokenizer import path_of
from protodump.model.types import ValueType
from protodump.model.used_bytes import unused_bytes
from protodump.printers.styles import ModelStyle
from protodump.printers.tokenizers import listed_fields

_NAMELESS_COUNT = 8
_SHOWN_NOTES = ("producer_name", "producer_version", "tensorflow_version", "doc_string")


class ListingPrinter:
    """`full` adds metadata and whole lists. `infer` adds the shapes that the file does not declare."""

    def __init__(self, model: Model, full: bool = False, infer: bool = True) -> None:
        self._model, self._full = model, full
        analysis = Analysis(model)
        self._flows, self._ops = analysis.flows, analysis.ops
        self._wait_for_types = analysis.ops.start_inference(self._flows) if infer and model.graph else dict
        self._inferred: InferredTypes = {}
        self._tensors: dict[Tensor, str] = {}

    def lines(self) -> Iterator[str]:
        model = self._model
        # Hashing the weights overlaps with inference, which runs in another process.
        progress.begin("Hashing weights", sum(tensor.nominal_bytes for _, tensor in model.tensors()))
        for _, tensor in model.tensors():
            self._tensor(tensor)
        self._inferred = types_or_none(self._wait_for_types())
        yield f"format {escape(model.snapshot_of or model.format)}\n"
        yield from (f"{escape(name)} {version}\n" for name, version in sorted(model.versions.items()))
        yield from self._opsets(model.opsets, "")
        notes = model.notes if self._full else {key: model.notes[key] for key in _SHOWN_NOTES if key in model.notes}
        yield from _fields(notes, "")
        yield from (f"not read: {escape(name)}\n" for name in sorted(model.unread))
        for tensor in sorted(model.variables, key=lambda each: each.name):
            yield f"tensor {escape(tensor.name)}: {self._tensor(tensor)}\n"
        if model.graph is not None:
            yield f"\ngraph {escape(model.graph.name)}".rstrip() + "\n"
            yield from self._flow(self._flows[0], "  ")
        for flow in sorted(self._flows[1:], key=lambda each: each.function.key if each.function else ""):
            assert flow.function is not None
            yield f"\nfunction {escape(flow.function.key)}{self._attributes(flow.function.attributes)}\n"
            yield from self._opsets(flow.function.opsets, "  ")
            yield from self._flow(flow, "  ")
        for place, tokenizer in sorted(model.tokenizers.items()):
            # That of a GGUF file is listed with the other keys.
            if not tokenizer.keys:
                yield from _fields(listed_fields(tokenizer, self._full), "", escape(path_of(place)) + ".")
        for path, file in sorted((model.files or {}).items()):
            if file.content is not None and (self._full or file.sort != FileSort.NOTE):
                yield f"file {escape(path)}: {tensor_text(file.content).partition(' ')[2]}\n"
        if remainder := model.remainder | unused_bytes(model.used_bytes):
            yield "\n"
            yield from _fields(remainder, "")

    def _flow(self, flow: Flow, indent: str) -> Iterator[str]:
        graph = flow.graph
        types = self._inferred.get(graph, {}) | {value.name: value.type for value in graph.annotations if value.type}
        types = {value.name: value.type for value in graph.outputs if value.type and not value.binds} | types
        yield from _fields(graph.remainder | (graph.notes if self._full else {}), indent)
        for port in flow.inputs:
            yield f"{indent}input {self._port(port, types)}\n"
        for constant in sorted((each for each in flow.constants if not each.uses), key=lambda each: each.name):
            yield f"{indent}unused {self._constant(constant, named=True)}\n"
        for vertex in flow.vertices:
            if vertex.node is not None:
                yield indent + self._node(vertex, types)
                for inner in vertex.subflows:
                    yield f"{indent}  {escape(inner.label)}:\n"
                    yield from self._flow(inner, indent + "    ")
        for port in flow.outputs:
            yield f"{indent}output {self._port(port, types)}\n"

    def _port(self, port: Vertex, types: dict[str, ValueType]) -> str:
        assert port.value is not None
        text = escape(port.name) + self._type(port.value.type or types.get(port.name), exact=True)
        if port.inputs and port.inputs[0] is not None:
            bound = self._operand(port.inputs[0])
            if bound != escape(port.name):
                text += f" = {bound}"
        return text + self._extras(port.value)

    def _type(self, value_type: ValueType | None, exact: bool = False) -> str:
        if value_type is None or value_type == ValueType():
            return ""
        if not exact:
            value_type = for_display(value_type, self._ops)
        return f": {escape(str(value_type))}"

    def _node(self, vertex: Vertex, types: dict[str, ValueType]) -> str:
        node = vertex.node
        assert node is not None
        results = ", ".join(escape(name) + self._type(types.get(name)) if name else "_" for name in node.outputs)
        operands = [*map(self._operand, vertex.inputs), *(f"^{escape(each.name)}" for each in vertex.controls)]
        name = f"  # {escape(node.name)}" if node.name and node.outputs[:1] != [node.name] else ""
        call = f"{escape(node.calls or node.full_op)}({', '.join(operands)})"
        return f"{results} = {call}{self._attributes(node.attributes)}{self._extras(node)}{name}\n"

    def _operand(self, operand: Operand) -> str:
        if operand is None:
            return "_"
        if isinstance(operand, Constant):
            # The names of small settings are counters, and would only add noise.
            tensor = operand.tensor
            is_plain = not tensor.shape or (tensor.dtype in ("int32", "int64") and tensor.count <= _NAMELESS_COUNT)
            return self._constant(operand, named=self._full or not is_plain)
        return escape(operand.source.outputs[0] if operand.port == 0 and operand.source.outputs else operand.name)

    def _constant(self, constant: Constant, named: bool) -> str:
        text, node = self._tensor(constant.tensor), constant.node
        declared = constant.flow.annotations.get(constant.value_name)
        if declared and declared.type and declared.type.traits:
            text = text.replace(escape(str(constant.tensor.type)), escape(str(declared.type)), 1)
        if node is not None:
            text += self._attributes(node.attributes) + self._extras(node)
        return f"{escape(constant.name)}: {text}" if named else text

    def _tensor(self, tensor: Tensor) -> str:
        if tensor not in self._tensors:
            self._tensors[tensor] = tensor_text(tensor) + self._extras(tensor)
            progress.advance(tensor.nominal_bytes)
        return self._tensors[tensor]

    def _attributes(self, attributes: list[Attribute]) -> str:
        shown = [each for each in attributes if not each.is_restated and not each.graphs()]
        shown = [each for each in shown if self._full or each.category != Category.METADATA]
        shown.sort(key=lambda each: each.name)
        return "".join(f" {escape(a.name)}={attribute_text(a, self._full)}{self._extras(a)}" for a in shown)

    def _extras(self, holder: Any) -> str:
        extras = holder.remainder | holder.notes if self._full else holder.remainder
        return f" {value_text(extras)}" if extras else ""

    def _opsets(self, opsets: list[tuple[str, int]], indent: str) -> Iterator[str]:
        default = self._model.dialect.default_domain
        for domain, version in sorted(
            ((domain or default, version) for domain, version in opsets), key=lambda each: each[0]
        ):
            yield f"{indent}opset {escape(domain)} {version}\n"


def _fields(fields: Remainder, indent: str, prefix: str = "") -> Iterator[str]:
    """Large nested values take a line for each item, so that a change to one shows as one line."""
    for key in sorted(fields):
        value, name = fields[key], prefix + escape(key)
        text = quote(value) if isinstance(value, str) else value_text(value)
        if len(text) > 200 and isinstance(value, dict):
            yield from _fields(value, indent, f"{name}.")
        elif len(text) > 200 and isinstance(value, list):
            items = [value_text(item) for item in value]
            yield from (f"{indent}{name}[]: {item}\n" for item in (items if type(value) is list else sorted(items)))
        else:
            yield f"{indent}{name}: {text}\n"


STYLE = ModelStyle(lambda model, options: map(defuse, ListingPrinter(model, options.full).lines()))
