"""The MXFP4 experts of gpt-oss. Unpacked, transformers keeps each with its inputs first.

down_proj_blocks [experts, out, in / 32, 16]    down_proj_scales [experts, out, in / 32]
"""

from protodump.model.tensor import Tensor
from protodump.readers import codings
from protodump.readers.packed import rounding, steps
from protodump.readers.packed.layer import Layer, Method, Settings, Unpacking

_ENDING, _BLOCK_BYTES = "_blocks", 16


def _holds_values(layer: Layer) -> bool:
    return layer.own_name.endswith(_ENDING) and layer.main.dtype == "uint8"


def _unpack(layer: Layer, settings: Settings) -> Unpacking:
    blocks, name = layer.main, layer.own_name.removesuffix(_ENDING)
    scales = layer.part(f"{name}_scales")
    layer.expect(blocks, "int", rank=4)
    experts, outputs, groups, _ = blocks.shape
    layer.expect(blocks, "int", (experts, outputs, groups, _BLOCK_BYTES))
    if scales.shape != blocks.shape[:-1] or scales.dtype not in ("uint8", "float8_e8m0fnu"):
        raise layer.misfit(scales, f"uint8[{experts},{outputs},{groups}]")
    rows = Tensor(blocks.name, blocks.dtype, (experts, outputs, groups * _BLOCK_BYTES), blocks.data)
    real = codings.scaled(steps.four_bit_floats(rows), steps.real_scales(scales))
    return Unpacking("mxfp4", steps.turned(real), rounding.CLIPPING, name=name)


METHOD = Method(_holds_values, _unpack)
