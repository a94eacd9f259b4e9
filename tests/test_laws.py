"""Laws that hold for any graph, tried on seeded random ones."""

import random

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx.reference import ReferenceEvaluator

import protodump
from benchmarks.scrambling import scramble_onnx
from tests.building import found, model, node, noise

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
