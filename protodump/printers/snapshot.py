"""A snapshot: the whole model as JSON, with digests in place of large tensors.

It has a line for each node and tensor, in an order that does not depend on the file's, to read well in git.
"""

import json
import math
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Flow
from protodump.base.errors import ProtodumpError, Unreadable
from protodump.base.progress import progress
from protodump.model import dtypes
from protodump.model.categories import Category
from protodump.model.folder_files import FolderFile
from protodump.model.graph import Attribute, AttributeKind, Graph, Model, Node, Value
from protodump.model.remainder import Bag, Ref
from protodump.model.snapshot_format import RESTATED, VERSION, VERSION_KEY
from protodump.model.tensor import SMALL_COUNT, Tensor, tensor_of
from protodump.model.text import decode, shortest, small_values
from protodump.model.types import ValueType
from protodump.model.used_bytes import unused_bytes
from protodump.printers.styles import ModelStyle
from protodump.printers.tokenizers import snapshot_entries

Json = dict[str, Any]
_SMALL_BYTES = 1024
_SPREAD = (
    "graph",
    "body",
    "functions",
    "nodes",
    "inputs",
    "outputs",
    "annotations",
    "initializers",
    "variables",
    "files",
    "tokenizers",
)


def _filled(**fields: Any) -> Json:
    return {key: value for key, value in fields.items() if value}


class SnapshotPrinter:
    def __init__(self, model: Model) -> None:
        if model.format == "message":
            raise ProtodumpError(f"{model.label} is read with --schema, so it has no snapshot; use --style pbtxt")
        self._model = model
        self._flows = {flow.graph: flow for flow in Analysis(model).all_flows}
        self._failures = dict.fromkeys(model.unread.values())

    def lines(self) -> Iterator[str]:
        model = replace(self._model, remainder=self._model.remainder | unused_bytes(self._model.used_bytes))
        progress.begin("Hashing weights", sum(tensor.nominal_bytes for _, tensor in model.tensors()))
        data = {VERSION_KEY: VERSION, "format": model.snapshot_of or model.format, "framework": model.dialect.name}
        data |= _filled(
            reading=model.reading > 1 and model.reading,
            versions=dict(sorted(model.versions.items())),
            opsets=_opsets(model.opsets),
            unread=model.unread,
            op_defaults={op: self._attributes(each) for op, each in sorted(model.op_defaults.items())},
            **self._extras(model),
            variables=[self._tensor(each) for each in model.variables],
        )
        if model.files is not None:
            data["files"] = [self._file(path, model.files[path]) for path in sorted(model.files)]
            data |= _filled(tokenizers=snapshot_entries(model.tokenizers))
        if model.graph is not None:
            data["graph"] = self._graph(model.graph)
        data |= _filled(
            functions=[
                {"key": f.key, **_filled(opsets=_opsets(f.opsets), attributes=self._attributes(f.attributes))}
                | {"body": self._graph(f.body)}
                for f in sorted(model.functions, key=lambda function: function.key)
            ]
        )
        model.warnings += [f"{model.label}: the snapshot lacks some weights: {reason}" for reason in self._failures]
        yield _spread(data, "") + "\n"

    def _file(self, path: str, file: FolderFile) -> Json:
        content = None
        if file.content is not None:
            content = {key: value for key, value in self._tensor(file.content).items() if key != "hex"}
        return {"path": path, "sort": file.sort} | _filled(content=content, damage=file.damage)

    def _extras(self, holder: Any) -> Json:
        parts = {"remainder": holder.remainder, "notes": holder.notes}
        return {name: {key: self._plain(part[key]) for key in sorted(part)} for name, part in parts.items() if part}

    def _plain(self, value: Any) -> Any:
        if isinstance(value, Ref):
            return {f"${value.kind}": value.name}
        if isinstance(value, Tensor):
            return {"$tensor": self._tensor(value)}
        if isinstance(value, list):
            items = [self._plain(item) for item in value]
            return {"$bag": sorted(items, key=json.dumps)} if isinstance(value, Bag) else items
        if isinstance(value, dict):
            entries = {key: self._plain(value[key]) for key in sorted(value)}
            return {"$map": entries} if len(value) == 1 and next(iter(value)).startswith("$") else entries
        return value

    def _graph(self, graph: Graph) -> Json:
        flow = self._flows.get(graph)
        keeps_order = flow is None or flow.redefines
        initializers = graph.initializers if keeps_order else sorted(graph.initializers, key=lambda each: each.name)
        return _filled(
            name=graph.name,
            **self._extras(graph),
            inputs=[self._value(each) for each in graph.inputs],
            outputs=[self._value(each) for each in graph.outputs],
            initializers=[self._tensor(each) for each in initializers],
            nodes=[self._node(each) for each in (graph.nodes if flow is None or keeps_order else _ordered(flow))],
            annotations=[self._value(each) for each in sorted(graph.annotations, key=lambda each: each.name)],
        )

    def _node(self, node: Node) -> Json:
        attributes = [each for each in node.attributes if node.constant is None or not each.is_restated]
        return _filled(
            op=node.op,
            domain=node.domain,
            name=node.name,
            inputs=node.inputs,
            outputs=node.outputs,
            controls=sorted(node.controls),
            aliases=dict(sorted(node.aliases.items())),
            calls=node.calls,
            constant=node.constant and self._tensor(node.constant),
            attributes=self._attributes(attributes),
            **self._extras(node),
        )

    def _value(self, value: Value) -> Json:
        typed = {} if value.type is None else {"type": _type(value.type)}
        rest = _filled(binds=value.binds, signature=value.signature, optional=value.optional)
        return {"name": value.name} | typed | rest | self._extras(value)

    def _attributes(self, attributes: list[Attribute]) -> list[Json]:
        found = []
        for attribute in sorted(attributes, key=lambda attribute: attribute.name):
            data: Json = {"name": attribute.name, "kind": attribute.kind}
            if attribute.value is not None and attribute.kind.is_list:
                data["value"] = [self._item(attribute.kind.item, item) for item in attribute.value]
            elif attribute.value is not None:
                data["value"] = self._item(attribute.kind, attribute.value)
            if attribute.is_restated or attribute.category != Category.ATTRIBUTE:
                data["category"] = RESTATED if attribute.is_restated else attribute.category
            found.append(data | self._extras(attribute))
        return found

    def _item(self, kind: AttributeKind, value: Any) -> Any:
        if kind in (AttributeKind.FLOAT, AttributeKind.DOUBLE):
            if not math.isfinite(value):
                return {"hex": struct.pack("<d", value).hex()}
            return shortest(value) if kind == AttributeKind.FLOAT else value
        if kind == AttributeKind.TYPE:
            return value and _type(value)
        writers: Json = {
            AttributeKind.STRING: decode,
            AttributeKind.TENSOR: self._tensor,
            AttributeKind.GRAPH: self._graph,
        }
        return writers.get(kind, self._plain)(value)

    def _tensor(self, tensor: Tensor) -> Json:
        data = _filled(name=tensor.name) | {"dtype": tensor.dtype, "shape": list(tensor.shape)}
        try:
            if tensor.data is not None:
                data["digest"] = tensor.digest()
                data |= _values(tensor)
        except Unreadable as error:
            if "digest" not in data:
                data["unread"] = str(error)
                self._failures[str(error)] = None
        if tensor.parts:
            data["parts"] = [self._tensor(part) for part in tensor.parts]
        else:
            progress.advance(tensor.nominal_bytes)
        if tensor.coding:
            data["coded_bytes"] = tensor.coding.stored_bytes
        flags = _filled(sparse=tensor.sparse, held_by=tensor.held_by, shared=tensor.is_shared)
        return data | flags | self._extras(tensor)


