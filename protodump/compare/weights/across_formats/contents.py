"""Find forms by their contents alone, among all of the other side's. Importing this module imports NumPy."""

import itertools
from collections.abc import Iterator

import numpy as np

from protodump.analysis.weights.form import Form
from protodump.compare.weights.lining_up import alignments, in_order, order_of
from protodump.compare.weights.links import RELATED, Link
from protodump.compare.weights.sampling import Sampler
from protodump.model.types import Sizes
from protodump.model.widening import Array

_ROWS_AT_A_TIME, _NEAREST = 512, 3
# Fewer values than this lie near each other by chance, and so must nearly agree.
_FEWEST_TO_BE_RELATED, _NEARLY_AGREES = 8, 0.02


class ContentSampler(Sampler):
    def yardstick(self, old: Array, new: Array) -> float:
        """Scales of a norm all lie near 1. With no place to tell them apart, what varies must be alike."""
        return float(_spreads(old.reshape(1, -1))[0])

    def related(self, olds: list[Form], news: list[Form], most: float) -> list[Link[Form]]:
        """The few nearest of each old form, nearest first."""
        by_count: dict[int, tuple[dict[Sizes, list[Form]], dict[Sizes, list[Form]]]] = {}
        for side, forms in enumerate((olds, news)):
            for form in forms:
                by_count.setdefault(form.values.count, ({}, {}))[side].setdefault(form.squeezed.shape, []).append(form)
        found: list[Link[Form]] = []
        for count, (by_old_shape, by_new_shape) in by_count.items():
            limit = most if count >= _FEWEST_TO_BE_RELATED else min(most, _NEARLY_AGREES)
            for own, others in itertools.product(by_old_shape.values(), by_new_shape.values()):
                found += (link for link in self._nearest(own, others) if link.distance <= limit)
        return sorted(found, key=lambda link: (link.distance, bool(link.order)))

    def _nearest(self, olds: list[Form], news: list[Form]) -> Iterator[Link[Form]]:
        """Of forms that have one shape on each side."""
        rows = {old: corner.ravel() for old in olds if (corner := self.corner(old, old.squeezed)) is not None}
        if not rows:
            return
        orders = [order_of(link) for link in alignments(olds[0], news[0])]
        # The same list in another shape is the last resort.
        for order in [order for order in orders if order is not None] or orders:
            links = filter(None, (in_order(olds[0], new, order) for new in news))
            columns = {link.new: corner.ravel() for link in links if (corner := self.new_corner(link)) is not None}
            for old, new in _near_pairs(rows, columns):
                yield from map(self.rated, filter(None, [in_order(old, new, order)]))


def _spreads(rows: Array) -> Array:
    varying = np.linalg.norm(rows - rows.mean(1, keepdims=True), axis=1)
    return np.asarray(np.maximum(varying, 1e-2 * np.linalg.norm(rows, axis=1)))


def _near_pairs(olds: dict[Form, Array], news: dict[Form, Array]) -> Iterator[tuple[Form, Form]]:
    """By rough distances, which one product of matrices gives for many pairs."""
    if not news:
        return
    old_forms, new_forms, columns = list(olds), list(news), np.stack(list(news.values()))
    for start in range(0, len(old_forms), _ROWS_AT_A_TIME):
        batch = old_forms[start : start + _ROWS_AT_A_TIME]
        rows = np.stack([olds[old] for old in batch])
        squares = (rows * rows).sum(1)[:, None] + (columns * columns).sum(1) - 2 * rows @ columns.T
        for old, gaps, spread in zip(batch, np.sqrt(squares.clip(0)), _spreads(rows), strict=True):
            close = np.flatnonzero(gaps <= RELATED * spread)
            for at in close[np.argsort(gaps[close], kind="stable")[:_NEAREST]]:
                yield old, new_forms[at]
