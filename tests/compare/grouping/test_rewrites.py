"""Reports on rewritten graphs: cut to size, in layers, the riskiest first, and with totals."""

import os
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper

import protodump
from tests.support.building import found, model, node, noise, only, save_with_side_file, value, verdict, weighted
from tests.support.running import cli, strict_json

ANY = [value("y", None)]


def report(old, new, **options):
    return protodump.diff(old, new, **options).report(width=200)


def stack(block, count=3, naming=lambda path, op: {"name": f"/net/{path}/{op}"}, edit=lambda name, values: values):
    """`block` gives a layer's steps: a sublayer, an op, its constants by role, and its attributes."""
    nodes, tensors, last = [], {}, "x"
    for at in range(count) if isinstance(count, int) else count:
        for part, op, constants, attributes in block(at):
            names = [f"onnx::{op}_{len(tensors) + number}" for number in range(len(constants))]
            tensors |= {name: edit(f"{at}.{part}", each) for name, each in zip(names, constants, strict=True)}
            nodes.append(node(op, " ".join([last, *names]), last := f"v{len(nodes)}", **attributes))
            for key, text in naming(f"blocks.{at}/{part}", op).items():
                if key == "name":
                    nodes[-1].name = text
                else:
                    nodes[-1].metadata_props.add(key=key, value=text)
    return model(
        [*nodes, node("Identity", last, "y", name="/net/out/Identity")], [value("x", ["N", 8])], ANY, **tensors
    )


def plain(at, epsilon=1e-5):
    products = [(part, "MatMul", [noise(8, 8, seed=10 * at + n)], {}) for n, part in enumerate(("q", "k", "v"))]
    norm = [("norm", "Add", [np.float32(epsilon)], {}), ("norm", "Sqrt", [], {})]
    return [*products, *norm, ("norm", "Mul", [noise(8, seed=at)], {})]


def fused(at, epsilon=1e-5):
    products = [(part, "Gemm", constants, {}) for part, _, constants, _ in plain(at)[:3]]
    return [*products, ("norm", "Norm", [noise(8, seed=at)], {"domain": "vendor", "epsilon": epsilon})]


def unnamed(path, op):
    return {}


def test_a_long_rewrite_is_cut_where_the_weights_are():
    groups = protodump.diff(stack(plain), stack(fused, naming=unnamed)).to_dict()["groups"]
    assert [(each["summary"], each["count"], each["places"]) for each in groups if each["category"] == "structure"] == [
        ("MatMul → Gemm", 9, ["blocks.{0..2}/{q,k,v}"]),
        ("Add, Sqrt, Mul → vendor::Norm", 3, ["blocks.{0..2}/norm"]),
    ]
    nameless = protodump.diff(stack(plain, naming=unnamed), stack(fused, naming=unnamed)).to_dict()["groups"]
    assert [each["count"] for each in nameless if each["category"] == "structure"] == [9, 3]


def test_the_setting_that_stands_apart():
    assert "with epsilon 1e-05" in report(stack(plain), stack(fused))
    one_odd = stack(lambda at: fused(at, 0.01 if at == 1 else 1e-5))
    assert "2 × epsilon 1e-05; 1 × 0.01 at blocks.1/norm, in place of 1e-05" in report(stack(plain), one_odd)
    assert "3 × epsilon 0.01, in place of 1e-05" in report(stack(plain), stack(lambda at: fused(at, 0.01)))
    assert "1e-05 at blocks.1/norm, in place of 0.01" in report(one_odd, stack(plain))


def test_a_fused_node_that_drops_or_changes_an_attribute():
    def conv(op, **attributes):
        nodes = [node(op, "x w", "c", **attributes), node("Relu" if op == "Conv" else "Identity", "c", "y")]
        return model(nodes, [value("x", [1, 1, 8, 8])], ANY, w=noise(2, 1, 3, 3))

    old, fusing = conv("Conv", strides=[2, 2]), {"domain": "com.microsoft", "activation": "Relu"}
    assert "strides" not in report(old, conv("FusedConv", strides=[2, 2], dilations=[1, 1], **fusing))
    assert "strides [1, 2], in place of [2, 2]" in report(old, conv("FusedConv", strides=[1, 2], **fusing))
    assert "strides (none), in place of [2, 2]" in report(old, conv("FusedConv", **fusing))


def test_a_whole_layer():
    assert "blocks.1 removed (6 nodes, 200 parameters)" in report(stack(plain), stack(plain, [0, 2]))
    assert "blocks.1 added (6 nodes, 200 parameters)" in report(stack(plain, [0, 2]), stack(plain))


def by_namespace(path, op):
    block, part = path.split("/")
    return {"namespace": f": Net/{block}: Block/{block}.{part}: Module/op_1: aten.op"}


