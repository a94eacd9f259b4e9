"""How many multiply-adds a TensorFlow node takes."""

import re

from protodump.analysis.graph import products
from protodump.analysis.graph.flow import Flow, Vertex
from protodump.analysis.graph.ops import Shapes

# Other ops that multiply matrices have such a word in their names.
_MULTIPLIES = re.compile(r"Conv(?!ert)|Einsum|GRU|LSTM|MatMul|RNN(V\d)?\Z|RNNBackprop|Xla(CallModule|Dot)")
_WINDOW = slice(-1)
_COUNTS = products.by_op(
    {
        "MatMul QuantizedMatMul SparseMatMul _FusedMatMul": products.matrices("transpose_a"),
        "BatchMatMul BatchMatMulV2 BatchMatMulV3": products.matrices("adj_x"),
        "Conv Conv2D Conv3D QuantizedConv2D _FusedConv2D": products.kernel(1, _WINDOW),
        "DepthwiseConv2dNative": products.kernel(1, slice(2)),
        "Conv2DBackpropInput Conv3DBackpropInputV2": products.transposed_kernel(2, 1, _WINDOW),
        "BlockLSTM BlockLSTMV2": products.recurrent(4, input_slot=1),
        "LSTMBlockCell": products.recurrent(3),
        "GRUBlockCell": products.recurrent(2, 3),
        "Einsum": products.einsum,
    }
)


def multiply_adds(vertex: Vertex, shapes: Shapes) -> int | None:
    if vertex.op in _COUNTS:
        return products.counted(_COUNTS[vertex.op], vertex, shapes)
    is_call = vertex.node is not None and vertex.node.calls
    return None if not is_call and _MULTIPLIES.search(vertex.op) else 0


def in_loops(flow: Flow) -> set[Vertex]:
    """The nodes of TensorFlow 1's loops, which lie in the graph itself, between an Enter and an Exit."""
    pending = [vertex for vertex in flow.vertices if vertex.op in ("Enter", "RefEnter")]
    found = set(pending)
    while pending:
        users = {user for user, _ in pending.pop().uses if user.op not in ("Exit", "RefExit")}
        pending += users - found
        found |= users
    return found
