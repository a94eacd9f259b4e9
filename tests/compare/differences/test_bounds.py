"""`--max-error` and `--frozen`."""

from pathlib import Path

import numpy as np
import onnx
import pytest

import protodump
from benchmarks.inputs import ROOT
from tests.support.building import model, node, noise, verdict
from tests.support.running import cli, refusal, strict_json
from tests.support.schemas import SCHEMAS
from tests.support.weight_files import safetensors

BODY, HEAD = noise(40, 40), noise(40, 40, seed=1)


def net(body=BODY, head=HEAD, quantized=None):
    """`quantized` gives the body as integers, a scale and a zero point."""
    nodes = [node("MatMul", "x b", "h", name="/body/MatMul"), node("MatMul", "h w", "y", name="/head/MatMul")]
    ports = [[onnx.helper.make_tensor_value_info(name, 1, ["N", 40])] for name in "xy"]
    if quantized is None:
        return model(nodes, *ports, b=body, w=head)
    nodes.insert(0, node("DequantizeLinear", "q s z", "b", name="/body/DequantizeLinear", axis=1))
    return model(nodes, *ports, w=head, **dict(zip("qsz", quantized, strict=True)))


def quantize(weight, dtype, zero, axis=None):
    scale = (np.abs(weight).max(axis) / 127).astype(np.float32)
    stored = (np.round(weight / scale) + zero).astype(dtype)
    return (stored, scale, np.full(scale.shape, zero, dtype)), (stored.astype(float) - zero) * scale


def error(old, new):
    return np.linalg.norm(new.astype(float) - old) / np.linalg.norm(old)


def broken(old, new, **options):
    result = protodump.diff(old, new, **options)
    SCHEMAS["report"].validate(result.to_dict())
    assert bool(result.findings) <= (result.exit_code == 1)
    return [(each.rule, each.layer) for each in result.findings]


def assert_bound_is_sharp(old, new, moved):
    assert verdict(old, new, fail_on="weights", max_error=moved * 1.01) == "allowed"
    assert broken(old, new, fail_on="breaking", max_error=moved * 0.99) == [("max-error", "body")]


def test_moved_cast_and_quantized():
    moved = BODY + noise(40, 40, seed=2) / 50
    assert_bound_is_sharp(net(), net(moved), error(BODY, moved))
    assert_bound_is_sharp(net(), net(BODY.astype(np.float16)), error(BODY, BODY.astype(np.float16)))
    quantized, real = quantize(BODY, np.uint8, 128)
    assert_bound_is_sharp(net(), net(quantized=quantized), error(BODY, real))


@pytest.mark.parametrize(("dtype", "zero", "axis"), [(np.uint8, 128, None), (np.int8, 0, None), (np.int8, 0, 0)])
def test_two_quantized_weights_are_held_in_real_units(dtype, zero, axis):
    old, old_real = quantize(BODY, np.uint8, 128)
    new, new_real = quantize(BODY * 1.05, dtype, zero, axis)
    assert_bound_is_sharp(net(quantized=old), net(quantized=new), error(old_real, new_real))


@pytest.mark.filterwarnings("ignore:max-error")
@pytest.mark.parametrize("number", [np.nan, np.inf])
def test_no_bound_covers_a_value_that_is_not_finite(number):
    spoiled = BODY.copy()
    spoiled[1, 1] = number
    assert broken(net(), net(spoiled), fail_on="none", max_error=10) == [("max-error", "body")]


def test_bounds_by_pattern():
    old, new = net(), net(BODY * 1.01, HEAD * 1.04)
    assert broken(old, new, max_error="2%") == [("max-error", "head")]
    assert verdict(old, new, max_error=["2%", "head=5%"]) == "allowed"
    assert verdict(old, new, fail_on="breaking", max_error={"body": 0.02}) == "allowed"
    assert verdict(old, new, max_error={"body": 0.02}) == "different"
    assert verdict(old, new, max_error=0.02, ignore_tensors="head") == "allowed"


@pytest.mark.filterwarnings("ignore:max-error")
@pytest.mark.parametrize(
    "lenient",
    [
        {"fail_on": "none"},
        {"ignore": "weights"},
        {"atol": 9},
        {"max_error": 9},
        {"ignore_tensors": "*"},
        {"ignore_nodes": "*"},
    ],
)
def test_frozen_outranks_all_else(lenient):
    nudged = BODY.copy()
    nudged[3, 3] = np.nextafter(nudged[3, 3], np.float32(9))
    assert broken(net(), net(nudged, HEAD * 2), frozen="!head", **lenient) == [("frozen", "body")]
    assert protodump.diff(net(), net(head=HEAD * 2), frozen="!head", **lenient).exit_code == 0


def test_a_frozen_weight_may_not_be_rescaled_resized_or_removed():
    (stored, scale, zero), _ = quantize(BODY, np.int8, 0)
    pair = net(quantized=(stored, scale, zero)), net(quantized=(stored, scale * 2, zero))
    assert broken(*pair, fail_on="none", frozen="q") == [("frozen", "body")]
    old = safetensors({"body.weight": BODY, "head.weight": HEAD})
    for tensors in ({"body.weight": BODY[:30]}, {}):
        new = safetensors(tensors | {"head.weight": HEAD})
        assert broken(old, new, fail_on="none", frozen="body") == [("frozen", "body")]


