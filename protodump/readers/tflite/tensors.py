"""A subgraph's tensors: their types, and for those with data, their values and what these stand for."""

import itertools
import math
import struct
from functools import partial
from typing import NamedTuple

from protodump.base.errors import Malformed, Unreadable
from protodump.model import dtypes
from protodump.model.blob import Blob, Lazy, MemoryBlob
from protodump.model.graph import Value
from protodump.model.packed_bits import Unpacked
from protodump.model.remainder import Ref, Remainder
from protodump.model.tensor import Tensor, pack_strings
from protodump.model.types import ValueType
from protodump.readers import codings, decoding
from protodump.readers.tflite import schema
from protodump.readers.tflite.buffers import Buffers, entry
from protodump.readers.tflite.sparsity import densified
from protodump.readers.tflite.tables import Numbers, Table, plain

_USUALLY_SCALED = ("int4", "int8", "int16", "uint8")


class Scaling(NamedTuple):
    """A real value is (stored - zero_point) * scale."""

    scale: Numbers
    zero_point: Numbers | None
    axis: int

    def as_traits(self) -> tuple[tuple[str, str], ...]:
        lists = {"scale": self.scale, "zero_point": self.zero_point}
        traits = [(name, ",".join(map(str, plain(each)))) for name, each in lists.items() if each]
        return (*traits, *([("axis", str(self.axis))] if self.axis else []))


class SubgraphTensor:
    """One tensor of a subgraph. It is a constant if it has data, and otherwise a value that flows."""

    def __init__(self, table: Table, buffers: Buffers, budget: decoding.Budget) -> None:
        self.written_name: str = table.take("name", "")
        self.name = ""  # which is unique in its graph, once it is given
        self.is_variable = "is_variable" in table.values
        self.dtype = dtype_name(table.take("type", 0))
        self.shape = decoding.checked_shape(table.take_list("shape"), self.written_name)
        sizes = decoding.checked_shape(table.take_list("shape_signature"), self.written_name) or self.shape
        self.type = ValueType(self.dtype, tuple(None if size == -1 else size for size in sizes))
        # Older converters leave it out, so it says something only of a tensor without sizes.
        self.notes: Remainder = {"has_rank": True} if table.take("has_rank") and not self.shape else {}
        stored, quantization = buffers.of_tensor(table), table.take("quantization") or Table("")
        self.buffer = stored.data
        self.scaling = _scaling(quantization)
        self._details = quantization.take("details") if stored.data else None
        self.constant = Tensor(self.name, self.dtype, self.shape, None, stored.location) if stored.data else None
        sparsity = table.take("sparsity") if stored.data else None
        self.remainder = table.rest() | quantization.rest("quantization.") | stored.remainder
        if stored.data and self.constant:
            self._fill(self.constant, stored.data, sparsity, budget)
        if sizes != self.shape and (self.constant or self.shape != tuple(1 if n == -1 else n for n in sizes)):
            self.remainder |= {"shape": list(self.shape), "shape_signature": list(sizes)}

    def _fill(self, tensor: Tensor, data: Blob, sparsity: Table | None, budget: decoding.Budget) -> None:
        bits = dtypes.facts(self.dtype).bits
        tensor.data = Unpacked(data, bits, tensor.count) if 0 < bits < 8 else data
        if sparsity:
            budget.spend(tensor.nominal_bytes, self.written_name)
            tensor.data, tensor.sparse = densified(tensor, sparsity), True
            self.remainder |= sparsity.rest("sparsity.")
        elif self.dtype == "string":
            tensor.data = Lazy(partial(_strings, data))
        elif not tensor.location and data.size < tensor.nominal_bytes:
            raise Malformed(f"{self.written_name!r} has {data.size:,} bytes, which is too few for {tensor.type}")

    def call(self, name: str) -> None:
        self.name = name
        if name != self.written_name:
            self.notes["tensor name"] = self.written_name

    def value(self, with_scaling: bool) -> Value:
        """Without its scaling, the type still says whether there is one, unless the dtype implies that."""
        traits = self.scaling.as_traits() if self.scaling and with_scaling else ()
        if not with_scaling and bool(self.scaling) != (self.dtype in _USUALLY_SCALED):
            traits = (("scaled", "yes" if self.scaling else "no"),)
        return Value(self.name, self.type._replace(traits=traits), None, dict(self.remainder), dict(self.notes))

    def finished(self, siblings: "list[SubgraphTensor]") -> "tuple[Tensor, list[SubgraphTensor]]":
        """The constant, and the other tensors of its subgraph that it has taken in as its scales."""
        tensor, taken = self.constant, list[SubgraphTensor]()
        assert tensor is not None
        if self._details:
            # A runtime then ignores the plain scales.
            self.remainder |= dict(self.scaling.as_traits() if self.scaling else ())
            tensor, taken = self._by_details(tensor, self._details, siblings)
        elif self.scaling:
            tensor = _by_channel(tensor, self.scaling)
        assert self.constant is not None
        tensor.name, tensor.sparse = self.name, self.constant.sparse
        tensor.remainder, tensor.notes = self.remainder, self.notes
        return tensor, taken

    def _by_details(
        self, stored: Tensor, details: Table, siblings: "list[SubgraphTensor]"
    ) -> "tuple[Tensor, list[SubgraphTensor]]":
        real = codings.undecodable(stored.shape, f"its {details.kind} cannot be turned into real numbers")
        taken: list[SubgraphTensor] = []
        recipe = details.kind
        if details.kind in ("BlockwiseQuantization", "MultiAxisQuantization"):
            places = details.take("scales", 0), details.take("zero_points", 0)
            taken = [entry(siblings, place, "tensor") for place in places[: 1 if places[1] < 0 else 2]]
            grid = _grid(stored.shape, details)
            recipe = f"blocks {grid}"
            if all(each.constant for each in taken):
                scale, *zeros = (codings.reshaped(each, grid) for each in _constants(taken))
                real = codings.scaled(stored, scale, next(iter(zeros), None))
            else:
                self.remainder["quantization.scales"] = [Ref("value", each.name) for each in taken]
        self.remainder |= details.rest("quantization.")
        return codings.coded(stored, real, recipe, _constants(taken)), taken


