"""`--frozen` holds through a fold. The folds are ONNX Runtime's."""

import numpy as np
import onnxruntime
import pytest

import protodump
from tests.support.building import model, node, noise, value
from tests.support.weight_files import safetensors

TENSORS = {
    "conv.weight": noise(6, 4, 3, 3),
    "conv.bias": noise(6, seed=1),
    "bn.weight": noise(6, seed=2),
    "bn.bias": noise(6, seed=3),
    "bn.running_mean": noise(6, seed=4),
    "bn.running_var": noise(6, seed=5) ** 2 + 0.1,
}


def graph(tensors):
    nodes = [
        node("Conv", "x conv.weight conv.bias", "c"),
        node("BatchNormalization", "c bn.weight bn.bias bn.running_mean bn.running_var", "n"),
        node("Relu", "n", "y"),
    ]
    return model(nodes, [value("x", (1, 4, 8, 8))], [value("y", None)], **tensors)


def folded(edited=None):
    tensors = {name: values.copy() for name, values in TENSORS.items()}
    if edited:
        tensors[edited].flat[1] += np.float32(0.05)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = "folded.onnx"
    onnxruntime.InferenceSession(graph(tensors).SerializeToString(), options)
    return "folded.onnx"


@pytest.fixture(params=["graph", "checkpoint"])
def old(request):
    return graph(TENSORS) if request.param == "graph" else safetensors(TENSORS)


@pytest.mark.parametrize("name", TENSORS)
def test_it_fails_only_if_it_changed(old, name):
    assert protodump.diff(old, folded(), frozen=name, fail_on="none").exit_code == 0
    result = protodump.diff(old, folded(name), frozen=name, fail_on="none")
    assert result.exit_code == 1 and name in [finding.name for finding in result.findings]


def test_a_change_elsewhere_in_the_fold(old):
    assert protodump.diff(old, folded("bn.bias"), frozen="bn.weight", fail_on="none").exit_code == 0
    assert protodump.diff(old, folded("conv.weight"), frozen="bn.bias", fail_on="none").exit_code == 0
    hidden = protodump.diff(old, folded("conv.weight"), frozen="bn.weight", fail_on="none")
    assert hidden.verdict == "incomplete" and [part.name for part in hidden.not_compared] == ["bn.weight"]


def test_a_max_error_holds_through_the_fold(old):
    assert protodump.diff(old, folded("bn.weight"), max_error={"bn.weight": 0.001}, fail_on="none").exit_code == 1
    assert protodump.diff(old, folded("bn.weight"), max_error={"bn.weight": 0.5}, fail_on="none").exit_code == 0
