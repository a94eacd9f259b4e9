"""The graph of Python objects that TensorFlow 2 stores three times: in the model, the checkpoint and a constant."""

from typing import Any

from google.protobuf.message import DecodeError
from tensorboard.compat.proto.trackable_object_graph_pb2 import TrackableObjectGraph

from protodump.model.blob import MemoryBlob
from protodump.model.graph import Graph
from protodump.model.tensor import pack_strings

# Keras fills this list from a set, so its order differs from one export of a model to the next.
_UNORDERED = "_all_variables"


def stabilised(message: Any) -> Any:
    """A copy of a SavedObjectGraph or a TrackableObjectGraph, without what differs between two builds of a model."""
    copy = type(message)()
    copy.CopyFrom(message)
    if not copy.nodes:
        return copy
    for child in copy.nodes[0].children:
        if child.local_name == _UNORDERED and 0 < child.node_id < len(copy.nodes):
            members = copy.nodes[child.node_id].children
            for member, node_id in zip(members, sorted(each.node_id for each in members), strict=True):
                member.node_id = node_id
    # Variables are found by their place among the objects. Their names are Keras's counters: dense, dense_1.
    for node in copy.nodes:
        for stored in getattr(node, "attributes", ()):
            stored.ClearField("full_name")
        if hasattr(node, "variable") and node.HasField("variable"):
            node.variable.ClearField("name")
    return copy


def variable_names(message: Any) -> list[str]:
    return [node.variable.name for node in message.nodes if node.HasField("variable")]


def stabilise_saver_constant(graph: Graph, saver: str) -> None:
    """The saver is fed the object graph as a string, to write into each checkpoint."""
    fed = {name for node in graph.nodes if node.name == saver for name in node.inputs}
    for node in graph.nodes:
        tensor = node.constant
        if node.name not in fed or tensor is None or tensor.dtype != "string" or tensor.shape:
            continue
        try:
            stored = TrackableObjectGraph.FromString(b"".join(tensor.strings()))
        except DecodeError:
            continue
        if (stable := stabilised(stored)) != stored:
            tensor.notes["object graph as stored"] = tensor.digest()
            tensor.data, tensor.known_digest = MemoryBlob(pack_strings([stable.SerializeToString()])), None
