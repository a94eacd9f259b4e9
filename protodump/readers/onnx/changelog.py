"""Every step of ONNX's changelog after which the same node means something else, or must be written another way.

`UPGRADES[op, version]` restates an older node in that version's terms. `SPELLINGS[op, version]` then writes out, on
both sides, what either may leave unsaid. A node and its correct conversion end up equal, and no others do.

Left out are steps that only add a dtype, or an attribute or input whose default is the old behaviour; steps that
change the inputs so that any comparison shows it (Tile 6, Scan 9); and corrections of the text that runtimes apply
to all versions alike (ConvTranspose 11, the pools' ceil_mode in 22).
"""

import struct
from collections.abc import Callable
from dataclasses import replace

from protodump.base import limits
from protodump.model.graph import Attribute, AttributeKind, Node
from protodump.model.text import small_values
from protodump.readers.onnx import resize_steps
from protodump.readers.onnx.draft import Draft

Restating = Callable[[Draft], None]

_FLOAT_MAX = 3.4028234663852886e38
_FLOAT8_WITHOUT_INFINITY = (18, 20)
_BROADCASTING = "Add And Div Equal Gemm Greater Less Mul Or Pow Sub Xor"
_REDUCING = "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare"
_SOFTMAXES = "Hardmax LogSoftmax Softmax"


def _to_inputs(*names: str) -> Restating:
    """Lists of integers that became the inputs after the first."""

    def step(draft: Draft) -> None:
        for slot, name in enumerate(names, start=1):
            draft.move_to_input(name, slot, as_list=True)

    return step


def _broadcasts_as_numpy(draft: Draft) -> None:
    """`axis` lined the second operand up anywhere. Now it lines up at the end."""
    if draft.is_stated("axis"):
        first, second = draft.type_at(0).shape, draft.type_at(1).shape
        if first is None or second is None or draft.get("axis") != len(first) - len(second):
            return
    draft.drop("axis", "broadcast")


def _selu_has_more_digits(draft: Draft) -> None:
    draft.set_default("alpha", _as_float32(1.6732))
    draft.set_default("gamma", _as_float32(1.0507))


def _as_float32(value: float) -> float:
    return float(struct.unpack("f", struct.pack("f", value))[0])


def _is_always_test(draft: Draft) -> None:
    if draft.get("is_test") == 1:
        draft.drop("is_test")


def _prelu_broadcasts(draft: Draft) -> None:
    """A list of slopes went by channel. Now it goes by the last axis."""
    slopes, shape = draft.type_at(1).shape, draft.type_at(0).shape
    if (slopes is None or (len(slopes) == 1 and slopes != (1,))) and len(shape or ()) != 2:
        draft.set("slopes", "by channel")


def _upsample_lists_scales(draft: Draft) -> None:
    scales = [draft.get("height_scale"), draft.get("width_scale")]
    if all(isinstance(each, float) for each in scales):
        draft.drop("height_scale", "width_scale")
        draft.set("scales", [1.0, 1.0, *scales])
    draft.rename_value("mode", {b"bilinear": b"linear"})


def _renamed(op: str) -> Restating:
    return lambda draft: setattr(draft.node, "op", op)


def _clip_takes_inputs(draft: Draft) -> None:
    for slot, name in enumerate(("min", "max"), start=1):
        draft.move_to_input(name, slot, draft.float_dtype())


def _spell_clip(draft: Draft) -> None:
    draft.feed_default(1, "min", "float32", -_FLOAT_MAX)
    draft.feed_default(2, "max", "float32", _FLOAT_MAX)


def _pad_takes_inputs(draft: Draft) -> None:
    draft.move_to_input("pads", 1)
    draft.move_to_input("value", 2, draft.float_dtype())


def _pad_is_renamed(draft: Draft) -> None:
    draft.node.attributes = [
        replace(each, name="pads") if each.name == "paddings" else each for each in draft.node.attributes
    ]


def _spell_slice(draft: Draft) -> None:
    if (starts := draft.constant_at(1)) and starts.count <= limits.MAX_RANK:
        draft.feed_default(3, "axes", "int64", list(range(starts.count)))
        draft.feed_default(4, "steps", "int64", [1] * starts.count)


def _spell_dropout(draft: Draft) -> None:
    draft.feed_default(1, "ratio", "float32", 0.5)
    draft.feed_default(2, "training_mode", "bool", False)


def _split_counts_outputs(draft: Draft) -> None:
    if not draft.has_input(1):
        draft.set_default("num_outputs", len(draft.node.outputs))


def _batch_norm_states_training(draft: Draft) -> None:
    if any(draft.node.outputs[1:]):
        draft.set_default("training_mode", 1)


def _softmax_has_one_axis(draft: Draft) -> None:
    """It ran over `axis` and all the axes after it, taken together. Now it runs over `axis` alone."""
    axis = draft.get("axis", 1)
    draft.set_default("axis", 1)
    shape = () if axis == -1 else draft.type_at(0).shape
    if axis == -1 or (shape and isinstance(axis, int) and all(size == 1 for size in shape[axis:][1:])):
        return
    if isinstance(axis, int) and draft.node.op in draft.other.flattens_before and draft.node.inputs:
        _flatten_around(draft, axis)
    else:
        draft.set("over", "the axis and all after it")


def _flatten_around(draft: Draft, axis: int) -> None:
    """As onnx's own converter does it."""
    node, (shape, flat, result) = draft.node, map(draft.name_for, ("shape", "flat input", "flat output"))
    draft.helpers += [
        Node("", "Shape", node.inputs[:1], [shape]),
        Node("", "Flatten", node.inputs[:1], [flat], [Attribute("axis", AttributeKind.INT, axis)]),
        Node("", "Reshape", [result, shape], node.outputs),
    ]
    node.inputs, node.outputs = [flat], [result]
    draft.set("axis", -1)


