"""Restate a Resize of opset 10, which has no attribute for its coordinates or its rounding.

Its definition leaves the rounding open. ONNX Runtime rounds down on an axis that grows, and up on one that shrinks.
"""

import math

from protodump.model.text import small_values
from protodump.readers.onnx.draft import Draft

_ROI, _SCALES = 1, 2
_UNKNOWN_ROUNDING = "in opset 10 it depends on the scales, which are not a constant; --run tries both models"


def state_modes(draft: Draft) -> None:
    draft.node.inputs.insert(_ROI, "")
    draft.set_default("coordinate_transformation_mode", b"asymmetric")
    if draft.get("mode", b"nearest") != b"nearest":
        return
    scales = _scales_that_round(draft)
    # An Upsample cannot shrink.
    if draft.written_op == "Upsample":
        draft.set_default("nearest_mode", b"floor")
    elif scales is None:
        draft.set_unknown("nearest_mode", _UNKNOWN_ROUNDING)
    elif all(scale > 1 for scale in scales):
        draft.set_default("nearest_mode", b"floor")
    elif all(scale < 1 for scale in scales):
        draft.set_default("nearest_mode", b"ceil")
    else:
        draft.set("nearest_mode", "ceil on the axes that shrink, and floor on the others")


def spell(draft: Draft) -> None:
    coordinates = draft.get("coordinate_transformation_mode")
    # Only this mode reads the region. For the others, converters fill in whatever they like.
    if coordinates != b"tf_crop_and_resize" and draft.constant_at(_ROI):
        draft.node.inputs[_ROI] = ""
    draft.feed_default(_ROI, "roi", "float32", [])
    never_rounds = coordinates == b"asymmetric" and not draft.has_input(3) and _scales_that_round(draft) == []
    draft.feed_default(_SCALES, "scales", "float32", [])
    if never_rounds or draft.get("mode", b"nearest") in (b"linear", b"cubic"):
        draft.drop("nearest_mode")


def _scales_that_round(draft: Draft) -> list[float] | None:
    """Those under which an output can lie between two inputs. None if the scales are not known."""
    constant = draft.constant_at(_SCALES)
    scales = small_values(constant) if constant else None
    if not isinstance(scales, list) or not all(isinstance(scale, float) for scale in scales):
        return None
    return [scale for scale in scales if not _is_power_of_a_half(scale)]


def _is_power_of_a_half(scale: float) -> bool:
    return scale <= 1 and math.frexp(scale)[0] == 0.5
