"""Narrow floats, quantized activations, folded norms and other layouts."""

import numpy as np
import pytest
from onnx import TensorProto

import protodump
from tests.support.building import model, node, noise, value
from tests.support.run_models import X, Y, blamed, mlp, run_of, scaled


def halved(made):
    from onnxruntime.transformers.float16 import convert_float_to_float16

    return convert_float_to_float16(made, keep_io_types=True)


def test_a_right_float16_conversion_passes_and_a_bug_in_one_does_not():
    found = run_of(mlp(6), halved(mlp(6)))
    assert (found["verdict"], found["arithmetic"], found["causes"]) == ("agree", "float16", [])
    assert blamed(mlp(6), halved(mlp(6, w3=scaled(1.01)))) == [["/layers.3/MatMul"]]
    assert run_of(mlp(6), halved(mlp(6)), run_tolerance=1e-5)["verdict"] == "differ"


def test_rounding_that_a_softmax_amplifies_is_no_bug():
    def sharp():
        nodes = [node("Add", "x far", "s"), node("Softmax", "s", "y")]
        return model(nodes, X, Y, far=noise(8) + np.float32(60))

    found = run_of(sharp(), halved(sharp()))
    assert found["outputs"][0]["relative_l2"] > found["tolerance"] and found["verdict"] == "agree"


@pytest.mark.parametrize("dtype", [TensorProto.BFLOAT16, TensorProto.FLOAT8E4M3FN, TensorProto.FLOAT8E5M2])
def test_narrow_inputs_and_outputs(dtype):
    def narrow(factor):
        nodes = [node("Cast", "x", "wide", to=1), node("MatMul", "wide w", "p", name="product")]
        ports = [value("x", ("batch", 8), dtype)], [value("y", None, dtype)]
        made = model([*nodes, node("Cast", "p", "y", to=dtype)], *ports, w=noise(8, 8) * np.float32(factor))
        made.opset_import[0].version = 21
        return made

    plain = model([node("MatMul", "x w", "y")], X, Y, w=noise(8, 8))
    assert blamed(narrow(1), narrow(1)) == blamed(plain, narrow(1)) == []
    assert blamed(narrow(1), narrow(1.4)) == [["product"]]


def rounded(scale):
    nodes = [node("QuantizeLinear", "h4 scale zero", "q"), node("DequantizeLinear", "q scale zero", "y")]
    return mlp(last=nodes, scale=lambda _: np.float32(scale), zero=lambda _: np.int8(0))


def test_calibration_is_said_in_the_users_terms():
    x = noise(64, 8, seed=5)
    values = x
    for at in range(4):
        values = np.tanh(values @ (noise(8, 8, seed=at) / 3) + noise(8, seed=at + 100) / 3)

    def said(scale):
        return " ".join(run_of(mlp(), rounded(scale), inputs={"x": x})["causes"][0]["details"])

    share = ((values > 128 * 0.002) | (values < -129 * 0.002)).mean()
    assert f"{share:.0%} of these values are clipped" in said(0.002)
    assert f"use {len(np.unique(np.rint(values / 0.5)))} of 256 levels" in said(0.5)
    assert "clipped" not in said(1 / 127) and "levels" not in said(1 / 127)


@pytest.mark.parametrize("wrong_by", [1, None])
@pytest.mark.parametrize("strength", [0.1, 0.3])
def test_a_wrongly_folded_bias_is_one_cause(wrong_by, strength):
    def net(folded):
        nodes, tensors = [], {}
        for at in range(3):
            data, kernel, bias = f"v{at}" if at else "x", noise(4, 4, 3, 3, seed=at) / 6, noise(4, seed=at + 10) / 4
            gain, shift = 1 + noise(4, seed=at + 20) * strength / 3, noise(4, seed=at + 30) * strength
            mean, variance = noise(4, seed=at + 40) * strength, np.ones(4, np.float32)
            nodes.append(node("Conv", f"{data} w{at} b{at}", f"n{at}" if folded else f"c{at}", name=f"conv{at}"))
            if folded:
                gain = gain / np.sqrt(variance + np.float32(1e-5))
                kernel, bias = kernel * gain[:, None, None, None], (bias - mean) * gain + shift
                if at == 1:
                    bias = bias + noise(4, seed=50) * np.float32(wrong_by) if wrong_by else 0 * bias
            else:
                nodes.append(node("BatchNormalization", f"c{at} g{at} s{at} m{at} r{at}", f"n{at}", name=f"norm{at}"))
                tensors |= {f"g{at}": gain, f"s{at}": shift, f"m{at}": mean, f"r{at}": variance}
            nodes.append(node("Relu", f"n{at}", f"v{at + 1}" if at < 2 else "y", name=f"relu{at}"))
            tensors |= {f"w{at}": kernel, f"b{at}": bias}
        return model(nodes, [value("x", (1, 4, 12, 12))], Y, **tensors)

    assert blamed(net(folded=False), net(folded=True)) == [["conv1"]]


def pointwise(channels_last, takes_channels_last=False, factor=1.0):
    """Four layers, as convolutions or as products on the last axis."""
    nodes, tensors, data = [], {}, "x"
    if channels_last and not takes_channels_last:
        nodes, data = [node("Transpose", "x", "t", perm=[0, 2, 3, 1])], "t"
    for at in range(4):
        kernel = noise(5, 5, seed=at) / 2 * np.float32(factor if at == 2 else 1)
        tensors[f"w{at}"] = kernel.T.copy() if channels_last else kernel[:, :, None, None]
        nodes.append(node("MatMul" if channels_last else "Conv", f"{data} w{at}", f"p{at}", name=f"layer{at}"))
        nodes.append(node("Tanh", f"p{at}", data := f"h{at}"))
    is_turned_back = channels_last and not takes_channels_last
    nodes.append(node("Transpose", data, "y", perm=[0, 3, 1, 2]) if is_turned_back else node("Identity", data, "y"))
    return model(nodes, [value("x", (1, 6, 6, 5) if takes_channels_last else (1, 5, 6, 6))], Y, **tensors)


@pytest.mark.parametrize("takes_channels_last", [False, True])
def test_values_are_paired_across_layouts(takes_channels_last):
    assert protodump.diff(pointwise(False), pointwise(True, takes_channels_last), fail_on="outputs").exit_code == 0
    assert blamed(pointwise(False), pointwise(True, takes_channels_last, factor=1.1)) == [["layer2"]]
