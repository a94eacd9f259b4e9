"""Hard graphs, each with one right answer."""

import random

import numpy as np
import pytest
from onnx import helper

import protodump
from benchmarks import recovery
from benchmarks.scrambling import scramble_onnx, scramble_tf
from protodump.model.places import fold
from tests.support.building import branching, found, graph, model, node, noise, only, ops, tf_graph, value, verdict
from tests.support.running import cli


def scrambled(message, seed=0):
    return scramble_onnx(message, random.Random(seed))[0]


def blocks(weights):
    nodes = []
    for at in range(len(weights)):
        nodes += [
            node("MatMul", f"v{at} w{at}", f"m{at}", name=f"block{at}/matmul"),
            node("Relu", f"m{at}", f"r{at}", name=f"block{at}/relu"),
            node("Add", f"r{at} v{at}", f"v{at + 1}", name=f"block{at}/add"),
        ]
    nodes.append(node("Identity", f"v{len(weights)}", "y"))
    return model(nodes, ["v0"], **{f"w{at}": each for at, each in enumerate(weights)})


@pytest.mark.parametrize("drift", [0, 0.05])
def test_a_block_inserted_in_the_middle(drift):
    weights = [noise(8, 8, seed=seed) for seed in range(6)]
    tuned = [each + drift * noise(8, 8, seed=99) for each in weights]
    changes = found(blocks(weights), blocks([*tuned[:2], noise(8, 8, seed=50), *tuned[2:]]))
    added = [change["new"]["name"] for change in changes if change["kind"] == "added"]
    assert added == ["block2/matmul", "block2/relu", "block2/add", "w2"]
    assert sum(change["category"] == "weights" for change in changes) == (6 if drift else 0)


def test_an_edit_in_one_of_many_identical_layers():
    old, new = (blocks([np.ones((4, 4), np.float32)] * 30) for _ in range(2))
    new.graph.node[3 * 17 + 1].op_type = "Tanh"
    changes = found(old, scrambled(new))
    assert [change["old"]["name"] for change in changes if change["kind"] == "removed"] == ["block17/relu"]


def test_weights_that_trade_places_are_two_changed_tensors():
    first, second, third = (noise(4, 4, seed=seed) for seed in range(3))
    changes = found(blocks([first, second, third]), scrambled(blocks([third, second, first])))
    assert [(change["category"], change["old"]["name"]) for change in changes] == [("weights", "w0"), ("weights", "w2")]


def test_twin_branches_that_trade_places_are_one_rewiring():
    def twins(order):
        nodes = [node("MatMul", "x u", "a"), node("MatMul", "x v", "b"), node("Relu", "a", "c"), node("Relu", "b", "d")]
        return model([*nodes, node("Sub", order, "y")], u=noise(4, 4), v=noise(4, 4, seed=1))

    change = only(twins("c d"), scrambled(twins("d c")))
    assert (change["kind"], change["old"]["op"]) == ("rewired", "Sub")


def test_reused_names_do_not_mislead():
    def chain(*steps):
        names = ["x", *(f"t{at}" for at in range(len(steps) - 1)), "y"]
        return model(
            [node("Elu", names[at], names[at + 1], name=f"Elu_{at}", alpha=each) for at, each in enumerate(steps)]
        )

    changes = found(chain(2.0, 3.0, 4.0), chain(9.0, 2.0, 3.0, 4.0))
    assert [(change["kind"], change["new"]["name"]) for change in changes] == [("added", "Elu_0"), ("rewired", "Elu_1")]


def test_many_dead_twins():
    nodes = [node("Identity", "x", "y")]
    for at in range(300):
        nodes += [node("Relu", "x", f"a{at}"), node("Neg", "x", f"b{at}"), node("Add", f"a{at} b{at}", f"c{at}")]
    assert verdict(model(nodes), scrambled(model(nodes))) == "same"


def test_twins_that_only_a_subgraph_tells_apart():
    for seed in range(10):
        assert verdict(branching("e q"), scrambled(branching("e q"), seed)) == "same"
    assert only(branching("e q"), branching("q e"))["graph"] == "if:then_branch"


def with_functions(names, alphas, called):
    message = model([node(called, "x", "y", domain="local")])
    for name, alpha in zip(names, alphas, strict=True):
        body = [node("Elu", "a", "b", alpha=alpha)]
        message.functions.append(helper.make_function("local", name, ["a"], ["b"], body, message.opset_import))
    return message


def test_functions():
    old = with_functions("fg", (2.0, 3.0), "f")
    assert verdict(old, with_functions("hk", (2.0, 3.0), "h")) == "same"
    assert only(old, with_functions("hk", (5.0, 3.0), "h"))["graph"] == "function:h"
    switched = found(old, with_functions("fg", (2.0, 3.0), "g"))
    assert (ops(switched, "removed"), ops(switched, "added")) == (["local::f"], ["local::g"])