def _constants(entries: list[SubgraphTensor]) -> list[Tensor]:
    return [each.constant for each in entries if each.constant]


def dtype_name(number: int) -> str:
    name = schema.enum("TensorType").get(number, f"TFLite type {number}")
    return name.lower() if name.isupper() else name


def _scaling(quantization: Table) -> Scaling | None:
    scale = quantization.take("scale")
    if scale is None:
        return None
    axis = quantization.take("quantized_dimension", 0)
    return Scaling(scale, quantization.take("zero_point"), axis if scale.length > 1 else 0)


def _by_channel(stored: Tensor, scaling: Scaling) -> Tensor:
    # Some converters give a bias the axis of its kernel.
    rank = len(stored.shape)
    axis = 0 if rank == 1 else scaling.axis
    parts = [each.tensor() for each in (scaling.scale, scaling.zero_point) if each]
    scale, *zeros = (codings.along(each, axis, rank) for each in parts)
    real = codings.scaled(stored, scale, next(iter(zeros), None))
    return codings.coded(stored, real, f"axis {axis}", parts)


def _grid(shape: tuple[int, ...], details: Table) -> tuple[int, ...]:
    """How many scales there are along each axis. What does not fit the shape is left in `details`."""
    blocks = [1] * len(shape)
    if details.kind == "MultiAxisQuantization":
        axes = details.take_list("quantized_dimensions")
        blocks = [1 if at in axes else size for at, size in enumerate(shape)]
        if not set(axes) <= set(range(len(shape))):
            details.values["quantized_dimensions"] = axes
    if (stated := details.values.get("block_shape")) and stated.length == len(shape):
        blocks = details.take_list("block_shape")
    elif shape and "block_size" in details.values:
        blocks[-1] = details.take("block_size")
    if any(block < 1 or size % block for size, block in zip(shape, blocks, strict=True)):
        details.values["blocks"] = blocks
        return (0,)
    return tuple(size // block for size, block in zip(shape, blocks, strict=True))


def _strings(data: Blob) -> Blob:
    """A count, the offset of each string and of their end, then the strings."""
    content = data.whole()
    count = int.from_bytes(content[:4], "little")
    offsets = struct.unpack_from(f"<{count + 1}I", content, 4) if 4 * (count + 2) <= len(content) else (math.inf,)
    if list(offsets) != sorted(offsets) or offsets[-1] > len(content):
        raise Unreadable("its list of strings is damaged")
    return MemoryBlob(pack_strings(content[start:end] for start, end in itertools.pairwise(offsets)))
