"""Line two forms up, and tell from a corner of each how alike they are. Importing this module imports NumPy."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from protodump.analysis.forms import Form
from protodump.analysis.quantization import Sizes
from protodump.analysis.values import Values
from protodump.base.errors import Unreadable
from protodump.compare.measure import orders
from protodump.compare.pairing.fingerprints import Fingerprints
from protodump.compare.pairing.links import Link
from protodump.model.widening import Array

# Errors that stand for what was not measured. The others are relative, and unrelated values have about 1.4.
IDENTICAL, AGREES, UNKNOWN = -1.0, 0.0, 2.0
MOSTLY = 0.005  # below this, most values agree
RELATED = 0.5  # two bits a value cost less than this
_CLOSE = 2e-6
_SIDES = (1, 256, 16, 6, 4)  # of a corner, by rank
_WIDEST_PADDING = 16


class Rated(NamedTuple):
    error: float
    link: Link


class Likeness:
    def __init__(self, fingerprints: Fingerprints) -> None:
        self._fingerprints = fingerprints
        self._corners: dict[tuple[Values, bool], Array | None] = {}

    def rated(self, old: Form, new: Form) -> Rated | None:
        """In the best way that their users allow. None if they cannot stand for each other."""
        purposes = old.usage.purpose, new.usage.purpose
        links = list(alignments(old, new)) if None in purposes or purposes[0] is purposes[1] else []
        return min((Rated(self._error(each), each) for each in links), key=lambda each: each.error, default=None)

    def are_identical(self, link: Link) -> bool:
        if link.order or not (link.old.is_as_stored and link.new.is_as_stored) or link.old_values.is_dequantized:
            return False
        return self.are_stored_alike(link)

    def are_stored_alike(self, link: Link) -> bool:
        old, new = link.old.weight.tensor, link.new.weight.tensor
        return self._fingerprints.is_known(old) and self._fingerprints.of(old) == self._fingerprints.of(new)

    def corner(self, form: Form, values: Values, is_last: bool = False) -> Array | None:
        if (values, is_last) not in self._corners:
            side = _SIDES[len(values.shape)] if len(values.shape) < len(_SIDES) else 2
            lengths = [min(size, side if at < 8 else 1) for at, size in enumerate(values.shape)]
            box = [range(size)[-n:] if is_last else range(n) for size, n in zip(values.shape, lengths, strict=True)]
            try:
                read = (
                    np.nan_to_num(values.read(box).real.astype(np.float64), posinf=1e38, neginf=-1e38)
                    if form.has_numbers
                    else None
                )
            except Unreadable:
                read = None
            self._corners[values, is_last] = read
        return self._corners[values, is_last]

    def _error(self, link: Link) -> float:
        if self.are_identical(link):
            return IDENTICAL
        # Layouts that differ only in their padding start alike.
        ends = (False, True) if link.old.is_relaid or link.new.is_relaid else (False,)
        return max(self._error_at(link, is_last) for is_last in ends)

    @np.errstate(all="ignore")
    def _error_at(self, link: Link, is_last: bool) -> float:
        old = self.corner(link.old, link.old_values, is_last)
        if link.order and link.new_values.count == link.new.values.count:
            new = self.corner(link.new, link.new.squeezed, is_last)
            new = new if new is None else new.transpose(np.argsort(link.order))
        else:
            new = self.corner(link.new, link.new_values, is_last)
        if old is None or new is None or old.shape != new.shape:
            return UNKNOWN
        distance, size = np.abs(old - new), np.maximum(np.abs(old), np.abs(new))
        apart = float((distance > _CLOSE * (size + size.mean())).sum() / (np.count_nonzero(size) or 1))
        # A few values that moved far do not make it another weight.
        if 2 * apart < 1:
            return 2 * apart * MOSTLY
        return float(np.fmin(np.linalg.norm(distance) / max(np.linalg.norm(old), np.linalg.norm(new)), UNKNOWN))


def alignments(old: Form, new: Form) -> Iterator[Link]:
    """A weight may be transposed only as its users account for, or else where nothing is known of them."""
    before, after = _without_padding(old, new), _without_padding(new, old)
    if before.count != after.count:
        return
    if old.is_turned is not None and new.is_turned is not None and len(before.shape) == len(after.shape) == 2:
        order = (1, 0) if old.is_turned != new.is_turned else None
        if before.shape == after.shape[:: -1 if order else 1]:
            yield Link(old, new, before, after.transposed((1, 0)) if order else after, order)
            return
    if before.shape == after.shape:
        yield Link(old, new, before, after)
    is_known = old.user.op == new.user.op or None not in (old.usage.out_axis, new.usage.out_axis)
    for each in () if is_known and before.shape == after.shape else orders(before.shape, after.shape):
        yield Link(old, new, before, after.transposed(_inverse(each)), each, is_guessed=before.shape == after.shape)
    if before.shape != after.shape:
        yield Link(old, new, before, after.reshaped(before.shape))


def _inverse(order: Sizes) -> list[int]:
    return [order.index(axis) for axis in range(len(order))]


def _without_padding(form: Form, other: Form) -> Values:
    if form.usage.is_padded and form.values.count > other.values.count:
        for own, wanted in ((form.values, other.values), (form.squeezed, other.squeezed)):
            sizes = list(zip(own.shape, wanted.shape, strict=False))
            if len(own.shape) == len(wanted.shape) and all(0 <= a - b < _WIDEST_PADDING for a, b in sizes):
                return own.cropped([range(size) for size in wanted.shape]).squeezed()
    return form.squeezed
