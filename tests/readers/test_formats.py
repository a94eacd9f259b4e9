"""Each format and each style of dump, on small files that their makers' libraries wrote. fixtures/ has the scripts."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from google.protobuf import text_format
from onnx import numpy_helper
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef
from tensorboard.summary.writer.record_writer import RecordWriter

import protodump
from benchmarks.inputs import ROOT
from protodump.readers.smaug.schema import messages as smaug_messages
from tests.support.building import found, model, node, only, value, verdict
from tests.support.running import BEFORE, PYTORCH, TENSORFLOW, cli, strict_json
from tests.support.schemas import SCHEMAS

WEIGHT = np.arange(12, dtype=np.float32).reshape(3, 4) / 8

TYPE = "data_type: Float32 shape { dims: [3, 4] layout: NC } data_format: Uncompressed"
TOPOLOGY = f"""name: "net"
nodes {{ name: "data" op: Data input_tensors {{ name: "w" {TYPE} }} output_tensors {{ name: "a" {TYPE} }} }}
nodes {{ name: "relu" op: ReLU parents: "data" src_tensors_indices: 0
  input_tensors {{ name: "a" {TYPE} }} output_tensors {{ name: "y" {TYPE} }} }}"""

# Each holds WEIGHT, under this name.
FILES = {
    "onnx": ("m.onnx", "w"),
    "onnx-graph": ("graph.onnx.pb", "w"),
    "onnx-tensor": ("tensor.onnx.pb", "w"),
    "onnx-sequence": ("sequence.onnx.pb", "value[0]"),
    "tf-graph": ("frozen.pb", "w"),
    "tf-graph as text": ("frozen.pbtxt", "w"),
    "tf-meta-graph": ("model.meta", "w"),
    "tf-saved-model": ("saved", "w"),
    "tf-checkpoint": ("model", "w"),
    "tf-tensor": ("tensor.pb", ""),
    "tfevents": ("run", "w"),
    "smaug": ("net_topo.pbtxt", "w"),
    "coreml network": ("m.mlmodel", "w"),
    "coreml program": ("m.mlpackage", "w"),
    "tflite": ("m.tflite", "w"),
}


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    top = tmp_path_factory.mktemp("formats")
    for side, nudge in (("before", 0), ("after", 0.5)):
        folder, values = Path(shutil.copytree(TENSORFLOW / side, top / side)), WEIGHT.copy()
        values[1, 2] += nudge
        message = model([node("MatMul", "x w", "y")], [value("x", ["N", 3])], w=values)
        protos = {
            "m.onnx": message,
            "graph.onnx.pb": message.graph,
            "tensor.onnx.pb": message.graph.initializer[0],
            "sequence.onnx.pb": numpy_helper.from_list([values], "s"),
            "net_params.pb": smaug_messages()["TensorDataArray"](data_array=[{"name": "w", "float_data": values.flat}]),
        }
        for name, proto in protos.items():
            (folder / name).write_bytes(proto.SerializeToString())
        (folder / "net_topo.pbtxt").write_text(TOPOLOGY)
        shutil.copytree(ROOT / f"fixtures/coreml/{side}.mlpackage", folder / "m.mlpackage")
        shutil.copy(ROOT / f"fixtures/coreml/{side}.mlmodel", folder / "m.mlmodel")
        shutil.copy(ROOT / f"fixtures/tflite/{side}.tflite", folder / "m.tflite")
        (folder / "run").mkdir()
        with open(folder / "run/events.out.tfevents.1", "wb") as file:
            event = Event(wall_time=1, graph_def=(folder / "frozen.pb").read_bytes())
            RecordWriter(file).write(event.SerializeToString())
    return top / "before", top / "after"


@pytest.mark.parametrize("name", FILES)
def test_recognised_with_its_values(sides, name):
    path, tensor = sides[0] / FILES[name][0], FILES[name][1]
    assert protodump.load(path).format == name.split()[0]
    assert cli("tensor", path, *filter(None, [tensor]), "-o", "w.npy").returncode == 0
    assert np.array_equal(np.load("w.npy"), WEIGHT)


@pytest.mark.parametrize("name", FILES)
def test_the_planted_edit_is_found(sides, name):
    old, new = (side / FILES[name][0] for side in sides)
    snapshot = protodump.dump(old, "json").encode()
    SCHEMAS["snapshot"].validate(json.loads(snapshot))
    assert verdict(old, old) == verdict(snapshot, old) == "same"
    for before in (old, snapshot):
        deltas = [change["delta"] for change in found(before, new)]
        # A meta graph has the variable, and also the constant that initialises it.
        assert len(deltas) == (2 if name == "tf-meta-graph" else 1)
        assert all((each["changed"], each["max_at"], each["max_abs"]) == (1, [1, 2], 0.5) for each in deltas)


@pytest.mark.parametrize("name", FILES)
def test_the_listing_changes_with_the_weight(sides, name):
    old, new = (protodump.dump(side / FILES[name][0], "listing") for side in sides)
    assert old.startswith(f"format {name.split()[0]}\n")
    assert "float32[3,4]" in old and "0.625, 0.75, 0.875" in old and "0.625, 1.25, 0.875" in new


def test_all_of_them_in_one_folder(sides):
    models = strict_json(cli("diff", *sides, "--format", "json").out)["models"]
    # A checkpoint is reported with its meta graph.
    paths = {path for path, _ in FILES.values()} - {"model"} | {"sliced.index", "sliced_v1.ckpt", "v1.ckpt"}
    assert {each["path"]: each["verdict"] for each in models} == dict.fromkeys(paths, "different")


def test_equal_weights_pair_whatever_holds_them(sides):
    changes = found(sides[0] / "model", sides[0] / "frozen.pb")
    assert changes and not [change for change in changes if change["subject"] == "tensor"]
    (moved,) = [each for each in found(sides[0] / "model", sides[1] / "frozen.pb") if each["subject"] == "tensor"]
    assert moved["delta"]["max_at"] == [1, 2]


def test_an_optional_needs_its_name():
    old, new = (numpy_helper.from_optional(WEIGHT + step, "o").SerializeToString() for step in (0, 1))
    assert only(*(protodump.load(each, format="onnx-optional") for each in (old, new)))["delta"]["changed"] == 12


def test_a_graph_that_pytorch_logged():
    data = strict_json(cli("info", PYTORCH, "--json").out)
    assert [op for op in sorted(data["ops"]) if op.startswith("aten::")] == [
        "aten::_convolution",
        "aten::flatten",
        "aten::leaky_relu",
        "aten::linear",
    ]
    assert [port["shape"] for port in (*data["inputs"], *data["outputs"])] == [[1, 1, 5, 5], [1, 3]]


def test_the_torch_style_is_what_pytorch_prints():
    assert protodump.dump(PYTORCH / "net.onnx", "torch") == (PYTORCH / "net.torch.txt").read_text()


def test_the_cpp_style_is_that_without_what_came_after_2018():
    later_additions = r" dtype: \d+, Tensor|(?m:^ *value_infos: .*\n)|, version: \d+"
    assert protodump.dump(PYTORCH / "net.onnx") == re.sub(later_additions, "", (PYTORCH / "net.torch.txt").read_text())


@pytest.mark.parametrize(
    ("path", "message_class"),
    [
        (PYTORCH / "net.onnx", onnx.ModelProto),
        (TENSORFLOW / "before/frozen.pb", GraphDef),
        (TENSORFLOW / "before/model.meta", MetaGraphDef),
    ],
)
def test_the_pbtxt_style_parses_back(path, message_class):
    parsed = text_format.Parse(protodump.dump(path, "pbtxt", full=True), message_class())
    assert parsed == message_class.FromString(path.read_bytes())


def test_the_raw_style_has_the_fields_that_protobuf_finds():
    message = onnx.load(PYTORCH / "net.onnx")
    lines = protodump.dump(PYTORCH / "net.onnx", "raw").splitlines()
    assert [int(line.split(":")[0]) for line in lines if line[0].isdigit()] == [
        field.number for field, _ in message.ListFields()
    ]
    assert re.findall(r'(?m)^    4: string "(.*)"', "\n".join(lines)) == [each.op_type for each in message.graph.node]


def test_the_listing_style():
    lines = [re.sub("#[0-9a-f]{32}", "#", line) for line in protodump.dump(BEFORE, "listing").splitlines()]
    assert lines[:9] == [
        "format onnx",
        "IR version 10",
        "opset ai.onnx 21",
        'producer_name: "protodump fixtures"',
        "",
        "graph classifier",
        "  input image: float32[batch,3,32,32]",
        "  conv1_out: float32[batch,8,32,32] = Conv(image, conv1.weight: float32[8,3,3,3] #)"
        " pads=[1, 1, 1, 1]  # conv1",
        "  act1_out: float32[batch,8,32,32] = Relu(conv1_out)  # act1",
    ]
    assert lines[-1] == "  output logits: float32[batch,10]"
