"""A TFLite signature that comes, goes or gets another key is one change."""

from pathlib import Path

import pytest
from ai_edge_litert import schema_py_generated as schema

import protodump
from tests.support.building import found
from tests.support.mobile_files import packed, small_tflite


def signed(file, key=None, names=("image", "scores"), tensor="x"):
    model = small_tflite()
    model.subgraphs[0].tensors[0].name = tensor
    if key:
        ports = [schema.TensorMapT(names[0], 0)], [schema.TensorMapT(names[1], 2)]
        model.signatureDefs = [schema.SignatureDefT(*ports, key)]
    Path(file).write_bytes(packed(model))
    return file


def changes(old, new):
    return [(c["field"], c.get("before"), c.get("after"), c["breaking"]) for c in found(old, new)]


@pytest.mark.parametrize("names", [("image", "scores"), ("x", "y")])
@pytest.mark.parametrize("key", ["serving_default", "run"])
def test_a_lost_signature_breaks_and_a_new_one_does_not(key, names):
    with_it, without = signed("a.tflite", key, names), signed("b.tflite")
    assert changes(with_it, without) == [("signature", key, None, True)]
    assert changes(without, with_it) == [("signature", None, key, False)]
    assert "renamed" not in str(protodump.diff(with_it, without))


def test_another_key():
    old = signed("a.tflite", "serving_default")
    assert changes(old, signed("b.tflite", "run")) == [("signature", "serving_default", "run", True)]
    assert ("name", "image", "pixels", True) in changes(old, signed("b.tflite", "run", ("pixels", "scores")))


def test_a_new_signature_does_not_hide_a_renamed_tensor():
    assert ("name", "x", "u", True) in changes(signed("a.tflite"), signed("b.tflite", "run", tensor="u"))
