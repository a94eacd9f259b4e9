"""How many multiply-adds a TFLite operator takes."""

import re

from protodump.analysis.graph import products
from protodump.analysis.graph.flow import Vertex
from protodump.analysis.graph.ops import Shapes
from protodump.analysis.graph.products import Product

# Those that may multiply matrices and have no rule: what is not built in, or is newer than the schema, and StableHLO's.
_MULTIPLIES = re.compile(r"custom::|BUILTIN_|STABLEHLO_(CONVOLUTION|CUSTOM_CALL|DOT_GENERAL)")
# A matrix for the input and one for the state at each of four gates, then the projection.
_LSTM = (*range(1, 9), 16)
_BACKWARD_LSTM, _AUXILIARY_LSTM = (*range(18, 26), 33), range(40, 48)


def multiply_adds(vertex: Vertex, shapes: Shapes) -> int | None:
    if vertex.op in _COUNTS:
        return products.counted(_COUNTS[vertex.op], vertex, shapes)
    return None if _MULTIPLIES.match(vertex.op) else 0


def _lstm_cell(product: Product) -> int:
    """The basic kernel has all its gates in one matrix."""
    slots = (2,) if product.stated("kernel_type") == "BASIC" else _LSTM
    return products.recurrent(*slots)(product)


_COUNTS = products.by_op(
    {
        "BATCH_MATMUL": products.matrices("adj_x"),
        "CONV_2D FULLY_CONNECTED": products.kernel(1, slice(1, None)),
        "CONV_3D": products.kernel(1, slice(-1)),
        "DEPTHWISE_CONV_2D": products.kernel(1, slice(1, 3)),
        "CONV_3D_TRANSPOSE TRANSPOSE_CONV": products.transposed_kernel(2, 1, slice(-1)),
        "LSTM": _lstm_cell,
        "UNIDIRECTIONAL_SEQUENCE_LSTM": products.recurrent(*_LSTM),
        "BIDIRECTIONAL_SEQUENCE_LSTM": products.recurrent(*_LSTM, *_BACKWARD_LSTM, *_AUXILIARY_LSTM),
        "RNN SVDF UNIDIRECTIONAL_SEQUENCE_RNN": products.recurrent(1, 2),
        "BIDIRECTIONAL_SEQUENCE_RNN": products.recurrent(1, 2, 5, 6, 10, 11),
    }
)
