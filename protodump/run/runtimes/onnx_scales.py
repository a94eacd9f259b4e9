"""The integers that pass between quantized ops stand for real numbers, and can be paired with floats."""

from typing import Any

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Constant, Operand, Vertex
from protodump.model.text import small_values
from protodump.run.values import ActivationScale

_DTYPES = ("int8", "uint8", "int16", "uint16")


def scales_of(side: Analysis) -> dict[str, ActivationScale]:
    """By the name of the value. One that is only dequantized again needs none, since its floats follow."""
    found = {}
    outputs = {each.name for each in side.main.outputs}
    for user in side.main.vertices:
        if user.op.endswith("DequantizeLinear"):
            continue
        for slot, operand in enumerate(user.inputs):
            is_inner = operand and not isinstance(operand, Constant) and operand.source.node
            if operand and is_inner and operand.value_name not in outputs and (scale := _scale(side, user, slot)):
                found[operand.value_name] = scale
    return found


def _scale(side: Analysis, user: Vertex, slot: int) -> ActivationScale | None:
    """An op reads such a value with its scale and then its zero point."""
    is_scale, zero = side.ops.is_scale, user.operand(slot + 2)
    if user.op.endswith("QuantizeLinear") or is_scale(user, slot) or not is_scale(user, slot + 1):
        return None
    scale, zero_point = _number(user.operand(slot + 1)), _number(zero)
    if isinstance(zero, Constant) and zero.tensor.dtype in _DTYPES and isinstance(scale, float) and 0 < scale < 1e30:
        return ActivationScale(scale, zero_point, zero.tensor.dtype) if isinstance(zero_point, int) else None
    return None


def _number(operand: Operand) -> Any:
    values = small_values(operand.tensor, 1) if isinstance(operand, Constant) else None
    return values[0] if isinstance(values, list) and values else values


def rounding_of(vertex: Vertex) -> ActivationScale | None:
    """That of a node which quantizes with one stored scale."""
    if vertex.op.rpartition(":")[2] != "QuantizeLinear":
        return None
    scale, zero = _number(vertex.operand(1)), vertex.operand(2)
    if not isinstance(scale, float) or not 0 < scale < 1e30:
        return None
    if zero is None:
        return ActivationScale(scale, 0, "uint8")
    if isinstance(zero, Constant) and zero.tensor.dtype in _DTYPES and isinstance(zero_point := _number(zero), int):
        return ActivationScale(scale, zero_point, zero.tensor.dtype)
    return None
