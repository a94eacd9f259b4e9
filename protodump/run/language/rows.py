"""Measure and rearrange values that have a row for each token."""

import math
from typing import NamedTuple

import numpy as np

from protodump.model.widening import Array
from protodump.run.likeness import ALIKE, norms_of

_COLUMNS_TRIED = 128


class Partner(NamedTuple):
    name: str  # of the other model's value
    error: float
    worst: float  # the error of one token
    largest: float  # and the change of one value
    is_interleaved: bool = False


def sizes_of(rows: Array) -> Array:
    return norms_of(rows) / math.sqrt(rows.shape[1])


def not_tiny(sizes: Array) -> Array:
    """A token that attention only parks on has values near zero, whose relative error says nothing."""
    return np.asarray(np.maximum(sizes, np.median(sizes) + 1e-30))


def token_errors(wanted: Array, rows: Array) -> Array:
    """Each token counts alike, though the first one's values may be a thousand times the others'."""
    errors = sizes_of(rows - wanted) / not_tiny(sizes_of(wanted))
    return np.asarray(np.nan_to_num(errors, nan=math.inf, posinf=math.inf))


def measured(name: str, wanted: Array, rows: Array) -> Partner:
    errors = token_errors(wanted, rows)
    return Partner(name, root_mean_square(errors), float(errors.max()), float(np.abs(rows - wanted).max()))


def root_mean_square(errors: Array) -> float:
    return math.sqrt(np.mean(np.square(np.nan_to_num(errors, posinf=math.inf), dtype=np.float64)))


def is_rearranged(wanted: Array, rows: Array, allowed: float) -> bool:
    """Whether a sample of its columns is found among the wanted ones, and not in their own places."""
    picked = np.arange(0, rows.shape[1], max(1, rows.shape[1] // _COLUMNS_TRIED))
    scale = 1 / np.maximum(norms_of(wanted), 1e-30)[:, None].astype(np.float64)
    columns, others = (rows[:, picked] * scale).T, (wanted * scale).T
    distances = (columns**2).sum(1)[:, None] + (others**2).sum(1) - 2 * columns @ others.T
    least, in_place = distances.min(1).sum(), distances[np.arange(len(picked)), picked].sum()
    usual = (others**2).sum() * len(picked) / rows.shape[1]
    return bool(least <= min(allowed, ALIKE) ** 2 * max(usual, (columns**2).sum()) and in_place > 4 * least)


def in_halves(rows: Array, head: int, rotated: int) -> Array:
    """llama.cpp's usual rope turns neighbours, and that of transformers turns a head's first half with its second."""
    return rows[:, _interleaving(rows.shape[1], head, rotated)]


def interleaved(rows: Array, head: int, rotated: int) -> Array:
    return rows[:, np.argsort(_interleaving(rows.shape[1], head, rotated))]


def _interleaving(width: int, head: int, rotated: int) -> Array:
    if not 0 < rotated <= head or width % head:
        return np.arange(width)
    within = np.concatenate([np.arange(0, rotated, 2), np.arange(1, rotated, 2), np.arange(rotated, head)])
    return np.asarray((np.arange(0, width, head)[:, None] + within).ravel())
