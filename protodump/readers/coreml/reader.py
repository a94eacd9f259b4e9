"""A Core ML file or package as a model."""

import posixpath
from functools import partial
from typing import Any

from protodump.base.errors import Malformed, Unreadable
from protodump.model.categories import Category
from protodump.model.graph import Attribute, AttributeKind, Graph, Model, Node
from protodump.readers import zips
from protodump.readers.coreml import features, schema, trees
from protodump.readers.coreml.context import Context
from protodump.readers.coreml.formats import COREML_DIALECT
from protodump.readers.coreml.layer_weights import read_weight
from protodump.readers.coreml.network import read_network
from protodump.readers.coreml.package import Package, open_package
from protodump.readers.coreml.program import read_program
from protodump.readers.format import ZIP
from protodump.readers.parsing import parse_request
from protodump.readers.protobuf import skeleton
from protodump.readers.protobuf.wire import Truncated
from protodump.readers.request import Request


def read(request: Request) -> Model:
    blob = request.source.blob
    if blob is not None and blob.head(len(ZIP)) == ZIP:
        try:
            model = _read(request, open_package(request.source))
        except Unreadable as error:
            raise Malformed(str(error).removeprefix(f"{request.source.label} cannot be read: ")) from None
        model.used_bytes.append(zips.used_bytes(blob))
        return model
    return _read(request, open_package(request.source) if blob is None else None)


def _read(request: Request, package: Package | None) -> Model:
    if package:
        document = skeleton.parse(package.blob, schema.model_class(), schema.LAYOUT)
    else:
        document = parse_request(request, schema.model_class(), schema.LAYOUT)
    if not (document.message.WhichOneof("Type") or document.unknown_fields(document.message)):
        raise Truncated("it describes a model and does not hold one")
    model = Model("coreml", COREML_DIALECT, document=document)
    if package:
        context = Context(model, document, package.source.folder, posixpath.dirname(package.root))
    else:
        context = Context(model, document, request.source.folder, "")
    document.read_tensor = partial(read_weight, context)
    model.graph, model.versions = _graph(context, document.message)
    model.remainder, model.notes = features.metadata(document.message.description.metadata, context.remainders)
    if package:
        package.add_to(model)
    return model


def _graph(context: Context, message: Any) -> tuple[Graph, dict[str, int]]:
    """Of a Model, without its metadata."""
    remainders, kind = context.remainders, message.WhichOneof("Type") or ""
    interfaces, versions = features.interfaces(message.description, remainders), dict[str, int]()
    if kind == "mlProgram":
        graph, versions = read_program(context, message.mlProgram, interfaces)
    else:
        graph = interfaces.pop("").as_graph()
        if interfaces:
            graph.remainder["functions"] = [remainders.of(function) for function in message.description.functions]
        if kind.startswith("neuralNetwork"):
            read_network(context, getattr(message, kind), graph)
        elif kind.startswith("pipeline"):
            _read_pipeline(context, getattr(message, kind), graph)
        elif kind:
            graph.nodes.append(_lone_node(context, kind, getattr(message, kind), graph))
    # Variants of these differ in what is made of their outputs.
    if kind.endswith(("Classifier", "Regressor")):
        graph.remainder["model type"] = kind
    graph.remainder |= remainders.of(message, ("specificationVersion", "description", kind))
    return graph, {"specification version": message.specificationVersion} | versions


def _lone_node(context: Context, kind: str, message: Any, graph: Graph) -> Node:
    """A model that is neither a network nor a program is one node."""
    node = Node(kind, kind, [each.name for each in graph.inputs], [each.name for each in graph.outputs])
    node.remainder = context.remainders.of(message)
    if nodes := node.remainder.get("treeEnsemble", {}).pop("nodes", None):
        node.attributes.append(trees.as_attribute(nodes))
    return node


def _read_pipeline(context: Context, message: Any, graph: Graph) -> None:
    if hasattr(message, "pipeline"):
        graph.remainder |= context.remainders.unknown(message, "pipeline holder.")
        message = message.pipeline
    names = list(message.names)
    graph.nodes += [
        _stage(context, each, names[at] if at < len(names) else "") for at, each in enumerate(message.models)
    ]
    graph.remainder |= context.remainders.unknown(message, "pipeline.")
    if len(names) > len(message.models):
        graph.notes["spare names"] = names[len(message.models) :]


def _stage(context: Context, message: Any, name: str) -> Node:
    """A node that holds the graph of one model of a pipeline."""
    inner, versions = _graph(context, message)
    inputs, outputs = ([each.name for each in side] for side in (inner.inputs, inner.outputs))
    node = Node(name, message.WhichOneof("Type") or "model", inputs, outputs)
    node.remainder, node.notes = features.metadata(message.description.metadata, context.remainders)
    node.attributes = [Attribute(key, AttributeKind.INT, each, Category.VERSION) for key, each in versions.items()]
    node.attributes.append(Attribute("model", AttributeKind.GRAPH, inner))
    if optional := [at for at, each in enumerate(inner.inputs) if each.optional]:
        node.attributes.append(Attribute("optional inputs", AttributeKind.INTS, optional))
    return node
