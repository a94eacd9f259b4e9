"""Find the scale and zero point that turn a quantized ONNX weight back into real numbers."""

from protodump.analysis.flow import Constant, Edge, Vertex
from protodump.analysis.ops import Quantization
from protodump.model.graph import AttributeKind
from protodump.model.tensor import Tensor

# For an op and the slot of its weight: the slots of the scale and the zero point, and the channel axis.
# With no slot for it, the scale is applied by nodes that follow.
_WEIGHT_INPUTS: dict[tuple[str, int], tuple[int | None, int, int]] = {
    ("DequantizeLinear", 0): (1, 2, 1),
    ("QLinearConv", 3): (4, 5, 0),
    ("QLinearMatMul", 0): (1, 2, 0),
    ("QLinearMatMul", 3): (4, 5, -1),
    ("QLinearAdd", 0): (1, 2, 0),
    ("QLinearAdd", 3): (4, 5, 0),
    ("QLinearMul", 0): (1, 2, 0),
    ("QLinearMul", 3): (4, 5, 0),
    ("QGemm", 3): (4, 5, -1),
    ("QAttention", 1): (4, 7, -1),
    ("DynamicQuantizeMatMul", 1): (2, 3, -1),
    ("MatMulIntegerToFloat", 1): (3, 5, -1),
    ("DynamicQuantizeLSTM", 1): (8, 9, -1),
    ("DynamicQuantizeLSTM", 2): (10, 11, -1),
    ("MatMulInteger", 0): (None, 2, 0),
    ("MatMulInteger", 1): (None, 3, -1),
    ("ConvInteger", 1): (None, 3, 0),
}
_QUANTIZED_OPS = {op for op, _ in _WEIGHT_INPUTS} | {"QuantizeLinear", "MatMulNBits"}
# A bias is scaled by the product of the input's scale and the weight's.
_BIAS_INPUTS = {("QLinearConv", 8), ("QGemm", 6)}


def is_quantized_op(op: str) -> bool:
    return op in _QUANTIZED_OPS or op.startswith("QLinear")


def find(constant: Constant) -> Quantization | None:
    for user, slot in constant.uses:
        # An embedding is looked up first and dequantized after.
        looked_up = user.op == "Gather" and slot == 0
        for vertex, at in user.uses if looked_up else [(user, slot)]:
            found = _at_input(vertex, at)
            if found and not (looked_up and found.scale.count > 1):
                return found
    return None


def _at_input(vertex: Vertex, slot: int) -> Quantization | None:
    if vertex.node is not None and (vertex.node.op, slot) in _BIAS_INPUTS:
        factor, scale = _tensor_at(vertex, 1), _tensor_at(vertex, 4)
        return Quantization(scale, None, -1, factor=factor) if factor and scale else None
    if vertex.node is None or (vertex.node.op, slot) not in _WEIGHT_INPUTS:
        return None
    scale_slot, zero_slot, axis = _WEIGHT_INPUTS[vertex.node.op, slot]
    scale = _scale_downstream(vertex) if scale_slot is None else _tensor_at(vertex, scale_slot)
    zero_point = _tensor_at(vertex, zero_slot)
    is_computed = zero_point is None and zero_slot < len(vertex.inputs) and vertex.inputs[zero_slot] is not None
    if scale is None or is_computed:
        return None
    settings = {each.name: each.value or 0 for each in vertex.node.attributes if each.kind == AttributeKind.INT}
    is_per_direction = vertex.node.op == "DynamicQuantizeLSTM" and len(scale.shape) == 1
    axis = 0 if settings.get("transB") or is_per_direction else settings.get("axis", axis)
    return Quantization(scale, zero_point, axis, settings.get("block_size", 0))


def _tensor_at(vertex: Vertex, slot: int) -> Tensor | None:
    operand = vertex.inputs[slot] if slot < len(vertex.inputs) else None
    return operand.tensor if isinstance(operand, Constant) else None


def _scale_downstream(vertex: Vertex) -> Tensor | None:
    """The dynamic form: the integer product is cast, then multiplied by (input scale * weight scale)."""
    casts = [user for user, _ in vertex.uses if user.op == "Cast"]
    for product, slot in (use for cast in casts for use in cast.uses):
        other = product.inputs[1 - slot] if product.op == "Mul" and len(product.inputs) == 2 else None
        if isinstance(other, Edge) and other.source.op == "Mul":
            return _tensor_at(other.source, 1) or _tensor_at(other.source, 0)
    return None