def test_a_bound_that_cannot_be_checked_stops_the_check(tmp_path):
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
        onnx.save(net(), f"{name}/m.onnx", save_as_external_data=True, location="data")
        Path(name, "data").unlink()
    assert verdict("old/m.onnx", "new/m.onnx", ignore="weights") == "allowed"
    for bound in ({"frozen": "body"}, {"max_error": 0.5}):
        assert verdict("old/m.onnx", "new/m.onnx", ignore="weights", **bound) == "incomplete"


def test_across_formats():
    checkpoint = safetensors({"body.weight": BODY.T.copy(), "head.weight": HEAD.T.copy()})
    assert verdict(checkpoint, net(BODY * 1.01), max_error=0.02) == "allowed"
    assert broken(checkpoint, net(BODY * 1.03), fail_on="none", max_error=0.02) == [("max-error", "body")]
    assert broken(checkpoint, net(BODY * 1.01, HEAD * 1.01), ignore="weights", frozen="head") == [("frozen", "head")]


def test_a_classical_model():
    def linear(factor):
        return model([node("LinearRegressor", "x", "y", domain="ai.onnx.ml", name="fit", coefficients=[factor] * 4)])

    assert [verdict(linear(1.0), linear(each), max_error=0.02) for each in (1.01, 1.03)] == ["allowed", "different"]
    assert broken(linear(1.0), linear(1.01), ignore="weights", frozen="fit") == [("frozen", "")]


def test_the_command_line_and_the_policy_file():
    onnx.save(net(), "old.onnx")
    onnx.save(net(BODY * 1.01, HEAD * 1.04), "new.onnx")
    Path("protodump.toml").write_text('max-error = { "*" = 0.02, head = "3%" }')
    done = cli("diff", "old.onnx", "new.onnx")
    assert done.returncode == 1 and "head (w) is over the max-error of 3%: it moved by 4%" in done.out
    (finding,) = strict_json(cli("diff", "old.onnx", "new.onnx", "--format", "json").out)["findings"]
    assert finding["relative_l2"] == pytest.approx(0.04, rel=1e-4)
    assert cli("diff", "old.onnx", "new.onnx", "--max-error", "0.05").returncode == 0
    assert "0.02 or 2%" in refusal("diff", "old.onnx", "new.onnx", "--max-error", "0,02")


def test_an_activations_scale_has_no_error_but_can_be_frozen():
    pair = [ROOT / f"fixtures/tflite/net.int8{each}.tflite" for each in ("", ".recalibrated")]
    assert [verdict(*pair, fail_on=each, max_error=0.02) for each in ("breaking", "weights")] == [
        "allowed",
        "different",
    ]
    assert broken(*pair, fail_on="none", frozen="QUANTIZE_1")[0][0] == "frozen"


def worked_on(*nodes, **tensors):
    """The body's stored weight, w0, goes through these nodes to become b."""
    message = net()
    message.graph.initializer[0].name = "w0"
    for at, each in enumerate(nodes):
        message.graph.node.insert(at, each)
    message.graph.initializer.extend(onnx.numpy_helper.from_array(each, name) for name, each in tensors.items())
    return message


def test_a_weight_is_held_to_its_bound_as_it_reaches_its_node():
    def paired(scale):
        nodes = node("QuantizeLinear", "w0 s z", "q"), node("DequantizeLinear", "q s z", "b")
        return worked_on(*nodes, s=np.array(scale), z=np.array(0, np.int8))

    (_, scale, _), real = quantize(BODY, np.int8, 0)
    assert_bound_is_sharp(net(), paired(scale), error(BODY, real))
    assert verdict(net(), paired(scale * np.float32(1000)), fail_on="weights") == "different"
    assert broken(paired(scale), paired(scale * np.float32(1000)), fail_on="breaking", max_error=0.1)
    assert_bound_is_sharp(net(), worked_on(node("Mul", "w0 f", "b"), f=np.array(1.5, np.float32)), 0.5)
    adapter = node("MatMul", "u v", "d"), node("Add", "w0 d", "b")
    assert protodump.diff(
        net(), worked_on(*adapter, u=noise(40, 2), v=noise(2, 40)), fail_on="breaking", frozen="*"
    ).exit_code


def test_a_learned_scalar_has_its_bounds():
    def tempered(number):
        return model([node("Mul", "x logit_scale", "y")], logit_scale=np.float32(number))

    for options, expected in (({"frozen": "logit_scale"}, [1, 1]), ({"max_error": 0.02}, [0, 1])):
        assert [
            protodump.diff(tempered(2), tempered(n), fail_on="none", **options).exit_code for n in (2.01, 3)
        ] == expected
    assert [protodump.check(tempered(each)).exit_code for each in (2, np.inf)] == [0, 1]


def test_what_has_no_error_to_measure_is_incomplete():
    old = safetensors({"body.weight": BODY, "head.weight": HEAD})
    for tensors in ({}, {"body.weight": BODY[:30]}):
        assert verdict(old, safetensors(tensors | {"head.weight": HEAD}), fail_on="none", max_error=0.5) == "incomplete"
    assert verdict(protodump.dump(net(), "json").encode(), net(BODY * 1.01), max_error=0.5) == "incomplete"
    with pytest.warns(UserWarning, match="means 200%"):
        protodump.diff(net(), net(), max_error=2)
