"""Several trials find what one input hides, and an edit that none reaches stops the gate."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto

import protodump
from tests.support.building import graph, model, node, noise, value
from tests.support.run_models import X, Y, blamed, mlp, run_of, scaled
from tests.support.running import cli

IMAGE = [value("x", ("batch", 3, "height", "width"))]
TEXT = [value(name, ("batch", "tokens"), TensorProto.INT64) for name in ("ids", "attention_mask")]


def differing(found):
    return [trial["summary"] for trial in found["trials"] if trial["verdict"] == "differ"]


def gate(old, new, **options):
    return protodump.diff(old, new, fail_on="outputs", **options)


def test_a_batch_of_one():
    def flat(op):
        return model([node("GlobalAveragePool", "x", "p"), node(op, "p", "y", name="flat")], IMAGE, Y)

    found = run_of(flat("Flatten"), flat("Squeeze"))
    assert differing(found) == ["a batch of 1"] and found["inputs"] == {"x": [1, 3, 64, 64]}
    assert found["trials"][0]["inputs"] == {"x": [2, 3, 64, 64]} and found["causes"][0]["new"] == ["flat"]


@pytest.mark.parametrize("kernel", [2, 3])
def test_odd_and_even_sides(kernel):
    def pooled(ceil_mode):
        pool = node("MaxPool", "x", "y", name="pool", kernel_shape=[kernel] * 2, strides=[2, 2], ceil_mode=ceil_mode)
        return model([pool], IMAGE, Y)

    assert blamed(pooled(0), pooled(1)) == [["pool"]]


def positioned(last=(), **tensors):
    """Adds each token's position, which `last` may change from `steps` to `places`."""
    nodes = [node("Shape", "ids", "shape"), node("Gather", "shape one", "length")]
    nodes += [node("Range", "zero length one", "steps"), *(last or [node("Identity", "steps", "places")])]
    nodes += [node("Gather", "words ids", "a", name="lookup"), node("Gather", "table places", "b", name="place")]
    stored = {"zero": np.int64(0), "one": np.int64(1), "words": noise(90, 4), "table": noise(400, 4, seed=1)}
    return model([*nodes, node("Add", "a b", "y")], TEXT, Y, **stored | tensors)


def test_the_length_from_which_they_differ():
    result = gate(positioned(), positioned([node("Min", "steps most", "places")], most=np.int64(299)))
    assert result.verdict == "different" and "They agree up to 300 tokens, and differ from 301." in result.report()
    assert result.to_dict()["run"]["agrees_up_to"] == 300


@pytest.mark.parametrize(("names", "axis"), [(("b", "n"), 1), ((1, "n"), 1), (("S", "N"), 0), (("steps", "batch"), 0)])
def test_a_length_is_tried_whatever_its_name(names, axis):
    def cut_at(end):
        bounds = {"start": np.array([0]), "end": np.array([end]), "axis": np.array([axis])}
        return model([node("Slice", "x start end axis", "y")], [value("x", (*names, 4))], Y, **bounds)

    assert "They agree up to 20" in gate(cut_at(2**40), cut_at(20)).report()


def test_the_end_of_a_table_of_positions():
    edited = noise(400, 4, seed=1)
    edited[390] = 0
    assert blamed(positioned(), positioned(table=edited)) == [["place"]]


def test_a_new_model_that_cannot_run_differs():
    result = gate(positioned(), positioned(words=noise(90, 4)[:-1]))
    (cause,) = result.to_dict()["run"]["causes"]
    assert result.exit_code == 1 and (cause["new"], cause["mismatch"]) == (["lookup"], "rejected")
    assert gate(positioned(words=noise(90, 4)[:-1]), positioned()).exit_code == 0


def test_padding_on_the_left():
    counting = [node("CumSum", "attention_mask one", "seen"), node("Sub", "seen one", "places")]

    def masked(made):
        made.graph.node[-1].output[0] = "sum"
        made.graph.node.extend(
            [node("Cast", "attention_mask", "m", to=1), node("Einsum", "sum m", "y", equation="btd,bt->btd")]
        )
        return made

    assert differing(run_of(masked(positioned(counting)), masked(positioned()))) == ["padding on the left"]


def test_a_position_of_left_padding_has_no_right_value():
    def filled(fill):
        nodes = [node("Gather", "words ids", "a"), node("CumSum", "attention_mask one", "seen")]
        nodes += [node("Cast", "seen", "any", to=9), node("Where", "any a fill", "y")]
        return model(nodes, TEXT, Y, words=noise(90), one=np.int64(1), fill=np.float32(fill))

    assert run_of(filled(0), filled(1))["verdict"] == "agree"


def clipped(top, before="Identity"):
    nodes = [node(before, "x", "h"), node("Clip", "h low top", "y", name="clip")]
    return model(nodes, X, Y, low=np.float32(0), top=np.float32(top))


@pytest.mark.parametrize("top", [6, 5000])
def test_values_reach_a_clip(top):
    assert blamed(clipped(np.inf), clipped(top)) == [["clip"]]


def test_a_bound_that_no_trial_reaches_is_not_compared():
    result = gate(clipped(np.inf, "Tanh"), clipped(6, "Tanh"))
    assert result.verdict == "incomplete" and "no trial reached this edit" in result.report()
    assert gate(clipped(np.inf, "Tanh"), clipped(np.finfo(np.float32).max, "Tanh")).verdict == "allowed"


