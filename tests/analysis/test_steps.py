"""A step is written once, and serves the search within a graph and the one across formats."""

import json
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


@pytest.mark.parametrize(("model_type", "exit_code"), [("gemma", 0), ("llama", 1)])
def test_a_norm_is_shifted_by_one_only_where_the_model_does_that(model_type, exit_code, tmp_path):
    scale = noise(8, seed=1)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": model_type}))
    (tmp_path / "model.safetensors").write_bytes(safetensors({"norm.weight": scale, "head.weight": W.T.copy()}))
    nodes = [node("Mul", "x val_1", "h"), node("MatMul", "h val_2", "y")]
    export = model(nodes, [value("x", (3, 8))], [value("y", None)], val_1=scale + 1, val_2=W)
    assert protodump.diff(tmp_path, export).exit_code == exit_code


def test_a_window_s_biases_are_looked_up_by_offset():
    table, places = noise(9, 4), [(0, 0), (0, 1), (1, 0), (1, 1)]
    index = [
        [(row - to_row + 1) * 3 + column - to_column + 1 for to_row, to_column in places] for row, column in places
    ]
    source = safetensors({"attention.relative_position_bias_table": table})

    def export(biases):
        return model([node("Add", "x val_1", "y")], [value("x", (4, 4, 4))], [value("y", None)], val_1=biases.copy())

    right = table[np.array(index)].transpose(2, 0, 1)
    assert protodump.diff(source, export(right)).exit_code == 0
    assert protodump.diff(source, export(right.transpose(0, 2, 1))).exit_code != 0
