"""Tell from a corner of each how alike two forms are. Importing this module imports NumPy."""

from dataclasses import replace

import numpy as np

from protodump.analysis.graph.step import RELAID
from protodump.analysis.values.arrays import tamed
from protodump.analysis.values.views import Values
from protodump.analysis.weights.form import F, Form
from protodump.base.errors import Unreadable
from protodump.compare.weights.lining_up import alignments
from protodump.compare.weights.links import MOSTLY, UNKNOWN, Link
from protodump.model.widening import Array

_CLOSE = 2e-6
_SIDES = (1, 256, 16, 6, 4)  # of a corner, by rank
_MOST_LONG_SIDES = 8


class Sampler:
    def __init__(self) -> None:
        self._corners: dict[tuple[Values, bool], Array | None] = {}

    def best(self, old: F, new: F) -> Link[F] | None:
        """In the best way that their users allow. None if they cannot stand for each other."""
        purposes = old.usage.purpose, new.usage.purpose
        if None not in purposes and purposes[0] is not purposes[1]:
            return None
        return min(map(self.rated, alignments(old, new)), key=lambda link: link.distance, default=None)

    def rated(self, link: Link[F]) -> Link[F]:
        distance = self._distance_at(link, is_last=False)
        # Layouts that differ only in their padding start alike.
        if RELAID in (link.old.step, link.new.step):
            distance = max(distance, self._distance_at(link, is_last=True))
        return replace(link, distance=distance)

    def corner(self, form: Form, values: Values, is_last: bool = False) -> Array | None:
        """Of the form's values, in any order. None if they cannot be read."""
        if (values, is_last) not in self._corners:
            self._corners[values, is_last] = _read_corner(values, is_last) if form.has_numbers else None
        return self._corners[values, is_last]

    def new_corner(self, link: Link[Form], is_last: bool = False) -> Array | None:
        """Lined up with the old one."""
        if not link.order or link.new_values.count != link.new.values.count:
            return self.corner(link.new, link.new_values, is_last)
        # One read serves every order of the axes.
        corner = self.corner(link.new, link.new.squeezed, is_last)
        return None if corner is None else corner.transpose(np.argsort(link.order))

    def yardstick(self, old: Array, new: Array) -> float:
        """What a distance is relative to."""
        return float(max(np.linalg.norm(old), np.linalg.norm(new)))

    @np.errstate(all="ignore")
    def _distance_at(self, link: Link[Form], is_last: bool) -> float:
        old, new = self.corner(link.old, link.old_values, is_last), self.new_corner(link, is_last)
        if old is None or new is None or old.shape != new.shape:
            return UNKNOWN
        gaps, sizes = np.abs(old - new), np.maximum(np.abs(old), np.abs(new))
        share_apart = float((gaps > _CLOSE * (sizes + sizes.mean())).sum() / (np.count_nonzero(sizes) or 1))
        # A few values that moved far do not make it another weight.
        if 2 * share_apart < 1:
            return 2 * share_apart * MOSTLY
        return float(np.fmin(np.linalg.norm(gaps) / self.yardstick(old, new), UNKNOWN))


def _read_corner(values: Values, is_last: bool) -> Array | None:
    side = _SIDES[len(values.shape)] if len(values.shape) < len(_SIDES) else 2
    lengths = [side if axis < _MOST_LONG_SIDES else 1 for axis in range(len(values.shape))]
    spans = zip(map(range, values.shape), lengths, strict=True)
    try:
        corner = values.read([span[-length:] if is_last else span[:length] for span, length in spans])
    except Unreadable:
        return None
    return tamed(corner)
