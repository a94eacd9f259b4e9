"""The steps from packed tensors to real values that only these methods need. They chain with those of codings.py."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from protodump.model import dtypes
from protodump.model.tensor import Tensor, tensor_of
from protodump.model.types import Sizes
from protodump.readers import codings
from protodump.readers.codings import Part, Pending, values_of

if TYPE_CHECKING:
    from protodump.analysis.values.views import Values

_E2M1 = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)


def number(value: float) -> Tensor:
    return tensor_of("", "float64", (), [value])


def table_of(entries: Sequence[float]) -> Tensor:
    """As `codings.looked_up` takes it."""
    return tensor_of("", "float32", (len(entries), 1), list(entries))


_FOUR_BIT_FLOATS = table_of([*_E2M1, *(-size for size in _E2M1)])
_POWERS_OF_TWO = table_of([*(2.0 ** (exponent - 127) for exponent in range(255)), math.nan])


def words_for(count: int, bits: int, words: Tensor) -> int:
    """How many words of that tensor's type hold so many fields."""
    return -(-count * bits // dtypes.facts(words.dtype).bits)


def as_bytes(tensor: Tensor, dtype: str = "uint8") -> Tensor:
    """The same bytes, as a type that takes one."""
    width = dtypes.facts(tensor.dtype).width
    return Tensor(tensor.name, dtype, (*tensor.shape[:-1], math.prod(tensor.shape[-1:]) * width), tensor.data)


def fields(words: Part, bits: int, count: int, order: Sizes = (), added: int = 0) -> Pending:
    """Each row of words as `count` narrow integers. `Fields` explains the rest."""

    def decode() -> Values:
        from protodump.analysis.values.codings.fields import Fields

        return Fields(values_of(words), bits, count, order, added)

    return Pending((*words.shape[:-1], count), decode)


def four_bit_floats(words: Tensor) -> Pending:
    """E2M1, two to a byte, with the low half first."""
    octets = as_bytes(words)
    return codings.looked_up(fields(octets, 4, 2 * octets.shape[-1]), _FOUR_BIT_FLOATS)


def real_scales(scales: Tensor) -> Part:
    """Bytes stand for powers of two, as in the MX formats."""
    return codings.looked_up(scales, _POWERS_OF_TWO) if scales.dtype == "uint8" else scales


def turned(part: Part) -> Pending:
    """With its last two axes swapped."""

    def decode() -> Values:
        from protodump.analysis.values.codings.turning import Turned

        return Turned(values_of(part))

    return Pending((*part.shape[:-2], part.shape[-1], part.shape[-2]), decode)


def first_columns(part: Part, count: int) -> Pending:
    shape = (*part.shape[:-1], count)
    return Pending(shape, lambda: values_of(part).cropped([range(size) for size in shape]))


def divided(part: Part, divisor: Part) -> Pending:
    """One of the two is a single number."""
    shape = max(part, divisor, key=lambda own: math.prod(own.shape)).shape

    def decode() -> Values:
        import numpy as np

        from protodump.analysis.values.derived_views import Computed

        return Computed(np.divide, values_of(part), values_of(divisor)).reshaped(shape)

    return Pending(shape, decode)


def grid_of(shape: Sizes, blocks: Sizes) -> Sizes:
    return tuple(-(-size // block) for size, block in zip(shape, blocks, strict=True))


def by_block(grid: Part, shape: Sizes, blocks: Sizes) -> Pending:
    """A grid for `codings.scaled` whose last blocks may be short."""

    def decode() -> Values:
        from protodump.analysis.values.codings.blocks import ByBlock

        return ByBlock(values_of(grid).reshaped(grid_of(shape, blocks)), shape, blocks)

    return Pending(shape, decode)


def by_group(grid: Part, groups: Tensor) -> Pending:
    """A grid for `codings.scaled` with a column for each group. `groups` lists the group of each column."""

    def decode() -> Values:
        from protodump.analysis.values.codings.groups import grouped

        return grouped(values_of(grid), values_of(groups))

    return Pending((*grid.shape[:-1], groups.count), decode)
