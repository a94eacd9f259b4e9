"""SMAUG topologies and params files."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from protodump.base.errors import Malformed, ProtodumpError, Unreadable
from protodump.model.blob import Missing
from protodump.model.graph import Attribute, AttributeKind, Graph, Model, Node, Value
from protodump.model.tensor import Tensor
from protodump.model.types import ValueType
from protodump.readers import decoding
from protodump.readers.detection.detect import detect
from protodump.readers.parsing import parse_request
from protodump.readers.protobuf.remainders import Remainders
from protodump.readers.request import Choices, Request
from protodump.readers.smaug.formats import SMAUG_DIALECT
from protodump.readers.smaug.params import LAYOUT, Params, unpadded
from protodump.readers.smaug.schema import messages
from protodump.sources.source import Source

_DTYPES = {1: "int32", 2: "int64", 3: "float16", 4: "float32", 5: "float64", 6: "bool"}
_FLOAT_FIELD = 2  # FieldDescriptor.TYPE_FLOAT


def read(request: Request) -> Model:
    model = Model(request.format, SMAUG_DIALECT)
    if request.format == "smaug-params":
        _read_params(request, model)
        return model
    document = model.document = parse_request(request, messages()["GraphProto"], LAYOUT)
    _Topology(request, model, Params(document)).read(document.message)
    return model


def _read_params(request: Request, model: Model) -> None:
    document = model.document = parse_request(request, messages()["TensorDataArray"], LAYOUT)
    params = Params(document)
    model.variables = [params.flat(entry) for entry in document.message.data_array]
    model.remainder = params.remainders.unknown(document.message, "params ")


def _find_params(request: Request, model: Model, graph_name: str) -> Source:
    """Neither file names the other, so this goes by habit: the topology's stem, then the graph's name."""
    if request.choices.params is not None:
        return request.choices.params
    source = request.source
    stem = re.sub(r"(_topo)?(\.\w+)?$", "", source.name, count=1)
    names = list(dict.fromkeys(f"{each}_params.pb" for each in (stem, graph_name) if each)) or ["NAME_params.pb"]
    present = set(source.folder.files())
    name = next((each for each in names if each in present), names[0])
    model.side_files.update(names[: names.index(name) + 1] if name in present else names)
    try:
        return Source(name, name, source.folder.side_file(name), source.folder)
    except Unreadable as error:
        raise Unreadable(f"{error}, or name the file with --params") from None


def _enum(message: Any, name: str) -> str:
    number = getattr(message, name)
    named = [each.name for each in message.DESCRIPTOR.fields_by_name[name].enum_type.values if each.number == number]
    return named[0] if named else str(number)


def _type(message: Any) -> ValueType:
    shape = message.shape
    traits = {
        "layout": _enum(shape, "layout"),
        "alignment": str(shape.alignment),
        "format": _enum(message, "data_format"),
    }
    dims = decoding.checked_shape(shape.dims, message.name)
    return ValueType(_DTYPES.get(message.data_type) or _enum(message, "data_type"), dims, traits=tuple(traits.items()))


def _attributes(message: Any) -> Iterator[Attribute]:
    """proto3 hides zeros, so every field of a message that is present counts."""
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if field.message_type is not None:
            if message.HasField(field.name):
                yield from _attributes(value)
        elif field.enum_type is not None:
            if value or field.name != "activation":
                yield Attribute(field.name, AttributeKind.SYMBOL, _enum(message, field.name))
        elif field.is_repeated:
            yield Attribute(field.name, AttributeKind.INTS, value[:])
        else:
            yield Attribute(field.name, AttributeKind.FLOAT if field.type == _FLOAT_FIELD else AttributeKind.INT, value)


class _Topology:
    def __init__(self, request: Request, model: Model, inline: Params) -> None:
        self._request, self._model, self._inline = request, model, inline
        self._remainders: Remainders = inline.remainders
        self._stored: dict[str, Tensor] = {}
        self._used: set[Tensor] = set()
        self._failure = ""

    def read(self, message: Any) -> None:
        graph = self._model.graph = Graph(message.name, remainder=self._remainders.of(message, ("name", "nodes")))
        listed = self._load_params(message)
        counts = Counter(tensor.name for node in message.nodes for tensor in node.output_tensors)
        outputs: dict[str, list[Value]] = {}
        for stored in message.nodes:
            node = Node(stored.name, _enum(stored, "op"), [], [], list(_attributes(stored.params)))
            values = [self._output(stored, port, counts) for port in range(len(stored.output_tensors))]
            node.outputs = [value.name for value in values]
            graph.annotations += values
            outputs.setdefault(stored.name, values)
            graph.nodes.append(node)
        for node, stored in zip(graph.nodes, message.nodes, strict=True):
            self._connect(node, stored, outputs)
        consumed = {name for node in graph.nodes for name in node.inputs}
        ends = [node for node in graph.nodes if node.constant is None and not consumed & set(node.outputs)]
        graph.outputs = [Value(name) for name in sorted(name for node in ends for name in node.outputs)]
        self._model.variables = [tensor for tensor in listed if tensor not in self._used]

    def _load_params(self, message: Any) -> list[Tensor]:
        holder = Model("smaug-params", self._model.dialect)
        try:
            source = _find_params(self._request, self._model, message.name)
            if source.blob is None:
                raise Unreadable(f"{source.label} is a folder; name the params file")
            _read_params(Request(source, "smaug-params", Choices(), detect(source, "smaug-params").text), holder)
        except Malformed as error:
            self._failure = f"{source.label} cannot be read: {error}"
        except ProtodumpError as error:
            self._failure = str(error)
        else:
            self._stored = {tensor.name: tensor for tensor in reversed(holder.variables)}
            self._model.remainder = holder.remainder
            wanted = {tensor.name for node in message.nodes if not node.parents for tensor in node.input_tensors}
            if wanted and not wanted & self._stored.keys():
                self._failure = f"{source.label} holds none of its tensors; name the right file with --params"
        if self._failure:
            self._model.unread["params"] = self._failure
        return [] if self._failure else holder.variables

    def _output(self, message: Any, port: int, counts: Counter[str]) -> Value:
        tensor = message.output_tensors[port]
        value = Value(tensor.name, _type(tensor), remainder=self._tensor_remainder(tensor))
        # Edges go by node, so nothing makes tensor names unique.
        if not tensor.name or counts[tensor.name] > 1:
            value.name, value.notes = f"{message.name}:{port}", {"name": tensor.name}
        return value

    def _tensor_remainder(self, tensor: Any) -> dict[str, Any]:
        rest = self._remainders.of(tensor, ("name", "data_type", "shape", "data_format"))
        return rest | self._remainders.unknown(tensor.shape, "shape ")

    def _connect(self, node: Node, message: Any, outputs: dict[str, list[Value]]) -> None:
        node.remainder = self._remainders.unknown(message) | self._remainders.unknown_within(message.params, "params ")
        ports = message.src_tensors_indices[:]
        if len(ports) > len(message.parents):
            node.remainder["src_tensors_indices"] = ports
        sources: list[Value] = []
        for slot, parent in enumerate(message.parents):
            port, known = ports[slot] if slot < len(ports) else 0, outputs.get(parent, [])
            sources.append(known[port] if 0 <= port < len(known) else Value(f"{parent}:{port}"))
        node.inputs = [source.name for source in sources]
        if node.op == "Data" and not sources and len(message.input_tensors) == len(node.outputs) == 1:
            node.constant = self._weight(message.input_tensors[0])
            node.attributes.append(Attribute("value", AttributeKind.TENSOR, node.constant, is_restated=True))
            sources = [Value(node.constant.name, _type(message.output_tensors[0]))]
        # An input's description repeats its source's. Only where it does not is there more to compare.
        if len(message.input_tensors) != len(sources):
            node.remainder["input tensors"] = len(message.input_tensors)
        for slot, tensor in enumerate(message.input_tensors):
            source = sources[slot] if slot < len(sources) else Value("")
            if _type(tensor) != source.type:
                node.remainder[f"input {slot} type"] = str(_type(tensor))
            if tensor.name != source.notes.get("name", source.name):
                node.notes[f"input {slot} name"] = tensor.name
            node.remainder |= {f"input {slot} {key}": rest for key, rest in self._tensor_remainder(tensor).items()}

    def _weight(self, message: Any) -> Tensor:
        shape = tuple(message.shape.dims)
        tensor = Tensor(message.name, _type(message).dtype or "", shape, None, location="the params file")
        stored = self._stored.get(message.name)
        if self._failure:
            tensor.data = Missing(self._failure)
        elif stored is not None:
            self._used.add(stored)
            tensor.remainder = dict(stored.remainder)
            if stored.data is not None and stored.dtype != tensor.dtype:
                tensor.remainder["stored as"] = stored.dtype
            tensor.data = unpadded(stored, shape, message.shape.alignment, self._inline.scratch)
        return tensor
