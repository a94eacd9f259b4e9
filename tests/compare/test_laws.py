"""Laws that hold for any graph, tried on seeded random ones."""

import os
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx.reference import ReferenceEvaluator

import protodump
from benchmarks.scrambling import scramble_onnx
from tests.support.building import found, model, node, noise

UNARY, BINARY = ("Relu", "Neg", "Elu"), ("Add", "Sub", "Mul")
# An op, two earlier values or constants, and an attribute. So few choices make many twins.
STEP = st.tuples(st.sampled_from(UNARY + BINARY), st.integers(0, 30), st.integers(0, 30), st.sampled_from([0.5, 1.0]))
PROGRAM = st.lists(STEP, min_size=1, max_size=14)


@st.composite
def near_pairs(draw):
    old = draw(PROGRAM)
    new = list(old)
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(new) - 1))
        op, first, second, alpha = new[at]
        new[at : at + 1] = draw(
            st.sampled_from(
                [[(op, second, first, alpha)], [(op, first, second, 1.5 - alpha)], [draw(STEP)], [new[at], draw(STEP)]]
            )
        )
    return build(old), build(new)


def build(program):
    values, nodes = ["x", "u", "c0", "c1", "c2"], []
    for at, (op, first, second, alpha) in enumerate(program):
        inputs = [values[-1 - each % len(values)] for each in (first, second)][: 1 if op in UNARY else 2]
        nodes.append(node(op, " ".join(inputs), f"v{at}", **({"alpha": alpha} if op == "Elu" else {})))
        values.append(f"v{at}")
    nodes.append(node("Identity", values[-1], "y"))
    return model(nodes, ("x", "u"), c0=noise(4), c1=noise(4), c2=noise(4, seed=1))


@given(PROGRAM)
def test_a_model_equals_itself(program):
    assert protodump.diff(build(program), build(program), fail_on="all").changes == []


@settings(max_examples=300)
@given(PROGRAM, st.integers(0, 99))
def test_renaming_and_reordering_change_nothing(program, seed):
    assert protodump.diff(build(program), scramble_onnx(build(program), random.Random(seed))[0]).verdict == "same"


@settings(max_examples=300)
@given(near_pairs())
def test_swapping_the_sides_swaps_added_and_removed(pair):
    def things(changes, kind):
        return sorted(str(each["old"] or each["new"]) for each in changes if each["kind"] == kind)

    forward, backward = found(*pair, ignore="shape"), found(*pair[::-1], ignore="shape")
    assert things(forward, "added") == things(backward, "removed")
    assert things(forward, "removed") == things(backward, "added")
    assert len(forward) == len(backward)


@settings(max_examples=400)
@given(near_pairs(), st.integers(0, 99))
def test_models_that_compute_differently_are_never_the_same(pair, seed):
    feeds = {"x": noise(3, 4, seed=2), "u": noise(3, 4, seed=3)}
    old, new = (ReferenceEvaluator(each).run(None, feeds)[0] for each in pair)
    result = protodump.diff(pair[0], scramble_onnx(pair[1], random.Random(seed))[0], ignore="shape")
    assert result.verdict == "different" or np.array_equal(old, new, equal_nan=True)


CATEGORIES = ("structure", "attribute", "weights")


def random_program(rng):
    """Steps of an op, the values that it reads, an attribute, and a weight of its own."""
    steps = []
    for at in range(rng.randint(2, 9)):
        reads = [rng.choice(["x", "u", *(step["name"] for step in steps[-3:])]) for _ in range(2)]
        op = rng.choice((*UNARY, *BINARY, "MatMul", "MatMul", "Bias", "Softmax", "Gather"))
        weight = noise(4, 4, seed=rng.randrange(999))
        steps.append({"name": f"v{at}", "op": op, "reads": reads, "alpha": 0.5, "weight": weight})
    return steps


