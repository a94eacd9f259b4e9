"""The ways in which the values of two forms can be set against each other. Importing this module imports NumPy."""

import itertools
from collections.abc import Iterator
from functools import cache

from protodump.analysis.values.views import Values
from protodump.analysis.weights.form import F, Form
from protodump.compare.weights.links import Link
from protodump.model.types import Sizes

_MOST_TRANSPOSED_AXES = 5
_WIDEST_PADDING = 16


@cache
def orders(old: Sizes, new: Sizes) -> list[Sizes]:
    """Orders of the old axes that give the new shape and move some value."""
    if not 2 <= len(old) == len(new) <= _MOST_TRANSPOSED_AXES or 0 in old:
        return []
    found: dict[Sizes, Sizes] = {}
    for order in itertools.permutations(range(len(old))):
        long_axes = tuple(axis for axis in order if old[axis] > 1)
        if tuple(old[axis] for axis in order) == new and list(long_axes) != sorted(long_axes):
            found.setdefault(long_axes, order)
    return list(found.values())


def turned_back(new: Values, order: Sizes) -> Values:
    return new.transposed([order.index(axis) for axis in range(len(order))])


def alignments(old: F, new: F) -> Iterator[Link[F]]:
    """A weight may be transposed only as its users account for, or else where nothing is known of them."""
    before, after = _without_padding(old, new), _without_padding(new, old)
    if before.count != after.count:
        return
    if old.is_turned is not None and new.is_turned is not None and len(before.shape) == len(after.shape) == 2:
        order = (1, 0) if old.is_turned != new.is_turned else None
        lined_up = turned_back(after, order) if order else after
        if before.shape == lined_up.shape:
            yield Link(old, new, before, lined_up, order)
            return
    has_one_shape = before.shape == after.shape
    if has_one_shape:
        yield Link(old, new, before, after)
        if old.must_lie_like(new):
            return
    for axes in orders(before.shape, after.shape):
        yield Link(old, new, before, turned_back(after, axes), axes, is_guessed=has_one_shape)
    if not has_one_shape:
        yield Link(old, new, before, after.reshaped(before.shape))


def in_order(old: F, new: F, order: Sizes | None) -> Link[F] | None:
    """With the old axes in this order, if that gives the new shape. No order stands for the same list of values."""
    before, after = old.squeezed, new.squeezed
    if order is None:
        return Link(old, new, before, after.reshaped(before.shape))
    if len(order) != len(before.shape) or tuple(before.shape[axis] for axis in order) != after.shape:
        return None
    return Link(old, new, before, turned_back(after, order), None if list(order) == sorted(order) else order)


def order_of(link: Link[Form]) -> Sizes | None:
    """As `in_order` takes it."""
    if link.order or link.old.squeezed.shape != link.new.squeezed.shape:
        return link.order
    return tuple(range(len(link.old_values.shape)))


def _without_padding(form: Form, other: Form) -> Values:
    if form.usage.is_padded and form.values.count > other.values.count:
        for own, wanted in ((form.values, other.values), (form.squeezed, other.squeezed)):
            paddings = [size - needed for size, needed in zip(own.shape, wanted.shape, strict=False)]
            if len(own.shape) == len(wanted.shape) and all(0 <= padding < _WIDEST_PADDING for padding in paddings):
                return own.cropped([range(size) for size in wanted.shape]).squeezed()
    return form.squeezed
