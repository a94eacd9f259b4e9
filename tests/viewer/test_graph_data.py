"""The tree of the page's graph: which layers are repeats, and which are drawn in pieces."""

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

import protodump
from protodump.viewer.page import model_page
from tests.support import tangled
from tests.support.building import model, node, noise, value
from tests.support.page_laws import data_of
from tests.support.weight_files import safetensors


def items_of(old, new=None):
    page = protodump.diff(old, new).report("html") if new else model_page(protodump.load(old))
    return data_of(page)["scenes"][0]["items"]


def stacks(message):
    return [item["name"] for item in items_of(message) if item["kind"] == "stack"]


def layers(*old_and_new):
    return [
        (item["path"], item.get("piece"), item["size"]) for item in items_of(*old_and_new) if item["kind"] == "layer"
    ]


def blocks(odd, count=7):
    """Each is Elu(x) + epsilon. The fourth is built with `odd`."""

    def block(at, alpha=1.0, epsilon=1e-5, is_turned=False):
        first, second = (f"v{at}", f"m{at}"), (f"m{at}", f"v{at + 1}")
        (elu_in, elu_out), (add_in, add_out) = (second, first) if is_turned else (first, second)
        return [
            node("Constant", "", f"e{at}", value_float=epsilon, name=f"/block.{at}/Constant"),
            node("Elu", elu_in, elu_out, alpha=alpha, name=f"/block.{at}/Elu"),
            node("Add", f"{add_in} e{at}", add_out, name=f"/block.{at}/Add"),
        ]

    return model([made for at in range(count) for made in block(at, **(odd if at == 3 else {}))], ["v0"], [f"v{count}"])


def test_layers_that_are_built_alike_are_one_stack():
    assert stacks(blocks({})) == ["block.0–6"]


@pytest.mark.parametrize("odd", [{"alpha": 2.0}, {"epsilon": 1e-3}, {"is_turned": True}], ids=str)
def test_a_layer_with_another_setting_or_wiring_stays_out(odd):
    assert stacks(blocks(odd)) == ["block.0–2", "block.4–6"]


def test_tensors_of_one_size_and_other_shapes_are_no_repeats():
    tensors = {f"layers.{at}.weight": noise(*((2, 8) if at == 3 else (4, 4)), seed=at) for at in range(7)}
    assert stacks(safetensors(tensors)) == ["layers.0–2", "layers.4–6"]


@pytest.mark.parametrize(
    ("numbers", "name"),
    [
        ([8, 7, 6], "flows.6–8"),
        ([7, 5, 3], "flows.3, 5, 7"),
        ([0, 1, 2, 4], "flows.0–2, 4"),
        (range(0, 12, 2), "flows.0, 2, …, 10"),
    ],
)
def test_a_stack_is_named_for_the_numbers_that_it_holds(numbers, name):
    assert stacks(tangled.sequential(*(f"/flows.{number}/Neg" for number in numbers))) == [name]


def test_a_layer_takes_in_a_nameless_node_that_lies_within_it():
    message = tangled.sequential("/first/Abs", "/act/Erf", "Neg", "/act/Tanh", "/last/Abs")
    assert layers(message) == [("first", None, 1), ("act", None, 3), ("last", None, 1)]
    # As a quantizer adds a bias, under a name of its own.
    message.graph.node[2].CopyFrom(node("Add", "v2 bias", "v3", name="biasbias_add"))
    message.graph.initializer.append(numpy_helper.from_array(noise(4), "bias"))
    assert layers(message) == [("first", None, 1), ("act", None, 3), ("last", None, 1)]


def test_a_dropped_layer_is_cut_at_its_own_edges():
    pair = tangled.starting_with_casts([0, 1, 2]), tangled.starting_with_casts([0, 2])
    removed = [
        change.name for change in protodump.diff(*pair).changes if (change.kind, change.subject) == ("removed", "node")
    ]
    assert removed == ["/layers.1/norm/Cast", "/layers.1/norm/Mul", "/layers.1/Add"]
    assert not any(piece for _, piece, _ in layers(*pair))


def test_a_node_that_only_prepares_a_weight_lies_with_its_user():
    assert layers(tangled.convolutions(), tangled.convolutions(quantized=True)) == [
        (str(at), None, 3) for at in range(8)
    ]


def test_a_line_has_the_shape_of_the_output_that_it_carries():
    def label(*read):
        nodes = [node("Split", "x sizes", "a b", axis=1), node("Concat", " ".join(read), "y", axis=1)]
        items = items_of(model(nodes, outputs=[value("y", None)], sizes=np.int64([1, 3])))
        return next(item.get("edge") for item in items if item["face"][0] == "Split")

    assert [label("a"), label("b"), label("a", "b")] == ["[N,1]", "[N,3]", None]


def test_reports_name_the_types_of_a_cast_and_json_keeps_the_numbers():
    pair = (tangled.sequential(("Cast", {"to": dtype}), "Identity") for dtype in (TensorProto.BOOL, TensorProto.INT32))
    found = protodump.diff(*pair)
    assert "to: bool → int32" in found.report()
    assert '"field": "to", "before": 9, "after": 6' in found.report("json")
