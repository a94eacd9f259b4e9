"""Real exports with a known edit: the report must say that edit, and in few lines."""

import re

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import protodump
from tests.support.building import found, only, ops


@pytest.fixture
def pair(shared):
    return lambda old, new: (shared / "pairs" / old, shared / "pairs" / new)


@pytest.fixture
def encoder(pair):
    return lambda edit: pair("encoder.onnx", f"encoder_{edit}.onnx")


def weights(changes):
    return {change["old"]["name"]: change for change in changes if change["category"] == "weights"}


def summaries(old, new):
    return {group["summary"]: group for group in protodump.diff(old, new).to_dict()["groups"]}


def stored(path):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in onnx.load(path).graph.initializer}


def assert_fits(old, new, most):
    result = protodump.diff(old, new)
    assert len(result.report(width=120).splitlines()) <= most
    for width in (80, 120):
        assert max(map(len, result.report(width=width).splitlines()[1:])) <= width
    assert "more edit" not in result.report(width=120)


def test_renames_are_one_line(encoder):
    lines = protodump.diff(*encoder("wrapped")).report().splitlines()
    assert lines[1] == "Same, apart from names."
    assert len([line for line in lines if "renamed" in line]) == 1 and len(lines) == 4


def test_retrained(encoder):
    old, new = encoder("retrained")
    changes, before, after = found(old, new), stored(old), stored(new)
    assert len(changes) == len(weights(changes)) == 51
    for name, change in weights(changes).items():
        relative = np.linalg.norm(after[name] - before[name]) / np.linalg.norm(before[name])
        assert change["delta"]["relative_l2"] == pytest.approx(relative, rel=1e-5)
    assert "Same architecture" in str(protodump.diff(old, new))


def test_finetuned(encoder):
    changed = weights(found(*encoder("finetuned")))
    assert set(changed) == {"head.weight", "onnx::MatMul_482"}
    assert changed["head.weight"]["delta"]["changed"] == 320
    delta = changed["onnx::MatMul_482"]["delta"]
    assert (delta["changed"], delta["max_at"], delta["max_abs"]) == (1, [7, 5], pytest.approx(0.5))
    assert changed["onnx::MatMul_482"]["used_by"][0]["op"] == "MatMul"


def test_inserted_layer(encoder):
    changes = found(*encoder("layer_inserted"))
    added = [change for change in changes if change["kind"] == "added"]
    nodes = [change["new"]["name"] for change in added if change["subject"] == "node"]
    assert len(nodes) == 58 and all(name.startswith("/layers.2/") for name in nodes)
    assert len(added) == 58 + 29 + 12
    assert {change["kind"] for change in changes} == {"added", "rewired"}
    assert_fits(*encoder("layer_inserted"), 25)


def test_gelu_became_relu(encoder):
    changes = found(*encoder("relu_in_layer1"))
    assert (ops(changes, "removed"), ops(changes, "added")) == (["Add", "Div", "Erf", "Mul", "Mul"], ["Relu"])
    assert {change["category"] for change in changes} == {"structure"}


def test_fused_layer_norms(pair):
    models = pair("encoder_opset14.onnx", "encoder.onnx")
    assert (
        summaries(*models)["ReduceMean, Sub, Pow, ReduceMean, Add, Sqrt, Div, Mul, Add → LayerNormalization"]["count"]
        == 8
    )
    assert len(ops(found(*models), "removed")) == 72 and not weights(found(*models))
    assert_fits(*models, 25)


def test_slimmed(encoder):
    changes = found(*encoder("slimmed"))
    old, new = (
        [node for node in onnx.load(path).graph.node if node.op_type != "Constant"] for path in encoder("slimmed")
    )
    assert len(ops(changes, "removed")) == len(old) - len(new) and not ops(changes, "added")
    assert not weights(changes)


def test_fp16(encoder):
    changes = found(*encoder("fp16"))
    assert ops(changes, "added") == ["Cast"] and len(weights(changes)) == 51
    assert all(0 < change["delta"]["relative_l2"] < 2**-11 for change in weights(changes).values())
    assert summaries(*encoder("fp16"))["constant cast: float32 → float16"]["count"] == 16
    assert_fits(*encoder("fp16"), 40)


