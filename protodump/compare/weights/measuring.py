"""How far a tensor's values moved, in bounded memory. Importing this module imports NumPy."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from protodump.analysis.values.arrays import STEP, position
from protodump.analysis.values.views import Box, Stored, Values, boxes_for, rows
from protodump.base.cores import on_all_cores
from protodump.base.progress import progress
from protodump.compare.deltas import NumbersMoved
from protodump.compare.weights.portion import Portion
from protodump.compare.weights.rounding_check import RoundingCheck
from protodump.compare.weights.tally import Tally
from protodump.compare.weights.tolerance import Tolerance
from protodump.model import dtypes
from protodump.model.widening import Array, widen, without_float16

# A portion's arrays still fit in the processor's cache, and take so long that threads seldom wait for each other.
_PARTS_IN_A_PORTION = 8
# The step from one to the next number, and the size below which a processor may give zero or lose digits.
PRECISIONS = {
    "float64": (2.0**-52, 2.0**-1022),
    "float32": (2.0**-23, 2.0**-126),
    "float16": (2.0**-10, 2.0**-23),
    "bfloat16": (2.0**-7, 2.0**-126),
}
_ROUNDINGS = 2  # a fold takes about five operations, each off by half a step; both sides' sizes count
_FEWEST_BITS = 4

Locate = Callable[[int, int], list[int]]  # from the number of a portion, and a place in it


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
    tally = Tally(tolerance)
    if isinstance(old, Stored) and isinstance(new, Stored) and not is_rounded:
        locate = _tally_stored(tally, old, new, same_bytes if old.dtype == new.dtype else 0, check)
    else:
        locate = _tally_boxes(tally, old, new.reshaped(old.shape), is_rounded, check)
    delta = tally.delta(old.count, locate)
    if check:
        has_moved = bool(delta.changed or delta.moved_l2)
        delta = replace(delta, rounding=not has_moved or check.holds(delta.old_l2, delta.moved_l2))
    if delta.max_values and any(each.is_dequantized or each.is_computed for each in (old, new)):
        delta = replace(delta, max_values=[float(f"{v:.7g}") if isinstance(v, float) else v for v in delta.max_values])
    return replace(delta, dequantized=True) if old.is_dequantized or new.is_dequantized else delta


def _tally_stored(tally: Tally, old: Stored, new: Stored, same_bytes: int, check: RoundingCheck | None) -> Locate:
    """The files are read in their order, which is quickest."""
    old_data, new_data, count = old.tensor.data, new.tensor.data, _PARTS_IN_A_PORTION * STEP
    assert old_data is not None and new_data is not None
    old_size, new_size = (count * dtypes.facts(values.dtype).width for values in (old, new))
    skipped = same_bytes // old_size
    new_chunks: Iterator[bytes] = new_data.chunks(new_size)
    if skipped:
        rest = new_data.chunks_between(skipped * new_size, new_data.size, new_size)
        new_chunks = itertools.chain(itertools.repeat(b"", skipped), rest)

    @np.errstate(all="ignore")
    def add(number: int, chunks: tuple[bytes, bytes]) -> None:
        before = widen(chunks[0], old.dtype)
        if number < skipped:
            tally.add_unchanged(number, before)
            return
        portion = Portion(None, before, widen(chunks[1], new.dtype), STEP)
        if check:
            check.add(portion)
        tally.add(number, portion)
        progress.advance(len(chunks[0]))

    on_all_cores(add, zip(old_data.chunks(old_size), new_chunks, strict=False))
    return lambda number, at: position(number * count + at, old.shape)


def _tally_boxes(tally: Tally, old: Values, new: Values, is_rounded: bool, check: RoundingCheck | None) -> Locate:
    part_size = math.prod(map(len, next(boxes_for(old, new), [])))
    reads_tiles = old.reads_across_rows or new.reads_across_rows
    boxes = list(boxes_for(old, new) if reads_tiles else rows(old.shape, _PARTS_IN_A_PORTION * part_size))
    # Progress is counted in the old side's bytes. A type that is stored in blocks has no width of its own.
    bits = dtypes.facts(old.dtype).bits or _FEWEST_BITS

    @np.errstate(all="ignore")
    def add(number: int, box: Box) -> None:
        before, after = old.read(box).ravel(), new.read(box).ravel()
        slack = None
        if is_rounded and before.dtype.kind == "f":
            slack = _rounding(old, new, _sizes_of_terms(old, box, before), _sizes_of_terms(new, box, after))
            after = np.where(np.abs(without_float16(after) - without_float16(before)) <= slack, before, after)
        portion = Portion(box, before, after, part_size)
        if check:
            check.add(portion, slack)
        tally.add(number, portion)
        progress.advance(before.size * bits // 8)

    on_all_cores(add, boxes)
    return lambda number, at: _place_in(boxes[number], at)


def _sizes_of_terms(values: Values, box: Box, read: Array) -> Array:
    terms = without_float16(values.terms().read(box).ravel() if values.is_computed else read)
    return np.abs(terms if terms.dtype == np.float32 else terms.astype(np.float64))


def _rounding(old: Values, new: Values, old_sizes: Array, new_sizes: Array) -> Array:
    """How far apart two tools may come in working out these values."""
    kinds = ["float32" if values.is_dequantized else values.dtype for values in (old, new)]
    step, smallest = min(PRECISIONS.get(kind, PRECISIONS["float32"]) for kind in kinds)
    allowed: Array = _ROUNDINGS * step * old_sizes + _ROUNDINGS * step * new_sizes + smallest
    return allowed if math.isfinite(allowed.max(initial=0)) else np.nan_to_num(allowed, nan=0, posinf=0)


def _place_in(box: Box, flat_index: int) -> list[int]:
    return [span[at] for span, at in zip(box, position(flat_index, tuple(map(len, box))), strict=True)]
