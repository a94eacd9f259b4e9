import random
import shutil

import numpy as np
import pytest
from google.protobuf import text_format

import protodump
from benchmarks.scrambling import Renamer, shuffle
from protodump.readers.smaug.schema import messages
from tests.support.building import found, noise, verdict
from tests.support.running import cli, refusal


@pytest.fixture
def lenet(shared):
    return shared / "pairs/smaug/lenet_smv_topo.pbtxt"


def parsed(path):
    return text_format.Parse(path.read_text(), messages()["GraphProto"]())


def params_of(path):
    return path.with_name(path.name.replace("_topo.pbtxt", "_params.pb"))


@pytest.mark.parametrize(("shape", "alignment"), [((3, 3), 0), ((3, 5), 8), ((900, 203), 8)])
def test_halves_are_unpacked_and_unpadded(shape, alignment):
    values = noise(*shape).astype(np.float16)
    flat = np.pad(values, ((0, 0), (0, -shape[1] % (alignment or 1)))).ravel()
    pairs = np.pad(flat, (0, flat.size % 2)).view(np.int32)
    described = {"data_type": "Float16", "shape": {"dims": shape, "alignment": alignment}}
    data = {
        "name": "d",
        "op": "Data",
        "input_tensors": [{"name": "w", **described}],
        "output_tensors": [{"name": "o", **described}],
    }
    params = messages()["TensorDataArray"](data_array=[{"name": "w", "half_data": pairs.tolist()}])
    ((_, tensor),) = protodump.load(messages()["GraphProto"](nodes=[data]), params=params).tensors()
    assert tensor.data.whole() == values.tobytes() and not tensor.remainder


@pytest.mark.parametrize("name", ["lenet_ref", "lenet_smv", "lstm_smv"])
def test_renamed_shuffled_and_binary_is_the_same(shared, name):
    path, rng = shared / f"pairs/smaug/{name}_topo.pbtxt", random.Random(0)
    graph, params, names = (
        parsed(path),
        messages()["TensorDataArray"].FromString(params_of(path).read_bytes()),
        Renamer(rng),
    )
    for node in graph.nodes:
        node.parents[:] = [names[parent] for parent in node.parents]
        for each in (node, *node.input_tensors, *node.output_tensors):
            each.name = names[each.name]
    for entry in params.data_array:
        entry.name = names[entry.name]
    shuffle(graph.nodes, rng)
    assert verdict(path, protodump.load(graph.SerializeToString(), params=params)) == "same"


def test_layout_is_shown_and_compared(lenet):
    assert "layout=NHWC, alignment=8, format=Uncompressed" in protodump.dump(lenet, "listing")
    graph = parsed(lenet)
    graph.nodes[-1].output_tensors[0].shape.layout = 8
    (change,) = found(lenet, protodump.load(graph, params=params_of(lenet)))
    assert change["category"] == "shape" and "layout=CN" in change["after"]


def test_finding_the_params(lenet, tmp_path):
    shutil.copyfile(lenet, "other_topo.txt")
    assert "--params" in refusal("diff", lenet, "other_topo.txt")
    assert cli("diff", lenet, "other_topo.txt", "--params", params_of(lenet)).returncode == 0
    shutil.copyfile(params_of(lenet), f"{parsed(lenet).name}_params.pb")
    assert cli("diff", lenet, "other_topo.txt").returncode == 0


def test_params_on_their_own(lenet):
    (change,) = found(params_of(lenet), lenet.with_name("lenet_smv_one_weight_params.pb"))
    assert change["delta"]["max_at"] == [3 * 184 + 5]
