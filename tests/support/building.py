"""Small models for tests, built with their makers' own classes."""

import numpy as np
import onnx
from google.protobuf import text_format
from onnx import TensorProto, helper, numpy_helper
from tensorboard.compat.proto.graph_pb2 import GraphDef

import protodump


def node(op, inputs, outputs, **attributes):
    return helper.make_node(op, inputs.split(), outputs.split(), **attributes)


def value(name, shape=("N", 4), dtype=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, dtype, shape)


def graph(nodes, inputs=("x",), outputs=("y",), **tensors):
    ports = [[value(each) if isinstance(each, str) else each for each in side] for side in (inputs, outputs)]
    stored = [
        each if isinstance(each, TensorProto) else numpy_helper.from_array(np.asarray(each), name)
        for name, each in tensors.items()
    ]
    return helper.make_graph(nodes, "g", *ports, stored)


def model(nodes, inputs=("x",), outputs=("y",), opset=21, **tensors):
    return helper.make_model(
        graph(nodes, inputs, outputs, **tensors), ir_version=10, opset_imports=[helper.make_opsetid("", opset)]
    )


def weighted(weight, name=""):
    """One weight, in a model that takes any shape."""
    return model([node("Mul", "x w", "y", name=name)], [value("x", None)], [value("y", None)], w=weight)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def save_with_side_file(message, path):
    side = path.with_name(path.name + ".data")
    side.unlink(missing_ok=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(message, path, save_as_external_data=True, location=side.name, size_threshold=0)
    return path


def tf_graph(text):
    return text_format.Parse(text, GraphDef())


def found(old, new, **options):
    """The changes that matter, from the JSON report."""
    changes = protodump.diff(old, new, **options).to_dict()["changes"]
    return [change for change in changes if change["category"] not in ("name", "metadata")]


def only(old, new, **options):
    changes = found(old, new, **options)
    assert len(changes) == 1, changes
    return changes[0]


def verdict(old, new, **options):
    return protodump.diff(old, new, **options).verdict


def ops(changes, kind):
    side = "new" if kind == "added" else "old"
    return sorted(each[side]["op"] for each in changes if (each["subject"], each["kind"]) == ("node", kind))


def constant(tensor):
    return tf_graph(f"""node {{ name: "k" op: "Const" attr {{ key: "value" value {{ tensor {{ {tensor} }} }} }} }}
        node {{ name: "y" op: "Identity" input: "k" }}""")


def branching(inner_order, alpha=1.0):
    branch = graph([node("Elu", "p", "e", alpha=alpha), node("Sub", inner_order, "z")], (), ("z",))
    other = graph([node("Identity", "x", "k")], (), ("k",))
    nodes = [
        node("Relu", "x", "p"),
        node("Relu", "x", "q"),
        node("If", "c", "y", name="if", then_branch=branch, else_branch=other),
    ]
    return model(nodes, ["x", value("c", (), TensorProto.BOOL)])
