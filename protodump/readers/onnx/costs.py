"""How many multiply-adds an ONNX node takes."""

import math
import re

from protodump.analysis.graph import products
from protodump.analysis.graph.flow import Vertex
from protodump.analysis.graph.ops import Shapes
from protodump.analysis.graph.products import Count, Product, Uncountable
from protodump.readers.onnx import opsets

# Other ops that multiply matrices have such a word in their names.
_MULTIPLIES = re.compile(r"Attention|Attn|Conv(?!ert)|DeltaNet|Gemm(?!a)|MatMul|MoE|PositionBias|SVM|CDist")
_KNOWN_DOMAINS = ("", "ai.onnx.ml", "com.microsoft", "com.microsoft.nchwc")


def multiply_adds(vertex: Vertex, shapes: Shapes) -> int | None:
    node = vertex.node
    assert node is not None
    domain = opsets.canonical(node.domain)
    if node.calls:
        return 0
    if domain not in _KNOWN_DOMAINS:
        return None
    if count := _COUNTS.get(vertex.op) or _COUNTS.get(node.op):
        return products.counted(count, vertex, shapes)
    return None if _MULTIPLIES.search(node.op) else 0


def _fused_matrices(product: Product) -> int:
    """It may move the first axis behind those of the batch, before it transposes."""
    first = product.given(0)
    if product.stated("transBatchA"):
        first = (*first[1:-1], first[0], first[-1])
    return math.prod(product.made()) * first[-2 if product.stated("transA") else -1]


def _attention(past_slot: int) -> Count:
    """Of queries, keys and values that are each [batch, length, width] or [batch, heads, length, width]."""

    def count(product: Product) -> int:
        queries, keys, values = (product.given(slot) for slot in range(3))
        return products.attention(queries, keys[-2] + _past(product, past_slot), keys, values)

    return count


def _grouped_attention(product: Product) -> int:
    if product.has(1):
        return _attention(3)(product)
    # The keys and values lie behind the queries, in one input.
    batch, length, width = product.given(0)
    heads, shared_heads = int(product.stated("num_heads")), int(product.stated("kv_num_heads"))
    queries = batch * length * width * heads // (heads + 2 * shared_heads)
    return 2 * queries * (length + _past(product, 3))


def _projecting_attention(past_slot: int) -> Count:
    """It makes its own queries, keys and values, with one joined matrix."""

    def count(product: Product) -> int:
        (batch, length, _), matrix = product.given(0), product.given(1)
        query_width, _, value_width = map(int, product.stated("qkv_hidden_sizes") or [matrix[1] // 3] * 3)
        keys = length + _past(product, past_slot)
        return batch * length * (math.prod(matrix) + keys * (query_width + value_width))

    return count


def _past(product: Product, slot: int) -> int:
    if product.stated("past_present_share_buffer"):
        raise Uncountable
    return product.given(slot)[-2] if product.has(slot) else 0


def _linear_model(product: Product) -> int:
    return math.prod(product.given(0)[:-1]) * len(product.stated("coefficients"))


_WINDOW = slice(1, None)
_COUNTS = products.by_op(
    {
        "MatMul MatMulInteger MatMulInteger16 MatMulIntegerToFloat QLinearMatMul": products.matrices(),
        "DynamicQuantizeMatMul GemmFastGelu MatMulBnb4 MatMulFpQ4 MatMulNBits": products.matrices(),
        "FusedGemm Gemm GemmFloat8 QGemm": products.matrices("transA"),
        "FusedMatMul FusedMatMulActivation TransposeMatMul": _fused_matrices,
        "Conv ConvInteger DeformConv FusedConv NhwcConv NhwcFusedConv": products.kernel(1, _WINDOW),
        "QLinearConv": products.kernel(3, _WINDOW),
        "ConvTranspose ConvTransposeWithDynamicPads": products.transposed_kernel(0, 1, _WINDOW),
        "DynamicQuantizeLSTM GRU LSTM RNN": products.recurrent(1, 2),
        "Einsum": products.einsum,
        "Attention": _attention(4),
        "MultiHeadAttention": _attention(6),
        "GroupQueryAttention": _grouped_attention,
        "com.microsoft::Attention": _projecting_attention(4),
        "QAttention": _projecting_attention(8),
        "LinearClassifier LinearRegressor": _linear_model,
    }
)
