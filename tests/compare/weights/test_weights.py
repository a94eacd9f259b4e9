"""How far weights moved, and what tells a weight from a setting."""

import re

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

import protodump
from tests.support.building import found, graph, model, node, noise, only, value, verdict, weighted


def with_value(values, at, number):
    values = values.copy()
    values[at] = number
    return values


def test_statistics_across_chunks():
    old = noise(700, 500)
    new = with_value(with_value(old, (400, 3), 50), (699, 499), 9)
    change = only(weighted(old, "scale"), weighted(new, "scale"))
    delta = change["delta"]
    assert (delta["changed"], delta["total"], delta["max_at"]) == (2, old.size, [400, 3])
    assert delta["max_abs"] == pytest.approx(50 - old[400, 3])
    assert delta["relative_l2"] == pytest.approx(np.linalg.norm(new - old) / np.linalg.norm(old), rel=1e-5)
    assert change["used_by"] == [{"name": "scale", "op": "Mul", "input": 1}]


@pytest.mark.parametrize(
    ("old", "new", "options", "expected"),
    [
        (1.0, 1.5, {"atol": 0.5}, "allowed"),
        (1.0, 1.5, {"atol": 0.49}, "different"),
        (4.0, 2.0, {"rtol": 0.5}, "allowed"),
        (2.0, 4.0, {"rtol": 0.5}, "different"),
        (0.0, -0.0, {}, "different"),
        (0.0, -0.0, {"atol": 0}, "allowed"),
        (np.nan, np.nan, {}, "same"),
        (1.0, np.nan, {"atol": 1e300}, "different"),
        (np.nan, 1.0, {"atol": 1e300}, "different"),
        (np.inf, 1.0, {"rtol": 1e300}, "different"),
        (1.0, np.inf, {"atol": 1e300}, "different"),
        (2**60, 2**60 + 1, {"atol": 0.5}, "different"),
    ],
)
def test_tolerance(old, new, options, expected):
    assert verdict(weighted(np.array([old] + [0] * 99)), weighted(np.array([new] + [0] * 99)), **options) == expected


def test_new_nan_and_inf_are_flagged():
    old = noise(10)
    result = protodump.diff(weighted(old), weighted(with_value(with_value(old, 2, np.nan), 4, np.inf)))
    assert "1 new NaN, 1 new Inf" in str(result)
    assert result.to_dict()["changes"][0]["delta"]["max_abs"] == "NaN"


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn])
def test_across_dtypes(dtype):
    old = noise(300, 300)
    change = only(weighted(old), weighted(old.astype(dtype)), ignore="shape")
    assert (change["before"], change["after"]) == ("float32", np.dtype(dtype).name)
    assert change["delta"]["max_abs"] == pytest.approx(np.abs(old.astype(dtype).astype(float) - old).max())


@pytest.mark.parametrize(
    ("shape", "order"), [((6, 4), (1, 0)), ((8, 8), (1, 0)), ((1500, 900), (1, 0)), ((8, 4, 3, 5), (2, 3, 1, 0))]
)
def test_only_transposed(shape, order):
    old = noise(*shape)
    models = weighted(old), weighted(old.transpose(order))
    assert [change["delta"]["transposed"] for change in found(*models) if change["subject"] == "tensor"] == [
        list(order)
    ]
    assert re.search(
        "only transposed|transposed, though its node still expects the old layout", str(protodump.diff(*models))
    )
    nearly = weighted(with_value(old, (-1,) * len(shape), 9).transpose(order))
    assert "only transposed" not in str(protodump.diff(models[0], nearly))


@pytest.mark.parametrize(
    ("scale_shape", "attributes"),
    [((), {}), ((40,), {"axis": 0}), ((6,), {"axis": 1}), ((5, 6), {"axis": 0, "block_size": 8})],
)
def test_through_quantization(scale_shape, attributes):
    from onnx.reference import ReferenceEvaluator

    old, scale = noise(40, 6), np.asarray(0.03 + np.abs(noise(*scale_shape, 1)[..., 0]) / 100, np.float32)
    tensors = {"s": scale, "z": np.full(scale_shape, 3, np.int8)}
    quantize, dequantize = (
        node(op, f"{given} s z", made, **attributes)
        for op, given, made in (("QuantizeLinear", "x", "q"), ("DequantizeLinear", "q", "w"))
    )
    stored, real = ReferenceEvaluator(model([quantize, dequantize], outputs=("w",), **tensors)).run(
        ["q", "w"], {"x": old}
    )
    new = model([dequantize, node("Mul", "x w", "y")], [value("x", None)], [value("y", None)], q=stored, **tensors)
    (delta,) = [change["delta"] for change in found(weighted(old), new) if change["category"] == "weights"]
    assert delta["dequantized"]
    assert delta["relative_l2"] == pytest.approx(np.linalg.norm(real - old) / np.linalg.norm(old), rel=1e-4)


@pytest.mark.parametrize(
    ("nodes", "old", "category"),
    [
        ([node("Add", "x c", "y")], np.float32(1e-5), "attribute"),
        ([node("Add", "x c", "y")], np.ones(4, np.float32), "weights"),
        ([node("Gather", "x c", "y")], np.zeros(64, np.int64), "attribute"),
        ([node("Gather", "x c", "y")], np.zeros(65, np.int64), "weights"),
        ([node("Pow", "x c", "y")], np.ones(1, np.float32), "attribute"),
        ([node("Clip", "x c", "y")], np.ones(1, np.float32), "attribute"),
        ([node("Upsample", "x c", "y")], np.ones(2, np.float32), "attribute"),
        ([node("Cast", "c", "d", to=1), node("Resize", "x x d", "y")], np.ones(2, np.float64), "attribute"),
        ([node("QuantizeLinear", "x c", "y")], np.float32(0.5), "weights"),
        ([node("DequantizeLinear", "c x", "y")], np.ones(4, np.int32), "weights"),
    ],
)
def test_settings_are_not_weights(nodes, old, category):
    models = model(nodes, c=old), model(nodes, c=old + np.ones_like(old))
    assert only(*models, ignore="shape")["category"] == category
    assert verdict(*models, ignore="weights") == ("different" if category == "attribute" else "allowed")
    # Indices, scales and integers of an unknown scale have no real units.
    has_real_units = category == "weights" and nodes[0].op_type == "Add"
    assert verdict(*models, atol=10) == ("allowed" if has_real_units else "different")


