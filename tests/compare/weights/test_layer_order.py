"""Where a converter keeps no names, weights that run out of their layers' order do not pass."""

from pathlib import Path

import pytest
from safetensors.numpy import save_file

import protodump
from protodump.readers.coreml.schema import model_class
from tests.support.building import model, node, noise, value, verdict

MATRICES = [noise(8, 8, seed=seed) for seed in range(12)]
IN_ORDER = list(range(12))
SWAPPED = [0, 1, 2, 10, 4, 5, 6, 7, 8, 9, 3, 11]


@pytest.fixture
def checkpoint():
    save_file({f"blocks.{at}.fc.weight": matrix for at, matrix in enumerate(MATRICES)}, "m.safetensors")
    return "m.safetensors"


def network(order):
    spec = model_class()(specificationVersion=4)
    spec.description.input.add(name="t0", type={"multiArrayType": {"shape": [8]}})
    spec.description.output.add(name="t12", type={"multiArrayType": {"shape": [8]}})
    for at, source in enumerate(order):
        layer = {"inputChannels": 8, "outputChannels": 8, "weights": {"floatValue": MATRICES[source].ravel()}}
        spec.neuralNetwork.layers.add(name=f"linear_{at}", input=[f"t{at}"], output=[f"t{at + 1}"], innerProduct=layer)
    Path("m.mlmodel").write_bytes(spec.SerializeToString())
    return "m.mlmodel"


def chain(order, name="onnx::MatMul_{at}"):
    names = [name.format(at=at, source=source) for at, source in enumerate(order)]
    nodes = [node("Gemm", f"t{at} {own}", f"t{at + 1}", transB=1) for at, own in enumerate(names)]
    weights = {own: MATRICES[source] for own, source in zip(names, order, strict=True)}
    return model(nodes, [value("t0", [1, 8])], [value("t12", [1, 8])], **weights)


@pytest.mark.parametrize("converted", [network, chain])
def test_a_swap_does_not_pass(checkpoint, converted):
    assert verdict(checkpoint, converted(IN_ORDER)) == "allowed"
    assert verdict(checkpoint, converted(SWAPPED)) == verdict(converted(SWAPPED), checkpoint) == "different"
    result = protodump.diff(checkpoint, converted(SWAPPED))
    assert {change.old["name"] for change in result.changes} == {"blocks.10.fc.weight", "blocks.3.fc.weight"}
    assert "traded places" in str(result)
    assert verdict(checkpoint, converted(SWAPPED), ignore_tensors=["blocks.10.*", "blocks.3.*"]) == "allowed"


def test_a_stack_that_runs_backwards_may_be_meant(checkpoint):
    assert verdict(checkpoint, chain(IN_ORDER[::-1])) == "incomplete"


def test_names_vouch_for_any_order(checkpoint):
    assert verdict(checkpoint, chain(IN_ORDER[::-1], "blocks.{source}.fc.weight")) == "allowed"


def test_a_source_with_a_graph_says_its_own_order():
    backwards = chain(IN_ORDER[::-1], "blocks.{source}.fc.weight")
    assert verdict(backwards, network(IN_ORDER[::-1])) == "allowed"
    assert verdict(backwards, network(SWAPPED[::-1])) == "different"


def test_layers_side_by_side_have_no_order(checkpoint):
    nodes = [node("Gemm", f"x w_{at}", f"t{at}", transB=1) for at in IN_ORDER]
    nodes.append(node("Sum", " ".join(f"t{at}" for at in SWAPPED), "y"))
    weights = {f"w_{at}": MATRICES[at] for at in IN_ORDER}
    assert verdict(checkpoint, model(nodes, [value("x", [1, 8])], [value("y", [1, 8])], **weights)) == "allowed"
