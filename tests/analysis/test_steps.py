"""A step is written once, and serves the search within a graph and the one across formats."""

from types import SimpleNamespace

import numpy as np
import pytest

import protodump
from protodump.analysis.graph.step import COMPUTED, Step
from protodump.analysis.values.derived_views import Computed
from protodump.analysis.weights.steps import registry
from tests.support.building import model, node, noise, value
from tests.support.weight_files import safetensors

W = noise(8, 6)


def exponentials(stock):
    for form in filter(stock.is_free, stock.forms):
        yield form.after(Step(COMPUTED.kind, "with its exponential taken"), Computed(np.exp, form.values))


def with_op(op, weight):
    return model([node(op, "x w", "y")], [value("x", (3, 8))], [value("y", None)], w=weight)


@pytest.mark.parametrize("old", [with_op("MatMulExp", W), safetensors({"w": W})], ids=["graph", "checkpoint"])
def test_a_new_step_serves_both_searches(old, monkeypatch):
    def changed(new):
        return [change for change in protodump.diff(old, new).changes if change.category == "weights"]

    right, wrong = with_op("MatMul", np.exp(W)), with_op("MatMul", np.exp(W) + (W[2, 3] == W))
    assert changed(right)
    monkeypatch.setattr(registry, "STEPS", [*registry.STEPS, SimpleNamespace(forms=exponentials)])
    assert not changed(right) and "with its exponential taken" in str(protodump.diff(old, right))
    (change,) = changed(wrong)
    assert (change.delta["changed"], change.delta["max_at"]) == (1, [2, 3])
