"""Find the scales and zero points that turn a quantized ONNX weight back into real numbers."""

import math
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from protodump.analysis.graph.flow import Constant, Edge, Vertex
from protodump.analysis.graph.quantization import Packing, Quantization, blocks_along, blocks_by_broadcasting
from protodump.model import dtypes
from protodump.model.graph import AttributeKind
from protodump.model.tensor import Tensor


class _ScaleSlots(NamedTuple):
    scale: int | None  # None where nodes that follow apply it
    zero_point: int
    channel_axis: int


# By an op and the slot of its weight.
_WEIGHT_INPUTS = {
    ("DequantizeLinear", 0): _ScaleSlots(1, 2, 1),
    ("QLinearConv", 3): _ScaleSlots(4, 5, 0),
    ("QLinearMatMul", 0): _ScaleSlots(1, 2, -2),
    ("QLinearMatMul", 3): _ScaleSlots(4, 5, -1),
    ("QLinearAdd", 0): _ScaleSlots(1, 2, 0),
    ("QLinearAdd", 3): _ScaleSlots(4, 5, 0),
    ("QLinearMul", 0): _ScaleSlots(1, 2, 0),
    ("QLinearMul", 3): _ScaleSlots(4, 5, 0),
    ("QGemm", 3): _ScaleSlots(4, 5, -1),
    ("QAttention", 1): _ScaleSlots(4, 7, -1),
    ("DynamicQuantizeMatMul", 1): _ScaleSlots(2, 3, -1),
    ("MatMulIntegerToFloat", 1): _ScaleSlots(3, 5, -1),
    ("DynamicQuantizeLSTM", 1): _ScaleSlots(8, 9, 0),
    ("DynamicQuantizeLSTM", 2): _ScaleSlots(10, 11, 0),
    ("MatMulInteger", 0): _ScaleSlots(None, 2, -2),
    ("MatMulInteger", 1): _ScaleSlots(None, 3, -1),
    ("ConvInteger", 1): _ScaleSlots(None, 3, 0),
    ("GatherBlockQuantized", 0): _ScaleSlots(2, 3, 1),
    ("MatMulNBits", 1): _ScaleSlots(2, 3, 1),
    ("MatMulBnb4", 1): _ScaleSlots(2, 3, 0),
}
# Such a bias is scaled by the product of the input's scale and the weight's.
_INTEGER_BIASES = {("QLinearConv", 8), ("QGemm", 6)}
# The inputs of quantized ops that take real numbers.
_REAL_INPUTS = {
    "QuantizeLinear": (0,),
    "QAttention": (2, 8),
    "DynamicQuantizeMatMul": (0, 4),
    "MatMulIntegerToFloat": (6,),
    "DynamicQuantizeLSTM": (0, 3, 5, 6, 7),
    "MatMulNBits": (0, 5),
    "MatMulBnb4": (0,),
}
_OPS_WITH_WEIGHTS = {op for op, _ in _WEIGHT_INPUTS}
_QUANTIZED_OPS = _OPS_WITH_WEIGHTS | {
    "QuantizeLinear",
    "GemmFloat8",
    "MatMulPacked",
    "MoEPacked",
    "QMoE",
}
_QUANTIZED_FAMILIES = ("QLinear", "QOrdered", "MatMulNBits", "MatMulBlockQuantized")
_FP4 = (0, 1 / 192, 2 / 3, 1, 1 / 3, 1 / 2, 1 / 6, 1 / 4)
_NF4 = "-1 -.6961928 -.52507305 -.39491749 -.28444138 -.18477343 -.091050036 0"
_NF4 += " .0795803 .1609302 .2461123 .33791524 .44070983 .562617 .72295684 1"
# By MatMulBnb4's quant_type.
_CODEBOOKS = {0: (*_FP4, *(-each for each in _FP4)), 1: tuple(map(float, _NF4.split()))}


def is_quantized_op(op: str) -> bool:
    return op in _QUANTIZED_OPS or op.startswith(_QUANTIZED_FAMILIES)


def is_quantized_input(op: str, slot: int) -> bool:
    """Quantized numbers, or their scale or zero point."""
    return is_quantized_op(op) and slot not in _REAL_INPUTS.get(op, ())


def is_scale(op: str, slot: int) -> bool:
    """Or a zero point."""
    holds_values = (
        (op, slot) in _WEIGHT_INPUTS or (op, slot) in _INTEGER_BIASES or (slot == 0 and op != "QLinearConcat")
    )
    is_known = op == "QuantizeLinear" or op.startswith("QLinear") or op in _OPS_WITH_WEIGHTS
    return is_known and is_quantized_input(op, slot) and not holds_values


def find(constant: Constant) -> list[Quantization]:
    if dtypes.facts(constant.tensor.dtype).kind == "float" and dtypes.facts(constant.tensor.dtype).bits > 8:
        return []
    found: dict[Hashable, tuple[Quantization, set[tuple[Vertex, int]]]] = {}
    for use in constant.uses:
        for quantization in _at_use(constant.tensor, *use):
            _, uses = found.setdefault(quantization._replace(uses=frozenset()), (quantization, set()))
            uses.update((use, *quantization.uses))
    return [each._replace(uses=frozenset(uses)) for each, uses in found.values()]


