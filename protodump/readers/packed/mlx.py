"""MLX: q * scale + bias, in groups along the inputs. With scales of one byte, it is MXFP4, NVFP4 or MXFP8.

weight uint32 [out, in * bits / 32]    scales [out, groups]    biases [out, groups]
"""

from collections import Counter

from protodump.model.tensor import Tensor
from protodump.readers import codings
from protodump.readers.packed import rounding, steps
from protodump.readers.packed.layer import Layer, Method, Misfit, Settings, UnknownVariant, Unpacking, positive

_WIDTHS, _GROUP_SIZES = (2, 3, 4, 5, 6, 8), (32, 64, 128)
# By the bits that a group takes.
_FLOAT_MODES = {4 * 32: "mxfp4", 4 * 16: "nvfp4", 8 * 32: "mxfp8"}
_INFERRED = "inferred group_size"


def _holds_values(layer: Layer) -> bool:
    return layer.own_name == "weight" and layer.main.dtype == "uint32"


def _group_bits(layer: Layer) -> int:
    words, scales = layer.main, layer.part("scales")
    layer.expect(words, "int", rank=max(2, len(words.shape)))
    if not scales.count or scales.shape[:-1] != words.shape[:-1] or 32 * words.shape[-1] % scales.shape[-1]:
        raise layer.misfit(scales)
    return 32 * words.shape[-1] // scales.shape[-1]


def _unpack(layer: Layer, settings: Settings) -> Unpacking:
    group_bits, scales = _group_bits(layer), layer.part("scales")
    if scales.dtype == "uint8":
        return _floats(layer, scales, group_bits)
    biases = layer.part("biases")
    layer.expect(scales, "float")
    layer.expect(biases, "float", scales.shape)
    bits = _bits(layer, settings, group_bits)
    stored = steps.fields(layer.main, bits, scales.shape[-1] * group_bits // bits)
    return Unpacking(f"mlx_int{bits}", codings.scaled(stored, scales, shift=biases), rounding.searched(bits))


def _bits(layer: Layer, settings: Settings, group_bits: int) -> int:
    """The configuration may have an entry for the layer."""
    entry = settings.get(layer.name)
    own = entry if isinstance(entry, dict) else {}
    size = positive(own.get("group_size")) or positive(settings.get("group_size")) or positive(settings.get(_INFERRED))
    if size is None:
        raise UnknownVariant("mlx, of a width that only its config.json says")
    bits = positive(own.get("bits")) or positive(settings.get("bits")) or group_bits // size
    if bits * size != group_bits:
        raise layer.misfit(layer.part("scales"), f"for groups of {size} at {bits} bits")
    if bits > 8:
        raise UnknownVariant(f"mlx of {bits} bits")
    return bits


def _floats(layer: Layer, scales: Tensor, group_bits: int) -> Unpacking:
    mode = _FLOAT_MODES.get(group_bits)
    if mode is None:
        raise layer.misfit(scales)
    if layer.has("global_scale"):
        raise UnknownVariant("mlx with a global scale")
    stored = steps.as_bytes(layer.main, "float8_e4m3fn") if mode == "mxfp8" else steps.four_bit_floats(layer.main)
    grid = steps.as_bytes(scales, "float8_e4m3fn") if mode == "nvfp4" else steps.real_scales(scales)
    return Unpacking(mode, codings.scaled(stored, grid), rounding.CLIPPING)


def _infer(layers: list[Layer]) -> Settings:
    """Groups of 64 at four bits look like groups of 32 at eight. But most matrices have the inputs of some norm."""
    norms = {tensor.count for name, tensor in layers[0].tensors.items() if len(tensor.shape) == 1 and "weight" in name}
    votes, possible = Counter[int](), set(_GROUP_SIZES)
    for layer in layers:
        try:
            group_bits, groups = _group_bits(layer), layer.part("scales").shape[-1]
        except Misfit:
            continue
        fitting = {size for size in _GROUP_SIZES if group_bits / size in _WIDTHS}
        possible &= fitting or possible
        votes.update(size for size in fitting if groups * size in norms)
    likeliest = [size for size in possible if votes[size] == max(votes[other] for other in possible)]
    return {_INFERRED: likeliest[0]} if len(likeliest) == 1 else {}


METHOD = Method(_holds_values, _unpack, _infer)
