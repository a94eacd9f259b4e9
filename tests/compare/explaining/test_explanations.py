"""What happened to a weight is named where a test shows it, and only there."""

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

import protodump
from tests.support.building import found, model, node, noise, only, value, verdict, weighted

OLD = noise(96, 80)
ORDER = np.random.default_rng(1).permutation(80)


def zeroed(where):
    values = OLD.copy()
    values[where] = 0
    return values


def update(rank):
    return OLD + noise(96, rank, seed=2) @ noise(rank, 80, seed=3) / 100


CASES = [
    (np.nextafter(OLD, 9), {"cause": "rounding"}, "only rounding"),
    (OLD.astype(ml_dtypes.bfloat16), {"cause": "narrowed", "dtype": "bfloat16"}, "rounded to bfloat16"),
    (OLD.astype(np.float16), {"cause": "narrowed", "dtype": "float16"}, "rounded to float16"),
    (zeroed(np.s_[16:24]), {"cause": "zeroed", "axis": 0, "stretches": [[16, 24]]}, "rows 16:24 zeroed"),
    (zeroed(np.s_[:, [3, 9]]), {"cause": "zeroed", "axis": 1, "stretches": [[3, 4], [9, 10]]}, "columns 3:4, 9:10"),
    (zeroed(np.abs(OLD) < 0.5), {"cause": "zeroed"}, "some values zeroed"),
    (0 * OLD, {"cause": "zeroed", "everywhere": True}, "all zeros"),
    (OLD[:, ORDER], {"cause": "permuted", "axis": 1}, "columns permuted"),
    (OLD[::-1, ORDER], {"cause": "permuted"}, "permuted"),
    (OLD * 4, {"cause": "scaled", "factor": 4}, "scaled by 4"),
    (update(1), {"cause": "low rank", "rank": 1}, "a rank-1 update"),
    (update(8), {"cause": "low rank", "rank": 8}, "a rank-8 update"),
    (update(32), {"cause": "low rank", "rank": 32}, "a rank-32 update"),
    (noise(96, 80, seed=4) * 8, {"cause": "unrelated"}, "unrelated to the old"),
]


@pytest.mark.parametrize(("new", "explanation", "says"), CASES, ids=[says for *_, says in CASES])
def test_named(new, explanation, says):
    pair = weighted(OLD), weighted(new.astype(np.float32))
    assert only(*pair)["explanation"] == explanation
    assert says in protodump.diff(*pair).report(width=200)


@pytest.mark.parametrize(("new", "explanation", "says"), CASES[:-1], ids=[says for *_, says in CASES[:-1]])
def test_not_named_where_one_far_value_does_not_fit(new, explanation, says):
    new = new.astype(np.float32)
    new[90, 77] += 0.25
    assert only(weighted(OLD), weighted(new)).get("explanation") != explanation


def test_plain_fine_tuning_has_no_name():
    assert "explanation" not in only(weighted(OLD), weighted(OLD + noise(96, 80, seed=5) / 50))


def test_unrelated_weights_are_not_ranked():
    assert "%" not in str(protodump.diff(weighted(OLD), weighted(noise(96, 80, seed=4) * 8)))


def two(first, second):
    nodes = [node("Mul", "x a", "h"), node("Add", "h b", "y")]
    return model(nodes, [value("x", None)], [value("y", None)], a=first, b=second)


def test_traded_and_tied():
    other = noise(96, 80, seed=4)
    assert [each["explanation"] for each in found(two(OLD, other), two(other, OLD))] == [
        {"cause": "traded", "other": "b"},
        {"cause": "traded", "other": "a"},
    ]
    assert only(two(OLD, other.T), two(OLD, OLD.T))["explanation"] == {"cause": "tied", "other": "a"}
    assert {each["explanation"]["cause"] for each in found(two(OLD, OLD), two(other, other))} == {"unrelated"}


def test_an_all_zero_weight_that_is_cast_has_no_error():
    assert only(weighted(0 * np.abs(OLD)), weighted(np.zeros_like(OLD, np.float16)))["delta"]["relative_l2"] == 0


def classical(op, **attributes):
    message = model([node(op, "x", "y", domain="ai.onnx.ml", **attributes)], outputs=[value("y", None)])
    message.opset_import.append(helper.make_opsetid("ai.onnx.ml", 5 if op == "TreeEnsemble" else 3))
    return message


def test_a_linear_models_attributes_are_weights():
    def linear(coefficient, **rest):
        return classical("LinearRegressor", coefficients=[1.0, coefficient, 3.0, 4.0], intercepts=[0.5], **rest)

    change = only(linear(2.0), linear(2.5))
    assert (change["category"], change["field"], change["delta"]["max_at"]) == ("weights", "coefficients", [1])
    assert verdict(linear(2.0), linear(2.5), ignore="weights") == verdict(linear(2.0), linear(2.5), atol=1) == "allowed"
    assert verdict(linear(2.0), linear(2.5), atol=0.1) == "different"
    assert verdict(linear(2.0), linear(2.5, post_transform="LOGISTIC"), ignore="weights") == "different"
    assert "1 new NaN" in protodump.diff(linear(2.0), linear(float("nan"))).to_dict()["summary"]
    assert protodump.diff(linear(2.0), linear(2.5)).to_dict()["totals"]["old"]["parameters"] == 5


def stumps_by_number(thresholds):
    trees = range(len(thresholds))
    return classical(
        "TreeEnsembleRegressor",
        nodes_treeids=[tree for tree in trees for _ in range(3)],
        nodes_nodeids=[0, 1, 2] * len(trees),
        nodes_modes=["BRANCH_LEQ", "LEAF", "LEAF"] * len(trees),
        nodes_featureids=[each for tree in trees for each in (tree + 1, 0, 0)],
        nodes_values=[each for threshold in thresholds for each in (threshold, 0.0, 0.0)],
        nodes_truenodeids=[1, 0, 0] * len(trees),
        nodes_falsenodeids=[2, 0, 0] * len(trees),
        target_treeids=[tree for tree in trees for _ in range(2)],
        target_nodeids=[1, 2] * len(trees),
        target_ids=[0, 0] * len(trees),
        target_weights=[1.0, 2.0] * len(trees),
    )


def stumps_by_root(thresholds):
    count = len(thresholds)
    return classical(
        "TreeEnsemble",
        tree_roots=list(range(count)),
        nodes_modes=helper.make_tensor("", 2, [count], [0] * count),
        nodes_featureids=list(range(1, count + 1)),
        nodes_splits=helper.make_tensor("", 1, [count], thresholds),
        nodes_trueleafs=[1] * count,
        nodes_falseleafs=[1] * count,
        nodes_truenodeids=[0] * count,
        nodes_falsenodeids=[1] * count,
        leaf_targetids=[0, 0],
        leaf_weights=helper.make_tensor("", 1, [2], [1, 2]),
    )


@pytest.mark.parametrize("stumps", [stumps_by_number, stumps_by_root])
def test_trees_are_told_in_trees_nodes_and_features(stumps):
    old = stumps([0.5, 1.5])
    grown = str(protodump.diff(old, stumps([0.5, 1.5, 2.5])))
    assert "2 → 3 trees, 6 → 9 nodes, 2 → 3 features" in grown and "the old splits are kept" in grown
    assert "tree 1, node 0, feature 2: 1.5 → 1.75" in str(protodump.diff(old, stumps([0.5, 1.75])))
    assert verdict(old, stumps([0.25, 1.5, 2.5]), ignore="weights") == "allowed"