@pytest.mark.parametrize("options", [{}, {"naming": by_namespace}], ids=["slashes", "namespace"])
def test_weights_go_by_their_layers(options):
    def edited(*layers):
        return stack(plain, **options, edit=lambda layer, values: values * 1.5 if layer in layers else values)

    old = stack(plain, **options)
    assert only(old, edited("1.k"))["layer"] == "blocks.1/k"
    assert "blocks.1/k" in report(old, edited("1.k")) and "onnx::" not in report(old, edited("1.k"))
    assert "q and v in all 3 layers" in report(old, edited(*(f"{at}.{part}" for at in range(3) for part in "qv")))
    for pattern in ("blocks.1", "blocks.1/k", "blocks.1.k", "*/k"):
        assert verdict(old, edited("1.k"), ignore_tensors=pattern) == "allowed"
        assert verdict(old, edited("1.k"), ignore_nodes=pattern) == "allowed"
        assert verdict(old, edited("1.k", "2.q"), ignore_tensors=pattern) == "different"


def test_a_fused_node_lies_in_the_layer_of_those_it_replaced():
    new = stack(lambda at: [*plain(at)[:3], fused(at)[3]] if at == 1 else plain(at), naming=unnamed)
    assert [each["layer"] for each in found(stack(plain), new) if each["kind"] == "added"] == ["blocks.1/norm"]
    assert verdict(stack(plain), new, ignore_nodes="blocks.1/norm", ignore="shape") == "allowed"


def test_a_named_node_does_not_lie_in_its_neighbours_layer():
    def net(op):
        nodes = [
            node("Mul", "x a.w", "h", name="a"),
            node(op, "h", "r", name="act"),
            node("Mul", "r b.w", "y", name="b"),
        ]
        return model(nodes, **{"a.w": noise(4), "b.w": noise(4, seed=1)})

    assert verdict(net("Relu"), net("Tanh"), ignore_nodes=["a", "b"]) == "different"


def plumbed(is_tidy, axis=1):
    nodes, last = [], "x"
    for at in range(12):
        if not is_tidy:
            nodes += [node("Shape", last, f"s{at}")]
            nodes += [node("Identity", f"s{at}{'i' * n}", f"s{at}{'i' * (n + 1)}") for n in range(at)]
        nodes += [node("Reshape", f"{last} {'size' if is_tidy else f's{at}' + 'i' * at}", last := f"r{at}")]
    casts = (
        []
        if is_tidy
        else [node("Cast", last, "wide", to=TensorProto.DOUBLE), node("Cast", "wide", last := "back", to=1)]
    )
    tensors = {"size": np.array([-1, 4])} if is_tidy else {}
    message = model([*nodes, *casts, node("Softmax", last, "y", axis=axis)], **tensors)
    message.opset_import.extend(helper.make_opsetid(f"unused.{at}", 1) for at in range(8 * is_tidy))
    return message


def test_minor_edits_get_a_line_each_and_come_last():
    lines = report(plumbed(False), plumbed(True, axis=0)).splitlines()
    assert lines[3:10] == [
        "Attributes (fails)",
        "  Softmax axis: 1 → 0  at y",
        "Structure (fails)",
        "  shape plumbing: 78 nodes removed",
        "  casts that cancel: 2 nodes removed",
        "Versions (fails)",
        "  opsets that no node uses: 8 added",
    ]
    assert "removed Shape s11" in protodump.diff(plumbed(False), plumbed(True)).report(full=True)


def test_casts_that_lose_digits_do_not_cancel():
    nodes = [node("Cast", "x", "h", to=TensorProto.FLOAT16), node("Cast", "h", "f", to=1), node("Relu", "f", "y")]
    assert "removed Cast, Cast" in report(model(nodes), model([node("Relu", "x", "y")]))


def test_metadata_in_plain_words():
    new = model([node("Relu", "x", "h"), node("Neg", "h", "y")])
    old = model(new.graph.node)
    new.graph.value_info.append(value("h"))
    new.producer_name = "other"
    assert "Metadata: the producer, the declared types of 1 inner value" in report(old, new)


def test_totals():
    nodes = [node("DequantizeLinear", "q s z", "w"), node("Mul", "x w", "m"), node("Reshape", "m shape", "y")]
    tensors = {"q": np.ones((30, 40), np.int8), "s": noise(40), "z": np.zeros(40, np.int8), "shape": np.array([-1])}
    old = save_with_side_file(weighted(noise(30, 40)), Path("old/m.onnx"))
    new = save_with_side_file(model(nodes, [value("x", None)], ANY, **tensors), Path("new/m.onnx"))
    sizes = [sum(map(os.path.getsize, path.parent.iterdir())) for path in (old, new)]
    totals = {
        "old": {"file_bytes": sizes[0], "parameters": 1200, "nodes": 1},
        "new": {"file_bytes": sizes[1], "parameters": 1200, "nodes": 3},
    }
    assert protodump.diff(old, new).to_dict()["totals"] == totals
    assert f"Size {sizes[0] / 1000:.1f} kB → {sizes[1] / 1000:.1f} kB, parameters 1,200, nodes 1 → 3." in report(
        old, new
    )
    Path("empty").mkdir()
    (added,) = strict_json(cli("diff", "empty", "new", "--format", "json").out)["models"]
    assert added["totals"] == totals | {"old": dict.fromkeys(totals["old"], 0)}