def test_nor_is_a_branch_that_no_where_chooses():
    def choosing(op):
        nodes = [node("Sin", "x", "s"), node("Greater", "s two", "c"), node(op, "x", "rare", name="rare")]
        return model([*nodes, node("Where", "c rare x", "y")], X, Y, two=np.float32(2))

    assert [part.name for part in gate(choosing("Tanh"), choosing("Sigmoid")).not_compared] == ["rare"]


def test_nor_are_weights_that_no_trial_reads():
    def first_rows(table):
        nodes = [node("Mod", "ids ten", "few"), node("Gather", "table few", "y")]
        return model(nodes, TEXT[:1], Y, ten=np.int64(10), table=table)

    edited = noise(50, 4)
    edited[40] = 0
    assert gate(first_rows(noise(50, 4)), first_rows(edited)).verdict == "incomplete"


def test_each_file_of_inputs_is_a_trial():
    onnx.save(clipped(100), "old.onnx")
    onnx.save(clipped(200), "new.onnx")
    np.savez("small.npz", x=noise(3, 8))
    np.savez("large.npz", x=noise(5, 8) * 200)
    np.savez("wrong.npz", x=noise(5, 9))
    command = ["diff", "old.onnx", "new.onnx", "--fail-on", "outputs"]
    done = cli(*command, "--inputs", "small.npz", "--inputs", "large.npz")
    assert done.returncode == 1 and "with sample 2" in done.out and "float32[5,8] (from large.npz)" in done.out
    Path("protodump.toml").write_text('inputs = ["small.npz", "large.npz"]')
    assert cli(*command).returncode == 1
    assert gate("old.onnx", "new.onnx", inputs="small.npz").verdict == "incomplete"
    assert [part.name for part in gate(mlp(), mlp(), inputs=["small.npz", "wrong.npz"]).not_compared] == ["wrong.npz"]
    assert len(run_of(mlp(), mlp(), inputs=[(noise(3, 8),), {"x": noise(2, 8)}, noise(1, 8)])["trials"]) == 3


def test_a_tokenizers_output_is_completed_for_a_model_with_a_cache():
    inputs = [
        TEXT[0],
        value("attention_mask", ("batch", "total"), TensorProto.INT64),
        value("past", ("batch", "cached", 4)),
    ]
    nodes = [node("Gather", "words ids", "e"), node("Concat", "past e", "all", axis=1)]
    nodes += [node("Cast", "attention_mask", "m", to=1), node("Einsum", "all m", "y", equation="btd,bt->bd")]
    decoder = model(nodes, inputs, Y, words=noise(90, 4))
    found = run_of(decoder, decoder, inputs={"ids": np.ones((1, 7), int), "attention_mask": np.ones((1, 7), int)})
    assert found["verdict"] == "agree" and found["inputs"]["past"] == [1, 0, 4]


def test_one_value_near_zero_accuses_no_rewrite():
    def summed(order):
        nodes = [node("Gather", "x order", "g", axis=1), node("Sub", "g mean", "c"), node("ReduceSum", "c axes", "y")]
        return model(nodes, X, Y, order=np.array(order), axes=np.array([1]), mean=first_row.mean(dtype=np.float32))

    first_row = np.random.default_rng(0).standard_normal(8, np.float32)
    assert run_of(summed(range(8)), summed([3, 0, 7, 1, 6, 2, 5, 4]))["verdict"] == "agree"


def test_the_tolerance_holds_in_every_trial():
    old, new = mlp(), mlp(w3=scaled(1.01))
    error = max(trial["relative_l2"] for trial in run_of(old, new)["trials"] if trial["summary"] != "large values")
    assert [gate(old, new, run_tolerance=error * by).verdict for by in (0.5, 1.1)] == ["different", "allowed"]


def test_both_sample_rates():
    def by_rate(op):
        ops = {"then_branch": "Neg", "else_branch": op}
        arms = {name: graph([node(own, "x", name)], [], [value(name, None)]) for name, own in ops.items()}
        nodes = [node("Equal", "sr usual", "c"), node("If", "c", "y", **arms)]
        return model(nodes, [*X, value("sr", (), TensorProto.INT64)], Y, usual=np.int64(16000))

    assert differing(run_of(by_rate("Abs"), by_rate("Relu"))) == ["a sample rate of 8,000"]


def test_constants_that_were_folded_into_equal_weights_need_no_trial():
    def branching(weight, *folded):
        rare = graph([*folded, node("MatMul", "x w", "rare")], [], [value("rare", None)], **weight)
        usual = graph([node("Neg", "x", "usual")], [], [value("usual", None)])
        nodes = [node("ReduceMax", "x", "top", keepdims=0), node("IsNaN", "top", "c")]
        return model([*nodes, node("If", "c", "y", then_branch=rare, else_branch=usual)], X, Y)

    old = branching({"stored": noise(8, 8)}, node("Transpose", "stored", "w"))
    assert gate(old, branching({"w": noise(8, 8).T.copy()})).verdict == "allowed"
    assert gate(old, branching({"w": noise(8, 8).T * 2})).verdict == "incomplete"
