"""MetaGraphDefs: a graph with its signatures, collections, saver and object graph."""

from collections.abc import Iterator
from typing import Any

import xxhash

from protodump.base.errors import Malformed
from protodump.model.blob import MemoryBlob
from protodump.model.graph import Model, Value
from protodump.model.remainder import Bag, Ref
from protodump.model.text import decode
from protodump.readers.protobuf import wire
from protodump.readers.protobuf.remainders import plain_scalar
from protodump.readers.tensorflow.graphs import GraphDefReader, mention_value, split_port
from protodump.readers.tensorflow.objects import stabilise_saver_constant, stabilised, variable_names
from protodump.readers.tensorflow.tensors import dtype_name, shape_type

_INTERNAL_SIGNATURES = ("__saved_model_init_op", "__saved_model_train_op")
_INFO_NOTES = ("meta_graph_version", "tensorflow_version", "tensorflow_git_version", "stripped_default_attrs")
_MAX_OPAQUE_DEPTH = 16


def read_meta_graph(message: Any, reader: GraphDefReader, model: Model) -> None:
    remainders = reader.remainders
    inputs: list[Value] = []
    outputs: list[Value] = []
    for key in sorted(message.signature_def):
        signature = message.signature_def[key]
        if key in _INTERNAL_SIGNATURES or not signature.outputs:
            model.remainder[f"signature {key}"] = remainders.of(signature)
            if key in _INTERNAL_SIGNATURES:
                continue
        for ports, infos in ((inputs, signature.inputs), (outputs, signature.outputs)):
            for name in sorted(infos):
                for value in _ports(f"{key}/{name}", infos[name], reader):
                    value.signature = key
                    value.optional = ports is inputs and name in signature.defaults
                    if ports is outputs:
                        value.remainder |= remainders.of(signature, ("inputs", "outputs"))
                    ports.append(value)
    reader.read(message.graph_def, model, inputs, outputs)
    modelled = ("meta_info_def", "graph_def", "signature_def", "collection_def", "object_graph_def")
    model.remainder |= remainders.of(message, modelled)
    _read_info(message.meta_info_def, reader, model)
    _read_collections(message.collection_def, reader, model)
    objects = remainders.of(stabilised(message.object_graph_def))
    if objects and model.graph:
        model.notes["object_graph variable names"] = variable_names(message.object_graph_def)
        stabilise_saver_constant(model.graph, split_port(message.saver_def.save_tensor_name)[0])
    # Keyed by generated names, so each goes with its function, whatever that is paired with.
    saved = objects.pop("concrete_functions", {})
    for function in model.functions:
        if function.key in saved:
            function.body.remainder["saved as"] = saved.pop(function.key)
    if objects or saved:
        model.remainder["object_graph"] = objects | ({"concrete_functions": saved} if saved else {})


def _ports(name: str, info: Any, reader: GraphDefReader) -> Iterator[Value]:
    value_type = shape_type(info.tensor_shape, dtype_name(info.dtype))
    which, unknown = info.WhichOneof("encoding"), reader.remainders.unknown_within(info)
    if which == "coo_sparse":
        for part in ("values", "indices", "dense_shape"):
            bound = getattr(info.coo_sparse, f"{part}_tensor_name")
            yield Value(f"{name}.{part}", value_type._replace(kind="sparse"), bound or "(unbound)", dict(unknown))
    elif which == "composite_tensor":
        whole = {"type_spec": reader.remainders.of(info.composite_tensor.type_spec), "type": str(value_type)} | unknown
        parts = [
            value
            for index, component in enumerate(info.composite_tensor.components)
            for value in _ports(f"{name}[{index}]", component, reader)
        ]
        for value in parts or [Value(name, None, "(unbound)")]:
            value.remainder = {**whole, "component": value.remainder}
            yield value
    else:
        yield Value(name, value_type, info.name or "(unbound)", unknown)


def _read_info(info: Any, reader: GraphDefReader, model: Model) -> None:
    rest = reader.remainders.of(info, ("stripped_op_list",))
    model.notes |= {key: rest.pop(key) for key in _INFO_NOTES if key in rest}
    model.notes |= reader.remainders.unknown(info.stripped_op_list, "op list ")
    if "tags" in rest:
        rest["tags"] = Bag(rest["tags"])
    if "function_aliases" in rest:
        rest["function_aliases"] = Bag([Ref("function", key), alias] for key, alias in rest["function_aliases"].items())
    model.remainder |= rest
    for op in info.stripped_op_list.op:
        with_defaults = [each for each in op.attr if each.HasField("default_value")]
        if with_defaults:
            model.op_defaults[op.name] = [
                reader.attributes.one(each.name, each.default_value) for each in with_defaults
            ]
        # The rest of an op's definition documents TensorFlow, not this model.
        definition = op.SerializeToString(deterministic=True)
        model.notes[f"definition of {op.name}"] = xxhash.xxh3_64_hexdigest(definition)


def _read_collections(collections: Any, reader: GraphDefReader, model: Model) -> None:
    names = {node.name for node in model.graph.nodes} if model.graph else set()
    for key in sorted(collections):
        collection = collections[key]
        rest = reader.remainders.of(collection)
        if collection.bytes_list.value:
            rest["bytes_list"]["value"] = [_opaque(each, names, 0) for each in collection.bytes_list.value]
        for index, packed in enumerate(collection.any_list.value):
            rest["any_list"]["value"][index]["value"] = _opaque(packed.value, names, 0)
        model.remainder[f"collection {key}"] = rest


def _opaque(content: bytes, names: set[str], depth: int) -> Any:
    """A serialized message of a schema that is not at hand, with the names of nodes found in it."""
    text = decode(content)
    if split_port(text)[0] in names:
        return mention_value(text)
    if depth > _MAX_OPAQUE_DEPTH or text.isprintable():
        return plain_scalar(content)
    blob, found = MemoryBlob(content), dict[str, list[Any]]()
    try:
        for field in wire.fields(blob):
            inner = wire.payload(blob, field)
            value = (
                _opaque(inner, names, depth + 1)
                if field.wire_type == wire.LENGTH
                else f"{field.wire_type}:{inner.hex()}"
            )
            found.setdefault(str(field.number), []).append(value)
    except Malformed:
        return plain_scalar(content)
    # Below the top, these messages hold maps and sets, which are written in any order.
    return {number: Bag(values) if depth else values for number, values in found.items()}
