"""Tell from a corner of each how alike two pieces are, in any order of their axes. This imports NumPy."""

import itertools
import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from protodump.analysis.arrays import position
from protodump.analysis.quantization import Sizes
from protodump.analysis.values import Values
from protodump.base.errors import Unreadable
from protodump.compare.across.pieces import Piece
from protodump.model.widening import Array

# Distances, relative to how much the values vary. Unrelated ones have about 1.4.
EXACT, RELATED, UNKNOWN = 1e-7, 0.6, 9.0
_SIDES = (1, 256, 16, 6, 4)  # of a corner, by rank
_MOST_TURNED_AXES, _ROWS_AT_A_TIME, _NEAREST = 4, 512, 3
_FEWEST_TO_BE_RELATED = 8


class Match(NamedTuple):
    old: Piece
    new: Piece
    order: Sizes | None  # in which the new axes give the old ones. None for the same list in another shape
    distance: float = UNKNOWN
    is_by_name: bool = False

    @property
    def is_turned(self) -> bool:
        return self.order is not None and list(self.order) != sorted(self.order)

    @property
    def new_values(self) -> Values:
        """Lined up with the old ones."""
        return (
            self.new.values.reshaped(self.old.values.shape)
            if self.order is None
            else self.new.values.transposed(self.order)
        )


@cache
def _orders(old: Sizes, new: Sizes) -> list[Sizes]:
    axes = tuple(range(len(new)))
    orders = itertools.permutations(axes) if len(axes) <= _MOST_TURNED_AXES else [axes, axes[::-1]]
    return [order for order in orders if tuple(new[axis] for axis in order) == old]


class Likeness:
    def __init__(self) -> None:
        self._corners: dict[Values, Array | None] = {}

    def _corner(self, values: Values) -> Array | None:
        if values not in self._corners:
            side = _SIDES[len(values.shape)] if len(values.shape) < len(_SIDES) else 2
            box = [range(min(size, side if at < 8 else 1)) for at, size in enumerate(values.shape)]
            try:
                self._corners[values] = np.nan_to_num(values.read(box).real.astype(np.float64)).clip(-1e38, 1e38)
            except Unreadable:
                self._corners[values] = None
        return self._corners[values]

    def best(self, old: Piece, new: Piece) -> Match | None:
        """None if they cannot stand for each other."""
        if old.values.count != new.values.count:
            return None
        orders: list[Sizes | None] = [*_orders(old.values.shape, new.values.shape)]
        orders += [None] if old.values.shape != new.values.shape else []
        return min((self.rated(Match(old, new, order)) for order in orders), key=lambda each: each.distance)

    def rated(self, match: Match) -> Match:
        old = self._corner(match.old.values)
        new = self._corner(match.new_values if match.order is None else match.new.values)
        if old is None or new is None:
            return match
        new = new if match.order is None else new.transpose(match.order)
        return match._replace(distance=float(_distances(old.reshape(1, -1), new.reshape(1, -1))[0, 0]))

    def related(self, olds: list[Piece], news: list[Piece], most: float) -> list[Match]:
        """The few nearest of each old piece, nearest first."""
        classes: dict[int, tuple[dict[Sizes, list[Piece]], dict[Sizes, list[Piece]]]] = {}
        for side, pieces in enumerate((olds, news)):
            for piece in pieces:
                classes.setdefault(piece.values.count, ({}, {}))[side].setdefault(piece.values.shape, []).append(piece)
        found: list[Match] = []
        for count, (by_old_shape, by_new_shape) in classes.items():
            for own, others in itertools.product(by_old_shape.values(), by_new_shape.values()):
                limit = most if count >= _FEWEST_TO_BE_RELATED else min(most, 0.02)
                found += (each for each in self._nearest(own, others) if each.distance <= limit)
        return sorted(found, key=lambda each: (each.distance, each.is_turned))

    def _nearest(self, olds: list[Piece], news: list[Piece]) -> Iterator[Match]:
        olds, news = ([each for each in side if self._corner(each.values) is not None] for side in (olds, news))
        if not (olds and news):
            return
        orders: list[Sizes | None] = [*_orders(olds[0].values.shape, news[0].values.shape)]
        rows = np.stack([np.ravel(self._corner(each.values)) for each in olds])  # type: ignore[arg-type]
        for order in orders or [None]:
            candidates = [Match(olds[0], each, order) for each in news]
            corners = [self._corner(each.new_values if order is None else each.new.values) for each in candidates]
            if any(each is None for each in corners):
                continue
            columns = np.stack([np.transpose(each, order or range(np.ndim(each))).ravel() for each in corners])  # type: ignore[arg-type]
            for start in range(0, len(olds), _ROWS_AT_A_TIME):
                distances = _distances(rows[start : start + _ROWS_AT_A_TIME], columns, is_rough=True)
                for old, own in zip(olds[start : start + _ROWS_AT_A_TIME], distances, strict=True):
                    close = np.flatnonzero(own <= RELATED)
                    nearest = close[np.argsort(own[close], kind="stable")[:_NEAREST]]
                    yield from (self.rated(Match(old, news[at], order)) for at in nearest)


def gap_at_telling_place(match: Match) -> float:
    """Of a match with one piece that has such a place."""
    own = match.old if match.old.telling_place else match.new
    assert own.telling_place is not None
    is_turned = own is match.new and match.order is not None
    try:
        index = position(own.telling_place(), (own if is_turned else match.old).values.shape)
        box = [range(index[axis], index[axis] + 1) for axis in (is_turned and match.order) or range(len(index))]
        return float(np.abs(match.old.values.read(box) - match.new_values.read(box)).sum())
    except Unreadable:
        return math.inf


@np.errstate(all="ignore")
def _distances(rows: Array, columns: Array, is_rough: bool = False) -> Array:
    """Scales of a norm all lie near 1, so it is what varies that must be alike."""
    mean = rows.mean(1, keepdims=True)
    spread = np.maximum(np.linalg.norm(rows - mean, axis=1), 1e-2 * np.linalg.norm(rows, axis=1))[:, None]
    if is_rough:
        squares = (rows * rows).sum(1)[:, None] + (columns * columns).sum(1) - 2 * rows @ columns.T
        apart = np.sqrt(squares.clip(0))
    else:
        gaps, sizes = np.abs(rows - columns), np.abs(rows)
        apart = np.linalg.norm(gaps, axis=1, keepdims=True)
        # A few values that moved far do not make it another weight.
        if 0 < 2 * np.count_nonzero(gaps > 1e-6 * sizes) < np.count_nonzero(sizes):
            apart = np.minimum(apart, 1e-3 * spread)
    found: Array = np.nan_to_num(np.where(apart > 0, apart / spread, 0), nan=UNKNOWN, posinf=math.inf).clip(max=UNKNOWN)
    return found