def test_a_setting_that_arrives_indirectly():
    def in_function(exponent):
        message = model([node("f", "x c", "y", domain="local")], c=exponent)
        body = [node("Pow", "a b", "r")]
        message.functions.append(helper.make_function("local", "f", ["a", "b"], ["r"], body, message.opset_import))
        return message

    def from_branch(exponent):
        branch = graph([], (), ("c",), c=exponent)
        return model([node("If", "x", "e", then_branch=branch, else_branch=branch), node("Pow", "x e", "y")])

    def rescaled(exponent):
        return model([node("Mul", "x c", "e"), node("Pow", "x e", "y")], c=exponent)

    for build in (in_function, from_branch, rescaled):
        assert verdict(*(build(np.array([each], np.float32)) for each in (2, 3)), ignore="weights") == "different"


def test_swapped_weights_are_structure_even_when_unread():
    old, new = (model([node("Sub", order, "y")], u=noise(999), v=noise(999, seed=1)) for order in ("u v", "v u"))
    assert only(old, new)["field"] == only(old, new, ignore="weights")["field"] == "input order"


def test_tying_two_weights_is_a_rewiring():
    tensors = {"u": noise(4, 4), "v": noise(4, 4, seed=1)}
    old, new = (model([node("MatMul", "x u", "a"), node("MatMul", f"a {w}", "y")], **tensors) for w in "vu")
    assert only(old, new)["kind"] == "rewired"


def test_a_tolerance_on_quantized_weights_is_in_real_units():
    def quantized(scale, step=0):
        nodes = [node("DequantizeLinear", "q s", "w"), node("Mul", "x w", "y")]
        return model(nodes, q=np.array([100, 3, 2, 1 + step], np.int8), s=np.float32(scale))

    assert verdict(quantized(1e-4), quantized(5e-4), atol=1e-3) == "different"
    assert verdict(quantized(1e-4), quantized(1e-4, step=1), atol=1e-3) == "allowed"
    assert only(quantized(1e-4), quantized(5e-4))["new"]["name"] == "s"


def test_a_quantized_bias_takes_both_scales():
    weight, bias = noise(4, 2, 1, 1), noise(4, seed=1)
    scales = {"xs": np.float32(0.02), "ws": np.float32(0.05), "z": np.int8(0)}
    stored = {"wq": np.round(weight / 0.05).astype(np.int8), "bq": np.round(bias / 0.001).astype(np.int32)}
    old = model([node("Conv", "x w b", "y")], w=weight, b=bias)
    new = model([node("QLinearConv", "x xs z wq ws z xs z bq", "y")], **scales, **stored)
    deltas = {change["old"]["name"]: change["delta"] for change in found(old, new) if change["category"] == "weights"}
    assert deltas["b"]["max_abs"] <= 0.0005 and deltas["w"]["max_abs"] <= 0.025


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_relative_change_at_the_ends_of_the_range(size):
    assert only(weighted(np.full(9, size)), weighted(np.full(9, 2 * size)))["delta"]["relative_l2"] == pytest.approx(1)


def test_one_shared_constant_against_equal_copies():
    shared = model([node("Mul", "x w", "a"), node("Add", "a w", "y")], w=noise(4))
    nodes = [node("Mul", "x u", "a"), node("Add", "a v", "y")]
    assert protodump.diff(shared, model(nodes, u=noise(4), v=noise(4)), fail_on="all").changes == []
    assert only(shared, model(nodes, u=noise(4), v=noise(4, seed=1)))["used_by"][0]["op"] == "Add"


def test_ranked_and_rolled_up_by_layer():
    def stack(scales):
        names = [f"blocks.{at // 2}.{'ab'[at % 2]}" for at in range(6)]
        nodes = [node("Mul", f"v{at} {name}", f"v{at + 1}") for at, name in enumerate(names)]
        return model(
            nodes,
            ["v0"],
            ["v6"],
            **{name: np.full(4, each, np.float32) for name, each in zip(names, scales, strict=True)},
        )

    lines = [
        line.split() for line in str(protodump.diff(stack([1] * 6), stack([1.25, 1.25, 3, 3, 1.5, 1.5]))).splitlines()
    ]
    assert [line[0] for line in lines[4:10]] == ["200%", "200%", "50%", "50%", "25%", "25%"]
    assert [(line[0], line[2]) for line in lines[11:]] == [
        ("200%", "blocks.1"),
        ("50%", "blocks.2"),
        ("25%", "blocks.0"),
    ]


def test_a_shared_weight_meets_each_copy_under_that_copys_scale():
    def net(names, **stored):
        nodes = [node("DequantizeLinear", f"{name} s{at}", f"w{at}") for at, name in enumerate(names)]
        nodes += [node("Mul", "x w0", "h"), node("Add", "h w1", "y")]
        return model(nodes, s0=np.float32(1), s1=np.float32(0.25), **stored)

    values = np.int8([4, 8, 12, 16])
    change = only(net("qq", q=values), net("ab", a=values, b=values + np.int8([0, 0, 0, 2])))
    assert change["delta"]["max_values"] == [4, 4.5]
