"""The `constexpr` ops of an ML Program, which give a compressed weight its values when the model is loaded.

    indices ─────────────────────────────────┐
    table, scale ─ blockwise_shift_scale ─ lut_to_dense ─▶ conv

Such a chain becomes one constant: the indices, with a coding that has all the rest.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from protodump.base.errors import Unreadable
from protodump.model import dtypes
from protodump.model.packed_bits import Unpacked
from protodump.model.tensor import Tensor
from protodump.readers import codings

PREFIX = "constexpr_"
_MOST_PARTS = 32


class Expanded(NamedTuple):
    """A constant, or an output of such an op."""

    values: codings.Part
    parts: tuple[Tensor, ...]  # the stored tensors that go into it. The first has the weight's own numbers
    recipe: str = ""
    label: str = ""  # for its dtype
    is_scattered: bool = False  # the op gives only the values that are not zero, and `values` has them in place

    def as_tensor(self) -> Tensor:
        if isinstance(self.values, Tensor) and not self.recipe:
            return self.values
        tensor = codings.coded(self.parts[0], self.values, self.recipe, self.parts[1:])
        tensor.dtype = self.label
        return tensor


Operands = dict[str, Expanded]


def of_constant(tensor: Tensor) -> Expanded:
    return Expanded(tensor, (tensor,), label=tensor.dtype)


def results_of(op: str, operands: Operands, dtype: str) -> list[Expanded] | None:
    """None for an op, or a set of operands, that is not known. `dtype` is that of the op's last output."""
    for name, required, optional, work_out in _FORMS:
        if op == PREFIX + name and set(required) <= operands.keys() <= {*required, *optional}:
            ordered = [(key, operands[key]) for key in (*required, *optional) if key in operands]
            parts = tuple(part for _, each in ordered for part in each.parts)
            if len(parts) > _MOST_PARTS or any(each.remainder or each.notes for each in parts):
                return None
            recipe = f"{dtype} {name}({', '.join(f'{key}={each.recipe}' for key, each in ordered)})"
            try:
                return [
                    each._replace(parts=parts, recipe=f"{recipe}[{at}]")
                    for at, each in enumerate(work_out(operands, dtype))
                ]
            except (ValueError, Unreadable):
                return None
    return None


def _result(values: codings.Part, label: str, is_scattered: bool = False) -> Expanded:
    return Expanded(values, (), "", label, is_scattered)


def _constant(operands: Operands, name: str) -> Tensor:
    values = operands[name].values
    if not isinstance(values, Tensor):
        raise ValueError("it is itself compressed")
    return values


def _integers(operands: Operands, name: str) -> list[int]:
    """Of an axis or a shape."""
    if name not in operands:
        return [0]
    tensor = _constant(operands, name)
    values = tensor.values() if 0 < tensor.count <= 8 and dtypes.facts(tensor.dtype).kind == "int" else None
    if values is None:
        raise ValueError("no short list of integers")
    return values


def _affine(operands: Operands, dtype: str) -> list[Expanded]:
    data, axis = operands["quantized_data"], _integers(operands, "axis")[0]
    scale, zero = (
        codings.along(operands[name].values, axis, len(data.values.shape)) for name in ("scale", "zero_point")
    )
    return [_result(codings.scaled(data.values, scale, zero, dtype=dtype), data.label)]


def _shifted_and_scaled(data: codings.Part, operands: Operands, dtype: str) -> codings.Part:
    offset = operands["offset"].values if "offset" in operands else None
    return codings.scaled(data, operands["scale"].values, offset, dtype=dtype)


def _blockwise(operands: Operands, dtype: str) -> list[Expanded]:
    return [_result(_shifted_and_scaled(operands["data"].values, operands, dtype), operands["data"].label)]


def _cast(operands: Operands, _: str) -> list[Expanded]:
    return [operands["source_val"]]


def _looked_up(indices: codings.Part, operands: Operands) -> Expanded:
    tables = operands["lut"].values
    entries, length = (1, 1, *tables.shape)[-2:]
    label = f"lut{(entries - 1).bit_length()}" + (f"x{length}" if length > 1 else "")
    return _result(codings.looked_up(indices, tables, _integers(operands, "vector_axis")[0]), label)


def _lut(operands: Operands, _: str) -> list[Expanded]:
    return [_looked_up(operands["indices"].values, operands)]


def _unpacked(operands: Operands, name: str, bits: int) -> Tensor:
    """Before iOS 18 such a tensor was a list of bytes, with its shape beside it."""
    tensor, packed = Tensor("", "uint8", tuple(_integers(operands, "shape")), None), _constant(operands, name)
    if packed.data is None or packed.dtype != "uint8" or not 1 <= bits <= 8 or min(tensor.shape) < 0:
        raise ValueError("no packed numbers")
    tensor.data = Unpacked(packed.data, bits, tensor.count)
    return tensor


def _packed_lut(operands: Operands, _: str) -> list[Expanded]:
    table = operands["lut"].values
    entries = math.prod(table.shape)
    bits = (entries - 1).bit_length()
    real = codings.looked_up(_unpacked(operands, "indices", bits), codings.reshaped(table, (entries, 1)))
    return [_result(real, f"lut{bits}")]


def _dense(nonzero: Expanded, mask: codings.Part) -> codings.Part:
    return (codings.masked if nonzero.is_scattered else codings.scattered)(nonzero.values, mask)


def _sparse(operands: Operands, _: str) -> list[Expanded]:
    mask = _unpacked(operands, "mask", 1) if "shape" in operands else operands["mask"].values
    return [_result(_dense(operands["nonzero_data"], mask), f"sparse {operands['nonzero_data'].label}")]


def _sparse_lut(operands: Operands, _: str) -> list[Expanded]:
    mask = operands["indices_mask"]
    found = _looked_up(_dense(operands["indices_nonzero_data"], mask.values), operands)
    return [mask, found._replace(is_scattered=True)]


def _sparse_blockwise(operands: Operands, dtype: str) -> list[Expanded]:
    mask, nonzero = operands["data_mask"], operands["nonzero_data"]
    return [mask, _result(_shifted_and_scaled(_dense(nonzero, mask.values), operands, dtype), nonzero.label, True)]


# An op, the operands that it needs and those that it may have, and what works out its outputs.
_FORMS: list[tuple[str, tuple[str, ...], tuple[str, ...], Callable[[Operands, str], list[Expanded]]]] = [
    ("affine_dequantize", ("quantized_data", "scale", "zero_point", "axis"), (), _affine),
    ("blockwise_shift_scale", ("data", "scale"), ("offset",), _blockwise),
    ("cast", ("source_val", "output_dtype"), (), _cast),
    ("lut_to_dense", ("indices", "lut", "shape"), (), _packed_lut),
    ("lut_to_dense", ("indices", "lut"), ("vector_axis",), _lut),
    ("lut_to_sparse", ("indices_nonzero_data", "indices_mask", "lut"), ("vector_axis",), _sparse_lut),
    ("sparse_blockwise_shift_scale", ("nonzero_data", "data_mask", "scale"), ("offset",), _sparse_blockwise),
    ("sparse_to_dense", ("nonzero_data", "mask"), ("shape",), _sparse),
]