def _values(tensor: Tensor) -> Json:
    """As numbers where those give back the same bytes, and otherwise as the bytes."""
    assert tensor.data is not None
    if tensor.count > SMALL_COUNT or tensor.coding or tensor.data.size > _SMALL_BYTES:
        return {}
    content = tensor.data.whole()
    values = small_values(tensor) if dtypes.facts(tensor.dtype).struct_code or tensor.dtype == "string" else None
    if values is not None:
        values = values if tensor.shape else [values]
        again = tensor_of("", tensor.dtype, (), values).data
        if (
            again
            and again.whole() == content
            and not any(isinstance(v, float) and not math.isfinite(v) for v in values)
        ):
            return {"values": [decode(value) if isinstance(value, bytes) else value for value in values]}
    return {"hex": content.hex()}


def _ordered(flow: Flow) -> list[Node]:
    holders = sorted((each for each in flow.constants if each.node), key=lambda each: each.value_name)
    return [each.node for each in (*holders, *flow.vertices) if each.node is not None]  # type: ignore[attr-defined]


def _opsets(opsets: list[tuple[str, int]]) -> list[Json]:
    # Of a domain that is imported twice, the last import counts.
    ordered = sorted(opsets, key=lambda opset: "" if opset[0] == "ai.onnx" else opset[0])
    return [{"domain": domain, "version": version} for domain, version in ordered]


def _type(value_type: ValueType) -> Json:
    data: Json = {
        key: value for key, value in value_type._asdict().items() if key in ("dtype", "shape") and value is not None
    }
    if value_type.element is not None:
        data["element"] = _type(value_type.element)
    return (
        _filled(kind=value_type.kind != "tensor" and value_type.kind) | data | _filled(traits=dict(value_type.traits))
    )


def _spread(value: Any, indent: str) -> str:
    """Graphs are spread over lines, and whatever they list takes one line each."""
    inner = indent + " "
    if isinstance(value, list):
        items = [_spread(each, inner) if "body" in each else _line(each) for each in value]
        return "[\n" + ",\n".join(inner + item for item in items) + f"\n{indent}]"
    entries = [
        f'{inner}"{key}": {_spread(item, inner) if key in _SPREAD and item else _line(item)}'
        for key, item in value.items()
    ]
    return "{\n" + ",\n".join(entries) + f"\n{indent}}}"


def _line(value: Any) -> str:
    return json.dumps(value, allow_nan=False).replace("##", "#\\u0023")


STYLE = ModelStyle(lambda model, options: SnapshotPrinter(model).lines(), needs_graph=False)
