"""ONNX models and lone graphs."""

import re
from dataclasses import replace

from protodump.base.errors import Malformed
from protodump.base.guards import Failure
from protodump.base.isolation import Isolated
from protodump.model.blob import MemoryBlob
from protodump.model.graph import Model
from protodump.model.remainder import PROPERTY_PREFIX
from protodump.model.text import decode
from protodump.readers.onnx import library
from protodump.readers.onnx.formats import ONNX_DIALECT
from protodump.readers.onnx.graphs import GraphReader, function_key
from protodump.readers.onnx.recognition import is_own_syntax
from protodump.readers.onnx.tensors import LAYOUT
from protodump.readers.parsing import parse_request
from protodump.readers.protobuf import skeleton, text_forms
from protodump.readers.request import Request

_MANY_NODES = 10_000
_NOTES = ("producer_name", "producer_version", "doc_string")
_MODELLED = {"ir_version", "opset_import", "graph", "functions", "metadata_props", *_NOTES}


def read(request: Request) -> Model:
    schema = library.schema()
    message_class = schema.GraphProto if request.format == "onnx-graph" else schema.ModelProto
    if request.outline and is_own_syntax(request.outline):
        document = skeleton.parse(MemoryBlob(_parse_syntax(request)), message_class, LAYOUT)
    else:
        document = parse_request(request, message_class, LAYOUT)
    message, reader = document.message, GraphReader(document, request.source.folder)
    model = Model(request.format, ONNX_DIALECT, side_files=reader.tensors.side_files, document=document)
    if request.format == "onnx-graph":
        model.graph = reader.graph(message)
        model.used_bytes = reader.tensors.spans.used_bytes()
        return model
    if message.ir_version >= 3 and not message.opset_import:
        request.warnings.append("it imports no opset, which ONNX requires; it may be truncated")
    reader.function_keys = {
        function_key(decode(each.domain), decode(each.name), decode(each.overload)) for each in message.functions
    }
    model.graph = reader.graph(message.graph) if message.HasField("graph") else None
    model.functions = [reader.function(each) for each in message.functions]
    reader.forget_names()
    if len(message.graph.node) > _MANY_NODES:
        document.set_aside()
    model.versions = {"IR version": message.ir_version}
    model.remainder = reader.remainders.of(message, _MODELLED)
    model.remainder |= reader.remainders.entries(message.metadata_props, PROPERTY_PREFIX)
    model.opsets = reader.opsets(message, model.remainder)
    if len({domain for domain, _ in model.opsets}) < len(model.opsets):
        model.earlier_readings.append((2, lambda seen: (replace(seen, opsets=sorted(seen.opsets)), [])))
    model.notes = {name: decode(getattr(message, name)) for name in _NOTES if getattr(message, name)}
    model.used_bytes = reader.tensors.spans.used_bytes()
    return model


def _parse_syntax(request: Request) -> bytes:
    text = text_forms.checked(request.text)
    outcome = Isolated(_run_parser, lambda: (text, request.format == "onnx-graph")).result()
    if isinstance(outcome, Failure):
        raise Malformed(f"onnx's parser failed on this text: {outcome.reason}")
    succeeded, complaint, content = outcome
    if not succeeded:
        cause = decode(complaint).strip()
        place = re.search(r"line: (\d+) column: (\d+)", cause)
        line, column = (int(place[1]), int(place[2])) if place else (None, None)
        raise text_forms.SyntaxFault(line, column, cause.rpartition("\n")[2])
    return content


def _run_parser(text: str, is_lone_graph: bool) -> tuple[bool, bytes, bytes]:
    parser = library.native().parser
    succeeded, complaint, content = (parser.parse_graph if is_lone_graph else parser.parse_model)(text)
    return succeeded, complaint, content
