"""compressed-tensors, which llm-compressor writes: (q - zero) * scale, by tensor, row, group or block.

weight_packed int32 [out, in * bits / 32]    integers, with half their range added; weight_shape has the shape
weight_packed uint8 [out, in / 2]            MXFP4; or NVFP4, whose scales are divided by weight_global_scale
weight [out, in]                             int8 or FP8
"""

import sys
from typing import Any

from protodump.model import dtypes
from protodump.model.tensor import Tensor
from protodump.model.types import Sizes
from protodump.readers import codings
from protodump.readers.codings import Part
from protodump.readers.packed import rounding, steps
from protodump.readers.packed.fp8 import USUAL_BLOCK, is_fp8
from protodump.readers.packed.groups import block_setting, blocks_for
from protodump.readers.packed.layer import Layer, Method, Misfit, Settings, UnknownVariant, Unpacking, positive

_FORMATS = ("int", "float", "naive", "pack", "nvfp4-pack", "mxfp4-pack", "mxfp8")
_KNOWN = (None, "dense", "mixed-precision", *(f"{name}-quantized" for name in _FORMATS))
_WIDTHS = (4, 8, 2, 3, 5, 6, 7, 1)
_MX_GROUP, _NV_GROUP, _WHOLE = 32, 16, sys.maxsize


def _holds_values(layer: Layer) -> bool:
    is_narrow = layer.main.dtype == "int8" or is_fp8(layer.main)
    return layer.own_name == "weight_packed" or (layer.own_name == "weight" and is_narrow)


def _dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _schemes(settings: Settings) -> list[dict[str, Any]]:
    """How weights are quantized. A layer has one of these, and its shapes say which."""
    groups = map(_dict, _dict(settings.get("config_groups")).values())
    return [group["weights"] for group in groups if _dict(group.get("weights"))]


def refuse_unknown(settings: Settings) -> None:
    """These concern every layer, and some have parts of other names."""
    holders = [settings, _dict(settings.get("sparsity_config")), *_dict(settings.get("config_groups")).values()]
    for holder in map(_dict, holders):
        if holder.get("format") not in _KNOWN:
            raise UnknownVariant(f"compressed-tensors as {holder['format']}")
    if settings.get("transform_config"):
        raise UnknownVariant("compressed-tensors with rotations")


def _unpack(layer: Layer, settings: Settings) -> Unpacking:
    main, scales, schemes = layer.main, layer.part("weight_scale"), _schemes(settings)
    if len(main.shape) < 2 or not main.count:
        raise layer.misfit(main, "a matrix")
    if scales.dtype != "uint8":
        layer.expect(scales, "float")
    if main.dtype == "uint8":
        return _four_bit_floats(layer, scales)
    stored: Part = main
    dtype, bits = main.dtype, 0
    if layer.own_name == "weight_packed":
        stored, bits = _integers(layer, schemes)
        dtype = f"compressed_int{bits}"

    known = [blocks for scheme in schemes for blocks in _blocks_of(scheme)]
    blocks = blocks_for(layer, scales, stored.shape, list(dict.fromkeys(known)) or [USUAL_BLOCK], is_open=not known)
    is_asymmetric = bool(schemes) and all(scheme.get("symmetric") is False for scheme in schemes)
    zeros = layer.part("weight_zero_point") if is_asymmetric else layer.optional("weight_zero_point")
    groups = _groups(layer, stored.shape)

    def spread(grid: Part) -> Part:
        return steps.by_group(grid, groups) if groups else steps.by_block(grid, stored.shape, blocks)

    zero: Part | None = steps.number(1 << bits - 1) if bits else None
    if zeros:
        zero = spread(_zeros(layer, zeros, scales, bits))
    real = codings.scaled(stored, spread(steps.real_scales(scales)), zero)
    allowance = rounding.CLIPPING if is_fp8(main) else rounding.searched(bits or 8)
    return Unpacking(dtype, real, allowance, f"in blocks of {blocks}")


def _blocks_of(scheme: dict[str, Any]) -> list[Sizes]:
    if size := positive(scheme.get("group_size")):
        return [(1, size)]
    by_strategy: dict[str, list[Sizes]] = {"channel": [(1, _WHOLE)], "tensor": [(_WHOLE, _WHOLE)]}
    return by_strategy.get(str(scheme.get("strategy"))) or block_setting(scheme.get("block_structure"))


def _integers(layer: Layer, schemes: list[dict[str, Any]]) -> tuple[Part, int]:
    words, sizes = layer.main, layer.part("weight_shape")
    if words.dtype != "int32":
        raise layer.misfit(words, "int32 or uint8")
    layer.expect(sizes, "int", (len(words.shape),))
    *rows, inputs = sizes.values() or [0]
    fitting = [bits for bits in _WIDTHS if steps.words_for(inputs, bits, words) == words.shape[-1]]
    stated = [scheme.get("num_bits") for scheme in schemes]
    bits = next((bits for bits in fitting if bits in stated or not stated), None)
    if bits and tuple(rows) == words.shape[:-1]:
        return steps.fields(words, bits, inputs), bits
    for width in (3, 5, 6, 7):
        # Early versions let no field lie across two words.
        if width in stated and -(-inputs // (32 // width)) == words.shape[-1] and not bits:
            raise UnknownVariant(f"compressed-tensors of {width} bits in padded words")
    width_text = f" at {stated[0]} bits" if stated and stated.count(stated[0]) == len(stated) else ""
    raise Misfit(
        f"its weight_shape says {[*rows, inputs]}, which does not fit its weight_packed, {words.type}{width_text}"
    )


def _groups(layer: Layer, shape: Sizes) -> Tensor | None:
    groups = layer.optional("weight_g_idx")
    if groups is None:
        return None
    layer.expect(groups, "int", shape[-1:])
    if layer.part("weight_scale").shape[:-1] != shape[:-1]:
        raise layer.misfit(layer.part("weight_scale"), "a row for each output")
    # One that was never filled in holds -1.
    return None if groups.data and groups.data.head(1) == b"\xff" == groups.data.read(3, 1) else groups


def _zeros(layer: Layer, zeros: Tensor, scales: Tensor, bits: int) -> Part:
    """With half the range added, where the values have that."""
    if bits and zeros.dtype == "int32" and len(scales.shape) >= 2:
        *experts, outputs, groups = scales.shape
        layer.expect(zeros, "int", (*experts, steps.words_for(outputs, bits, zeros), groups))
        return steps.turned(steps.fields(steps.turned(zeros), bits, outputs))
    if zeros.shape != scales.shape or not dtypes.facts(zeros.dtype).width:
        raise layer.misfit(zeros, "of the shape of its weight_scale")
    return codings.scaled(zeros, steps.number(1), shift=steps.number(1 << bits - 1)) if bits else zeros


def _four_bit_floats(layer: Layer, scales: Tensor) -> Unpacking:
    stored, is_nv = steps.four_bit_floats(layer.main), is_fp8(scales)
    blocks = blocks_for(layer, scales, stored.shape, [(1, _NV_GROUP if is_nv else _MX_GROUP)], is_open=False)
    grid = steps.real_scales(scales)
    if is_nv:
        divisor = layer.part("weight_global_scale")
        layer.expect(divisor, "float", (1,) * len(divisor.shape))
        grid = steps.divided(grid, divisor)
    real = codings.scaled(stored, steps.by_block(grid, stored.shape, blocks))
    return Unpacking("nvfp4" if is_nv else "mxfp4", real, rounding.searched(4))


METHOD = Method(_holds_values, _unpack)
