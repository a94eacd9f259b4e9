"""Find the part of a resized weight that was kept. Importing this module imports NumPy.

    old rows: a b c d e        c and d were removed. The rest is compared.
    new rows: a b e

Rows are known by their values. Where none is found again, the first are taken to be the kept ones.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from protodump.analysis.values.derived_views import Taken
from protodump.analysis.values.views import Values, boxes_for, whole_box
from protodump.compare.deltas import Resized
from protodump.compare.weights.moved_slices import slice_keys, stretches_of
from protodump.model.widening import Array

_PROBES = 4


class Kept(NamedTuple):
    old: Values
    new: Values
    delta: Resized


def kept_part(old: Values, new: Values) -> Kept:
    """For two of one rank, each with some values."""
    axes = [axis for axis, sizes in enumerate(zip(old.shape, new.shape, strict=True)) if sizes[0] != sizes[1]]
    sides, gone = [old, new], list[list[list[int]]]([[], []])
    for axis in axes:
        larger = int(new.shape[axis] > old.shape[axis])
        small, large = (old, new) if larger else (new, old)
        found = _by_slices(small, large, axis) if len(axes) == 1 else _by_single_values(small, large, axis)
        places = _in_order(found, small.shape[axis], large.shape[axis])
        gone[larger] += [[axis, *each] for each in stretches_of(np.setdiff1d(np.arange(large.shape[axis]), places))]
        sides[larger] = Taken(sides[larger], axis, places)
    return Kept(sides[0], sides[1], Resized(removed=gone[0], added=gone[1]))


def _by_slices(small: Values, large: Values, axis: int) -> dict[int, int]:
    """Places of the smaller, and where the larger has the same values."""
    small_keys, large_keys = (slice_keys(each, axis).tolist() for each in (small, large))
    counts = Counter(large_keys)
    where = {key: at for at, key in enumerate(large_keys) if counts[key] == 1}
    return {at: where[key] for at, key in enumerate(small_keys) if key in where}


def _by_single_values(small: Values, large: Values, axis: int) -> dict[int, int]:
    """With several axes resized no whole row is left, but few floats come twice."""
    box = [span if at == axis else span[:_PROBES] for at, span in enumerate(whole_box(small.shape))]
    probes = np.moveaxis(small.read(box).real.astype(np.float64), axis, 0).reshape(small.shape[axis], -1)[
        :, : 2 * _PROBES
    ]
    wanted, inverse = np.unique(probes, return_inverse=True)
    hits, places = np.zeros(len(wanted), np.int64), np.zeros(len(wanted), np.int64)
    for block in boxes_for(large):
        values = large.read(block).real.astype(np.float64)
        nearest = np.searchsorted(wanted, values).clip(max=len(wanted) - 1)
        matches = np.nonzero(wanted[nearest] == values)
        np.add.at(hits, nearest[matches], 1)
        places[nearest[matches]] = matches[axis] + block[axis].start
    votes = [Counter(places[row[hits[row] == 1]].tolist()) for row in inverse.reshape(probes.shape)]
    return {at: each.most_common(1)[0][0] for at, each in enumerate(votes) if each}


def _in_order(found: dict[int, int], count: int, room: int) -> Array:
    """A rising place for each. One that was not found stays beside the last that was."""
    shifts, shift = np.zeros(count, np.int64), 0
    candidates = [(at, place - at) for at, place in sorted(found.items()) if 0 <= place - at <= room - count]
    for number, (at, own) in enumerate(candidates):
        # A row that alone lies far ahead is a stray.
        is_stray = number + 1 < len(candidates) and shift <= candidates[number + 1][1] < own
        if own > shift and not is_stray:
            shifts[at] = shift = own
    return np.arange(count) + np.maximum.accumulate(shifts)
