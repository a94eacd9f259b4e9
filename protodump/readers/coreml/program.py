"""An ML Program. Callers can run each of its functions, so all of them make up one graph."""

import re
from typing import Any

from protodump.base.naming import Namer
from protodump.model.blob import Blob
from protodump.model.graph import Function, Graph, Value
from protodump.model.remainder import Remainder
from protodump.readers.coreml.blocks import BlockReader
from protodump.readers.coreml.context import Context
from protodump.readers.coreml.features import Interface
from protodump.readers.coreml.program_values import read_plain

_USUAL_FUNCTION = "main"


def read_program(context: Context, program: Any, interfaces: dict[str, Interface]) -> tuple[Graph, dict[str, int]]:
    """The graph and its versions. `interfaces` is by function, with no name for a model that describes only one."""
    graph, versions, namer = Graph(), {"program version": program.version}, Namer()
    unclaimed = dict(interfaces)
    stored: set[Blob | None] = set()
    for name in sorted(program.functions, key=lambda each: (each != _USUAL_FUNCTION, each)):
        function, is_usual = program.functions[name], name == _USUAL_FUNCTION
        prefix = "" if is_usual else f"{name}/"
        interface = unclaimed.pop(name, None) or (unclaimed.pop("", None) if is_usual else None)
        own = _function_graph(context, function, BlockReader(context, namer), prefix, interface)
        for port in (*own.inputs, *own.outputs):
            port.signature = name
        _note_shared(own, stored)
        _merge(graph, own, prefix)
        if number := re.fullmatch(r"CoreML([1-9][0-9]{0,8})", function.opset):
            versions[f"{prefix}opset"] = int(number[1])
        else:
            graph.remainder[f"{prefix}opset"] = function.opset
        for opset in sorted(function.block_specializations.keys() - {function.opset}):
            reader = BlockReader(context, Namer())
            inputs = [reader.value(each) for each in function.inputs]
            body = reader.read(function.block_specializations[opset])
            body.name, body.inputs = context.function_names.unique(f"{name} for {opset}"), inputs + body.inputs
            context.model.functions.append(Function(body.name, body))
    for name, interface in unclaimed.items():
        prefix = f"{name}/" if name else ""
        _merge(graph, interface.as_graph(prefix), prefix)
        if name:
            graph.remainder[f"function {name}"] = "described, and not in the program"
    for key, message in program.attributes.items():
        (graph.notes if key == "buildInfo" else graph.remainder)[key] = read_plain(context, message)
    if program.docString:
        graph.notes["doc_string"] = program.docString
    graph.remainder |= context.remainders.unknown(program, "program.")
    return graph, versions


def _function_graph(
    context: Context, function: Any, reader: BlockReader, prefix: str, interface: Interface | None
) -> Graph:
    for argument in function.inputs:
        reader.name(argument.name, prefix)
    declared = {each.name: reader.value(each) for each in function.inputs}
    has_block = function.opset in function.block_specializations
    block = function.block_specializations[function.opset] if has_block else None
    graph = reader.read(block) if block is not None else Graph()
    results = dict(zip(block.outputs, graph.outputs, strict=True)) if block is not None else {}
    graph.remainder |= reader.attributes(function, "function.") | context.remainders.unknown(function, "function.")
    if graph.inputs:
        graph.remainder["block inputs"] = [_described(value) for value in graph.inputs]
    # The description says what callers see, and the function what its ops do.
    graph.annotations += declared.values()
    described = (interface or Interface([], [], {})).as_graph(prefix)
    graph.inputs, graph.outputs = described.inputs, described.outputs
    graph.remainder |= described.remainder
    for port in graph.outputs:
        inner = reader.name(port.name.removeprefix(prefix))
        port.binds = inner if inner != port.name else None
    for side, ports, own in (("inputs", graph.inputs, declared), ("outputs", graph.outputs, results)):
        names = {each.name.removeprefix(prefix) for each in ports}
        if interface and names != own.keys():
            graph.remainder[f"{side} of the function"] = sorted(own)
        for name in own:
            if name not in names:
                inner = own[name].name
                ports.append(Value(prefix + name, own[name].type, inner if inner != prefix + name else None))
    return graph


def _described(value: Value) -> Remainder:
    return {"name": value.name, "type": str(value.type)} | value.remainder


def _note_shared(graph: Graph, stored: set[Blob | None]) -> None:
    """Functions that were merged into one model store each weight once."""
    tensors = [
        each for inner in graph.walk() for each in (*inner.initializers, *(node.constant for node in inner.nodes))
    ]
    places = {tensor: tensor.data for tensor in tensors if tensor and tensor.location}
    for tensor, place in places.items():
        tensor.is_shared = place in stored
    stored.update(places.values())


def _merge(graph: Graph, part: Graph, prefix: str) -> None:
    graph.inputs += part.inputs
    graph.outputs += part.outputs
    graph.nodes += part.nodes
    graph.initializers += part.initializers
    graph.annotations += part.annotations
    graph.remainder |= {prefix + key: each for key, each in part.remainder.items()}
