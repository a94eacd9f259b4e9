"""AWQ: (q - zero) * scale at four bits, in a layout for each kernel.

gemm    qweight [in, out / 8]    qzeros [groups, out / 8]    scales [groups, out]
gemv    qweight [out, in / 8]    qzeros [out, groups / 8]    scales [out, groups], with the groups padded
"""

from protodump.model.tensor import Tensor
from protodump.readers import codings
from protodump.readers.codings import Part
from protodump.readers.packed import rounding, steps
from protodump.readers.packed.groups import group_size
from protodump.readers.packed.layer import Layer, Method, Settings, UnknownVariant, Unpacking, positive

_BITS, _IN_A_WORD = 4, 8
# A word's fields are its columns 0, 2, 4, 6, 1, 3, 5 and 7.
_GEMM_ORDER = (0, 4, 1, 5, 2, 6, 3, 7)
_FUNCTIONS = ("act", "act_fn", "gelu_impl", "activation_fn")
_AFTER_FUNCTION = ("dense_4h_to_h", "down_proj", "c_proj", "fc_out", "fc2")


def _holds_values(layer: Layer) -> bool:
    return layer.own_name == "qweight"


def has_gemm_shapes(layer: Layer) -> bool:
    """GPTQ has the same names, and a word for each scale of a row."""
    scales = layer.tensors.get(layer.prefix + "scales")
    return scales is not None and scales.shape[1:] == tuple(_IN_A_WORD * size for size in layer.main.shape[1:])


def _unpack(layer: Layer, settings: Settings) -> Unpacking:
    layout = str(settings.get("version") or settings.get("format") or "gemm").lower()
    if layout not in ("gemm", "gemv") or settings.get("backend") == "llm-awq":
        raise UnknownVariant(f"awq for {'llm-awq' if layout in ('gemm', 'gemv') else layout}")
    if (bits := settings.get("bits", settings.get("w_bit", _BITS))) != _BITS:
        raise UnknownVariant(f"awq of {bits} bits")
    zeros, scales = layer.part("qzeros"), layer.part("scales")
    for words in (layer.main, zeros):
        layer.expect(words, "int", rank=2)
        if words.dtype != "int32":
            raise layer.misfit(words, "int32")
    layer.expect(scales, "float", rank=2)
    real, size = (_for_gemm if layout == "gemm" else _for_gemv)(layer, zeros, scales, settings)
    return Unpacking(
        "awq_int4", _with_divisors(layer, real), rounding.searched(_BITS), f"{layout}, in groups of {size}"
    )


def _with_divisors(layer: Layer, real: Part) -> Part:
    """No factor can be moved through an activation function, so AWQ divides by it in a step of its own."""
    module, _, own = layer.name.rpartition(".")
    found = (layer.tensors.get(f"{module}.{function}.scales") for function in _FUNCTIONS)
    divisors = next(filter(None, found), None)
    if divisors is None or own not in _AFTER_FUNCTION:
        return real
    layer.expect(divisors, "float", real.shape[1:])
    layer.taken.append(divisors)
    return codings.scaled(real, codings.along(steps.divided(steps.number(1), divisors), 1, 2))


def _for_gemm(layer: Layer, zeros: Tensor, scales: Tensor, settings: Settings) -> tuple[Part, int]:
    (inputs, words), groups = layer.main.shape, scales.shape[0]
    outputs = words * _IN_A_WORD
    layer.expect(scales, "float", (groups, outputs))
    layer.expect(zeros, "int", (groups, words))
    size = group_size(layer, scales, inputs, groups, settings)
    stored, real_zeros = (steps.fields(part, _BITS, outputs, _GEMM_ORDER) for part in (layer.main, zeros))
    scale, zero = (steps.by_block(steps.turned(grid), (outputs, inputs), (1, size)) for grid in (scales, real_zeros))
    return codings.scaled(steps.turned(stored), scale, zero), size


def _for_gemv(layer: Layer, zeros: Tensor, scales: Tensor, settings: Settings) -> tuple[Part, int]:
    outputs, inputs = layer.main.shape[0], layer.main.shape[1] * _IN_A_WORD
    size = positive(settings.get("group_size", settings.get("q_group_size"))) or inputs
    groups = -(-inputs // size)
    layer.expect(scales, "float", (outputs, max(groups, scales.shape[1])))
    layer.expect(zeros, "int", (outputs, -(-scales.shape[1] // _IN_A_WORD)))
    grids = steps.first_columns(scales, groups), steps.fields(zeros, _BITS, groups)
    scale, zero = (steps.by_block(grid, (outputs, inputs), (1, size)) for grid in grids)
    return codings.scaled(steps.fields(layer.main, _BITS, inputs), scale, zero), size


METHOD = Method(_holds_values, _unpack)
