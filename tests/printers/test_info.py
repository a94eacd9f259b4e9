"""`info` and `tensor`."""

import numpy as np
import onnx
import pytest

import protodump
from benchmarks.inputs import ROOT
from tests.support.building import model, node, noise, value
from tests.support.running import BEFORE, cli, refusal, strict_json


def stack(count=3):
    nodes, weights = [], {"unread": noise(70)}
    for at in range(count):
        nodes.append(node("MatMul", f"v{at} onnx::MatMul_{at}", f"v{at + 1}", name=f"/blocks.{at}/fc/MatMul"))
        weights[f"onnx::MatMul_{at}"] = noise(4, 4, seed=at)
    nodes.append(node("MatMul", f"v{count} head.weight", "y", name="/head/MatMul"))
    message = model(nodes, ["v0"], [value("y", ["N", 2])], **weights, **{"head.weight": noise(4, 2)})
    message.metadata_props.add(key="labels", value="cat, dog")
    return message


def test_layers_properties_and_unused_weights():
    onnx.save(stack(), "m.onnx")
    data = strict_json(cli("info", "m.onnx", "--json", "--dim", "N=5").out)
    assert data == protodump.info("m.onnx", dims={"N": 5})
    assert [
        (each["layer"], each["parameters"], each["multiply_adds"]) for each in data["layers"] if each["multiply_adds"]
    ] == [
        ("blocks.{0..2}/fc", 48, 5 * 48),
        ("head", 8, 5 * 8),
    ]
    assert (data["properties"], data["file_bytes"]) == ({"labels": "cat, dog"}, stack().ByteSize())
    assert [each["name"] for each in data["unused"]] == ["unread"]
    assert all(part in cli("info", "m.onnx").out for part in ("cat, dog", "blocks.{0..2}/fc", "Unused weights", "N=1"))


def test_multiply_adds_are_those_that_pytorch_counts(torch):
    from torch.utils.flop_counter import FlopCounterMode

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.up = torch.nn.Conv1d(6, 12, 3, 2, groups=3), torch.nn.ConvTranspose1d(12, 8, 2, 2)
            self.fc = torch.nn.Linear(4, 5)

        def forward(self, x):
            x = self.up(self.conv(x)).transpose(1, 2)
            heads = x.reshape(x.shape[0], x.shape[1], 2, 4).transpose(1, 2)
            return self.fc(heads @ heads.transpose(2, 3) @ heads)

    net, given = Net(), torch.zeros(2, 6, 21)
    with FlopCounterMode(display=False) as counter:
        net(given)
    options = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch", 2: "time"}}, "opset_version": 11}
    with pytest.warns(DeprecationWarning):
        torch.onnx.export(net, (given,), "m.onnx", dynamo=False, **options)
    data = protodump.info("m.onnx", dims={"batch": 2, "time": 21})
    assert (2 * data["multiply_adds"], data["uncounted_nodes"]) == (counter.get_total_flops(), 0)


def test_an_image_of_unknown_size_has_no_count():
    image = model([node("Conv", "x w", "y")], [value("x", ["N", 3, "H", "W"])], [value("y", None)], w=noise(2, 3, 1, 1))
    assert [protodump.info(image, dims=dims)["multiply_adds"] for dims in ({}, {"H": 5, "W": 7})] == [None, 210]


def test_packed_weights_are_counted_unpacked():
    attributes = {"domain": "com.microsoft", "K": 32, "N": 4, "bits": 4, "block_size": 32}
    packed = model([node("MatMulNBits", "x q s", "y", **attributes)], q=np.ones((4, 1, 16), np.uint8), s=noise(4))
    assert protodump.info(packed)["parameters"] == 32 * 4


def test_info_warns_of_what_check_would_find():
    onnx.save(model([node("Mul", "x w", "y")], w=np.float32([1, np.nan])), "m.onnx")
    done = cli("info", "m.onnx")
    assert done.returncode == 0 and "w is not finite: 1 NaN" in done.err
    assert cli("info", BEFORE).err == ""


@pytest.mark.parametrize("name", ["blocks.1", "blocks.1/fc", "blocks.1.fc", "/blocks.1/fc/MatMul", "onnx::MatMul_1"])
def test_a_tensor_is_found_by_its_layer_or_node(name):
    onnx.save(stack(12), "m.onnx")
    data = strict_json(cli("tensor", "m.onnx", name, "--json").out)
    assert (data["name"], data["layer"]) == ("onnx::MatMul_1", "blocks.1/fc")
    assert np.array_equal(np.float32(data["values"]), noise(4, 4, seed=1).ravel())


def test_part_of_a_name_and_several_matches():
    onnx.save(stack(), "m.onnx")
    assert cli("tensor", "m.onnx", "HEAD.wei").out.startswith("head.weight: float32[4,2]")
    assert len(strict_json(cli("tensor", "m.onnx", "fc", "--json").out)["tensors"]) == 3
    assert "name the one to save" in refusal("tensor", "m.onnx", "fc", "-o", "w.npy")


def test_real_values_stand_beside_quantized_ones():
    stored, scales = np.uint8([[3, 9], [130, 255]]), np.float32([0.5, 2])
    nodes = [node("DequantizeLinear", "q s z", "w", axis=1), node("MatMul", "x w", "y")]
    onnx.save(model(nodes, q=stored, s=scales, z=np.uint8([128, 8])), "m.onnx")
    real = (stored - np.array([128, 8])) * scales
    assert "3 → -62.5, 9 → 2, 130 → 1, 255 → 494" in cli("tensor", "m.onnx", "q").out
    data = strict_json(cli("tensor", "m.onnx", "q", "--json").out)
    assert (data["values"], data["real"]["values"]) == (stored.ravel().tolist(), real.ravel().tolist())
    for options, expected in (([], stored), (["--real"], real)):
        cli("tensor", "m.onnx", "q", "-o", "q.npy", *options)
        assert np.array_equal(np.load("q.npy"), expected)


def test_multiply_adds_of_a_core_ml_program():
    """fixtures/make_coreml.py gives it three convolutions, each with 4 by 6 by 6 outputs."""
    data = protodump.info(ROOT / "fixtures/coreml/net.mlpackage")
    assert data["multiply_adds"] == 4 * 6 * 6 * (3 * 9 + 2 * 4 * 9)


@pytest.mark.parametrize("name", ["tflite/tiny.base.tflite", "coreml/tiny.base.mlpackage"])
def test_one_network_takes_the_same_work_in_each_format(shared, name):
    expected = protodump.info(shared / "formats/onnx/tiny.base.onnx")["multiply_adds"]
    assert protodump.info(shared / "formats" / name)["multiply_adds"] == expected


@pytest.mark.parametrize(("original", "rewritten"), [("llama", "llama_int4"), ("resnet_bn", "resnet_bn_ext")])
def test_a_runtimes_own_ops_take_the_work_of_those_that_they_replace(shared, original, rewritten):
    counts = [protodump.info(shared / f"rewrites/{name}.onnx")["multiply_adds"] for name in (original, rewritten)]
    assert counts[0] == counts[1]
