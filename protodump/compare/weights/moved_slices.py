"""Recognise the rows and columns of a weight wherever they now lie. Importing this module imports NumPy."""

import numpy as np

from protodump.analysis.values.views import Values, boxes_for
from protodump.model.widening import Array

_ODD = np.uint64(0x9E3779B97F4A7C15)


def _mixed(bits: Array) -> Array:
    bits = (bits ^ bits >> np.uint64(31)) * _ODD
    mixed: Array = (bits ^ bits >> np.uint64(29)) * _ODD
    return mixed


def slice_keys(values: Values, axis: int, is_ordered: bool = True) -> Array:
    """For each place of an axis, a number that is equal for equal values. `is_ordered` minds their places."""
    keys, shape = np.zeros(values.shape[axis], np.uint64), values.shape
    others = tuple(at for at in range(len(shape)) if at != axis)
    for box in boxes_for(values):
        bits = _mixed(np.ascontiguousarray(values.read(box).real, np.float64).view(np.uint64))
        if is_ordered:
            for at in others:
                places = np.arange(box[at].start, box[at].stop, dtype=np.uint64)
                bits = _mixed(bits + places.reshape(-1, *[1] * (len(shape) - at - 1)))
        keys[box[axis].start : box[axis].stop] += bits.sum(others, np.uint64)
    return keys


def stretches_of(places: Array) -> list[list[int]]:
    """Sorted places as a start and a stop for each run."""
    runs = np.split(places, np.flatnonzero(np.diff(places) != 1) + 1) if len(places) else []
    return [[int(run[0]), int(run[-1]) + 1] for run in runs]
