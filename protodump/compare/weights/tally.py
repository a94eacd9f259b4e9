"""Add up how far values moved, a portion at a time. Importing this module imports NumPy."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from protodump.analysis.values.arrays import sum_of_squares
from protodump.compare.deltas import NumbersMoved, relative_to
from protodump.compare.weights.portion import Portion
from protodump.compare.weights.tolerance import Tolerance
from protodump.model.widening import Array, without_float16

_FEW = 4096


class _Largest(NamedTuple):
    rank: float  # its distance, with NaN counted as infinite
    distance: float
    at: int  # in its portion
    old: Any
    new: Any


class _Figures(NamedTuple):
    old_norm: float
    new_norm: float
    moved_norm: float = 0.0
    changed: int = 0
    largest: _Largest | None = None  # also None where another portion is known to have a larger one
    new_nans: int = 0
    new_infinities: int = 0


class Tally:
    """Threads may add portions in any order. Their numbers give the order that counts."""

    def __init__(self, tolerance: Tolerance) -> None:
        self._tolerance = tolerance
        self._figures: dict[int, _Figures] = {}
        self._large_gap = 0.0  # that some portion has

    def add_unchanged(self, number: int, values: Array) -> None:
        self._figures[number] = _unchanged(without_float16(values))

    def add(self, number: int, portion: Portion) -> None:
        self._figures[number] = self._quickly(portion) or self._with_care(portion)

    def _quickly(self, portion: Portion) -> _Figures | None:
        """The usual case, without widening: many finite float32 values, of which some moved, and none may."""
        old, new = portion.old, portion.new
        if not old.dtype == new.dtype == np.float32 or old.size < _FEW or any(self._tolerance or ()):
            return None
        gaps, widest = portion.gaps()
        if not 0 < widest < math.inf:
            return None
        counts_signs_of_zero = portion.is_of_one_dtype and self._tolerance is None
        differs = old.view("u4") != new.view("u4") if counts_signs_of_zero else gaps != 0
        largest = None
        if widest >= self._large_gap:
            self._large_gap = widest
            places = np.flatnonzero(gaps == widest)
            distances = np.abs(new[places].astype(np.float64) - old[places])
            at, distance = int(places[distances.argmax()]), float(distances.max())
            largest = _Largest(distance, distance, at, old[at], new[at])
        old_norm, new_norm, moved_norm = (
            _root(sum(portion.squares_by_part(values)), values) for values in (old, new, gaps)
        )
        return _Figures(old_norm, new_norm, moved_norm, int(np.count_nonzero(differs)), largest)

    def _with_care(self, portion: Portion) -> _Figures:
        old, new = portion.old, portion.new
        if portion.is_of_one_dtype:
            word = f"u{old.itemsize}" if old.itemsize <= 8 else f"V{old.itemsize}"
            differs = old.view(word) != new.view(word)
        else:
            differs = (old != new) & ~(np.isnan(old) & np.isnan(new))
        if not differs.any():
            return _unchanged(old)
        size, distance = _size_and_distance(old, new)
        figures = _Figures(_norm(size), _quick_norm(new), _norm(distance))
        ranks, at = distance, int(distance.argmax())
        if not math.isfinite(distance[at]):
            figures = figures._replace(
                new_nans=int((np.isnan(new) & ~np.isnan(old)).sum()),
                new_infinities=int((np.isinf(new) & (new != old)).sum()),
            )
            distance[~differs | (np.isnan(old) & np.isnan(new))] = 0
            ranks = np.nan_to_num(distance, nan=math.inf, posinf=math.inf)
            size, at = np.nan_to_num(size, nan=0, posinf=0), int(ranks.argmax())
        if self._tolerance is not None:
            differs &= ~((ranks <= self._tolerance.absolute + self._tolerance.relative * size) & (ranks < math.inf))
        if not differs[at]:
            at = int(np.where(differs, ranks, -1).argmax())
        largest = _Largest(float(ranks[at]), float(distance[at]), at, old[at], new[at]) if differs[at] else None
        return figures._replace(changed=int(np.count_nonzero(differs)), largest=largest)

    def delta(self, total: int, locate: Callable[[int, int], list[int]]) -> NumbersMoved:
        """`locate` takes the number of a portion, and a place in it."""
        in_order = dict(sorted(self._figures.items()))
        portions = in_order.values()
        size = math.hypot(*(portion.old_norm for portion in portions))
        moved = math.hypot(*(portion.moved_norm for portion in portions))
        largest: dict[str, Any] = {}
        if moves := {number: portion.largest for number, portion in in_order.items() if portion.largest}:
            number, move = max(moves.items(), key=lambda numbered: numbered[1].rank)
            values = [_number(move.old), _number(move.new)]
            largest = {"max_abs": move.distance, "max_at": locate(number, move.at), "max_values": values}
        return NumbersMoved(
            changed=sum(portion.changed for portion in portions),
            total=total,
            **largest,
            relative_l2=relative_to(size, moved),
            old_l2=size,
            new_l2=math.hypot(*(portion.new_norm for portion in portions)),
            moved_l2=moved,
            new_nan=sum(portion.new_nans for portion in portions) or None,
            new_inf=sum(portion.new_infinities for portion in portions) or None,
        )


def _unchanged(values: Array) -> _Figures:
    norm = _quick_norm(values)
    return _Figures(norm, norm)


def _size_and_distance(old: Array, new: Array) -> tuple[Array, Array]:
    if "c" in (old.dtype.kind, new.dtype.kind):
        return np.abs(old.astype(np.complex128)), np.abs(new.astype(np.complex128) - old)
    size = old.astype(np.float64)
    if old.dtype == new.dtype and old.dtype.kind in "iu" and old.itemsize == 8:
        # Large integers that differ by one are equal as floats.
        distance = (np.maximum(old, new) - np.minimum(old, new)).view(np.uint64).astype(np.float64)
    else:
        distance = new.astype(np.float64)
        np.abs(np.subtract(distance, size, out=distance), out=distance)
    return np.abs(size, out=size), distance


def _quick_norm(values: Array) -> float:
    return _root(sum_of_squares(values) if values.dtype == np.float32 else 0.0, values)


def _root(squares: float, values: Array) -> float:
    """A sum in float32 is five times as fast, and right to the digits shown unless it leaves the range."""
    if 1e-20 < squares < math.inf:
        return math.sqrt(squares)
    return _norm((np.abs(values) if values.dtype.kind == "c" else values).astype(np.float64))


def _norm(values: Array) -> float:
    """Of the finite values, even where their squares would overflow or vanish."""
    squares = sum_of_squares(values)
    if 1e-200 < squares < math.inf:
        return math.sqrt(squares)
    finite = values[np.isfinite(values)]
    largest = float(np.abs(finite).max(initial=0))
    return largest * math.sqrt(sum_of_squares(finite / largest)) if largest else 0.0


def _number(value: Any) -> Any:
    if value.dtype.kind == "c":
        return str(value)
    # Through its shortest text, so that a float32 0.1 stays 0.1.
    return float(str(value)) if value.dtype.kind == "f" else value.item()
