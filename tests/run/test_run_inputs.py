"""The inputs that --run makes, and those that it is given."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import protodump
from protodump.run.feeding.inputs import Inputs
from protodump.run.runtimes.onnx import OnnxRuntime
from protodump.run.runtimes.runtime import RunRequest
from tests.support.building import model, node, noise, value
from tests.support.run_models import Y, blamed, mlp, run_of, scaled
from tests.support.running import cli, refusal

INT = TensorProto.INT64


def made(old, new=None, **options):
    """What the old model is fed first. The options are set without running."""
    with pytest.warns(UserWarning) if options else np.errstate():
        found = protodump.diff(old, new or old, **options)._found
    runtimes = [OnnxRuntime(RunRequest(word, found.pairing, found.policy, None)) for word in ("old", "new")]
    return Inputs(found, *runtimes).first_trials()[0][0].old.values


def taking(*inputs, nodes=(), **tensors):
    return model([*nodes, node("Identity", inputs[0].name, "y")], inputs, Y, **tensors)


def test_indices_masks_and_lengths():
    inputs = [value(name, ("batch", "seq"), INT) for name in ("tokens", "types", "attention_mask", "input.3")]
    lookups = [node("Cast", "tokens", "t", to=6), node("Gather", "words t", "a"), node("Gather", "kinds types", "b")]
    fed = made(taking(*inputs, value("lengths", ["batch"], INT), nodes=lookups, words=noise(7, 4), kinds=noise(2, 4)))
    assert fed["tokens"].shape == (2, 11) and set(fed["tokens"].flat) <= set(range(7)) and fed["tokens"].max() > 2
    assert set(fed["types"].flat) == {0, 1}
    assert fed["attention_mask"].tolist() == fed["input.3"].tolist() == [[1] * 11, [1] * 8 + [0] * 3]
    assert fed["lengths"].tolist() == [11, 8]


def test_a_changed_row_of_a_table_is_looked_up():
    def embedding(table):
        return model([node("Gather", "table ids", "y", name="lookup")], [value("ids", ("b", "s"), INT)], Y, table=table)

    edited = noise(50_000, 4)
    edited[31_337] = 0
    assert blamed(embedding(noise(50_000, 4)), embedding(edited)) == [["lookup"]]


@pytest.mark.parametrize("total", ["past_sequence_length + 1", "total", "sequence_length", None])
def test_a_cache_is_consistent(total):
    inputs = [value(name, ("batch", "sequence_length"), INT) for name in ("input_ids", "position_ids")]
    inputs += [value("attention_mask", ("batch", total), INT)]
    inputs += [value(f"past_key_values.0.{each}", ("batch", 2, "past_sequence_length", 4)) for each in ("key", "value")]
    for dims, past, tokens in (({}, 5, 11), ({"dims": {"past_sequence_length": 0, "sequence_length": 3}}, 0, 3)):
        fed = made(taking(*inputs), **dims)
        assert fed["past_key_values.0.key"].shape == (2, 2, past, 4) and fed["input_ids"].shape == (2, tokens)
        assert fed["attention_mask"].shape == (2, past + tokens)
        assert fed["attention_mask"].sum(1).tolist() == [past + tokens, past + tokens - past // 2]
        assert fed["position_ids"][1].tolist() == list(range(past, past + tokens))


def test_sizes_suit_both_models_and_the_weights():
    free = [value("a", ("n", "m")), value("b", ("m", "2*m + 1"))]
    fed = made(taking(*free), taking(value("a", (3, 5)), value("b", (None, None))))
    assert (fed["a"].shape, fed["b"].shape) == ((3, 5), (5, 11))
    conv = model([node("Conv", "x w", "y")], [value("x", (None,) * 4)], Y, w=noise(2, 5, 3, 3))
    assert made(conv)["x"].shape == (2, 5, 64, 64)
    result = protodump.diff(taking(value("a", (3, 5))), taking(value("a", (3, 6))), fail_on="outputs")
    assert result.verdict == "incomplete" and "no value of a suits both" in result.report()


def test_other_sizes_are_tried():
    nodes = [node("Reshape", "x shape", "y")]
    traced = model(nodes, [value("x", ("n", 3, "h", "w"))], Y, shape=np.array([1, 3 * 224 * 224]))
    assert run_of(traced, traced)["inputs"] == {"x": [1, 3, 224, 224]}


def test_a_rejection_says_which_option_to_give():
    odd = model([node("Reshape", "x shape", "y")], [value("x", ("n", "m"))], Y, shape=np.array([77]))
    onnx.save(odd, "m.onnx")
    assert "set n, m with --dim NAME=N, or give real inputs with --inputs" in refusal(
        "diff", "m.onnx", "m.onnx", "--run"
    )
    done = cli("diff", "m.onnx", "m.onnx", "--run", "--dim", "n=7", "--dim", " m = 11", "--dim", "mm=1")
    assert done.returncode == 0 and "Fed x as float32[7,11] (made with seed 0)" in done.out
    assert "--dim mm names no dimension" in done.err
    assert "such as batch=1" in refusal("diff", "m.onnx", "m.onnx", "--run", "--dim", "n")
    assert "over 1 GiB" in refusal("diff", "m.onnx", "m.onnx", "--run", "--dim", "n=999999999")


def test_renamed_and_narrower_inputs_get_the_same_values():
    old = model([node("Sub", "a b", "y")], ["a", "b"], Y)
    half = [value("q", dtype=TensorProto.FLOAT16), value("p")]
    new = model([node("Cast", "q", "wide", to=1), node("Sub", "wide p", "y")], half, Y)
    assert run_of(old, new)["outputs"][0]["max_abs"] == 0


def test_the_seed():
    errors = [run_of(mlp(), mlp(w1=scaled(2)), seed=seed)["outputs"][0]["relative_l2"] for seed in (0, 0, 1)]
    assert errors[0] == errors[1] != errors[2]


def test_text_and_trees_get_values_that_they_know():
    def classical(op, input, **attributes):
        message = model([node(op, "x", "y", domain="ai.onnx.ml", name="ml", **attributes)], [input], Y)
        message.opset_import.append(helper.make_opsetid("ai.onnx.ml", 3))
        return message

    def encoder(last):
        return classical(
            "LabelEncoder", value("x", [None], TensorProto.STRING), keys_strings=["ä", "b"], values_floats=[1.5, last]
        )

    def tree(last):
        lists = {"treeids": [0] * 3, "nodeids": [0, 1, 2], "featureids": [1, 0, 0], "values": [5000.0, 0, 0]}
        lists |= {"modes": ["BRANCH_LEQ", "LEAF", "LEAF"], "truenodeids": [1, 0, 0], "falsenodeids": [2, 0, 0]}
        leaves = {"treeids": [0, 0], "nodeids": [1, 2], "ids": [0, 0], "weights": [1.5, last]}
        attributes = {f"nodes_{k}": v for k, v in lists.items()} | {f"target_{k}": v for k, v in leaves.items()}
        return classical("TreeEnsembleRegressor", value("x", (None, 2)), n_targets=1, **attributes)

    assert blamed(encoder(2.5), encoder(3.5)) == blamed(tree(2.5), tree(3.5)) == [["ml"]]


def test_given_inputs():
    def clipped(top):
        return model([node("Add", "a b", "s"), node("Min", "s top", "y")], ["a", "b"], Y, top=np.float32(top))

    onnx.save(clipped(100), "old.onnx")
    onnx.save(clipped(200), "new.onnx")
    Path("data").mkdir()
    np.savez("data/in.npz", a=np.full((3, 4), 150))
    done = cli("diff", "old.onnx", "new.onnx", "--fail-on", "outputs", "--inputs", "data/in.npz")
    assert done.returncode == 1 and "a and b as float32[3,4] (a from data/in.npz, the rest made" in done.out
    Path("data/protodump.toml").write_text('fail-on = "outputs"\ninputs = "in.npz"')
    assert "in.npz, the rest made" in cli("diff", "old.onnx", "new.onnx", "--config", "data/protodump.toml").out
    assert "--inputs does nothing without --run" in cli("diff", "old.onnx", "new.onnx", "--inputs", "data/in.npz").err


@pytest.mark.parametrize(
    ("write", "says"),
    [
        (lambda: None, "in.npz does not exist"),
        (lambda: Path("in.npz").write_text("1 2 3"), "not an .npz file"),
        (lambda: np.savez("in.npz", noise(2, 8)), "'arr_0', which is an input of neither model"),
        (lambda: np.savez("in.npz", x=np.array([{}], object)), "pickled objects"),
        (lambda: np.savez("in.npz", x=np.array(["a"])), "values that float32 cannot hold"),
        (lambda: np.savez("in.npz", x=noise(2, 9)), "check --inputs"),
    ],
)
def test_bad_inputs(write, says):
    onnx.save(mlp(), "m.onnx")
    write()
    assert says in refusal("diff", "m.onnx", "m.onnx", "--run", "--inputs", "in.npz")


def test_features_lie_where_a_scaler_expects_them():
    ml = {"domain": "ai.onnx.ml"}
    nodes = [node("Imputer", "x", "i", replaced_value_float=-1.0, imputed_value_floats=[0.0], **ml)]
    nodes += [node("Scaler", "i", "s", offset=[50.0, 1000.0], scale=[0.1, 0.01], **ml)]
    fed = made(taking(value("x", (None, 2)), nodes=nodes))["x"]
    assert (fed == -1).any() and np.median(fed, 0) == pytest.approx([50, 1000], rel=0.1)
