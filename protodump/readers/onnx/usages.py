"""What ONNX's ops, and those that ONNX Runtime fuses them into, do with their weights."""

from protodump.analysis.graph.flow import Vertex
from protodump.analysis.graph.usage import Linear, Purpose, Usage
from protodump.model.graph import AttributeKind

BLOCKED_CONV = "com.microsoft.nchwc::Conv"

_FACTOR, _SHIFT = Usage(Purpose.FACTOR), Usage(Purpose.SHIFT)
_MATRIX, _TURNED = Usage(Purpose.FACTOR, -1, -2), Usage(Purpose.FACTOR, -2, -1)
_KERNEL = Usage(Purpose.FACTOR, 0, 1)
_TABLE = Usage(None, -1, -2)
_QKV, _QKV_BIAS = _MATRIX._replace(joins_in_order=True), _SHIFT._replace(joins_in_order=True, turn=1)
_SCALE, _LAST_SHIFT = _FACTOR._replace(turn=1), _SHIFT._replace(turn=2)

_BY_OPS: dict[str, dict[int, Usage]] = {
    "Add BiasAdd QLinearAdd": {0: _SHIFT, 1: _SHIFT, 3: _SHIFT},
    "Mul QLinearMul": {0: _FACTOR, 1: _FACTOR, 3: _FACTOR},
    "Sub": {1: Usage(Purpose.MEAN)},
    "Div": {1: Usage(Purpose.DIVISOR)},
    "MatMul MatMulInteger FusedMatMul Gemm FusedGemm": {0: _TURNED, 1: _MATRIX, 2: _SHIFT},
    "GemmFastGelu": {1: _MATRIX, 2: _SHIFT},
    "QLinearMatMul QGemm": {0: _TURNED, 3: _MATRIX, 6: _SHIFT},
    "DynamicQuantizeMatMul": {1: _MATRIX, 4: _SHIFT},
    "MatMulIntegerToFloat": {1: _MATRIX, 6: _SHIFT},
    "MatMulNBits MatMulBnb4": {1: _TURNED, 5: _SHIFT},
    "Conv FusedConv ConvInteger": {1: _KERNEL, 2: _SHIFT},
    "QLinearConv": {3: _KERNEL, 8: _SHIFT},
    "ConvTranspose": {1: Usage(Purpose.FACTOR, 1, 0, spreads=True), 2: _SHIFT},
    "Gather GatherBlockQuantized": {0: _TABLE},
    "BatchNormalization": {1: _FACTOR, 2: _SHIFT, 3: Usage(Purpose.MEAN), 4: Usage(Purpose.VARIANCE)},
    "LayerNormalization InstanceNormalization GroupNormalization GroupNorm": {1: _SCALE, 2: _LAST_SHIFT},
    "RMSNormalization SimplifiedLayerNormalization": {1: _SCALE},
    "SkipLayerNormalization": {2: _SCALE, 3: _LAST_SHIFT, 4: _SHIFT},
    "SkipSimplifiedLayerNormalization": {2: _SCALE, 3: _SHIFT},
    "EmbedLayerNormalization": {2: _TABLE, 3: _TABLE, 4: _TABLE, 5: _SCALE, 6: _LAST_SHIFT},
    "BiasGelu FastGelu BiasSplitGelu": {1: _SHIFT},
    "Attention QAttention PackedAttention": {1: _QKV, 2: _QKV_BIAS},
    "MultiHeadAttention": {3: _QKV_BIAS},
}
_USAGES = {op: usages for ops, usages in _BY_OPS.items() for op in ops.split()}
_KNOWN_DOMAINS = ("", "ai.onnx", "com.microsoft", "com.microsoft.nchwc")


def usage(vertex: Vertex, slot: int, rank: int) -> Usage:
    node = vertex.node
    if node is None or node.domain not in _KNOWN_DOMAINS or vertex.op == "Attention":
        return Usage()
    found = _USAGES.get(node.op, {}).get(slot, Usage())._replace(is_padded=vertex.op == BLOCKED_CONV)
    if found.out_axis is None or found.in_axis is None or rank < 2:
        return found._replace(out_axis=None, in_axis=None)
    axes = found.out_axis % rank, found.in_axis % rank
    is_turned = node.op != "MatMulBnb4" and vertex.stated("transB" if slot else "transA", AttributeKind.INT)
    if is_turned or (found == _TABLE and vertex.stated("axis", AttributeKind.INT) in (1, -1)):
        axes = axes[::-1]
    return found._replace(out_axis=axes[0], in_axis=axes[1])


def linear(vertex: Vertex) -> Linear | None:
    op = vertex.op
    if op in ("Add", "Div", "Mul", "Sub"):
        return Linear(broadcasts=True) if vertex.stated("axis", AttributeKind.INT) is None else None
    if op == "BatchNormalization":
        is_training = vertex.stated("training_mode", AttributeKind.INT) or any(vertex.outputs[1:])
        epsilon = vertex.stated("epsilon", AttributeKind.FLOAT)
        if is_training:
            return None
        return Linear(epsilon=1e-5 if epsilon is None else epsilon)
    if op in ("Conv", "ConvTranspose") or (op == BLOCKED_CONV and len(vertex.inputs) < 4):
        pads = any(vertex.stated("pads", AttributeKind.INTS) or ())
        pads |= (vertex.stated("auto_pad", AttributeKind.STRING) or b"").startswith(b"SAME")
        has_activation = vertex.stated("activation", AttributeKind.STRING)
        if op == "ConvTranspose":
            return Linear(pads=True, groups=vertex.stated("group", AttributeKind.INT) or 1)
        return None if has_activation else Linear(pads=pads)
    if op in ("Gemm", "MatMul") and all(vertex.stated(n, AttributeKind.FLOAT) in (None, 1) for n in ("alpha", "beta")):
        return Linear(channel_axis=-1)
    return None
