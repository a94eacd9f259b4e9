"""GPTQ: (q - zero) * scale, with q packed along the inputs and the zeros along the outputs.

    qweight [in * bits / 32, out]    qzeros [groups, out * bits / 32]    scales [groups, out]    g_idx [in]

The first format stores each zero less one, and `gptq_v2` stores it as it is.
"""

from statistics import fmean

from protodump.model import dtypes
from protodump.model.tensor import Tensor
from protodump.readers import codings
from protodump.readers.codings import Part
from protodump.readers.packed import rounding, steps
from protodump.readers.packed.groups import group_size, stated
from protodump.readers.packed.layer import Layer, Method, Misfit, Settings, UnknownVariant, Unpacking

_WIDTHS = (4, 8, 2, 3)
_SAMPLE_BYTES, _SAMPLED_LAYERS = 768, 4


def _unpack(layer: Layer, settings: Settings) -> Unpacking:
    layout = str(settings.get("checkpoint_format") or settings.get("format") or "gptq").lower()
    if layout not in ("gptq", "gptq_v2") or settings.get("is_marlin_format"):
        raise UnknownVariant(f"gptq for {'marlin' if settings.get('is_marlin_format') else layout}")
    words, zeros, scales, groups = layer.main, layer.part("qzeros"), layer.part("scales"), layer.optional("g_idx")
    layer.expect(words, "int", rank=2)
    layer.expect(scales, "float", rank=2)
    count, outputs = scales.shape[0], words.shape[1]
    layer.expect(scales, "float", (count, outputs))
    bits = _bits(layer, zeros, stated(settings, "bits"))
    layer.expect(zeros, "int", (count, steps.words_for(outputs, bits, zeros)))
    inputs = words.shape[0] * dtypes.facts(words.dtype).bits // bits
    if groups:
        layer.expect(groups, "int", rank=1)
        if steps.words_for(groups.count, bits, words) != words.shape[0]:
            raise layer.misfit(groups, f"[{inputs}]")
        inputs = groups.count

    real_zeros, recipe = _zeros(zeros, bits, outputs, layout, settings)
    grids = steps.turned(scales), steps.turned(real_zeros)
    if groups:
        # Some kernels go by the stated size, so it has to be right too.
        if stated(settings, "group_size"):
            group_size(layer, scales, inputs, count, settings)
        scale, zero = (steps.by_group(grid, groups) for grid in grids)
    else:
        size = group_size(layer, scales, inputs, count, settings)
        scale, zero = (steps.by_block(grid, (outputs, inputs), (1, size)) for grid in grids)
        recipe += f", in groups of {size}"
    real = codings.scaled(steps.fields(steps.turned(words), bits, inputs), scale, zero)
    return Unpacking(f"gptq_int{bits}", real, rounding.searched(bits), recipe)


def _bits(layer: Layer, zeros: Tensor, stated_bits: int | None) -> int:
    layer.expect(zeros, "int", rank=2)
    outputs = layer.main.shape[1]
    fitting = [bits for bits in (*_WIDTHS, 5, 6, 7) if steps.words_for(outputs, bits, zeros) == zeros.shape[1]]
    if not fitting:
        raise layer.misfit(zeros)
    if stated_bits and stated_bits not in fitting:
        raise Misfit(f"its qzeros, {zeros.type}, are of {fitting[0]} bits, and the configuration says {stated_bits}")
    bits = stated_bits or fitting[0]
    if bits not in _WIDTHS:
        raise UnknownVariant(f"gptq of {bits} bits")
    return bits


def _zeros(zeros: Tensor, bits: int, outputs: int, layout: str, settings: Settings) -> tuple[Part, str]:
    if layout == "gptq_v2":
        return steps.fields(zeros, bits, outputs), "zeros as they are"
    if bits != 3 and settings.get("sym") is False and "gptqmodel" in str(settings.get("meta")):
        # This library subtracts from whole words, so a zero of 0 borrows from its neighbour.
        ones = sum(1 << shift for shift in range(0, dtypes.facts(zeros.dtype).bits, bits))
        return steps.fields(zeros, bits, outputs, added=ones), "words of zeros less one"
    one_more = steps.table_of([(stored + 1) % (1 << bits) for stored in range(1 << bits)])
    return codings.looked_up(steps.fields(zeros, bits, outputs), one_more), "zeros less one"


def _infer(layers: list[Layer]) -> Settings:
    """Weights centre on 0, so the stored values centre on the true zeros."""
    gaps = []
    for layer in layers[:_SAMPLED_LAYERS]:
        try:
            layer.expect(layer.main, "int", rank=2)
            bits = _bits(layer, layer.part("qzeros"), None)
        except (Misfit, UnknownVariant):
            continue
        zeros = _sample(layer.part("qzeros"), bits)
        if len(set(zeros)) == 1:
            gaps.append(float(zeros[0] != 1 << bits - 1))
        elif bits in (2, 4) and zeros:
            gaps.append(fmean(_sample(layer.main, bits) or [0]) - fmean(zeros))
    return {"checkpoint_format": "gptq_v2" if gaps and fmean(gaps) < 0.5 else "gptq"}


def _sample(words: Tensor, bits: int) -> list[int]:
    content = words.data.head(_SAMPLE_BYTES) if words.data else b""
    packed = int.from_bytes(content, "little")
    return [packed >> shift & (1 << bits) - 1 for shift in range(0, 8 * len(content) - bits + 1, bits)]


METHOD = Method(lambda layer: layer.own_name == "qweight", _unpack, _infer)
