"""An ONNX model as the runtime gets it: whole or in part, with its inner values as outputs.

Its large weights are copied to one file, wherever they came from. The runtime maps that file, so it never opens a
path that a model names, and no size of model needs a large message.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any, NamedTuple

import numpy as np

from protodump.base.errors import Unreadable
from protodump.base.progress import progress
from protodump.model import dtypes
from protodump.model.graph import Model
from protodump.model.tensor import Tensor
from protodump.model.types import ValueType
from protodump.readers.protobuf.skeleton import LARGE, Document
from protodump.run.runtimes import onnx_noise

_EXTERNAL, _PAGE = 1, 4096
_DATA_FIELDS = ("raw_data", "float_data", "int32_data", "int64_data", "double_data", "uint64_data", "external_data")
# The runtime refuses a newer version for its number alone. Older ones must list their weights as inputs.
_OLDEST_IR, _NEWEST_IR = 4, 10
_BLOCKED_DOMAIN = "com.microsoft.nchwc"


class Subgraph(NamedTuple):
    content: bytes
    names: dict[str, str]  # of its outputs, to what the model calls them
    inputs: set[str]


class Runnable:
    def __init__(self, model: Model, weights: IO[bytes], weights_name: str, seeds: Mapping[str, int]) -> None:
        """Raises Unreadable for a weight that cannot be had."""
        self._frame = frame = type(model.document.message)()
        frame.CopyFrom(model.document.message)
        frame.ClearField("metadata_props")
        frame.ClearField("training_info")
        if frame.ir_version < 3 and not frame.opset_import:
            frame.opset_import.add(version=1)
        nodes = [node for holder in (frame.graph, *frame.functions) for node in _nodes_in(holder)]
        onnx_noise.plant_seeds(nodes, seeds)
        self.draws = any(map(onnx_noise.draws, nodes))
        for message, may_stay_outside in _tensors_in(frame.graph, nodes):
            _place(message, model.document, weights if may_stay_outside else None, weights_name)
        self._graph = graph = type(frame.graph)()
        graph.CopyFrom(frame.graph)
        frame.ClearField("graph")
        stored = {each.name for each in graph.initializer} if frame.ir_version < _OLDEST_IR else set()
        self._inputs = [each for each in graph.input if each.name not in stored]
        frame.ir_version = min(max(frame.ir_version, _OLDEST_IR), _NEWEST_IR)
        self._nodes = list(graph.node)
        self._reads = [list(_names_read(node)) for node in self._nodes]
        self._makers = {name: at for at, node in enumerate(self._nodes) for name in node.output if name}
        self.outputs = frozenset(each.name for each in graph.output)
        starts = [name for node in self._nodes if onnx_noise.draws(node) for name in node.output]
        # What constants alone give can be as large as the weights, and is not asked for.
        self.varying = self._downstream([*starts, *(each.name for each in self._inputs)]) & self._makers.keys()
        starts = [node.output[0] for node in self._nodes if node.domain == _BLOCKED_DOMAIN and node.output]
        ends = {name for node in self._nodes if node.op_type == "ReorderOutput" for name in node.output}
        self.blocked = frozenset(self._downstream(starts, ends) if starts else ())

    def _downstream(self, starts: Iterable[str], ends: Iterable[str] = ()) -> set[str]:
        users: dict[str, list[int]] = {}
        for at, names in enumerate(self._reads):
            for name in names:
                users.setdefault(name, []).append(at)
        found, pending = set(ends), list(starts)
        while pending:
            if (name := pending.pop()) not in found:
                found.add(name)
                pending += [output for at in users.get(name, ()) for output in self._nodes[at].output if output]
        return found.difference(ends)

    def whole(self, inner_values: Iterable[str]) -> Subgraph:
        message = self._message()
        graph = message.graph
        graph.CopyFrom(self._graph)
        graph.ClearField("input")
        graph.input.extend(self._inputs)
        for name in sorted(set(inner_values) - self.outputs):
            graph.output.add(name=name)
        names = {each.name: each.name for each in graph.output}
        return Subgraph(message.SerializeToString(), names, {each.name for each in graph.input})

    def part(self, wanted: Iterable[str], fed: Mapping[str, ValueType]) -> Subgraph:
        """Whoever reads a fed value gets it from outside. If it is also wanted, its node still makes its own."""
        pending, needed, read = [self._makers[name] for name in wanted if name in self._makers], set[int](), set[str]()
        while pending:
            if (at := pending.pop()) not in needed:
                needed.add(at)
                read.update(self._reads[at])
                pending += [self._makers[name] for name in self._reads[at] if name in self._makers and name not in fed]
        message, names = self._message(), {}
        graph = message.graph
        graph.name = self._graph.name
        for at in sorted(needed):
            graph.node.append(self._nodes[at])
            for port, name in enumerate(self._nodes[at].output):
                own = graph.node[-1].output[port] = f"{name} (own)" if name in fed else name
                if name in self.varying or name in self.outputs:
                    graph.output.add(name=own)
                    names[own] = name
        graph.initializer.extend(each for each in self._graph.initializer if each.name in read)
        graph.sparse_initializer.extend(each for each in self._graph.sparse_initializer if each.values.name in read)
        graph.input.extend(each for each in self._inputs if each.name in read)
        for name in sorted(read & fed.keys() & self._makers.keys()):
            tensor_type = graph.input.add(name=name).type.tensor_type
            tensor_type.elem_type = dtypes.to_number(fed[name].dtype or "")
            tensor_type.shape.SetInParent()
            for size in fed[name].shape or ():
                tensor_type.shape.dim.add(dim_value=size)
        return Subgraph(message.SerializeToString(), names, {each.name for each in graph.input})

    def block_probe(self) -> bytes:
        """A model that shows how many channels the runtime puts in a block."""
        message = type(self._frame)(ir_version=_OLDEST_IR)
        message.opset_import.add(domain=_BLOCKED_DOMAIN, version=1)
        message.graph.node.add(op_type="ReorderInput", domain=_BLOCKED_DOMAIN, input=["x"], output=["y"])
        message.graph.input.add(name="x").type.tensor_type.elem_type = dtypes.to_number("float32")
        message.graph.output.add(name="y")
        content: bytes = message.SerializeToString()
        return content

    def _message(self) -> Any:
        message = type(self._frame)()
        message.CopyFrom(self._frame)
        return message


def _graphs_of(node: Any) -> list[Any]:
    return [graph for each in node.attribute for graph in ([each.g] if each.HasField("g") else each.graphs)]


def _nodes_in(holder: Any) -> Iterator[Any]:
    for node in holder.node:
        yield node
        for graph in _graphs_of(node):
            yield from _nodes_in(graph)


def _names_read(node: Any) -> Iterator[str]:
    yield from filter(None, node.input)
    for graph in _graphs_of(node):
        own = {each.name for each in (*graph.input, *graph.initializer)}.union(*(each.output for each in graph.node))
        read = [*(name for inner in graph.node for name in _names_read(inner)), *(each.name for each in graph.output)]
        yield from (name for name in read if name not in own)


def _tensors_in(main: Any, nodes: list[Any]) -> Iterator[tuple[Any, bool]]:
    """Each with whether the runtime would read it from a file."""
    sparse = []
    for graph in (main, *(graph for node in nodes for graph in _graphs_of(node))):
        yield from ((each, True) for each in graph.initializer)
        sparse += graph.sparse_initializer
    for node in nodes:
        for attribute in node.attribute:
            held = [attribute.t] if attribute.HasField("t") else attribute.tensors
            yield from ((tensor, node.op_type == "Constant") for tensor in held)
            sparse += [attribute.sparse_tensor] if attribute.HasField("sparse_tensor") else attribute.sparse_tensors
    yield from ((part, False) for each in sparse for part in (each.values, each.indices))


def _place(message: Any, document: Document, weights: IO[bytes] | None, weights_name: str) -> None:
    if message.data_location != _EXTERNAL and document.payloads_of(message) is None:
        return
    assert document.read_tensor is not None
    tensor: Tensor = document.read_tensor(message)
    if not tensor.is_numeric():
        raise Unreadable(f"the data of {tensor.name} is not as its dtype and shape say")
    for name in (*_DATA_FIELDS, "data_location"):
        message.ClearField(name)
    if weights is None or tensor.nominal_bytes < LARGE:
        message.raw_data = b"".join(_raw(tensor))
        return
    start = weights.seek(-(-weights.tell() // _PAGE) * _PAGE)
    for chunk in _raw(tensor):
        progress.advance(weights.write(chunk))
    message.data_location = _EXTERNAL
    for key, value in (("location", weights_name), ("offset", start), ("length", weights.tell() - start)):
        message.external_data.add(key=key, value=str(value))


def _raw(tensor: Tensor) -> Iterator[bytes]:
    """Elements narrower than a byte are packed again."""
    bits = dtypes.facts(tensor.dtype).bits
    if not tensor.data:
        return
    for chunk in tensor.data.chunks():
        if bits >= 8:
            yield chunk
        else:
            spread = np.unpackbits(np.frombuffer(chunk, np.uint8)[:, None], axis=1, count=bits, bitorder="little")
            yield np.packbits(spread, bitorder="little").tobytes()
