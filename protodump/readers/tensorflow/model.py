"""GraphDefs, MetaGraphDefs, SavedModels and lone tensors."""

import posixpath
from dataclasses import replace
from functools import partial
from typing import Any

from protodump.base.errors import Malformed, ProtodumpError, Unreadable
from protodump.model.blob import Lazy
from protodump.model.graph import Model
from protodump.model.tensor import Tensor
from protodump.readers.parsing import parse_request
from protodump.readers.protobuf.skeleton import Document
from protodump.readers.request import Request
from protodump.readers.tensorflow.first_reading import add_to_reading
from protodump.readers.tensorflow.formats import KERAS_METADATA, TENSORFLOW_DIALECT
from protodump.readers.tensorflow.graphs import GraphDefReader
from protodump.readers.tensorflow.recognition import is_table
from protodump.readers.tensorflow.tensors import LAYOUT
from protodump.sources.source import Folder

_VARIABLE_OPS = ("Variable", "VariableV2", "VarHandleOp")
_VARIABLES = "variables/variables"


def message_class(format_name: str) -> Any:
    """Each schema is imported only for its own format: the meta graph's is much the largest."""
    if format_name == "tf-tensor":
        from tensorboard.compat.proto.tensor_pb2 import TensorProto

        return TensorProto
    if format_name == "tf-graph":
        from tensorboard.compat.proto.graph_pb2 import GraphDef

        return GraphDef
    from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef

    from protodump.readers.tensorflow.schema import messages

    return MetaGraphDef if format_name == "tf-meta-graph" else messages()["SavedModel"]


def read(request: Request) -> Model:
    document = parse_request(request, message_class(request.format), LAYOUT)
    if request.format == "tf-saved-model":
        return _read_saved_model(request, document)
    model = from_document(request.format, document)
    prefix = request.source.name.removesuffix(".meta")
    if request.format == "tf-meta-graph" and prefix != request.source.name:
        model.side_files.add(f"{prefix}.index")
        if f"{prefix}.index" in request.source.folder.files():
            _add_variables(request, model, prefix, f"{prefix}.index")
        elif _is_v1_checkpoint(request.source.folder, prefix):
            _add_variables(request, model, prefix, prefix)
    return model


def from_document(format_name: str, document: Document, message: Any = None) -> Model:
    message = document.message if message is None else message
    model, reader = Model(format_name, TENSORFLOW_DIALECT, document=document), GraphDefReader(document)
    kind = message.DESCRIPTOR.name
    if kind == "TensorProto":
        model.variables = [reader.tensors.read(message)]
    elif kind == "GraphDef":
        reader.read(message, model, [], [])
    else:
        from protodump.readers.tensorflow.meta_graph import read_meta_graph

        read_meta_graph(message, reader, model)
        if message is not document.message:
            model.remainder |= reader.remainders.unknown(document.message, "saved model ")
    return model


def _read_saved_model(request: Request, document: Document) -> Model:
    graphs, folder = list(document.message.meta_graphs), request.source.folder
    chosen = _choose(request, graphs)
    model = from_document(request.format, document, chosen)
    model.versions["SavedModel schema"] = document.message.saved_model_schema_version
    if request.choices.tags is None:
        # Without a choice, a change in another meta graph must not pass for "same".
        others = GraphDefReader(document).remainders
        for other in graphs:
            if other is not chosen:
                model.remainder[f"meta graph tagged {_tags(other)}"] = others.of(other)
    has_variables = any(node.op in _VARIABLE_OPS for node in model.nodes())
    if has_variables or folder.files("variables"):
        _add_variables(request, model, _VARIABLES, f"{_VARIABLES}.index")
    named = {posixpath.basename(each.filename) for each in chosen.asset_file_def}
    assets = [f"assets/{name}" for name in sorted({*named, *folder.files("assets", deep=True)})]
    for path in (*assets, *(f"assets.extra/{name}" for name in folder.files("assets.extra", deep=True))):
        if not posixpath.basename(path).startswith("."):
            model.side_files.add(path)
            model.remainder[path] = Tensor("", "file", (), Lazy(partial(folder.side_file, path)), path)
    add_to_reading(model, {}, "assets.extra")
    if KERAS_METADATA in folder.files():
        _note_keras_metadata(folder, model)
    return model


def _note_keras_metadata(folder: Folder, model: Model) -> None:
    """It repeats the graph in Keras's terms, with generated names and a version."""
    model.side_files.add(KERAS_METADATA)
    model.notes[KERAS_METADATA] = Tensor(
        "", "file", (), Lazy(partial(folder.side_file, KERAS_METADATA)), KERAS_METADATA
    )

    def without_it(seen: Model) -> tuple[Model, list[str]]:
        return replace(seen, notes={key: note for key, note in seen.notes.items() if key != KERAS_METADATA}), []

    model.earlier_readings.append((3, without_it))


def _tags(graph: Any) -> str:
    return ",".join(sorted(graph.meta_info_def.tags))


def _choose(request: Request, graphs: list[Any]) -> Any:
    if not graphs:
        raise Malformed("it is a SavedModel with no meta graph")
    known, wanted = " or ".join(repr(_tags(each)) for each in graphs), request.choices.tags
    if wanted is not None:
        for graph in graphs:
            if set(graph.meta_info_def.tags) == set(wanted.replace(",", " ").split()):
                return graph
        raise ProtodumpError(f"{request.source.label} has no meta graph tagged {wanted!r}; give --tags {known}")
    chosen = next((each for each in graphs if _tags(each) == "serve"), graphs[0])
    if len(graphs) > 1:
        request.warnings.append(
            f"it has {len(graphs)} meta graphs; using {_tags(chosen)!r}. Choose with --tags {known}"
        )
    return chosen


def _is_v1_checkpoint(folder: Folder, name: str) -> bool:
    try:
        return name in folder.files() and is_table(folder.side_file(name))
    except Unreadable:
        # Reading it will say why.
        return True


def _add_variables(request: Request, model: Model, prefix: str, index: str) -> None:
    from protodump.readers.tensorflow.checkpoint import read_bundle

    folder = request.source.folder
    model.side_files.add(index)
    try:
        read_bundle(folder.side_file(index), folder, prefix, model)
    except Unreadable as error:
        model.unread["variables"] = str(error)
    except Malformed as error:
        model.unread["variables"] = f"{index} cannot be read: {error}"
