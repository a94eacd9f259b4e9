"""The text report of a quantized or rewritten model fits a screen, and still shows a bug."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnxruntime.quantization import quantize_dynamic

import protodump
from tests.support.building import model, node, noise
from tests.support.weight_files import safetensors

LAYERS, SCREEN_LINES = 12, 30
HINT = "Shortened to fit a screen; --full lists everything."


def transformer():
    nodes, tensors = [node("Identity", "x", "h0", name="/embeddings/Identity")], {}
    for at in range(LAYERS):
        scope = f"/encoder/layer.{at}"
        inputs = {"query": f"h{at}", "key": f"h{at}", "value": f"h{at}", "output": f"mixed{at}", "mlp": f"sum{at}"}
        dense = {}
        for part, source in inputs.items():
            weight = f"encoder.layer.{at}.{part}.weight"
            tensors[weight] = noise(4, 4, seed=len(tensors)) / 3
            dense[part] = node("MatMul", f"{source} {weight}", f"{part}{at}", name=f"{scope}/{part}/MatMul")
        nodes += [
            dense["query"],
            dense["key"],
            dense["value"],
            node("Mul", f"query{at} key{at}", f"scores{at}", name=f"{scope}/Mul"),
            node("Softmax", f"scores{at}", f"shares{at}", name=f"{scope}/Softmax"),
            node("Mul", f"shares{at} value{at}", f"mixed{at}", name=f"{scope}/Mul_1"),
            dense["output"],
            node("Add", f"output{at} h{at}", f"sum{at}", name=f"{scope}/Add"),
            dense["mlp"],
            node("Elu", f"mlp{at}", f"h{at + 1}", name=f"{scope}/Elu", alpha=1.0),
        ]
    return model([*nodes, node("Identity", f"h{LAYERS}", "y", name="/Identity")], **tensors)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quantized")
    onnx.save(transformer(), folder / "model.onnx")
    quantize_dynamic(folder / "model.onnx", folder / "int8.onnx")
    return folder / "model.onnx", folder / "int8.onnx"


@pytest.mark.parametrize(("run", "widths"), [(False, [80, 120, 200]), (True, [120, 200])])
def test_a_quantized_model_fits_a_screen_and_full_has_the_rest(pair, run, widths):
    found = protodump.diff(*(onnx.load(path) for path in pair), run=run)
    for width in widths:
        lines = found.report(width=width).splitlines()
        assert len(lines) <= SCREEN_LINES and max(map(len, lines)) <= width
        assert lines[-1] == HINT
    full = found.report(full=True)
    assert HINT not in full
    assert all(weight.name in full for weight in transformer().graph.initializer)


def test_a_report_that_fits_is_not_shortened():
    assert HINT not in protodump.diff(transformer(), with_another_alpha(transformer())).report()


def node_named(message, name):
    return next(found for found in message.graph.node if found.name == name)


def with_another_alpha(message):
    node_named(message, "/encoder/layer.7/Elu").attribute[0].f = 0.5
    return message


def with_another_op(message):
    node_named(message, "/encoder/layer.7/Add").op_type = "Sub"
    return message


def with_a_scale_a_little_off(message):
    (scale,) = (tensor for tensor in message.graph.initializer if tensor.name == "encoder.layer.7.key.weight_scale")
    scale.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(scale) * np.float32(1.02), scale.name))
    return message


@pytest.mark.parametrize(
    ("plant", "words"),
    [
        (with_another_alpha, "alpha: 1.0 → 0.5"),
        (with_another_op, "Sub"),
        (with_a_scale_a_little_off, "beyond rounding"),
    ],
)
def test_a_bug_shows_in_the_first_screen(pair, plant, words):
    old, new = (onnx.load(path) for path in pair)
    assert words not in protodump.diff(old, new).report()
    report = protodump.diff(old, plant(new)).report()
    assert len(report.splitlines()) <= SCREEN_LINES
    assert words in report and "layer.7" in report


def rewritten_in_many_ways(alpha):
    """Twelve kinds of rewrite, each made twice. There is no room for a line each."""
    ops = ["Sin", "Cos", "Tan", "Abs", "Neg", "Exp", "Log", "Erf", "Ceil", "Sign", "Sqrt", "Floor"] * 2
    old, new = [], []
    for at, op in enumerate(ops):
        source, result = f"v{at}" if at else "x", f"v{at + 1}" if at + 1 < len(ops) else "y"
        kept = node("Mul", f"r{at} w{at}", result, name=f"/layer.{at}/Mul")
        old += [node(op, source, f"r{at}", name=f"/layer.{at}/{op}"), kept]
        new += [node("Elu", source, f"r{at}", name=f"/layer.{at}/Elu", alpha=alpha if op == "Floor" else 2.0), kept]
    weights = {f"w{at}": noise(4, seed=at) for at in range(len(ops))}
    return model(old, **weights), model(new, **weights)


def test_the_rewrites_that_are_left_out_are_summed_up_with_their_settings():
    right, wrong = (protodump.diff(*rewritten_in_many_ways(alpha)).report(width=200) for alpha in (2.0, 0.25))
    assert "and 4 more edits of 2 kinds, in all 2 Sqrt and 2 Floor removed; 4 Elu added, with alpha 2.0\n" in right
    assert "alpha 0.25" in wrong


def test_a_key_that_is_null_on_one_side_and_left_out_on_the_other():
    for name, more in (("old", {"rope_scaling": None}), ("new", {})):
        Path(name).mkdir()
        Path(name, "model.safetensors").write_bytes(safetensors({"w": noise(4)}))
        Path(name, "config.json").write_text(json.dumps({"model_type": "home_made"} | more))
    assert "config.rope_scaling: null on one side, and left out on the other" in protodump.diff("old", "new").report()
