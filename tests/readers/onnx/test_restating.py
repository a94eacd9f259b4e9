"""Each rule that restates a node for another opset is held to what the node computes.

A case is run as it is written and as it is restated, on several inputs. ONNX Runtime runs both where it can. It lacks
most ops of before opset 7, so those cases give the old definition in NumPy.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

import protodump
from protodump.analysis.analysis import Analysis
from protodump.model.graph import AttributeKind
from protodump.readers.onnx import changelog
from tests.support.building import model, node, noise, value, verdict

onnxruntime = pytest.importorskip("onnxruntime")

GRAPH = "interface,structure,attribute,weights"
IMAGE = (1, 2, 7, 9)


class Case(NamedTuple):
    old: onnx.ModelProto
    version: int
    defined_as: Callable | None = None  # what the old form gives
    has_equal: bool = True  # otherwise no node of the new opset means the same


def single(op, opset, shape=(2, 3, 4), tensors=None, outputs="y", **attributes):
    tensors = tensors or {}
    results = [helper.make_empty_tensor_value_info(name) for name in outputs.split()]
    nodes = [node(op, " ".join(["x", *tensors]), outputs, **attributes)]
    return model(nodes, [value("x", shape)], results, opset=opset, **tensors)


def floats(*values):
    return np.array(values, np.float32)


def resize(scales, opset=10, **attributes):
    region = {"r": floats()} if opset > 10 else {}
    return single("Resize", opset, IMAGE, region | {"s": floats(1, 1, *scales)}, **attributes)


def binary(op, function):
    """The second operand lines up with the last axis, which has to be said."""
    if op not in ("And", "Or", "Xor", "Equal"):
        operand = floats(1, 2, 3, 2)
        return Case(single(op, 6, tensors={"b": operand}, broadcast=1, axis=2), 7, lambda x: [function(x, operand)])
    flags = np.array([True, False, True, False])
    old = single(op, 6, tensors={"b": flags}, broadcast=1, axis=2)
    old.graph.input[0].type.tensor_type.elem_type = TensorProto.BOOL
    return Case(old, 7, lambda x: [function(x, flags)])


def recurrent(op, gates, opset, **attributes):
    return single(op, opset, tensors={"w": noise(1, 2 * gates, 4), "r": noise(1, 2 * gates, 2)}, **attributes)


def as_at_7(op, gates, opset, **attributes):
    """These attributes never had an effect on the values."""
    plain = recurrent(op, gates, 7, hidden_size=2)
    return Case(recurrent(op, gates, opset, hidden_size=2, **attributes), 7, lambda x: run(plain, x))


def hamming(opset):
    size = np.array(9)
    return model(
        [node("HammingWindow", "n", "w"), node("Mul", "x w", "y")], [value("x", [9])], [value("y", [9])], opset, n=size
    )


def training(outputs):
    """ONNX Runtime wants all five outputs in opset 9, and only three are left in 14."""
    return single("BatchNormalization", 9, tensors=NORM, outputs=outputs)


def normalized(x):
    mean, variance, scale, shift = (NORM[name][:, None] for name in "mvsb")
    return [(x - mean) / np.sqrt(variance + 1e-5) * scale + shift]


def norm_of_groups(x):
    groups = x.reshape(1, 2, -1)
    centred = (groups - groups.mean(-1, keepdims=True)) / np.sqrt(groups.var(-1, keepdims=True) + 1e-5)
    return [(centred * GROUPS["s"][:, None] + GROUPS["b"][:, None]).reshape(x.shape)]


NORM = {"s": noise(3), "b": noise(3, seed=1), "m": noise(3, seed=2), "v": floats(1, 2, 3)}
GROUPS = {"s": noise(2), "b": noise(2, seed=1)}
ROIS = {"r": floats([0.3, 0.6, 5, 4]), "b": np.zeros(1, np.int64)}
SCATTERED = {"i": np.array([[2, 0]]), "u": floats([7, 8])}
MATRICES = {"b": noise(3, 4), "c": noise(4)}
BINARY = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide, "Pow": np.power, "Less": np.less}
BINARY |= {"Greater": np.greater, "Equal": np.equal, "And": np.logical_and, "Or": np.logical_or, "Xor": np.logical_xor}
REDUCING = ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "SumSquare")
SOFTMAXES = ("Softmax", "LogSoftmax", "Hardmax")
SCALES = [(2, 3), (1.5, 1.7), (0.6, 0.7), (0.5, 0.25), (0.5, 1.5), (0.6, 1), (1 / 3, 1 / 3)]
CASES = [
    *(binary(op, function) for op, function in BINARY.items()),
    Case(single("Add", 6, (2, 3, 3), {"b": noise(3)}, broadcast=1, axis=1), 7, lambda x: [x + noise(3, 1)], False),
    Case(single("Gemm", 6, (2, 3), MATRICES, broadcast=1), 7, lambda x: [x @ MATRICES["b"] + MATRICES["c"]]),
    Case(single("Pad", 1, (2, 3), paddings=[0, 1, 0, 2]), 11, lambda x: [np.pad(x, [(0, 0), (1, 2)])]),
    Case(single("LpPool", 1, (1, 1, 4), kernel_shape=[4], p=2.0), 7, lambda x: [np.linalg.norm(x, None, 2, True)]),
    Case(single("GlobalLpPool", 1, (1, 2, 4), p=2.0), 7, lambda x: [np.linalg.norm(x, None, 2, True)]),
    as_at_7("GRU", 3, 1, direction="foward", output_sequence=1),
    as_at_7("LSTM", 4, 1, output_sequence=1),
    as_at_7("RNN", 1, 1, output_sequence=1),
    Case(single("Concat", 1, (2, 3), {"b": noise(2, 3)}), 7, lambda x: [np.hstack([x, noise(2, 3)])]),
    Case(
        model([node("Reshape", "x", "y", shape=[0, -1])], [value("x", (2, 3, 4))], [value("y", None)], 1),
        7,
        lambda x: [x.reshape(2, 12)],
    ),
    Case(single("Selu", 5), 7, lambda x: [1.0507 * np.where(x > 0, x, 1.6732 * np.expm1(x))]),
    Case(single("BatchNormalization", 6, tensors=NORM, is_test=1), 7, normalized),
    Case(single("Dropout", 6, is_test=1), 7, lambda x: [x]),
    Case(single("PRelu", 6, (2, 3), {"s": noise(3)}), 7, lambda x: [np.where(x > 0, x, x * noise(3))]),
    Case(single("PRelu", 6, (1, 3, 3), {"s": noise(3)}), 7, lambda x: [np.where(x > 0, x, x * noise(3, 1))], False),
    Case(single("Upsample", 1, IMAGE, height_scale=2.0, width_scale=3.0), 7, lambda x: [x.repeat(2, 2).repeat(3, 3)]),
    Case(single("BatchNormalization", 7, tensors=NORM, spatial=1), 9),
    *(
        Case(single("Upsample", 8, IMAGE, scales=[1.0, 1.0, 1.5, 2.0], mode=mode), version)
        for mode in ("nearest", "linear")
        for version in (9, 10, 13)
    ),
    *(Case(resize(scales, mode=mode), 11) for scales in SCALES for mode in ("nearest", "linear")),
    Case(resize((0.6, 0.7)), 19),
    Case(resize((0.6, 1.5)), 13, has_equal=False),
    Case(resize((0.6, 1.5), mode="linear"), 13),
    Case(resize((0.5, 0.5), 11, coordinate_transformation_mode="asymmetric", nearest_mode="ceil"), 13),
    Case(resize((0.5, 0.5), 11, nearest_mode="ceil"), 13),
    Case(resize((0.6, 1.5), 11, mode="cubic", nearest_mode="ceil"), 13),
    Case(single("Slice", 9, starts=[1, -3], ends=[9, -1], axes=[1, 2]), 10),
    Case(single("Slice", 9, starts=[1, 1], ends=[2, 9]), 13),
    Case(single("TopK", 9, outputs="y z", k=2, axis=1), 11),
    Case(single("Clip", 9, min=-0.5, max=0.7), 11),
    Case(single("Clip", 9, max=0.7), 13),
    Case(single("Pad", 9, pads=[0, 1, 2, 0, 0, 1], value=2.0), 11),
    Case(single("Pad", 9, pads=[0, 1, 2, 0, 0, 1], mode="reflect"), 13),
    Case(single("Scatter", 9, (3, 2), SCATTERED), 11),
    Case(single("Dropout", 10, ratio=0.2), 12),
    *(Case(single(op, 11, axis=2), 13) for op in SOFTMAXES),
    *(Case(single(op, 11, (2, 3, 1)), 13) for op in SOFTMAXES),
    *(Case(single(op, 11), 13, has_equal=False) for op in SOFTMAXES),
    Case(single("ReduceSum", 11, axes=[0, -1], keepdims=0), 13),
    Case(single("Squeeze", 11, (1, 3, 1), axes=[2]), 13),
    Case(single("Unsqueeze", 11, axes=[0, 2]), 13),
    Case(single("Split", 11, outputs="y z", axis=2, split=[1, 3]), 13),
    Case(single("Split", 13, outputs="y z", axis=2), 18),
    Case(single("BatchNormalization", 9, tensors=NORM), 14),
    Case(training("y m2 v2"), 14, lambda x: run(training("y m2 v2 m3 v3"), x)[:3]),
    *(Case(single("RoiAlign", 13, IMAGE, ROIS, output_height=2, mode=mode), 16) for mode in ("avg", "max")),
    *(Case(single(f"Reduce{name}", 13, axes=[0, -1]), 18) for name in REDUCING),
    Case(single("DFT", 17, (2, 4, 4, 1)), 20),
    Case(single("DFT", 17, (2, 4, 4, 1), axis=2), 20),
    *(
        Case(single("GridSample", 16, IMAGE, {"g": noise(1, 3, 3, 2)}, mode=mode), 20)
        for mode in ("bilinear", "bicubic")
    ),
    Case(single("GroupNormalization", 18, (1, 4, 3), GROUPS, num_groups=2), 21, norm_of_groups),
    Case(hamming(17), 29),
]
# Runtimes saturate an infinity in every opset, so only the two definitions differ.
NOT_SEEN_IN_A_RUN = Case(single("Cast", 23, to=TensorProto.FLOAT8E4M3FNUZ), 24, has_equal=False)


def name_of(case):
    return f"{case.old.graph.node[0].op_type}-{case.old.opset_import[0].version}-{case.version}"


def run(message, x):
    # This opset is newer than ONNX Runtime's newest.
    if message.opset_import[0].version >= 29:
        return ReferenceEvaluator(message).run(None, {"x": x})
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(message.SerializeToString(), options).run(None, {"x": x})


def samples(message):
    declared = message.graph.input[0].type.tensor_type
    shape = [dim.dim_value for dim in declared.shape.dim]
    found = [noise(*shape, seed=1), 5 * noise(*shape, seed=2), np.abs(noise(*shape, seed=3))]
    return [sample > 0.5 for sample in found] if declared.elem_type == TensorProto.BOOL else found


def restated(case, other=None):
    """As a model of the new opset, and whether that leaves out something that ONNX can no longer say."""
    other = other or model([node("Relu", "x", "y")], opset=case.version)
    graph = Analysis(protodump.load(case.old), beside=protodump.load(other)).model.graph
    names = {tensor.name: f"constant{at}" for at, tensor in enumerate(graph.initializers)}
    nodes, is_cut = [], False
    for own in graph.nodes:
        allowed = onnx.defs.get_schema(own.op, case.version).attributes
        stated = {}
        for attribute in own.attributes:
            if attribute.kind != AttributeKind.SYMBOL and attribute.name in allowed:
                stated[attribute.name] = attribute.value
            elif attribute.value != "the axis alone":
                is_cut = True
        nodes.append(helper.make_node(own.op, [names.get(name, name) for name in own.inputs], own.outputs, **stated))
    tensors = {
        names[tensor.name]: np.array(tensor.values(), tensor.dtype).reshape(tensor.shape)
        for tensor in graph.initializers
    }
    return model(nodes, case.old.graph.input, case.old.graph.output, case.version, **tensors), is_cut


def agree(case, new):
    for x in samples(case.old):
        with np.errstate(invalid="ignore"):
            expected = case.defined_as(x) if case.defined_as else run(case.old, x)
        for before, after in zip(expected, run(new, x), strict=True):
            if before.shape != after.shape or not np.allclose(before, after, 1e-5, 2e-6, equal_nan=True):
                return False
    return True


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_a_restated_node_computes_the_same(case):
    if case.version > onnx.defs.onnx_opset_version():
        pytest.skip("this onnx lacks the opset")
    new, is_cut = restated(case)
    assert is_cut != case.has_equal
    assert agree(case, new) == case.has_equal
    expected = "allowed" if case.has_equal else "different"
    assert verdict(case.old, new, fail_on=GRAPH) == verdict(new, case.old, fail_on=GRAPH) == expected


@pytest.mark.parametrize("op", SOFTMAXES)
def test_a_softmax_between_a_flatten_and_a_reshape_computes_the_same(op):
    case = Case(single(op, 11), 13)
    new, is_cut = restated(case, model([node("Flatten", "x", "f"), node(op, "f", "y")], opset=13))
    assert len(new.graph.node) == 4 and not is_cut and agree(case, new)


@pytest.mark.parametrize("table", ["UPGRADES", "SPELLINGS"])
def test_every_rule_changes_the_node_of_some_case(table, monkeypatch):
    rules, used = getattr(changelog, table), set()

    def watched(key, rule):
        def step(draft):
            before = draft.node.op, list(draft.node.inputs), list(draft.node.attributes), dict(draft.constants)
            rule(draft)
            if before != (draft.node.op, draft.node.inputs, draft.node.attributes, draft.constants):
                used.add(key)

        return step

    monkeypatch.setattr(changelog, table, {key: watched(key, rule) for key, rule in rules.items()})
    for case in (*CASES, NOT_SEEN_IN_A_RUN):
        Analysis(protodump.load(case.old), beside=protodump.load(model([], opset=case.version)))
    assert used == set(rules)


@pytest.mark.parametrize("scales", [*SCALES, (0.6, 1.5)], ids=str)
@pytest.mark.parametrize("rounding", ["floor", "ceil"])
def test_a_nearest_resize_passes_exactly_where_it_computes_the_same(scales, rounding):
    old, new = resize(scales), resize(scales, 13, coordinate_transformation_mode="asymmetric", nearest_mode=rounding)
    passes = verdict(old, new, fail_on=GRAPH) == "allowed"
    is_right = agree(Case(old, 13), new)
    # A third is not exact in binary, so whether it rounds depends on the size.
    assert passes == is_right or (scales == (1 / 3, 1 / 3) and not passes)


def test_onnxs_own_conversion_of_a_resize_is_right_only_where_it_grows():
    for scales, expected in (((1.5, 2), "allowed"), ((0.6, 0.7), "different")):
        old = resize(scales)
        old.graph.output[0].CopyFrom(value("y", None))
        new = onnx.version_converter.convert_version(old, 13)
        new.graph.output[0].CopyFrom(value("y", None))
        assert agree(Case(old, 13), new) == (expected == "allowed")
        assert verdict(old, new, fail_on=GRAPH) == expected


@pytest.mark.parametrize(("op", "opset", "expected"), [("Resize", 10, "incomplete"), ("Upsample", 9, "allowed")])
def test_scales_that_are_fed(op, opset, expected):
    ports = [value("x", IMAGE), value("s", [4])], [value("y", None)]
    modes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    new = model([helper.make_node("Resize", ["x", "", "s"], ["y"], **modes)], *ports, opset=13)
    old = model([node(op, "x s", "y")], *ports, opset=opset)
    assert verdict(old, new, fail_on=GRAPH) == expected
    assert verdict(old, new, fail_on=GRAPH, ignore_attributes=["Resize.nearest_mode"]) == "allowed"
