"""ONNX tensors, sequences and optionals on their own, as test data is stored."""

from typing import Any

from protodump.model.graph import Model
from protodump.model.text import decode
from protodump.readers.onnx import library
from protodump.readers.onnx.formats import ONNX_DIALECT
from protodump.readers.onnx.graphs import GraphReader
from protodump.readers.onnx.tensors import LAYOUT
from protodump.readers.parsing import parse_request
from protodump.readers.request import Request


def read(request: Request) -> Model:
    if request.format == "onnx-tensor":
        message_class = library.schema().TensorProto
    else:
        from onnx import OptionalProto, SequenceProto

        message_class = SequenceProto if request.format == "onnx-sequence" else OptionalProto
    document = parse_request(request, message_class, LAYOUT)
    reader = GraphReader(document, request.source.folder)
    model = Model(request.format, ONNX_DIALECT, side_files=reader.tensors.side_files, document=document)
    if request.format == "onnx-tensor":
        model.variables = [reader.tensors.dense(document.message)]
    else:
        _gather(document.message, "value", reader, model)
    model.used_bytes = reader.tensors.spans.used_bytes()
    return model


def _gather(message: Any, path: str, reader: GraphReader, model: Model) -> None:
    """Tensors are named by their place, since their order is what a sequence means."""
    kind = message.DESCRIPTOR.name
    if kind in ("TensorProto", "SparseTensorProto"):
        tensor = (reader.tensors.dense if kind == "TensorProto" else reader.tensors.sparse)(message)
        if tensor.name:
            tensor.notes["name"] = tensor.name
        tensor.name = path
        model.variables.append(tensor)
        return
    held = [(field, value) for field, value in message.ListFields() if field.message_type is not None]
    rest = reader.remainders.of(message, {"name", *(field.name for field, _ in held)})
    model.remainder[path] = {"kind": kind.removesuffix("Proto").lower(), **rest}
    if message.name:
        model.notes[f"{path} name"] = decode(message.name)
    for field, value in held:
        step = path if len(held) == 1 else f"{path}.{field.name}"
        for index, item in enumerate(value if field.is_repeated else [value]):
            _gather(item, f"{step}[{index}]", reader, model)
