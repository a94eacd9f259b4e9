"""Across opsets, a node that now means something else is a change, and its correct conversion is none."""

import itertools

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, version_converter

from protodump.readers.onnx import changelog
from tests.support.building import found, model, node, noise, value, verdict

GRAPH = "interface,structure,attribute,weights"
ROIS = {"r": np.array([[0, 0, 3, 3]], np.float32), "b": np.zeros(1, np.int64)}


def single(op, opset, shape=(2, 3, 4), tensors=None, outputs="y", **attributes):
    tensors = tensors or {}
    ports = [value("x", shape)], [value(name, None) for name in outputs.split()]
    return model([node(op, " ".join(["x", *tensors]), outputs, **attributes)], *ports, opset=opset, **tensors)


CONVERTED = [
    (single("Softmax", 11), 13),
    (single("Softmax", 11, axis=2), 13),
    (single("LogSoftmax", 11, (2, 3)), 13),
    (single("Squeeze", 11, (1, 3), axes=[0]), 13),
    (single("Unsqueeze", 11, axes=[0, 2]), 21),
    (single("ReduceSum", 11, axes=[1], keepdims=0), 13),
    (single("ReduceMean", 13, axes=[-1]), 18),
    (single("Split", 11, outputs="y z", axis=2, split=[1, 3]), 13),
    (single("Slice", 9, starts=[0], ends=[1], axes=[1]), 13),
    (single("Clip", 9, min=0.0, max=6.0), 13),
    (single("Clip", 9, max=6.0), 11),
    (single("Pad", 9, pads=[0, 0, 1, 0, 0, 1], value=2.0), 11),
    (single("TopK", 9, outputs="y z", k=2), 11),
    (single("Dropout", 10, ratio=0.2), 13),
    (single("Upsample", 8, (1, 1, 2, 2), scales=[1.0, 1.0, 2.0, 2.0]), 9),
    (single("RoiAlign", 13, (1, 1, 4, 4), ROIS), 16),
    (single("GridSample", 16, (1, 1, 4, 4), {"g": noise(1, 2, 2, 2)}, mode="bicubic"), 20),
    (single("DFT", 17, (2, 4, 4, 1)), 20),
]


@pytest.mark.parametrize(("old", "version"), CONVERTED, ids=[f"{m.graph.node[0].op_type}-{v}" for m, v in CONVERTED])
def test_onnxs_own_conversion_is_no_change(old, version):
    new = version_converter.convert_version(old, version)
    for output in new.graph.output:
        output.CopyFrom(value(output.name, None))
    assert verdict(old, new, fail_on=GRAPH) == verdict(new, old, fail_on=GRAPH) == "allowed", found(old, new)


SCALES = {"s": np.array([1, 1, 2, 2], np.float32)}
GROUPS = {"s": noise(2), "b": noise(2, seed=1)}
MEANINGS = [
    ("Softmax", 11, 13, {}),
    ("Softmax", 11, 13, {"axis": 1}),
    ("Hardmax", 11, 21, {"axis": 0}),
    ("LogSoftmax", 1, 13, {"shape": None, "axis": 1}),
    ("RoiAlign", 13, 16, {"shape": (1, 1, 4, 4), "tensors": ROIS}),
    ("DFT", 17, 20, {"shape": (2, 4, 4, 1)}),
    ("GroupNormalization", 18, 21, {"shape": (1, 4, 2), "tensors": GROUPS, "num_groups": 2}),
    ("Resize", 10, 11, {"shape": (1, 1, 2, 2), "tensors": SCALES}),
    ("PRelu", 6, 7, {"shape": (1, 3, 3), "tensors": {"s": noise(3)}}),
    ("Selu", 5, 6, {}),
    ("Cast", 23, 24, {"to": TensorProto.FLOAT8E4M3FNUZ}),
]


@pytest.mark.parametrize(("op", "old", "new", "rest"), MEANINGS)
def test_the_same_node_with_another_meaning(op, old, new, rest):
    pair = single(op, old, **rest), single(op, new, **rest)
    assert verdict(*pair, fail_on=GRAPH) == verdict(*pair[::-1], fail_on=GRAPH) == "different"


@pytest.mark.parametrize(
    ("op", "rest"), [("Softmax", {"shape": (2, 3)}), ("Softmax", {"axis": -1}), ("Relu", {}), ("Flatten", {})]
)
def test_the_same_node_with_the_same_meaning(op, rest):
    assert verdict(single(op, 11, **rest), single(op, 21, **rest), fail_on=GRAPH) == "allowed"


def test_a_wrong_conversion_is_a_change():
    old = single("Squeeze", 11, (1, 1, 3), axes=[0])
    assert verdict(old, single("Squeeze", 13, (1, 1, 3), {"a": np.array([1])}), fail_on=GRAPH) == "different"


def test_every_attribute_that_onnx_has_dropped_has_its_step():
    """When a new release of onnx fails this, read its changelog."""
    history = {}
    for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda each: each.since_version):
        if not schema.domain and not schema.deprecated:
            history.setdefault(schema.name, []).append(schema)
    dropped = {
        (op, later.since_version)
        for op, schemas in history.items()
        for earlier, later in itertools.pairwise(schemas)
        if set(earlier.attributes) - set(later.attributes) - {"consumed_inputs"}
    }
    # Scan also lost an input then, which any comparison shows.
    assert len(dropped) > 30 and dropped - set(changelog.UPGRADES) == {("Scan", 9)}


def test_of_a_domain_that_is_imported_twice_the_last_counts():
    old, new = single("Softmax", 11), single("Softmax", 13)
    old.opset_import.append(helper.make_opsetid("", 13))
    new.opset_import.append(helper.make_opsetid("ai.onnx", 11))
    assert verdict(old, new, fail_on="attribute") == "different"
