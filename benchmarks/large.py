"""Write large models, without ever holding one in memory."""

import random

import numpy as np
import onnx
from onnx import TensorProto, helper

from benchmarks.scrambling import scramble_onnx

_BLOCK = 1 << 22


def _scaling_model():
    ports = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in "xy"]
    graph = helper.make_graph([helper.make_node("Mul", ["x", "w"], ["y"])], "g", ports[:1], ports[1:])
    return helper.make_model(graph)


def _write_values(file, size, last):
    block = np.random.default_rng(0).normal(size=_BLOCK // 4).astype(np.float32)
    for at in range(size // _BLOCK):
        block[-1] = last if at == size // _BLOCK - 1 else at
        file.write(block.tobytes())


def with_external_data(path, size, last):
    """One tensor of `size` bytes, whose last value is given. Returns the side file."""
    model, side = _scaling_model(), path.with_name(path.name + ".data")
    tensor = model.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, dims=[size // 4])
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value=side.name)
    path.write_bytes(model.SerializeToString())
    with open(side, "wb") as file:
        _write_values(file, size, last)
    return side


def _field_header(number, length):
    encoded = bytearray([number << 3 | 2])
    while length >= 0x80:
        encoded.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*encoded, length])


def in_one_file(path, size, last, field):
    """The same tensor in raw_data or float_data. Protobuf itself would refuse to write over 2 GB."""
    model = _scaling_model()
    start = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[size // 4]).SerializeToString()
    start += _field_header(TensorProto.DESCRIPTOR.fields_by_name[field].number, size)
    start = model.graph.SerializeToString() + _field_header(5, len(start) + size) + start
    model.ClearField("graph")
    with open(path, "wb") as file:
        file.write(model.SerializeToString() + _field_header(7, len(start) + size) + start)
        _write_values(file, size, last)


def deep_pair(old_path, new_path, count):
    """A chain of like nodes, and a scrambled copy with one more node in the middle."""
    nodes = [helper.make_node("Relu", [f"v{at}"], [f"v{at + 1}"], name=f"n{at}") for at in range(count)]
    ports = [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["N", 4]) for name in ("v0", f"v{count}")]
    model = helper.make_model(helper.make_graph(nodes, "g", ports[:1], ports[1:]))
    onnx.save(model, old_path)
    middle = model.graph.node[count // 2]
    model.graph.node.append(helper.make_node("Neg", [middle.input[0]], ["extra"], name="extra node"))
    middle.input[0] = "extra"
    onnx.save(scramble_onnx(model, random.Random(0))[0], new_path)


def event_file(path, scalars):
    """A graph, and then a run's losses."""
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.compat.proto.graph_pb2 import GraphDef
    from tensorboard.summary.writer.record_writer import RecordWriter

    with open(path, "wb") as file:
        writer, graph = RecordWriter(file), GraphDef(node=[{"name": "a", "op": "NoOp"}])
        writer.write(Event(wall_time=1, graph_def=graph.SerializeToString()).SerializeToString())
        for step in range(scalars):
            summary = {"value": [{"tag": "train/loss", "simple_value": 1 / (step + 1)}]}
            writer.write(Event(wall_time=step + 2, step=step, summary=summary).SerializeToString())


def text_graph(path, count):
    from google.protobuf import text_format
    from tensorboard.compat.proto.graph_pb2 import GraphDef

    values = np.random.default_rng(0).normal(size=count).astype(np.float32)
    tensor = {"dtype": "DT_FLOAT", "tensor_shape": {"dim": [{"size": count}]}, "tensor_content": values.tobytes()}
    graph = GraphDef(node=[{"name": "w", "op": "Const", "attr": {"value": {"tensor": tensor}}}])
    path.write_text(text_format.MessageToString(graph))