def _at_use(tensor: Tensor, user: Vertex, slot: int) -> list[Quantization]:
    if not (user.op == "Gather" and slot == 0):
        return list(_at_input(tensor, user, slot))
    # An embedding is looked up first and dequantized after, which one scale for all allows.
    by_user = [[each for each in _at_input(tensor, *use) if each.scale.count == 1] for use in user.uses]
    return [each for found in by_user for each in found] if all(by_user) else []


def _at_input(tensor: Tensor, vertex: Vertex, slot: int) -> Iterator[Quantization]:
    op = vertex.node.op if vertex.node else ""
    if (op, slot) in _INTEGER_BIASES:
        factor, scale = _tensor_at(vertex, 1), _tensor_at(vertex, 4)
        if factor and scale:
            blocks = tensor.shape if scale.count == 1 else blocks_along(tensor.shape, -1)
            yield Quantization(scale, None, blocks, tensor.shape, frozenset(), factor)
    elif inputs := _WEIGHT_INPUTS.get((op, slot)):
        zero_point = _tensor_at(vertex, inputs.zero_point)
        if zero_point is None and vertex.operand(inputs.zero_point) is not None:
            return
        scale_uses = _scales_downstream(vertex) if inputs.scale is None else [(vertex, inputs.scale)]
        for scale_use in scale_uses:
            if scale := _tensor_at(*scale_use):
                plain = Quantization(
                    scale, zero_point, (), tensor.shape, frozenset({scale_use, (vertex, inputs.zero_point)})
                )
                yield _laid_out(plain, tensor, vertex, inputs.channel_axis)


def _laid_out(plain: Quantization, tensor: Tensor, vertex: Vertex, channel_axis: int) -> Quantization:
    """Say which values each scale serves. What makes no sense is left without blocks, and so fits no tensor."""
    assert vertex.node is not None
    op, shape, scale = vertex.node.op, tensor.shape, plain.scale
    given = {each.name: each.value or 0 for each in vertex.node.attributes if each.kind == AttributeKind.INT}
    bits, block_size = given.get("bits", 4), given.get("block_size", 0)
    real_shape = given.get("N", 0), given.get("K", 0)
    if op == "MatMulNBits":
        is_plain = vertex.operand(4) is None and not given.get("weight_prepacked") and bits in (2, 4, 8)
        if not is_plain or block_size <= 0:
            return plain._replace(shape=real_shape)
        packing = Packing(bits, (real_shape[0], -(-real_shape[1] // block_size) * block_size))
        return plain._replace(blocks=(1, block_size), shape=real_shape, packing=packing, default_zero=1 << bits - 1)
    if op == "MatMulBnb4":
        codebook = _CODEBOOKS.get(given.get("quant_type", -1), ())
        packing = Packing(4, (math.prod(real_shape),), high_bits_first=True, codebook=codebook)
        return plain._replace(blocks=(block_size,) if codebook else (), shape=real_shape, packing=packing)
    if op == "GatherBlockQuantized":
        if tensor.dtype == "uint8" and shape and bits in (2, 4, 8):
            shape = (*shape[:-1], shape[-1] * 8 // bits)
            plain = plain._replace(shape=shape, packing=Packing(bits, shape), default_zero=1 << bits - 1)
        return plain._replace(blocks=blocks_along(shape, given.get("quantize_axis", 1), given.get("block_size", 128)))
    if scale.count == 1:
        return plain._replace(blocks=shape)
    if op == "DynamicQuantizeLSTM" and len(scale.shape) == 2:
        return plain._replace(blocks=blocks_by_broadcasting(shape, (scale.shape[0], 1, scale.shape[1])))
    if len(scale.shape) > 1 and not block_size and op != "ConvInteger":
        return plain._replace(blocks=blocks_by_broadcasting(shape, scale.shape))
    axis = 0 if given.get("transB") else given.get("axis", channel_axis)
    return plain._replace(blocks=blocks_along(shape, axis, block_size))


def _tensor_at(vertex: Vertex, slot: int) -> Tensor | None:
    operand = vertex.operand(slot)
    return operand.tensor if isinstance(operand, Constant) else None


def _scales_downstream(vertex: Vertex) -> Iterator[tuple[Vertex, int]]:
    """The dynamic form: the integer product is cast, then multiplied by (input scale * weight scale)."""
    casts = [user for user, _ in vertex.uses if user.op == "Cast"]
    for product, slot in (use for cast in casts for use in cast.uses):
        other = product.inputs[1 - slot] if product.op == "Mul" and len(product.inputs) == 2 else None
        if isinstance(other, Edge) and other.source.op == "Mul":
            yield other.source, 1 if _tensor_at(other.source, 1) else 0
