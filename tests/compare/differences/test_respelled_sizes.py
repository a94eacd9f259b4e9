"""An output's size that is only spelled another way breaks no caller. One that is untied does."""

import pytest

import protodump
from tests.support.building import model, node, value, verdict

SUM = "past + tokens"


def decoder(keys, values=None, mask="total", tokens="tokens", inner=None):
    inputs = [value("x", ["batch", tokens, 8]), value("cache", ["batch", "past", 8]), value("mask", ["batch", mask])]
    outputs = [value("keys", ["batch", keys, 8]), value("values", ["batch", values or keys, 8])]
    nodes = [node("Concat", "cache x", "c", axis=1), node("Relu", "c", "keys"), node("Neg", "c", "values")]
    message = model(nodes, inputs, outputs)
    message.graph.value_info.append(value("c", ["batch", inner or "?", 8]))
    return message


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (decoder("total"), decoder(SUM)),
        (decoder("total", inner="total"), decoder(SUM, inner=SUM)),
        (decoder("total"), decoder(SUM, "total")),
        (decoder("total"), decoder("past+length", tokens="length")),
        (decoder("past + 1", mask="past + 1"), decoder(SUM)),
    ],
)
def test_a_name_and_its_formula_are_one_size(old, new):
    assert verdict(old, new) == verdict(new, old) == "same"


def test_the_report_gives_both_spellings():
    changes = protodump.diff(decoder("total"), decoder(SUM)).changes
    assert [(change.category, change.before, change.after) for change in changes] == [("name", "total", SUM)]


@pytest.mark.parametrize(
    "new",
    [
        decoder("other"),
        decoder("past"),
        decoder("2 * past"),
        decoder("total + 1"),
        decoder("total + tokens"),
        decoder("past + unknown"),
        decoder(SUM, "past + batch"),
        decoder(SUM, "other"),
    ],
)
def test_an_untied_size_breaks(new):
    assert verdict(decoder("total"), new, fail_on="breaking") == "different"


def test_an_output_that_came_from_other_inputs_breaks():
    inputs = [value(name, [size]) for name, size in (("a", "n"), ("b", "m"), ("c", "k"))]
    old = model([node("Identity", "a", "y")], inputs, [value("y", ["n"])])
    new = model([node("Concat", "b c", "y", axis=0)], inputs, [value("y", ["m + k"])])
    assert verdict(old, new, fail_on="breaking") == "different"
