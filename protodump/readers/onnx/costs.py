"""How many multiply-adds an ONNX node takes. Only products of matrices and convolutions are counted."""

import math
from collections.abc import Callable

from protodump.analysis.flow import Vertex
from protodump.analysis.ops import Shapes
from protodump.analysis.quantization import Sizes

_PRODUCTS = {"MatMul", "MatMulInteger", "QLinearMatMul", "MatMulNBits", "MatMulBnb4", "MatMulIntegerToFloat"}
_PRODUCTS |= {"DynamicQuantizeMatMul", "FusedMatMul", "Gemm", "FusedGemm", "QGemm", "GemmFastGelu"}
_KERNEL_SLOTS = {"Conv": 1, "FusedConv": 1, "ConvInteger": 1, "DeformConv": 1, "QLinearConv": 3}
_UNCOUNTED = ("Attention", "Einsum", "MoE", "DynamicQuantizeLSTM")


class _Unknown(Exception):
    pass


def multiply_adds(vertex: Vertex, shapes: Shapes) -> int | None:
    try:
        return _count(vertex, lambda slot: _known(shapes.inputs, slot), lambda: _known(shapes.outputs, 0))
    except (_Unknown, IndexError):
        return None


def _known(shapes: list[Sizes | None], at: int) -> Sizes:
    if (shape := shapes[at]) is None:
        raise _Unknown
    return shape


def _count(vertex: Vertex, given: Callable[[int], Sizes], made: Callable[[], Sizes]) -> int | None:
    assert vertex.node is not None
    op = vertex.node.op
    if op in _PRODUCTS:
        is_turned = any(each.name == "transA" and each.value for each in vertex.node.attributes)
        return math.prod(made()) * given(0)[-2 if is_turned else -1]
    if op in _KERNEL_SLOTS:
        return math.prod(made()) * math.prod(given(_KERNEL_SLOTS[op])[1:])
    if op == "ConvTranspose":
        return math.prod(given(0)) * math.prod(given(1)[1:])
    if op in ("LSTM", "GRU", "RNN"):
        return math.prod(given(0)[:2]) * (math.prod(given(1)) + math.prod(given(2)))
    return None if op.endswith(_UNCOUNTED) else 0
