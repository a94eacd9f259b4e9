"""Gather the parts of weights that we cannot unpack, so that their integers are never taken for weights."""

import re
from collections.abc import Iterable

from protodump.model import dtypes
from protodump.model.tensor import Tensor

# The last steps of names that only a quantizer gives.
_TELLING = re.compile(
    r"qweight|qzeros|q_weight|W_q|trellis|bitmask|SCB|weight_(packed|shape|scale_2)|_?weight[._](_data.*|qdata|absmax)"
)
_SCALES = re.compile(r"weight_scales?|codebooks")
_WITHIN_WEIGHT = re.compile(r"(.*)\.(weight\..*)")


def is_narrow(tensor: Tensor) -> bool:
    """Whether it may hold packed values. Positions and counters take 64 bits."""
    facts = dtypes.facts(tensor.dtype)
    return (facts.kind == "int" and facts.bits < 64) or (facts.kind == "float" and facts.bits <= 8)


def split_name(name: str) -> tuple[str, str]:
    """Its layer, and the rest. Some methods name their parts after the weight: `q_proj.weight._scale`."""
    if within := _WITHIN_WEIGHT.fullmatch(name):
        return within[1], within[2]
    layer, _, own = name.rpartition(".")
    return layer, own


def by_layer(tensors: Iterable[Tensor]) -> dict[str, list[Tensor]]:
    """A bias is a weight of its own."""
    layers: dict[str, list[Tensor]] = {}
    for tensor in tensors:
        layer, own = split_name(tensor.name)
        if own != "bias" and not own.endswith("_bias") and tensor.coding is None:
            layers.setdefault(layer, []).append(tensor)
    return layers


def telling_part(parts: list[Tensor]) -> Tensor | None:
    """One that shows a layer to be packed, where no configuration says so."""
    has_integers = any(is_narrow(part) and part.count > 1 for part in parts)
    for part in parts:
        own = split_name(part.name)[1]
        if _TELLING.fullmatch(own) or (has_integers and _SCALES.fullmatch(own)):
            return part
    return None
