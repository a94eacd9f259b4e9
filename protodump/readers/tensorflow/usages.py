"""What TensorFlow's ops do with their weights, and what they make of constants. This imports NumPy."""

from typing import Any

import numpy as np

from protodump.analysis.graph.flow import Vertex
from protodump.analysis.graph.usage import Linear, Purpose, Usage
from protodump.analysis.values import arranging
from protodump.analysis.values.derived_views import Computed
from protodump.analysis.values.views import Values
from protodump.model import dtypes

_FACTOR, _SHIFT, _MEAN = Usage(Purpose.FACTOR), Usage(Purpose.SHIFT), Usage(Purpose.MEAN)
_MATRIX = Usage(Purpose.FACTOR, -1, -2)
_BY_OPS: dict[str, dict[int, Usage]] = {
    "Add AddV2 BiasAdd": {0: _SHIFT, 1: _SHIFT},
    "Mul": {0: _FACTOR, 1: _FACTOR},
    "Sub": {1: _MEAN},
    "RealDiv": {1: Usage(Purpose.DIVISOR)},
    "MatMul _FusedMatMul Conv2D _FusedConv2D Conv3D": {1: _MATRIX, 2: _SHIFT},
    "DepthwiseConv2dNative": {1: Usage(Purpose.FACTOR, -2, -1)},
    "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3": {1: _FACTOR, 2: _SHIFT, 3: _MEAN, 4: Usage(Purpose.VARIANCE)},
}
_USAGES = {op: usages for ops, usages in _BY_OPS.items() for op in ops.split()}
_UNARY = {"Neg": np.negative, "Rsqrt": lambda x: 1 / np.sqrt(x), "Sqrt": np.sqrt}
_BINARY = {"Add": np.add, "AddV2": np.add, "Mul": np.multiply, "RealDiv": np.divide, "Sub": np.subtract}


def usage(vertex: Vertex, slot: int, rank: int) -> Usage:
    found = _USAGES.get(vertex.op, {}).get(slot, Usage())
    return found.for_rank(rank, is_turned=bool(vertex.stated("transpose_b")))


def linear(vertex: Vertex) -> Linear | None:
    if vertex.op not in _USAGES or vertex.op.startswith("_") or vertex.stated("data_format") in (b"NCHW", b"NCDHW"):
        return None
    if vertex.op.startswith("FusedBatchNorm"):
        epsilon = vertex.stated("epsilon")
        is_inference = vertex.stated("is_training") is False
        if not is_inference:
            return None
        return Linear(-1, epsilon if isinstance(epsilon, float) else 1e-4)
    if vertex.op in _BINARY:
        return Linear(broadcasts=True)
    return Linear(-1, pads=vertex.stated("padding") not in (None, b"VALID"))


def computed(vertex: Vertex, operands: list[Values | None]) -> list[Values] | None:
    op, given = vertex.op, [each for each in operands if each]
    if op == "Identity" and given:
        return given[:1]
    if len(given) == 2 and op in ("ExpandDims", "Reshape", "Transpose"):
        step = {"ExpandDims": arranging.unsqueezed, "Reshape": arranging.reshaped, "Transpose": arranging.transposed}
        return [step[op](given[0], arranging.integers(given[1]))]
    if op == "ConcatV2" and len(given) > 1 and given[-1].count == 1:
        return [arranging.joined(given[:-1], arranging.integers(given[-1])[0])]
    function: Any = None
    if len(given) == 1:
        function = _UNARY.get(op)
    elif len(given) == 2:
        function = _BINARY.get(op)
    return [Computed(function, *given)] if function and dtypes.facts(given[0].dtype).kind == "float" else None
