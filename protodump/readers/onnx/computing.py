"""What ONNX's ops make of constants, for those that exporters and optimizers fold. This imports NumPy."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from protodump.analysis.graph.flow import Vertex
from protodump.analysis.values import arranging
from protodump.analysis.values.derived_views import Broadcast, Computed, Listed, Summed, Taken
from protodump.analysis.values.views import Stored, Values
from protodump.model import dtypes
from protodump.model.graph import AttributeKind
from protodump.model.tensor import Tensor, tensor_of
from protodump.model.widening import Array

_UNARY = {"Abs": np.abs, "Exp": np.exp, "Log": np.log, "Neg": np.negative, "Reciprocal": np.reciprocal}
_UNARY |= {"Cos": np.cos, "Sin": np.sin, "Sqrt": np.sqrt, "Tanh": np.tanh}
_BINARY = {"Add": np.add, "Div": np.divide, "Mul": np.multiply, "Pow": np.power, "Sub": np.subtract}
_ON_SIZES = {"Add": np.add, "Mul": np.multiply, "Sub": np.subtract}
_RANGES = {"int8": (-128, 127), "uint8": (0, 255), "int16": (-32768, 32767), "uint16": (0, 65535)}
_RANGES |= {"int4": (-8, 7), "uint4": (0, 15)}
_GATES = {"LSTM": [0, 2, 3, 1], "GRU": [1, 0, 2], "RNN": [0]}
_CHANNEL_BLOCKS = (8, 16)  # ONNX Runtime takes the width of the processor's registers, and does not record it


class _Call:
    def __init__(self, vertex: Vertex, operands: list[Values | None]) -> None:
        assert vertex.node is not None
        self.outputs, self.operands = len(vertex.outputs), operands
        self._attributes = {each.name: each for each in vertex.node.attributes}

    def operand(self, slot: int) -> Values:
        if (found := self.optional(slot)) is None:
            raise ValueError("an input is missing")
        return found

    def optional(self, slot: int) -> Values | None:
        return self.operands[slot] if slot < len(self.operands) else None

    def attribute(self, name: str, kind: AttributeKind, default: Any) -> Any:
        found = self._attributes.get(name)
        if found is not None and found.kind != kind:
            raise ValueError("an attribute is of another kind")
        return default if found is None or found.value is None else found.value

    def number(self, name: str, default: int) -> int:
        return int(self.attribute(name, AttributeKind.INT, default))

    def integers(self, name: str, slot: int = 1) -> list[int]:
        """An attribute in older opsets, and an input in newer ones."""
        given = self.optional(slot)
        return arranging.integers(given) if given else list(self.attribute(name, AttributeKind.INTS, []))


def computed(vertex: Vertex, operands: list[Values | None]) -> list[Values] | None:
    op, call = vertex.op, _Call(vertex, operands)
    first = call.operand(0)
    if op in _ON_SIZES and first.dtype == "int64" and call.number("axis", -1) == -1:
        return [Listed(_ON_SIZES[op](_sizes(first), _sizes(call.operand(1))))]
    if op in _UNARY or op in _BINARY:
        # Integers would need their own rounding, and the oldest opsets line operands up by an axis.
        if not (dtypes.facts(first.dtype).kind == "float" or first.is_dequantized) or call.number("axis", -1) != -1:
            return None
        return [Computed(_UNARY[op], first) if op in _UNARY else Computed(_BINARY[op], first, call.operand(1))]
    if op == "Split":
        axis = arranging.axis_of(call.number("axis", 0), len(first.shape))
        equal_parts = [-(-first.shape[axis] // max(1, call.outputs))] * call.outputs
        return arranging.split(first, axis, call.integers("split") or equal_parts)
    step = _STEPS.get(op.removeprefix("com.microsoft::"))
    return [step(call, first)] if step else None


def _sizes(values: Values) -> Array:
    """Only a list, since two of them could broadcast to any size."""
    if values.count != max(values.shape, default=1) or (values.count > 1 and values.shape[-1] == 1):
        raise ValueError("no list")
    return np.array(arranging.integers(values), np.int64).reshape(values.shape)


def _shape(call: _Call, first: Values) -> Values:
    return Listed(np.array(first.shape[call.number("start", 0) : call.number("end", len(first.shape))], np.int64))


def _range(call: _Call, first: Values) -> Values:
    (start,), (stop,), (step,) = (arranging.integers(call.operand(slot)) for slot in range(3))
    places = range(start, stop, step)
    if places[arranging.MOST_LISTED :]:
        raise ValueError("too long a range")
    return Listed(np.array(places), first.dtype)


def _cast_like(call: _Call, first: Values) -> Values:
    if like := call.optional(1):
        return arranging.cast(first, like.dtype)
    # The exporter's bias for a Conv that has none. Only zero is the same in every dtype.
    if first.count != 1 or first.whole().any():
        raise ValueError("the dtype is not known")
    return arranging.cast(first, "float32")


def _reshape(call: _Call, first: Values) -> Values:
    sizes = call.integers("shape")
    return arranging.reshaped(first, [n or math.prod(first.shape[at : at + 1]) for at, n in enumerate(sizes)])


def _slice(call: _Call, first: Values) -> Values:
    starts, ends = call.integers("starts", 1), call.integers("ends", 2)
    axes, steps = call.integers("axes", 3) or range(len(starts)), call.integers("steps", 4) or [1] * len(starts)
    if len(starts) > len(first.shape):
        raise ValueError("more cuts than axes")
    for axis, *cut in zip(axes, starts, ends, steps, strict=True):
        first = arranging.sliced(first, axis, slice(*cut))
    return first


def _gather(call: _Call, first: Values) -> Values:
    axis, places = arranging.axis_of(call.number("axis", 0), len(first.shape)), call.operand(1)
    shape = [*first.shape[:axis], *places.shape, *first.shape[axis + 1 :]]
    return arranging.reshaped(arranging.taken(first, axis, arranging.integers(places)), shape)


def _filled(call: _Call, first: Values) -> Values:
    fill: Tensor = call.attribute("value", AttributeKind.TENSOR, tensor_of("", "float32", (1,), [0.0]))
    if fill.count != 1 or not fill.is_numeric():
        raise ValueError("no single value")
    return Broadcast(Stored(fill, ()), tuple(arranging.integers(first)))


def _norm(call: _Call, first: Values) -> Values:
    """As weight normalization has it: over all axes but one."""
    rank = len(first.shape)
    kept = set(range(rank)) - {arranging.axis_of(each, rank) for each in call.integers("axes")}
    if len(kept) != 1 or rank < 2:
        raise ValueError("not by channel")
    norms = Computed(np.sqrt, Summed(Computed(np.square, first), axis := kept.pop()))
    shape = tuple(size if at == axis else 1 for at, size in enumerate(first.shape))
    return norms.reshaped(shape) if call.number("keepdims", 1) else norms


def _scale_and_zero(call: _Call, first: Values) -> list[Values]:
    if call.number("block_size", 0):
        raise ValueError("a scale for each block")
    rank, zero = len(first.shape), call.optional(2) or Stored(tensor_of("", "uint8", (), [0]))
    return [
        each.reshaped(())
        if each.count == 1
        else each.reshaped((each.count, *[1] * (rank - 1 - arranging.axis_of(call.number("axis", 1), rank))))
        for each in (call.operand(1), zero)
    ]


def _quantize(call: _Call, first: Values) -> Values:
    scale, zero = _scale_and_zero(call, first)
    if zero.dtype not in _RANGES or call.number("output_dtype", 0):
        raise ValueError("not to plain integers")

    def stored(real: Any, scale: Any, zero_point: Any) -> Any:
        return np.clip(np.rint(np.float32(real) / np.float32(scale)) + zero_point, *_RANGES[zero.dtype])

    quantized = Computed(stored, first, scale, zero)
    quantized.dtype = zero.dtype
    return quantized


def _dequantize(call: _Call, first: Values) -> Values:
    if first.is_dequantized:
        return first
    real = Computed(lambda stored, scale, zero: (stored - zero) * scale, first, *_scale_and_zero(call, first))
    real.is_dequantized = True
    return real


_STEPS: dict[str, Callable[[_Call, Values], Values]] = {
    "Cast": lambda call, first: arranging.cast(first, dtypes.from_number(call.number("to", 0))),
    "CastLike": _cast_like,
    "Concat": lambda call, _: arranging.joined([*map(call.operand, range(len(call.operands)))], call.number("axis", 1)),
    "ConstantOfShape": _filled,
    "DequantizeLinear": _dequantize,
    "Expand": lambda call, first: Broadcast(first, tuple(call.integers("shape"))),
    "Flatten": lambda call, first: arranging.reshaped(first, [math.prod(first.shape[: call.number("axis", 1)]), -1]),
    "Gather": _gather,
    "Identity": lambda _, first: first,
    "QuantizeLinear": _quantize,
    "Range": _range,
    "ReduceL2": _norm,
    "Reshape": _reshape,
    "Shape": _shape,
    "Slice": _slice,
    "Squeeze": lambda call, first: arranging.squeezed(first, call.integers("axes")),
    "Transpose": lambda call, first: arranging.transposed(
        first, call.integers("perm") or range(len(first.shape))[::-1]
    ),
    "Unsqueeze": lambda call, first: arranging.unsqueezed(first, call.integers("axes")),
}


def unblocked(kernel: Values) -> list[Values]:
    """ONNX Runtime's own Conv keeps the channels of a block side by side, after the kernel's rows and columns."""
    found: list[Values] = []
    outs, ins, size = *kernel.shape[:2], math.prod(kernel.shape[2:])
    for block in _CHANNEL_BLOCKS:
        if outs % block:
            continue
        found.append(kernel.reshaped((outs // block, ins, size, block)).transposed((0, 3, 1, 2)))
        if ins % block == 0:
            found.append(kernel.reshaped((outs // block, ins // block, size, block, block)).transposed((0, 4, 1, 3, 2)))
    return [each.reshaped(kernel.shape) for each in found]


def gates_in_usual_order(op: str, slot: int | None, stored: Values) -> Values | None:
    """As PyTorch has them. Both directions, and both biases, stay joined along the first axis."""
    order = _GATES.get(op)
    if not order or (slot, len(stored.shape)) not in ((1, 3), (2, 3), (3, 2)):
        return None
    parts = stored.shape[0] * (2 if slot == 3 else 1)
    rows = stored.shape[0] * stored.shape[1]
    if not rows or rows % (parts * len(order)):
        return None
    places = np.arange(rows).reshape(parts, len(order), -1)[:, order].ravel()
    return Taken(stored.reshaped((rows, *stored.shape[2:])), 0, places)
