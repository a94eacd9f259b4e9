"""How far a tensor's values moved, in bounded memory. Importing this module imports NumPy."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from protodump.analysis.values.arrays import STEP, pieces, position, read_range, sum_of_squares
from protodump.analysis.values.views import Box, Stored, Values, boxes_for
from protodump.base.progress import progress
from protodump.compare.deltas import NumbersMoved, relative_to
from protodump.compare.weights.rounding_check import RoundingCheck
from protodump.compare.weights.tolerance import Tolerance
from protodump.model import dtypes
from protodump.model.widening import Array

_FEW = 4096
# The step from one to the next number, and the size below which a processor may give zero or lose digits.
PRECISIONS = {
    "float64": (2.0**-52, 2.0**-1022),
    "float32": (2.0**-23, 2.0**-126),
    "float16": (2.0**-10, 2.0**-23),
    "bfloat16": (2.0**-7, 2.0**-126),
}
_ROUNDINGS = 2  # a fold takes about five operations, each off by half a step; both sides' sizes count


class _Tally:
    def __init__(self, tolerance: Tolerance) -> None:
        self._tolerance = tolerance
        self.changed = self._new_nans = self._new_infinities = 0
        self._old_norm = self._new_norm = self._moved_norm = 0.0
        self._worst = -1.0
        self._largest: dict[str, Any] = {}

    def add_unchanged(self, values: Array) -> None:
        norm = _quick_norm(values)
        self._old_norm, self._new_norm = math.hypot(self._old_norm, norm), math.hypot(self._new_norm, norm)

    def add(self, old: Array, new: Array, locate: Callable[[int], list[int]]) -> None:
        if not self._add_quickly(old, new, locate):
            self._add_with_care(old, new, locate)

    def _add_quickly(self, old: Array, new: Array, locate: Callable[[int], list[int]]) -> bool:
        """The usual case, without widening: many finite float32 values, of which some moved, and no tolerance."""
        if not old.dtype == new.dtype == np.float32 or old.size < _FEW or self._tolerance is not None:
            return False
        moved = new - old
        np.abs(moved, out=moved)
        most = moved.max()
        if not 0 < most < math.inf:
            return False
        self._old_norm = math.hypot(self._old_norm, _quick_norm(old))
        self._new_norm = math.hypot(self._new_norm, _quick_norm(new))
        self._moved_norm = math.hypot(self._moved_norm, _quick_norm(moved))
        self.changed += int(np.count_nonzero(old.view("u4") != new.view("u4")))
        if most >= np.float32(self._worst):
            places = np.flatnonzero(moved == most)
            distances = np.abs(new[places].astype(np.float64) - old[places])
            at = int(places[distances.argmax()])
            self._note(float(distances.max()), float(distances.max()), old[at], new[at], partial(locate, at))
        return True

    def _note(self, rank: float, distance: float, old: Any, new: Any, locate: Callable[[], list[int]]) -> None:
        if rank > self._worst:
            self._worst = rank
            self._largest = {"max_abs": distance, "max_at": locate(), "max_values": [_number(old), _number(new)]}

    def _add_with_care(self, old: Array, new: Array, locate: Callable[[int], list[int]]) -> None:
        if old.dtype == new.dtype:
            word = f"u{old.itemsize}" if old.itemsize <= 8 else f"V{old.itemsize}"
            differs = old.view(word) != new.view(word)
        else:
            differs = (old != new) & ~(np.isnan(old) & np.isnan(new))
        if not differs.any():
            self.add_unchanged(old)
            return
        size, distance = _size_and_distance(old, new)
        self._old_norm = math.hypot(self._old_norm, _norm(size))
        self._new_norm = math.hypot(self._new_norm, _quick_norm(new))
        self._moved_norm = math.hypot(self._moved_norm, _norm(distance))
        ranks, at = distance, int(distance.argmax())
        if not math.isfinite(distance[at]):
            self._new_nans += int((np.isnan(new) & ~np.isnan(old)).sum())
            self._new_infinities += int((np.isinf(new) & (new != old)).sum())
            distance[~differs | (np.isnan(old) & np.isnan(new))] = 0
            ranks = np.nan_to_num(distance, nan=math.inf, posinf=math.inf)
            size, at = np.nan_to_num(size, nan=0, posinf=0), int(ranks.argmax())
        if self._tolerance is not None:
            differs &= ~((ranks <= self._tolerance.absolute + self._tolerance.relative * size) & (ranks < math.inf))
        self.changed += int(np.count_nonzero(differs))
        if not differs[at]:
            at = int(np.where(differs, ranks, -1).argmax())
        if differs[at]:
            self._note(float(ranks[at]), float(distance[at]), old[at], new[at], partial(locate, at))

    def delta(self, total: int) -> NumbersMoved:
        moved, size = self._moved_norm, self._old_norm
        relative = relative_to(size, moved)
        return NumbersMoved(
            changed=self.changed,
            total=total,
            **self._largest,
            relative_l2=relative,
            old_l2=size,
            new_l2=self._new_norm,
            moved_l2=moved,
            new_nan=self._new_nans or None,
            new_inf=self._new_infinities or None,
        )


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
    # Five times as fast as in float64, and right to the digits shown unless it leaves the range.
    squares = float(values @ values) if values.dtype == np.float32 else 0.0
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
    return largest * float(np.linalg.norm(finite / largest)) if largest else 0.0


def _number(value: Any) -> Any:
    if value.dtype.kind == "c":
        return str(value)
    # Through its shortest text, so that a float32 0.1 stays 0.1.
    value = np.float32(value) if value.dtype == np.float16 else value
    return float(str(value)) if value.dtype.kind == "f" else value.item()


@np.errstate(all="ignore")
def measure(
    old: Values,
    new: Values,
    tolerance: Tolerance,
    same_bytes: int = 0,
    is_rounded: bool = False,
    check: RoundingCheck | None = None,
) -> NumbersMoved:
    """Each value against the one at the same place in row-major order.

    Of two stored tensors, the first `same_bytes` are known to agree. `is_rounded` allows for arithmetic.
    """
    tally = _Tally(tolerance)
    if isinstance(old, Stored) and isinstance(new, Stored) and not is_rounded:
        _tally_stored(tally, old, new, same_bytes if old.dtype == new.dtype else 0, check)
    else:
        new = new.reshaped(old.shape)
        for box in boxes_for(old, new):
            before, after = old.read(box).ravel(), new.read(box).ravel()
            slack: Array | float = 0.0
            if is_rounded and before.dtype.kind == "f":
                slack = _rounding(old, new, _sizes_of_terms(old, box, before) + _sizes_of_terms(new, box, after))
                after = np.where(np.abs(after - before) <= slack, before, after)
            if check:
                check.add(box, before, after, slack)
            tally.add(before, after, partial(_place_in, box))
    delta = tally.delta(old.count)
    if check:
        has_moved = bool(delta.changed or delta.moved_l2)
        delta = replace(delta, rounding=not has_moved or check.holds(delta.old_l2, delta.moved_l2))
    if delta.max_values and any(each.is_dequantized or each.is_computed for each in (old, new)):
        delta = replace(delta, max_values=[float(f"{v:.7g}") if isinstance(v, float) else v for v in delta.max_values])
    return replace(delta, dequantized=True) if old.is_dequantized or new.is_dequantized else delta


def _sizes_of_terms(values: Values, box: Box, read: Array) -> Array:
    terms = values.terms().read(box).ravel() if values.is_computed else read
    return np.abs(terms.astype(np.float64))


def _rounding(old: Values, new: Values, sizes: Array) -> Array:
    """How far apart two tools may come in working out these values."""
    kinds = ["float32" if each.is_dequantized else each.dtype for each in (old, new)]
    step, smallest = min(PRECISIONS.get(kind, PRECISIONS["float32"]) for kind in kinds)
    allowed: Array = np.nan_to_num(_ROUNDINGS * step * sizes + smallest, nan=0, posinf=0)
    return allowed


def _place_in(box: Box, flat_index: int) -> list[int]:
    return [span[at] for span, at in zip(box, position(flat_index, tuple(map(len, box))), strict=True)]


def _tally_stored(tally: _Tally, old: Stored, new: Stored, same_bytes: int, check: RoundingCheck | None) -> None:
    """In the order of the files, which is quickest."""
    width = dtypes.facts(old.dtype).width
    skipped = same_bytes // width // STEP
    new_pieces: Iterator[Array] = pieces(new.tensor)
    if skipped:
        new_pieces = (read_range(new.tensor, start, STEP) for start in itertools.count(skipped * STEP, STEP))
    for index, piece in enumerate(pieces(old.tensor)):
        if index < skipped:
            tally.add_unchanged(piece)
        else:
            new_piece = next(new_pieces)
            if check:
                check.add(None, piece, new_piece)
            tally.add(piece, new_piece, lambda at: position(index * STEP + at, old.shape))  # noqa: B023
            progress.advance(piece.size * width)
