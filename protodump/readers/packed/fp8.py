"""FP8 with a scale for each block, each row or the whole weight. The last block may be short.

Whatever its name says, `weight_scale_inv` is a factor like the others.
"""

from protodump.model.tensor import Tensor
from protodump.readers import codings
from protodump.readers.packed import rounding, steps
from protodump.readers.packed.groups import block_setting, blocks_for
from protodump.readers.packed.layer import Layer, Method, Settings, Unpacking

USUAL_BLOCK = (128, 128)


def is_fp8(tensor: Tensor) -> bool:
    return tensor.dtype.startswith(("float8_e4", "float8_e5"))


def scale_name(layer: Layer) -> str | None:
    """The experts of a layer may be one tensor, with a name of its own."""
    names = [f"{layer.own_name}_scale_inv", f"{layer.own_name}_scale"]
    if layer.own_name == "weight":
        names += ["qscale_weight", "scale_weight", "scale"]
    return next(filter(layer.has, names), None)


def _holds_values(layer: Layer) -> bool:
    return is_fp8(layer.main) and len(layer.main.shape) >= 2 and (layer.own_name == "weight" or bool(scale_name(layer)))


def _unpack(layer: Layer, settings: Settings) -> Unpacking:
    stored, known = layer.main, block_setting(settings.get("weight_block_size"))
    scales = layer.part(scale_name(layer) or ("weight_scale_inv" if known else "weight_scale"))
    layer.expect(stored, "float")
    if scales.dtype != "uint8":
        layer.expect(scales, "float")
    blocks = blocks_for(layer, scales, stored.shape, known or [USUAL_BLOCK], is_open=not known)
    real = codings.scaled(stored, steps.by_block(steps.real_scales(scales), stored.shape, blocks))
    return Unpacking(stored.dtype, real, rounding.CLIPPING, f"in blocks of {blocks}", layer.own_name)


METHOD = Method(_holds_values, _unpack)