def build_steps(steps):
    nodes, tensors = [], {}
    for step in steps:
        name, op, weight = step["name"], step["op"], step["weight"]
        inputs = step["reads"][: 2 if op in BINARY else 1]
        stored = {"MatMul": weight, "Bias": weight[0], "Gather": weight[0].argsort()}.get(op)
        if stored is not None:
            tensors[f"{name}.w"] = stored
            inputs.append(f"{name}.w")
        attributes = {"Elu": {"alpha": step["alpha"]}, "Softmax": {"axis": int(step["alpha"])}, "Gather": {"axis": 1}}
        nodes.append(node("Add" if op == "Bias" else op, " ".join(inputs), name, name=name, **attributes.get(op, {})))
    return model([*nodes, node("Identity", steps[-1]["name"], "y", name="last")], ("x", "u"), **tensors)


def random_edit(rng, steps):
    """Edits a step in place. Returns the edit's category, the names that it touches, and how far a weight moved."""
    at = rng.randrange(len(steps))
    step, kind = steps[at], rng.choice(["op", "reads", "remove", "alpha", "weight", "weight", "transpose"])
    names = {step["name"], f"{step['name']}.w"}
    if kind == "alpha":
        step["alpha"] = 1.0
        return "attribute", names, 0
    if kind in ("weight", "transpose"):
        before = step["weight"]
        step["weight"] = before.T.copy() if kind == "transpose" else before + rng.choice([1e-3, 3]) * noise(4, 4)
        moved = np.abs(step["weight"] - before)[: 1 if step["op"] == "Bias" else 4].max()
        return "attribute" if step["op"] == "Gather" else "weights", names, moved
    if kind == "op":
        step["op"] = rng.choice(UNARY + BINARY)
    elif kind == "reads":
        step["reads"] = [rng.choice(["x", "u", *(each["name"] for each in steps[:at])]), step["reads"][0]]
    elif at < len(steps) - 1:
        for later in steps:
            later["reads"] = [step["reads"][0] if name == step["name"] else name for name in later["reads"]]
        steps.pop(at)
    return "structure", names, 0


def random_policy(rng, steps):
    names = [step["name"] for step in steps]
    choices = {
        "fail_on": rng.sample(CATEGORIES, rng.randint(1, 3)),
        "ignore": rng.sample([*CATEGORIES, "shape", "name"], 1),
        "atol": rng.choice([1e-6, 0.01]),
        "ignore_nodes": rng.sample(names, 1),
        "ignore_tensors": rng.choice([["*", f"!{rng.choice(names)}.w"], [f"{rng.choice(names)}.w"]]),
    }
    return {key: each for key, each in choices.items() if rng.random() < 0.35}


def excuses(policy, category, names, moved):
    patterns = policy.get("ignore_tensors", [])
    tensor_is_ignored = category != "structure" and (
        f"!{max(names)}" not in patterns if "*" in patterns else bool(names.intersection(patterns))
    )
    return (
        category not in policy.get("fail_on", CATEGORIES)
        or category in policy.get("ignore", [])
        or bool(names.intersection(policy.get("ignore_nodes", [])))
        or tensor_is_ignored
        or (category == "weights" and moved <= policy.get("atol", -1))
    )


@pytest.mark.filterwarnings("ignore:.*matches nothing")
def test_an_edit_that_changes_the_outputs_passes_only_if_the_policy_says_so():
    feeds, tried = {"x": noise(3, 4, seed=2), "u": noise(3, 4, seed=3)}, 0
    for seed in range(int(os.environ.get("PROTODUMP_TRIALS", 1500))):
        rng = random.Random(seed)
        steps = random_program(rng)
        old, policy = build_steps(steps), random_policy(rng, steps)
        edit = random_edit(rng, steps)
        new = build_steps(steps)
        outputs = [ReferenceEvaluator(each).run(None, feeds)[0] for each in (old, new)]
        if not (excuses(policy, *edit) or np.array_equal(*outputs, equal_nan=True)):
            tried += 1
            result = protodump.diff(old, new, **policy)
            assert result.exit_code != 0, f"seed {seed}: {edit} under {policy}\n{result}"
    assert tried > 200
