"""Say how stored tensors give real values, without reading them or importing NumPy.

Each function takes parts and gives one, so steps can be chained. Where the parts do not fit each other, reading the
result raises Unreadable.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from protodump.base.errors import Unreadable
from protodump.model import dtypes
from protodump.model.blob import MemoryBlob
from protodump.model.tensor import Coding, Tensor
from protodump.model.types import Sizes

if TYPE_CHECKING:
    from protodump.analysis.values.codings.blocks import ByBlock
    from protodump.analysis.values.views import Values

# Once unpacked these are bytes, whatever their width.
_SMALL_UNSIGNED = {f"uint{bits}" for bits in range(1, 8)}


class Pending(NamedTuple):
    """Values that are worked out when they are read."""

    shape: Sizes
    decode: Callable[[], Values]


Part = Tensor | Pending


def coded(stored: Tensor, real: Part, recipe: str, parts: Sequence[Tensor]) -> Tensor:
    """`stored` with its real values. `recipe` and `parts` are all else that decides those, and go into its digest."""
    heading = f"{recipe} of {[str(part.type) for part in (stored, *parts)]}".encode(errors="backslashreplace")
    parameters = (MemoryBlob(heading), *(part.data for part in parts if part.data))
    size = min(sum(map(_stored_bytes, (stored, *parts))), sys.maxsize)
    coding = Coding(cache(lambda: values_of(real)), size, parameters)
    return Tensor(stored.name, stored.dtype, real.shape, stored.data, stored.location, coding=coding)


def _stored_bytes(tensor: Tensor) -> int:
    return -(-tensor.count * int(tensor.dtype[-1]) // 8) if tensor.dtype in _SMALL_UNSIGNED else tensor.nominal_bytes


def values_of(part: Part) -> Values:
    if isinstance(part, Pending):
        return part.decode()
    from protodump.analysis.values.views import Stored

    plain = Tensor("", "uint8" if part.dtype in _SMALL_UNSIGNED else part.dtype, part.shape, part.data)
    if not plain.is_numeric() or dtypes.facts(plain.dtype).kind == "complex":
        raise Unreadable(f"a part of it does not hold the real numbers of {part.type}")
    return Stored(plain)


def undecodable(shape: Sizes, reason: str) -> Pending:
    def decode() -> Values:
        raise Unreadable(reason)

    return Pending(shape, decode)


def reshaped(part: Part, shape: Sizes) -> Pending:
    def decode() -> Values:
        if math.prod(shape) != math.prod(part.shape):
            raise Unreadable(f"a part of it has the shape {list(part.shape)}, which does not fit {list(shape)}")
        return values_of(part).reshaped(shape)

    return Pending(shape, decode)


def along(part: Part, axis: int, rank: int) -> Pending:
    """A list with an entry for each place of one axis, or with one for all, as a grid of blocks."""
    return reshaped(part, tuple(math.prod(part.shape) if at in (axis, axis + rank) else 1 for at in range(rank)))


def _by_block(grid: Part, shape: Sizes) -> ByBlock:
    from protodump.analysis.values.codings.blocks import ByBlock

    return ByBlock.dividing(values_of(grid), shape)


def scaled(
    stored: Part, scale: Part, zero: Part | None = None, shift: Part | None = None, dtype: str = "float32"
) -> Pending:
    """(stored - zero) * scale + shift. The other three are grids: each of their values serves a block of `stored`."""

    def decode() -> Values:
        from protodump.analysis.values.codings.affine import Affine

        zeros, shifts = (None if grid is None else _by_block(grid, stored.shape) for grid in (zero, shift))
        rounded_to = "float16" if dtype == "float16" else "float32"
        return Affine(values_of(stored), _by_block(scale, stored.shape), zeros, shifts, rounded_to)

    return Pending(stored.shape, decode)


def looked_up(indices: Part, tables: Part, vector_axis: int = 0) -> Pending:
    """`tables` is a grid of blocks with two more axes: a table's entries, and the values that one entry stands for."""
    length, rank = (1, *tables.shape)[-1], len(indices.shape)
    shape = tuple(n * length if at in (vector_axis, vector_axis + rank) else n for at, n in enumerate(indices.shape))

    def decode() -> Values:
        from protodump.analysis.values.codings.tables import LookedUp

        return LookedUp(values_of(indices), values_of(tables), shape, vector_axis)

    return Pending(shape, decode)


def scattered(values: Part, mask: Part) -> Pending:
    """The values in turn at the places where the mask is set, and zeros elsewhere."""

    def decode() -> Values:
        from protodump.analysis.values.codings.masks import Scattered

        return Scattered(values_of(values), values_of(mask)).reshaped(mask.shape)

    return Pending(mask.shape, decode)


def masked(dense: Part, mask: Part) -> Pending:
    """With zeros where the mask is not set. One of its values may serve a block."""

    def decode() -> Values:
        from protodump.analysis.values.codings.masks import Masked

        return Masked(values_of(dense), _by_block(mask, dense.shape))

    return Pending(dense.shape, decode)
