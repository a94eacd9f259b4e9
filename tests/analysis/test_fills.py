"""PyTorch exports an attention's mask as Where(mask, [0], [-inf]). Those two numbers are settings."""

import numpy as np
from onnx import TensorProto

import protodump
from tests.support.building import model, node, only, value


def masking(fill):
    nodes = [node("Where", "mask zero fill", "bias"), node("Add", "x bias", "y")]
    inputs = ["x", value("mask", dtype=TensorProto.BOOL)]
    return model(nodes, inputs, zero=np.float32([0]), fill=np.float32(fill))


def test_minus_infinity_that_a_mask_chooses_passes_check():
    assert protodump.check(masking([-np.inf])).verdict == "passed"
    assert protodump.info(masking([-np.inf]))["parameters"] == 0


def test_ignoring_the_weights_does_not_hide_another_fill():
    assert only(masking([-np.inf]), masking([-1]), ignore="weights")["category"] == "attribute"


def test_a_learned_vector_that_a_mask_chooses_is_still_a_weight():
    assert protodump.check(masking([0.5, 1, 2, np.inf])).verdict == "failed"
