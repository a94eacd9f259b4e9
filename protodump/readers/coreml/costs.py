"""How many multiply-adds an op of an ML Program takes, or a layer of a neural network."""

import re

from protodump.analysis.graph import products
from protodump.analysis.graph.flow import Vertex
from protodump.analysis.graph.ops import Shapes
from protodump.analysis.graph.products import Product
from protodump.readers.coreml.operands import name_at

# Those that may multiply matrices and have no rule. A neural network does not state its recurrent layers' shapes.
_MULTIPLIES = re.compile(r"conv_quantized|custom|glm|simpleRecurrent|supportVector|(uni|bi)DirectionalLSTM")
_WINDOW = slice(1, None)


def multiply_adds(vertex: Vertex, shapes: Shapes) -> int | None:
    if vertex.op in _COUNTS:
        return products.counted(_COUNTS[vertex.op], vertex, shapes)
    return None if _MULTIPLIES.match(vertex.op) else 0


def _convolution(product: Product) -> int:
    if product.stated("isDeconvolution"):
        return products.transposed_kernel(0, 1, _WINDOW)(product)
    return products.kernel(1, _WINDOW)(product)


def _convolution_3d(product: Product) -> int:
    if product.stated("isDeconvolution"):
        raise products.Uncountable
    return _convolution(product)


def _recurrent(product: Product) -> int:
    vertex = product.vertex
    slots = [slot for slot in range(len(vertex.inputs)) if name_at(vertex, slot).startswith("weight_")]
    if not slots:
        raise products.Uncountable
    return products.recurrent(*slots)(product)


def _attention(product: Product) -> int:
    queries, keys, values = (product.given(slot) for slot in range(3))
    return products.attention(queries, keys[-2], keys, values)


_COUNTS = products.by_op(
    {
        "matmul": products.matrices("transpose_x"),
        "batchedMatmul": products.matrices("transposeA"),
        "conv innerProduct linear": products.kernel(1, _WINDOW),
        "conv_transpose": products.transposed_kernel(0, 1, _WINDOW),
        "convolution": _convolution,
        "convolution3d": _convolution_3d,
        "gru lstm rnn": _recurrent,
        "scaled_dot_product_attention": _attention,
        "einsum": products.einsum,
    }
)
