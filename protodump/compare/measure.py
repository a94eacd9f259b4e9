"""How far a tensor's values moved, in bounded memory. Importing this module imports NumPy."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from protodump.base.progress import progress
from protodump.compare.real_values import RealValues, boxes
from protodump.model import dtypes
from protodump.model.arrays import STEP, Array, pieces, position, read_range
from protodump.model.dialect import Quantization
from protodump.model.tensor import Tensor

Tolerance = tuple[float, float] | None
Delta = dict[str, Any]

# Unrelated tensors of one scale differ by about 1.4; a cast or quantized one by far less than this.
_UNRELATED = 0.5
_MAX_TRANSPOSED_RANK = 5
_CORNER = 64


class _Tally:
    def __init__(self, tolerance: Tolerance) -> None:
        self._tolerance = tolerance
        self.changed = self._new_nans = self._new_infinities = 0
        self._old_norm = self._moved_norm = 0.0
        self._worst = -1.0
        self._largest: Delta = {"max_abs": 0.0}

    def add_unchanged(self, values: Array) -> None:
        # Five times as fast as in float64, and right to the digits shown unless it leaves the range.
        squares = float(values @ values) if values.dtype == np.float32 else 0.0
        if not 1e-20 < squares < math.inf:
            wide = (np.abs(values) if values.dtype.kind == "c" else values).astype(np.float64)
            self._old_norm = math.hypot(self._old_norm, _norm(wide))
        else:
            self._old_norm = math.hypot(self._old_norm, math.sqrt(squares))

    def add(self, old: Array, new: Array, locate: Callable[[int], list[int]]) -> None:
        if old.dtype == new.dtype:
            word = f"u{old.itemsize}" if old.itemsize <= 8 else f"V{old.itemsize}"
            differs = old.view(word) != new.view(word)
        else:
            differs = (old != new) & ((old == old) | (new == new))
        if not differs.any():
            self.add_unchanged(old)
            return
        size, distance = _size_and_distance(old, new)
        self._old_norm = math.hypot(self._old_norm, _norm(size))
        self._moved_norm = math.hypot(self._moved_norm, _norm(distance))
        ranks, at = distance, int(distance.argmax())
        if not math.isfinite(distance[at]):
            self._new_nans += int((np.isnan(new) & ~np.isnan(old)).sum())
            self._new_infinities += int((np.isinf(new) & (new != old)).sum())
            distance[~differs | (np.isnan(old) & np.isnan(new))] = 0
            ranks = np.nan_to_num(distance, nan=math.inf, posinf=math.inf)
            size, at = np.nan_to_num(size, nan=0, posinf=0), int(ranks.argmax())
        if self._tolerance is not None:
            differs &= ~((ranks <= self._tolerance[0] + self._tolerance[1] * size) & (ranks < math.inf))
        self.changed += int(np.count_nonzero(differs))
        if not differs[at]:
            at = int(np.where(differs, ranks, -1).argmax())
        if differs[at] and ranks[at] > self._worst:
            self._worst = float(ranks[at])
            values = [_number(old[at]), _number(new[at])]
            self._largest = {"max_abs": float(distance[at]), "max_at": locate(at), "max_values": values}

    def delta(self, total: int) -> Delta:
        moved, size = self._moved_norm, self._old_norm
        relative = moved / size if size else math.inf if moved else 0.0
        flags = {"new_nan": self._new_nans, "new_inf": self._new_infinities}
        found = {"changed": self.changed, "total": total, **self._largest, "relative_l2": relative}
        return found | {"old_l2": size, "moved_l2": moved} | {key: count for key, count in flags.items() if count}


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


def _norm(values: Array) -> float:
    """Of the finite values, even where their squares would overflow or vanish."""
    squares = float(values @ values)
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
    old: Tensor,
    new: Tensor,
    quantizations: tuple[Quantization | None, Quantization | None],
    tolerance: Tolerance,
    same_bytes: int = 0,
) -> Delta:
    """For two numeric tensors of as many values, of which the first `same_bytes` are known to agree."""
    ours, theirs = RealValues(old, quantizations[0]), RealValues(new, quantizations[1])
    dequantized = bool(ours.quantization or theirs.quantization)
    converted = dequantized or old.dtype != new.dtype
    if not converted and (order := _exact_transposition(ours, theirs)):
        return {"changed": 0, "total": old.count, "max_abs": 0.0, "relative_l2": 0.0, "transposed": list(order)}
    delta = _straight(ours, theirs, tolerance, 0 if converted else same_bytes)
    if converted and (old.shape != new.shape or delta["relative_l2"] > _UNRELATED):
        for order in _orders(old.shape, new.shape):
            if _transposed(ours, theirs, order, None, corner_only=True)["relative_l2"] < _UNRELATED:
                turned = _transposed(ours, theirs, order, tolerance)
                if turned["relative_l2"] < delta["relative_l2"]:
                    delta = turned | {"transposed": list(order)}
    if dequantized and "max_values" in delta:
        delta["max_values"] = [float(f"{value:.7g}") for value in delta["max_values"]]
    return delta | {"dequantized": True} if dequantized else delta


def _straight(old: RealValues, new: RealValues, tolerance: Tolerance, same_bytes: int) -> Delta:
    tally, shape = _Tally(tolerance), old.tensor.shape
    width = dtypes.facts(old.tensor.dtype).width
    skipped = same_bytes // width // STEP
    theirs: Iterator[Array] = pieces(new.tensor)
    if skipped:
        theirs = (read_range(new.tensor, start, STEP) for start in itertools.count(skipped * STEP, STEP))
    for index, ours in enumerate(pieces(old.tensor)):
        start = index * STEP
        if index < skipped:
            tally.add_unchanged(ours)
            continue
        before, after = old.of_range(ours, start), new.of_range(next(theirs), start)
        tally.add(before, after, lambda at, start=start: position(start + at, shape))  # type: ignore[misc]
        progress.advance(ours.size * width)
    return tally.delta(old.tensor.count)


def _orders(old: tuple[int, ...], new: tuple[int, ...]) -> list[tuple[int, ...]]:
    """Orders of the old axes that give the new shape and move some value."""
    if not 2 <= len(old) == len(new) <= _MAX_TRANSPOSED_RANK or 0 in old:
        return []
    found: dict[tuple[int, ...], tuple[int, ...]] = {}
    for order in itertools.permutations(range(len(old))):
        long_axes = tuple(axis for axis in order if old[axis] > 1)
        if tuple(old[axis] for axis in order) == new and list(long_axes) != sorted(long_axes):
            found.setdefault(long_axes, order)
    return list(found.values())


def _tiles(old: RealValues, new: RealValues, order: tuple[int, ...], corner_only: bool) -> Iterator[Any]:
    shape = old.tensor.shape
    back = [order.index(axis) for axis in range(len(order))]
    for box in itertools.islice(boxes(shape, _CORNER), 1) if corner_only else boxes(shape):
        yield box, old.of_box(box).ravel(), new.of_box([box[axis] for axis in order]).transpose(back).ravel()


def _exact_transposition(old: RealValues, new: RealValues) -> tuple[int, ...] | None:
    # No transposition moves the first value.
    if read_range(old.tensor, 0, 1).tobytes() != read_range(new.tensor, 0, 1).tobytes():
        return None
    for order in _orders(old.tensor.shape, new.tensor.shape):
        tiles = itertools.chain(_tiles(old, new, order, True), _tiles(old, new, order, False))
        if all(ours.tobytes() == theirs.tobytes() for _, ours, theirs in tiles):
            return order
    return None


def _transposed(
    old: RealValues, new: RealValues, order: tuple[int, ...], tolerance: Tolerance, corner_only: bool = False
) -> Delta:
    tally = _Tally(tolerance)
    for box, ours, theirs in _tiles(old, new, order, corner_only):

        def locate(at: int, box: list[range] = box) -> list[int]:
            return [span[index] for span, index in zip(box, position(at, tuple(map(len, box))), strict=True)]

        tally.add(ours, theirs, locate)
    return tally.delta(old.tensor.count)
