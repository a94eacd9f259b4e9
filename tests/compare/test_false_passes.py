"""Changes that look like none, and the harmless ones that look like them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper

import protodump
from tests.support.building import found, graph, model, node, noise, only, tf_graph, value, verdict, weighted
from tests.support.running import TENSORFLOW

ANY = [value("x", None)], [value("y", None)]


@pytest.mark.parametrize(("domain", "expected"), [("com.microsoft", "different"), ("my.own", "same")])
def test_a_function_whose_name_may_select_a_kernel(domain, expected):
    def calling(name):
        message = model([node(name, "x", "y", domain=domain)])
        message.opset_import.append(helper.make_opsetid(domain, 1))
        body = [node("Erf", "a", "b")]
        message.functions.append(helper.make_function(domain, name, ["a"], ["b"], body, message.opset_import[:1]))
        return message

    assert verdict(calling("Gelu"), calling("FastGelu")) == expected


def test_names_that_training_refers_to():
    def trained(first, second, updated):
        message = model(
            [node("Add", f"x {first}", "h"), node("Mul", f"h {second}", "y")],
            **{first: noise(4), second: noise(4, seed=1)},
        )
        step = graph([node("Neg", updated, "next")], (), ("next",))
        message.training_info.append(helper.make_training_info(step, [(updated, "next")], None, None))
        return message

    assert verdict(trained("a", "b", "a"), trained("b", "a", "a")) == "different"
    assert verdict(trained("a", "b", "a"), trained("b", "a", "b")) == "same"


@pytest.mark.parametrize(
    ("op", "attributes", "expected"),
    [
        ("Conv", {"strides": [1, 1]}, "same"),
        ("Conv", {"strides": [1]}, "different"),
        ("Conv", {"pads": [0, 0]}, "different"),
        ("Transpose", {"perm": [3, 2, 1, 0]}, "same"),
        ("Transpose", {"perm": [1, 0]}, "different"),
    ],
)
def test_a_default_must_have_the_right_rank(op, attributes, expected):
    def with_attributes(given):
        nodes = [node(op, "x w" if op == "Conv" else "x", "y", **given)]
        return model(nodes, [value("x", [1, 1, 4, 4])], [value("y", None)], w=noise(1, 1, 3, 3))

    assert verdict(with_attributes({}), with_attributes(attributes)) == expected


def test_constants_that_are_there_to_be_fetched():
    def constants(**values):
        tensor = 'attr {{ key: "value" value {{ tensor {{ dtype: DT_FLOAT float_val: {} }} }} }}'
        return tf_graph("".join(f'node {{ name: "{k}" op: "Const" {tensor.format(v)} }}' for k, v in values.items()))

    assert verdict(constants(low=1, high=2), constants(low=2, high=1)) == "different"


def test_a_handle_that_names_another_variable():
    def handles(shared_name):
        return tf_graph(f"""node {{ name: "a" op: "VarHandleOp" }}
            node {{ name: "b" op: "VarHandleOp" attr {{ key: "shared_name" value {{ s: "{shared_name}" }} }} }}
            node {{ name: "y" op: "Sub" input: ["a", "b"] }}""")

    assert verdict(handles("b"), handles("a")) == "different"
    assert verdict(handles("b"), handles("b_7")) == "same"


def test_extra_assets():
    folder = Path(shutil.copytree(TENSORFLOW / "before/saved", "saved"))
    (folder / "assets.extra").mkdir()
    (folder / "assets.extra/warmup").write_text("requests")
    assert "assets.extra" in only(TENSORFLOW / "before/saved", folder)["field"]


def test_the_low_bits_of_large_integers():
    old, new = ([2**63 + 5] * 999 + [2**63 + low] for low in (0, 1))
    pair = (
        weighted(TensorProto(name="w", data_type=TensorProto.UINT64, dims=[1000], uint64_data=v)) for v in (old, new)
    )
    assert only(*pair)["delta"]["max_at"] == [999]


def packed(octets, scale):
    nodes = [node("MatMulNBits", "x q s", "y", domain="com.microsoft", K=16, N=8, bits=4, block_size=16)]
    return model(nodes, *ANY, q=octets, s=np.full(8, scale, np.float32))


def test_a_tolerance_on_packed_bytes_is_in_real_units():
    old = np.full((8, 1, 8), 0xEF, np.uint8)
    new = old.copy()
    new[0, 0, 0] = 0xF0  # one step for the byte, and fifteen for the value in its low half
    assert verdict(packed(old, 1), packed(new, 1), atol=14) == "different"
    assert verdict(packed(old, 1), packed(new, 1), atol=15) == "allowed"
    assert verdict(packed(old, 0.001), packed(old, 0.002), atol=0.005) == "different"


def test_a_weight_with_two_scales_is_checked_under_both():
    def shared_by(stored):
        nodes = [node("DequantizeLinear", f"q {scale}", f"by_{scale}") for scale in ("small", "large")]
        nodes += [node("Add", "x by_small", "h"), node("Add", "h by_large", "y")]
        return model(nodes, q=np.full(4, stored, np.int8), small=np.float32(0.001), large=np.float32(10))

    assert verdict(shared_by(1), shared_by(2), atol=1) == "different"
    assert verdict(shared_by(1), shared_by(2), atol=10) == "allowed"


def bypassed(source):
    nodes = [node("Relu", "x", "r"), node("Neg", "r", "n"), node("Dropout", "n", "d", name="drop")]
    return model([*nodes[: 3 if source == "d" else 2], node("Add", f"{source} n", "y", name="sum")])


def test_a_rewiring_beside_a_removed_node():
    assert verdict(bypassed("d"), bypassed("n"), ignore_nodes="drop") == "allowed"
    result = protodump.diff(bypassed("d"), bypassed("r"), ignore_nodes="drop")
    assert result.verdict == "different" and "Add input 0 rewired: from n → from r" in str(result)


def test_a_replaced_node_that_also_reads_from_elsewhere():
    def ending(op, source):
        return model([node("Relu", "x", "c"), node(op, source, "d"), node("Add", "d c", "y")])

    assert "rewired" not in str(protodump.diff(ending("Sigmoid", "c"), ending("Tanh", "c")))
    assert "from c → from x" in str(protodump.diff(ending("Sigmoid", "c"), ending("Tanh", "x")))


def test_ignoring_weights_does_not_hide_a_rewiring():
    def chain(first, second):
        nodes = [node("MatMul", f"x {first}", "h"), node("Relu", "h", "r"), node("MatMul", f"r {second}", "y")]
        return model(nodes, *ANY, a=noise(40, 40), b=noise(40, 40, seed=1))

    pair = chain("a", "b"), chain("b", "a")
    assert found(*pair, ignore="weights") == found(*pair) != []


@pytest.mark.parametrize(
    ("side", "old", "new", "breaking"),
    [
        ("input", [-1, -1], ["n", "n"], True),
        ("input", [4, 4], [-1, 4], False),
        ("output", [-1, 4], [4, 4], False),
        ("output", ["n", "n"], ["n", "m"], True),
        ("output", ["n", "m"], ["n", "n"], False),
    ],
)
def test_unknown_and_tied_sizes(side, old, new, breaking):
    def shaped(shape):
        shapes = (shape, None) if side == "input" else (None, shape)
        return model([node("Relu", "x", "y")], [value("x", shapes[0])], [value("y", shapes[1])])

    assert (verdict(shaped(old), shaped(new), fail_on="breaking") == "different") == breaking


def test_a_placeholder_outside_the_signatures_is_no_interface():
    from protodump.readers.tensorflow.schema import messages

    folder = Path(shutil.copytree(TENSORFLOW / "before/saved", "saved"))
    message = messages()["SavedModel"].FromString((folder / "saved_model.pb").read_bytes())
    message.meta_graphs[0].graph_def.node.add(name="labels", op="Placeholder").attr["dtype"].type = 1
    (folder / "saved_model.pb").write_bytes(message.SerializeToString())
    assert only(TENSORFLOW / "before/saved", folder)["category"] == "structure"
    assert verdict(TENSORFLOW / "before/saved", folder, fail_on="breaking") == "allowed"