def test_int8(encoder):
    old, new = encoder("int8")
    changes = found(old, new)
    assert ops(changes, "removed") == ["Gemm"] + ["MatMul"] * 16
    assert summaries(old, new)["MatMul → DynamicQuantizeLinear, MatMulInteger, Cast, Mul, Mul"]["count"] == 16
    assert len(weights(changes)) == 18
    assert weights(changes)["head.weight"]["delta"]["transposed"] == [1, 0]
    before, after = stored(old), stored(new)
    for name in ("emb.weight", "onnx::MatMul_482"):
        real = (after[f"{name}_quantized"].astype(float) - after[f"{name}_zero_point"]) * after[f"{name}_scale"]
        assert weights(changes)[name]["delta"]["max_abs"] == pytest.approx(np.abs(real - before[name]).max())


def test_one_stride_and_the_shapes_that_follow(pair):
    models = pair("cnn.onnx", "cnn_stride2.onnx")
    (group,) = summaries(*models).values()
    assert (group["summary"], group["places"], len(group["effects"])) == (
        "Conv strides: [1, 1] → [2, 2]",
        ["/2/Conv"],
        5,
    )
    assert_fits(*models, 20)


def test_a_fixed_batch_breaks_callers(pair):
    old, new = pair("cnn.onnx", "cnn_fixed_batch.onnx")
    assert protodump.diff(old, new, fail_on="breaking").verdict == "different"


def test_qdq(pair):
    changes = found(*pair("cnn.onnx", "cnn_qdq.onnx"))
    assert ops(changes, "added") == ["DequantizeLinear"] * 16 + ["QuantizeLinear"] * 8
    assert ops(changes, "removed") == ["Relu"] * 3
    assert len(weights(changes)) == 8 and all(c["delta"]["relative_l2"] < 0.01 for c in weights(changes).values())


def test_sigmoid_inserted_in_an_event_graph(pair):
    changes = found(*pair("board_cnn", "board_cnn_sigmoid_inserted"))
    assert ops(changes, "added") == ["aten::sigmoid"]
    assert [change["kind"] for change in changes] == ["added", "rewired"]


def test_elu_in_both_traces(pair):
    changes = found(*pair("saved", "saved_elu"))
    assert (ops(changes, "removed"), ops(changes, "added")) == (["Relu"] * 2, ["Elu"] * 2)
    assert all(re.fullmatch(r"function:__inference_features_\d+", change["graph"]) for change in changes)


@pytest.mark.parametrize(
    ("old", "new", "place"),
    [
        ("saved", "saved_one_weight", [2, 3]),
        ("smaug/lenet_smv_topo.pbtxt", "smaug/lenet_smv_one_weight_topo.pbtxt", [3, 5]),
    ],
)
def test_one_weight_in_a_side_file(pair, old, new, place):
    change = only(*pair(old, new))
    assert (change["delta"]["changed"], change["delta"]["max_at"]) == (1, place)
    assert change["delta"]["max_abs"] == pytest.approx(0.5, abs=0.01) and change["used_by"]


def test_smaug_activation(pair):
    change = only(*pair("smaug/lenet_smv_topo.pbtxt", "smaug/lenet_smv_tanh_topo.pbtxt"))
    assert (change["new"]["name"], change["before"], change["after"]) == ("conv1", "ReLU", "Tanh")


@pytest.mark.external
def test_minilm_softmax_axis(hub):
    edited = onnx.load(hub("minilm"))
    softmax = [node for node in edited.graph.node if node.op_type == "Softmax"][3]
    softmax.attribute[0].i = 2
    change = only(hub("minilm"), edited)
    assert (change["new"]["name"], change["field"], change["after"]) == (softmax.name, "axis", 2)


@pytest.mark.external
def test_minilm_one_weight(hub):
    edited = onnx.load(hub("minilm"))
    tensor = max(edited.graph.initializer, key=lambda each: len(each.raw_data))
    values = numpy_helper.to_array(tensor).copy()
    values[20000, 17] += 0.25
    tensor.raw_data = values.tobytes()
    change = only(hub("minilm"), edited)
    assert (change["new"]["name"], change["delta"]["changed"], change["delta"]["max_at"]) == (
        tensor.name,
        1,
        [20000, 17],
    )


@pytest.mark.external
def test_minilm_quantized(hub):
    changes = found(hub("minilm"), hub("minilm-int8"))
    assert ops(changes, "removed") == ["MatMul"] * 36 and len(weights(changes)) == 39
    assert_fits(hub("minilm"), hub("minilm-int8"), 30)


@pytest.mark.external
def test_the_voices(hub):
    changes = found(hub("ljspeech"), hub("john"))
    assert len(changes) == len(weights(changes)) == 350
    assert_fits(hub("ljspeech"), hub("john"), 40)
