"""A TFLite file as a model. The subgraphs that callers can run make up its graph, and the others are functions."""

from typing import Any, NamedTuple

from protodump.base.errors import Malformed
from protodump.base.naming import Namer
from protodump.model.blob import Blob
from protodump.model.graph import Function, Graph, Model, Value
from protodump.model.remainder import Ref
from protodump.readers.decoding import Budget
from protodump.readers.request import Request
from protodump.readers.tflite import metadata
from protodump.readers.tflite.buffers import Buffers, entry
from protodump.readers.tflite.formats import IDENTIFIER, IDENTIFIER_AT, TFLITE_DIALECT
from protodump.readers.tflite.subgraphs import NodeReader, Subgraph, op_code
from protodump.readers.tflite.tables import Flatbuffer, Table
from protodump.readers.tflite.tensors import SubgraphTensor

_USUAL_KEY = "serving_default"


class _Signature(NamedTuple):
    key: str
    inputs: list[tuple[str, SubgraphTensor]]
    outputs: list[tuple[str, SubgraphTensor]]


def read(request: Request) -> Model:
    if request.blob.read(IDENTIFIER_AT, len(IDENTIFIER)) != IDENTIFIER:
        raise Malformed(f"it lacks {IDENTIFIER.decode()}, which a TFLite model has at byte {IDENTIFIER_AT}")
    file, model, budget = Flatbuffer(request.blob), Model("tflite", TFLITE_DIALECT), Budget()
    root = file.root("Model")
    buffers = Buffers(file, root, request.source.folder, model)
    subgraphs = [
        Subgraph(table, [SubgraphTensor(each, buffers, budget) for each in table.take_list("tensors")])
        for table in root.take_list("subgraphs")
    ]
    if not subgraphs:
        raise Malformed("it has no subgraph")
    signatures = _signatures(root, subgraphs, model)
    _read_subgraphs(file, root, model, subgraphs, signatures)
    model.versions["schema version"] = root.take("version", 0)
    metadata.read_metadata(root, buffers, model)
    buffers.note_unused()
    model.remainder |= root.rest() | metadata.appended_files(file, model)
    model.used_bytes += [file.used_bytes(), *buffers.side_files.used_bytes()]
    return model


def _signatures(root: Table, subgraphs: list[Subgraph], model: Model) -> dict[Subgraph, list[_Signature]]:
    """For each subgraph that callers can run. They can run the first without a signature, which is listed first."""
    found: dict[Subgraph, list[_Signature]] = {subgraphs[0]: []}
    namer = Namer()
    for table in sorted(root.take_list("signature_defs"), key=lambda each: each.values.get("signature_key", "")):
        key = namer.unique(table.take("signature_key", ""))
        subgraph = entry(subgraphs, table.take("subgraph_index", 0), "subgraph")
        signature = _Signature(key, [], [])
        for side, ports in (("inputs", signature.inputs), ("outputs", signature.outputs)):
            for tensor_map in table.take_list(side):
                ports.append((tensor_map.take("name", ""), subgraph.tensor(tensor_map.take("tensor_index", 0))))
                model.remainder |= tensor_map.rest(f"signature {key} {side} {ports[-1][0]} ")
        model.remainder |= table.rest(f"signature {key} ")
        found.setdefault(subgraph, []).append(signature)
    return found


def _read_subgraphs(
    file: Flatbuffer, root: Table, model: Model, subgraphs: list[Subgraph], signatures: dict[Subgraph, list[_Signature]]
) -> None:
    namer = Namer()
    keys = {each: namer.unique(each.name or "subgraph") for each in subgraphs if each not in signatures}

    def mention(index: int) -> Any:
        callee = entry(subgraphs, index, "subgraph")
        if callee in keys:
            return Ref("function", keys[callee])
        return f"signature {signatures[callee][0].key}" if signatures[callee] else "the first subgraph"

    nodes = NodeReader(file, [op_code(each) for each in root.take_list("operator_codes")], model, mention)
    model.graph = _main_graph(signatures, nodes, model)
    for subgraph, key in keys.items():
        own_names = Namer()
        _name_ports(subgraph, own_names, {})
        body = Graph(key, inputs=[each.value(with_scaling=True) for each in subgraph.inputs])
        body.outputs = [Value(each.name, each.type) for each in subgraph.outputs]
        subgraph.add_to(body, nodes, own_names)
        model.functions.append(Function(key, body))


def _main_graph(signatures: dict[Subgraph, list[_Signature]], nodes: NodeReader, model: Model) -> Graph:
    graph, namer, stored = Graph(next(iter(signatures)).name), Namer(), set[Blob | None]()
    for at, (subgraph, own) in enumerate(signatures.items()):
        first = own[0] if own else _Signature("", [], [])
        prefix = f"{first.key}/" if own and first.key != _USUAL_KEY else ""
        inputs, outputs = ({tensor: prefix + name for name, tensor in ports} for ports in first[1:])
        _name_ports(subgraph, namer, {each: inputs[each] for each in subgraph.inputs if each in inputs})
        graph.inputs += [_port(each, each.name, first.key) for each in subgraph.inputs]
        graph.outputs += [_port(each, outputs.get(each, each.name), first.key) for each in subgraph.outputs]
        for own_signature in own:
            _add_unusual(model, own_signature, subgraph, is_first=own_signature is first)
        known = len(graph.initializers)
        subgraph.add_to(graph, nodes, namer, f"signature {first.key} " if at else "")
        if at:
            graph.notes[f"subgraph of signature {first.key}"] = subgraph.name
        buffers = {each.name: each.buffer for each in subgraph.tensors}
        for tensor in graph.initializers[known:]:
            tensor.is_shared = buffers[tensor.name] in stored
        stored.update(buffers.values())
    return graph


def _name_ports(subgraph: Subgraph, namer: Namer, fed_as: dict[SubgraphTensor, str]) -> None:
    """Callers go by these names, so they are given first."""
    for port in dict.fromkeys((*subgraph.inputs, *subgraph.outputs)):
        port.call(namer.unique(fed_as.get(port) or port.written_name or "tensor_0"))


def _port(tensor: SubgraphTensor, name: str, signature: str) -> Value:
    value = tensor.value(with_scaling=True)
    value.name, value.signature = name, signature
    value.binds = tensor.name if name != tensor.name else None
    return value


def _add_unusual(model: Model, signature: _Signature, subgraph: Subgraph, is_first: bool) -> None:
    """A signature that does more than give each of its subgraph's inputs and outputs one name."""
    sides = ("inputs", signature.inputs, subgraph.inputs), ("outputs", signature.outputs, subgraph.outputs)
    for side, ports, own in sides:
        tensors = {tensor for _, tensor in ports}
        if not is_first or tensors != set(own) or not len(ports) == len(tensors) == len({name for name, _ in ports}):
            named = sorted(ports, key=lambda port: port[0])
            model.remainder[f"signature {signature.key} {side}"] = [[name, Ref("value", t.name)] for name, t in named]
