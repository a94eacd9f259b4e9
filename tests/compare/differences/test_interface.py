"""Inputs and outputs, and what breaks a caller."""

import pytest
from onnx import TensorProto

import protodump
from tests.support.building import found, model, node, noise, only, value, verdict


def custom(inputs, outputs, **tensors):
    names = [" ".join(sorted(each.name for each in side)) for side in (inputs, outputs)]
    return model([node("Anything", *names, domain="custom")], inputs, outputs, **tensors)


def typed(given, made=(4,)):
    return custom([value("x", given)], [value("y", made)])


@pytest.mark.parametrize(
    ("old", "new", "breaking"),
    [
        (typed(["N", 4]), typed([1, 4]), True),
        (typed([1, 4]), typed(["N", 4]), False),
        (typed([None, 4]), typed(["N", 4]), False),
        (typed([]), typed(None), False),
        (typed(None), typed([]), True),
        (typed([4]), typed([4, 1]), True),
        (typed(["N", "M"]), typed(["N", "N"]), True),
        (typed([4], [1]), typed([4], ["K"]), True),
        (typed([4], [None]), typed([4], [1]), False),
        (typed([4], [1]), typed([4], None), True),
        (typed(["N"], ["N"]), typed(["N"], [None]), True),
        (typed([4]), custom([value("x", [4], TensorProto.DOUBLE)], [value("y", [4])]), True),
    ],
)
def test_retyped(old, new, breaking):
    change = only(old, new)
    assert (change["category"], change["breaking"]) == ("interface", breaking)
    assert verdict(old, new, fail_on="breaking") == ("different" if breaking else "allowed")


def interface(old, new):
    return [(c["kind"], c["subject"], c["breaking"]) for c in found(old, new) if c["category"] == "interface"]


def test_added_removed_and_reordered():
    x, u, y, z = map(value, "xuyz")
    assert interface(custom([x], [y]), custom([x, u], [y])) == [("added", "input", True)]
    assert interface(custom([x], [y]), custom([x, u], [y], u=noise(1, 4))) == [("added", "input", False)]
    assert interface(custom([x], [y]), custom([x], [y, z])) == [("added", "output", False)]
    assert interface(custom([x], [y]), custom([x], [z, y])) == [("added", "output", True)]
    assert interface(custom([x], [y, z]), custom([x], [y])) == [("removed", "output", True)]
    assert interface(custom([x, u], [y]), custom([u, x], [y])) == [("changed", "input", True)] * 2


def test_a_dimension_renamed_throughout_is_a_name():
    result = protodump.diff(typed(["N", 4], ["N"]), typed(["batch", 4], ["batch"]))
    assert result.verdict == "same"
    assert [(change.category, change.before, change.after) for change in result.changes] == [("name", "N", "batch")]


def test_dimensions_that_trade_places_are_not():
    assert verdict(typed(["batch", "time"]), typed(["time", "batch"])) == "different"


def test_declared_inner_shapes():
    def annotated(shape):
        message = model([node("Relu", "x", "a"), node("Relu", "a", "y")])
        message.graph.value_info.append(value("a", shape))
        return message

    assert only(annotated([2, 4]), annotated([3, 4]))["subject"] == "value"
    assert verdict(annotated(["unk__1", 4]), annotated(["unk__7", 4])) == "same"