def _spell_softmax(draft: Draft) -> None:
    draft.set_default("over", "the axis alone")
    axis = draft.get("axis", -1)
    if isinstance(axis, int) and axis >= 0 and axis == len(draft.type_at(0).shape or ()) - 1:
        draft.set("axis", -1)


def _dft_takes_axis(draft: Draft) -> None:
    draft.set_default("axis", 1)
    draft.move_to_input("axis", 2)


def _spell_dft(draft: Draft) -> None:
    draft.feed_default(2, "axis", "int64", -2)
    constant, shape = draft.constant_at(2), draft.type_at(0).shape
    if constant and shape and isinstance(axis := small_values(constant), int) and axis >= 0:
        draft.feed(2, "axis", "int64", axis - len(shape))


def _group_norm_scales_channels(draft: Draft) -> None:
    """Its scale and bias had a value for each group. Now they have one for each channel."""
    shape, groups = draft.type_at(0).shape or (), draft.get("num_groups")
    channels = shape[1] if len(shape) > 1 else None
    if channels == groups:
        return
    parts = {slot: small_values(tensor, limits.MAX_RANK**2) for slot in (1, 2) if (tensor := draft.constant_at(slot))}
    are_known = len(parts) == 2 and all(isinstance(each, list) and len(each) == groups for each in parts.values())
    if draft.other.has_group_scales or not (are_known and isinstance(channels, int) and 0 < channels < 1 << 16):
        draft.set("scale and bias", "for each group")
        return
    for slot, values in parts.items():
        spread = [value for value in values for _ in range(channels // groups)]
        draft.feed(slot, f"input {slot}", draft.float_dtype(), spread)


def _cast_saturates_infinity(draft: Draft) -> None:
    if draft.get("to") in _FLOAT8_WITHOUT_INFINITY and draft.get("saturate", 1):
        draft.set("infinity", "becomes NaN")


def _hamming_has_round_numbers(draft: Draft) -> None:
    draft.set_default("alpha", _as_float32(25 / 46))
    draft.set_default("beta", _as_float32(21 / 46))


def _table(steps: dict[tuple[str, int], Restating]) -> dict[tuple[str, int], Restating]:
    return {(op, version): step for (ops, version), step in steps.items() for op in ops.split()}


UPGRADES = _table(
    {
        ("Pad", 2): _pad_is_renamed,
        ("LpPool GlobalLpPool", 2): lambda draft: draft.set("p", 2) if draft.get("p", 2) == 2 else None,
        ("GRU", 3): lambda draft: draft.rename_value("direction", {b"foward": b"forward"}),
        ("Concat", 4): lambda draft: draft.set_default("axis", 1),
        ("Reshape", 5): _to_inputs("shape"),
        ("Selu", 6): _selu_has_more_digits,
        (_BROADCASTING, 7): _broadcasts_as_numpy,
        ("BatchNormalization Dropout", 7): _is_always_test,
        ("GRU LSTM RNN", 7): lambda draft: draft.drop("output_sequence"),
        ("PRelu", 7): _prelu_broadcasts,
        ("Upsample", 7): _upsample_lists_scales,
        ("BatchNormalization", 9): lambda draft: draft.drop("spatial") if draft.get("spatial") == 1 else None,
        ("Upsample", 9): lambda draft: draft.move_to_input("scales", 1, "float32"),
        ("Slice", 10): _to_inputs("starts", "ends", "axes"),
        ("TopK", 10): _to_inputs("k"),
        ("Upsample", 10): _renamed("Resize"),
        ("Clip", 11): _clip_takes_inputs,
        ("Pad", 11): _pad_takes_inputs,
        ("Resize", 11): resize_steps.state_modes,
        ("Scatter", 11): _renamed("ScatterElements"),
        ("Dropout", 12): lambda draft: draft.move_to_input("ratio", 1, "float32"),
        (_SOFTMAXES, 13): _softmax_has_one_axis,
        ("ReduceSum Squeeze Unsqueeze", 13): _to_inputs("axes"),
        ("Split", 13): _to_inputs("split"),
        ("BatchNormalization", 14): _batch_norm_states_training,
        ("RoiAlign", 16): lambda draft: draft.set_default("coordinate_transformation_mode", b"output_half_pixel"),
        (_REDUCING, 18): _to_inputs("axes"),
        ("Split", 18): _split_counts_outputs,
        ("DFT", 20): _dft_takes_axis,
        ("GridSample", 20): lambda draft: draft.rename_value("mode", {b"bilinear": b"linear", b"bicubic": b"cubic"}),
        ("GroupNormalization", 21): _group_norm_scales_channels,
        ("Cast", 24): _cast_saturates_infinity,
        ("HammingWindow", 29): _hamming_has_round_numbers,
    }
)
SPELLINGS = _table(
    {
        ("Slice", 10): _spell_slice,
        ("Clip", 11): _spell_clip,
        ("Pad", 11): lambda draft: draft.feed_default(2, "value", draft.float_dtype(), 0.0),
        ("Resize", 11): resize_steps.spell,
        ("Dropout", 12): _spell_dropout,
        ("Resize", 13): resize_steps.spell,
        (_SOFTMAXES, 13): _spell_softmax,
        ("DFT", 20): _spell_dft,
    }
)
# Until then, most ops could say which inputs they overwrite.
LAST_WITH_CONSUMED_INPUTS = 5
