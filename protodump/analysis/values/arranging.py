"""Ops that rearrange a constant, as views. Each raises ValueError for arguments that make no sense.

Importing this module imports NumPy.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from protodump.analysis.values.derived_views import Cast, Joined, Taken
from protodump.analysis.values.views import Stored, Values, whole_box
from protodump.base import limits
from protodump.model import dtypes

MOST_LISTED = 1 << 16


def integers(values: Values | None) -> list[int]:
    """Of a shape, or a list of axes or places."""
    if values is None or values.count > MOST_LISTED or dtypes.facts(values.dtype).kind != "int":
        raise ValueError("no short list of integers")
    if isinstance(values, Stored) and not values.tensor.is_numeric():
        raise ValueError("the data is not as long as its shape says")
    return [int(each) for each in values.whole().ravel()] if values.count else []


def axis_of(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ValueError("no such axis")
    return axis % rank


def transposed(values: Values, order: Sequence[int]) -> Values:
    if sorted(order) != list(range(len(values.shape))):
        raise ValueError("no order of the axes")
    return values.transposed(order)


def reshaped(values: Values, sizes: Sequence[int]) -> Values:
    """One size may be -1."""
    known = math.prod(size for size in sizes if size != -1)
    shape = tuple(values.count // known if size == -1 and known else size for size in sizes)
    if math.prod(shape) != values.count or min(shape, default=1) < 1 or len(shape) > limits.MAX_RANK // 2:
        raise ValueError("another number of values")
    return values.reshaped(shape)


def unsqueezed(values: Values, axes: Sequence[int]) -> Values:
    shape, rank = list(values.shape), len(values.shape) + len(axes)
    for axis in sorted(axis_of(each, rank) for each in axes):
        shape.insert(axis, 1)
    return reshaped(values, shape)


def squeezed(values: Values, axes: Sequence[int]) -> Values:
    gone = {axis_of(each, len(values.shape)) for each in axes}
    return reshaped(values, [n for at, n in enumerate(values.shape) if at not in gone]) if gone else values.squeezed()


def joined(parts: Sequence[Values], axis: int) -> Values:
    return Joined(parts, axis_of(axis, len(parts[0].shape)))


def sliced(values: Values, axis: int, cut: slice) -> Values:
    axis, box = axis_of(axis, len(values.shape)), whole_box(values.shape)
    box[axis] = box[axis][cut]
    return values.cropped(box) if box[axis].step == 1 else taken(values, axis, box[axis])


def taken(values: Values, axis: int, places: Sequence[int]) -> Values:
    size = values.shape[axis_of(axis, len(values.shape))]
    if not 0 < len(places) <= MOST_LISTED or not -size <= min(places) <= max(places) < size:
        raise ValueError("no such places")
    return Taken(values, axis % len(values.shape), np.array(places) % size)


def split(values: Values, axis: int, sizes: Sequence[int]) -> list[Values]:
    return [sliced(values, axis, slice(*ends)) for ends in itertools.pairwise([0, *itertools.accumulate(sizes)])]


def cast(values: Values, dtype: str) -> Values:
    if not (dtypes.facts(dtype).struct_code or dtype == "bfloat16") or dtypes.facts(values.dtype).kind == "complex":
        raise ValueError("NumPy lacks the dtype")
    return values if dtype == values.dtype else Cast(values, dtype)