def test_functions_with_equal_bodies_pair_by_their_calls():
    def calling(names, rng):
        nodes = [node(name, "x", f"dead{at}", domain="local") for at, name in enumerate(names[:1] * 2 + names[1:])]
        message = with_functions(names, (2.0,) * 3, names[2])
        message.graph.node.extend(nodes)
        return scramble_onnx(message, rng)[0]

    rng = random.Random(0)
    for _ in range(20):
        assert verdict(calling(["f", "g", "h"], rng), calling(rng.sample("fgh", 3), rng)) == "same"


@pytest.mark.parametrize(
    ("op", "default", "other"),
    [
        ("Transpose", {"perm": [1, 0]}, {"perm": [0, 1]}),
        ("Conv", {"strides": [1, 1], "pads": [0, 0, 0, 0]}, {"strides": [1, 2]}),
        ("GRU", {"activations": ["Sigmoid", "Tanh"]}, {"activations": ["Tanh", "Tanh"]}),
        ("ConstantOfShape", *({"value": helper.make_tensor("", dtype, [1], [0])} for dtype in (1, 7))),
        ("Gemm", {"alpha": 1.0}, {"alpha": 2.0}),
    ],
)
def test_a_default_spelled_out(op, default, other):
    for build in (model, graph):
        bare = build([node(op, "x", "y")])
        assert [verdict(bare, build([node(op, "x", "y", **each)])) for each in (default, other)] == [
            "same",
            "different",
        ]


def test_cycles():
    def ring(odd_one):
        text = 'node { name: "x" op: "Placeholder" } node { name: "out" op: "Exit" input: "n0" }'
        text += 'node { name: "n0" op: "Merge" input: "x" input: "n39" }'
        text += "".join(
            f'node {{ name: "n{at}" op: "{odd_one if at == 25 else "Neg"}" input: "n{at - 1}" }}' for at in range(1, 40)
        )
        return tf_graph(text)

    assert verdict(ring("Neg"), scramble_tf(ring("Neg"), random.Random(0))[0]) == "same"
    changes = found(ring("Neg"), scramble_tf(ring("Abs"), random.Random(0))[0])
    assert [change["old"]["name"] for change in changes if change["kind"] == "removed"] == ["n25"]


@pytest.mark.parametrize(("length", "places"), [(5000, [3333]), (5000, [700, 1900, 4100]), (60, [10, 25, 45])])
def test_replaced_ops_in_a_deep_chain_of_like_nodes(length, places):
    def chain(odd_ones):
        nodes = [
            node("Tanh" if at in odd_ones else "Relu", f"v{at}", f"v{at + 1}", name=f"n{at}") for at in range(length)
        ]
        return model(nodes, ["v0"], [f"v{length}"])

    changes = found(chain([]), scrambled(chain(places)))
    assert [change["old"]["name"] for change in changes if change["kind"] == "removed"] == [f"n{at}" for at in places]


def test_a_default_that_changed_with_the_opset():
    ports = [value("x", (2, 3, 4))], [value("y", (2, 3, 4))]
    changes = found(*(model([node("Softmax", "x", "y")], *ports, opset=opset) for opset in (11, 13)))
    assert [(change["field"], change["before"], change["after"]) for change in changes] == [
        ("opset ai.onnx", 11, 13),
        ("axis", 1, -1),
        ("over", "the axis and all after it", "the axis alone"),
    ]


def test_failed_inference_leaves_the_rest():
    old, new = (
        model([node("Concat", "x", "a", axis=axis), node("Reshape", "a", "y")], opset=1 << 40) for axis in (99, -99)
    )
    assert only(old, new)["field"] == "axis"


def test_the_report_does_not_depend_on_the_hash_seed(shared):
    pair = shared / "pairs/encoder.onnx", shared / "pairs/encoder_slimmed.onnx"
    reports = {cli("diff", *pair, "--format", "json", "--pairing", env={"PYTHONHASHSEED": seed}).out for seed in "123"}
    assert len(reports) == 1 and '"pairing"' in reports.pop()


def test_the_pairing_on_request():
    old = blocks([noise(4, 4)])
    new, names = scramble_onnx(old, random.Random(0))
    assert "pairing" not in protodump.diff(old, new).to_dict()
    pairs = protodump.diff(old, new).to_dict(pairing=True)["pairing"]
    assert {pair["old"]["name"]: pair["new"]["name"] for pair in pairs} == {
        n.name: names[n.name] for n in old.graph.node
    }


def test_planted_edits_are_recovered(shared):
    totals = [recovery.score((row, 3, "test"))[0] for row in recovery.corpus_models() if int(row["nodes"]) < 700]
    for edits, target in recovery.TARGETS.items():
        exact, trials, false_same = (
            sum(each[edits, key] for each in totals) for key in ("exact", "trials", "false same")
        )
        assert trials > 50 and exact >= target * trials and not false_same


@pytest.mark.parametrize(
    ("names", "folded"),
    [
        ([f"/l.{at}/{part}/MatMul" for at in range(4) for part in "qk"], ["/l.{0..3}/{q,k}/MatMul"]),
        (["a1", "a3", "a4", "b"], ["a{1,3,4}", "b"]),
        (["x/1/2", "x/2/1"], ["x/1/2", "x/2/1"]),
    ],
)
def test_places_fold_to_exactly_their_names(names, folded):
    assert fold(names) == folded
