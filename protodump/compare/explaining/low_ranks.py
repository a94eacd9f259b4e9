"""Whether a matrix changed by an update of low rank, as a merged adapter is. Importing this module imports NumPy.

Its first rows give the rank: that of the directions which stand out from the rounding. The rest must lie in those too.
"""

import math

import numpy as np

from protodump.analysis.values.derived_views import rounded_to
from protodump.analysis.values.rounding import last_places
from protodump.analysis.values.views import Values, rows
from protodump.compare.changes.difference import Difference
from protodump.compare.deltas import Explanation, Happening
from protodump.compare.explaining.own_values import Case, unrelated
from protodump.model.widening import Array

_FEW_ROWS, _MANY_ROWS = 32, 160
_MOST_COLUMNS, _AT_A_TIME = 1 << 14, 1 << 19
# After so many weights of full rank in a row, a few rows must look promising; after more, none is tried.
_MISSES_TO_DOUBT, _MISSES_TO_STOP = 3, 32
_SPARE_RANKS = 4
# Arithmetic in float32 is off by several steps.
_FLOAT32_STEPS = 8
_SQUARING = 1e-13
_ABOVE_NOISE, _FAR_ABOVE_NOISE, _LEAST_EXPLAINED = 1.2, 2.5, 0.6


class LowRanks:
    def __init__(self) -> None:
        self._misses = 0
        self._sure_ranks: set[int] = set()
        self._least_ranks: dict[Difference, int] = {}

    @np.errstate(all="ignore")
    def of(self, difference: Difference, case: Case) -> Explanation | None:
        old, new = case.old.squeezed(), case.new.squeezed()
        if len(old.shape) != 2 or case.delta.dequantized or self._misses >= _MISSES_TO_STOP or unrelated(case):
            return None
        # Rounding may undo most of a small update.
        if 8 * case.delta.changed <= old.count:
            return None
        if old.shape[1] > max(old.shape[0], _MOST_COLUMNS):
            old, new = old.transposed((1, 0)), new.transposed((1, 0))
        is_promising = self._misses < _MISSES_TO_DOUBT or _Update(old, new, _FEW_ROWS).rank
        update = _Update(old, new, _MANY_ROWS) if is_promising else None
        if update and update.is_low and update.holds_throughout():
            self._misses = 0
            if update.is_sure:
                self._sure_ranks.add(update.rank)
            else:
                self._least_ranks[difference] = update.rank
            return Explanation(cause=Happening.LOW_RANK, rank=update.rank)
        self._misses += 1
        return None

    def in_hindsight(self) -> dict[Difference, Explanation]:
        """An update whose weakest directions rounding may hide is taken to have the rank that others showed."""
        highest = max(self._least_ranks.values(), default=0)
        return {
            difference: Explanation(
                cause=Happening.LOW_RANK,
                rank=min((rank for rank in self._sure_ranks if rank >= least), default=highest),
            )
            for difference, least in self._least_ranks.items()
        }


class _Update:
    """Rows and columns are scaled so that the rounding in each is about 1, which changes no rank."""

    def __init__(self, old: Values, new: Values, height: int) -> None:
        self._old, self._new, self.rank = old, new, 0
        self.is_sure = False  # or else weaker directions may lie under the rounding
        top = [range(min(height, old.shape[0])), range(old.shape[1])]
        before, after = old.read(top), new.read(top)
        moved = after.astype(np.float64) - before
        is_all_over = all(2 * np.count_nonzero(moved.any(axis)) > moved.shape[1 - axis] for axis in (0, 1))
        if not (is_all_over and np.isfinite(moved).all()):
            return
        noise = _rounding_variances(before, after)
        self._by_column = np.sqrt(noise.mean(0))
        noise /= self._by_column**2
        by_row = noise.mean(1, keepdims=True)
        # Rounding goes with the size of the values, which is quicker to find for the other rows.
        self._noise_per_size = by_row.sum() / self._sizes_of_rows(before, after).sum()
        noise /= by_row
        moved /= self._by_column
        moved /= np.sqrt(by_row)
        squares, mixtures = np.linalg.eigh(moved @ moved.T)
        edge = math.sqrt(noise.sum(0).max()) + math.sqrt(noise.sum(1).max())
        # Squaring loses what is far weaker than the strongest direction.
        are_clear = squares > max((_ABOVE_NOISE * edge) ** 2, _SQUARING * squares[-1])
        if are_clear.sum() <= min(moved.shape) - _SPARE_RANKS:
            self.rank = int(are_clear.sum())
            self.is_sure = bool((squares[are_clear] > (_FAR_ABOVE_NOISE * edge) ** 2).all())
            self._directions = np.linalg.qr(moved.T @ mixtures[:, are_clear])[0]

    @property
    def is_low(self) -> bool:
        """Many directions that fade into the rounding are how a small change of full rank looks too."""
        return 0 < self.rank <= min(self._old.shape) // (2 if self.is_sure else 4)

    def _sizes_of_rows(self, old: Array, new: Array) -> Array:
        return np.asarray((np.square(old, dtype=np.float32) + np.square(new, dtype=np.float32)) @ self._by_column**-2.0)

    def holds_throughout(self) -> bool:
        total = left = 0.0
        for box in rows(self._old.shape, max(_AT_A_TIME, self._old.shape[1])):
            old, new = self._old.read(box), self._new.read(box)
            moved = np.subtract(new, old, dtype=np.float64)
            moved /= self._by_column
            noise = self._noise_per_size * self._sizes_of_rows(old, new)
            squares, along = np.einsum("ij,ij->i", moved, moved), np.square(moved @ self._directions).sum(1)
            is_used = noise > 0
            total += float((squares / noise)[is_used].sum())
            # The subtraction is only so exact.
            left += float(((squares * (1 - _SQUARING) - along).clip(0) / noise)[is_used].sum())
        # The directions are a little off, by the rounding in the rows that gave them.
        most_left = _ABOVE_NOISE + 2 * self.rank / min(_MANY_ROWS, self._old.shape[0])
        return left <= most_left * self._old.count and left <= (1 - _LEAST_EXPLAINED) * total


def _rounding_variances(old: Array, new: Array) -> Array:
    sizes, dtypes = np.maximum(np.abs(old), np.abs(new)), {_narrowest(old), _narrowest(new)}
    steps = _FLOAT32_STEPS * last_places(sizes + np.abs(new - old).mean(), "float32")
    for dtype in dtypes - {"float32"}:
        steps = np.maximum(steps, last_places(sizes, dtype))
    # The old values were rounded too, if they were wider.
    return np.asarray(np.square(steps, dtype=np.float64) * (len(dtypes) / 12))


def _narrowest(values: Array) -> str:
    """By the values themselves, which may have been widened for saving."""
    return next((dtype for dtype in ("bfloat16", "float16") if (rounded_to(values, dtype) == values).all()), "float32")
