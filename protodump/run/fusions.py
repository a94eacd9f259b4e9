"""Whether a value that no node of the other side gives is right all the same, inside a fused node."""

import numpy as np

from protodump.analysis.graph.flow import Constant, Vertex
from protodump.model.widening import Array
from protodump.run.values import RunValue

_NEARLY = 1e-4


def is_before_bias(result: RunValue, operands: list[RunValue], fused: Vertex) -> bool:
    """Whether it is one of a node's operands plus a bias that the node holds, as before a fused GELU or norm."""
    width = result.shape[-1:]
    biases = [each.tensor for each in fused.inputs if isinstance(each, Constant) and each.tensor.shape == width]
    for operand in operands:
        if operand.count == result.count and biases:
            own = result.whole()
            product = operand.whole().reshape(own.shape)
            if any(
                (bias := tensor.values()) and _is_nearly(product + np.array(bias, np.float32), own) for tensor in biases
            ):
                return True
    return False


def is_before_relu(result: RunValue, fused: RunValue) -> bool:
    """Whether the fused node gives it, with zeros for what is negative."""
    return result.shape == fused.shape and _is_nearly(np.maximum(result.whole(), 0), fused.whole())


@np.errstate(all="ignore")
def is_before_norm(result: RunValue, fused: RunValue) -> bool:
    """Whether the fused node gives it with each channel scaled and shifted, wherever no ReLU has zeroed that."""
    if result.shape != fused.shape or len(result.shape) < 2 or not result.count:
        return False
    x, y = (np.moveaxis(each.whole(), 1, 0).reshape(result.shape[1], -1).astype(np.float64) for each in (result, fused))
    kept = y != 0
    counts = np.maximum(kept.sum(1, keepdims=True), 1)
    x, y = ((each - (each * kept).sum(1, keepdims=True) / counts) * kept for each in (x, y))
    slopes = np.nan_to_num((x * y).sum(1, keepdims=True) / (x * x).sum(1, keepdims=True))
    # A line goes through any two points.
    return bool(counts.max() > 2) and _is_nearly(slopes * x, y)


@np.errstate(all="ignore")
def _is_nearly(values: Array, target: Array) -> bool:
    return bool(np.linalg.norm(values - target) < _NEARLY * np.linalg.norm(target))
