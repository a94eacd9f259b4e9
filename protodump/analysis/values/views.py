"""A tensor's numbers, and views of them, read a box at a time. Importing this module imports NumPy."""

import copy
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from protodump.analysis.values.arrays import STEP, position, read_range
from protodump.model.blob import Blob
from protodump.model.tensor import Tensor
from protodump.model.types import Sizes
from protodump.model.widening import Array

Box = list[range]  # a span along each axis
StoredValue = tuple[Tensor, list[int]]
_TILE_COUNT = 1 << 18
# Reading this much too much is quicker than reading each row on its own.
_MOST_WASTE = 4
# This many values are read in the time that starting a read takes, so a few such rows are read whole too.
_ONE_READ, _FEW_ROWS = 2048, 512


class Rounding(NamedTuple):
    """What the storage of a quantized weight explains."""

    steps: "Values | None" = None  # of a quantizer that rounds to the nearest level: at each value, that to the next
    band: float = 0.0  # of one that searches: the most relative error that it was measured to make
    clips: bool = False  # the levels at one end stop a step short of the largest value
    is_repeatable: bool = False  # its dtype has one quantizer, which so explains no difference between two of its own


class Values:
    shape: Sizes
    dtype: str  # of the numbers that they were stored as
    is_dequantized = False
    is_computed = False  # by arithmetic, which another tool may have rounded otherwise
    reads_across_rows = False  # a row of it lies all over the file, so square tiles read best

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    def read(self, box: Box) -> Array:
        """May raise Unreadable."""
        raise NotImplementedError

    def locate(self, index: list[int]) -> StoredValue:
        """Where one of its values is stored."""
        raise NotImplementedError

    def terms(self) -> "Values":
        """Values whose size bounds the rounding in these. A sum can be far smaller than its terms."""
        return self

    def rounding(self) -> Rounding | None:
        """None if they are not quantized, or if nothing is known of how. May raise Unreadable."""
        return None

    def parts(self) -> Sequence["Values"]:
        """The values that it is a form of."""
        return ()

    def with_parts(self, parts: Sequence["Values"]) -> "Values":
        """The same form of other values, which have the same shapes."""
        return self

    def whole(self) -> Array:
        return self.read(whole_box(self.shape))

    def read_flat(self, start: int, stop: int) -> Array:
        """Between two places in row-major order. There must be a value between them."""
        parts = [self.read(box).ravel() for box in _boxes_between(self.shape, start, stop)]
        return np.concatenate(parts) if len(parts) > 1 else parts[0]

    def as_float32(self) -> Blob:
        """As a tensor's data, which is worked out as it is read."""
        return _AsFloat32(self)

    def reshaped(self, shape: Sizes) -> "Values":
        return self if shape == self.shape else Reshaped(self, shape)

    def squeezed(self) -> "Values":
        return self.reshaped(tuple(size for size in self.shape if size != 1))

    def transposed(self, order: Sequence[int]) -> "Values":
        if list(order) == sorted(order):
            return self
        long_axes = [axis for axis in order if self.shape[axis] != 1]
        if long_axes == sorted(long_axes):
            return self.reshaped(tuple(self.shape[axis] for axis in order))
        return Transposed(self, tuple(order))

    def cropped(self, box: Box) -> "Values":
        return self if box == whole_box(self.shape) else Cropped(self, box)


class Stored(Values):
    """Of a tensor that `is_numeric`."""

    def __init__(self, tensor: Tensor, shape: Sizes | None = None) -> None:
        self.tensor, self.shape, self.dtype = tensor, tensor.shape if shape is None else shape, tensor.dtype

    def reshaped(self, shape: Sizes) -> Values:
        return Stored(self.tensor, shape)

    def as_float32(self) -> Blob:
        return self.tensor.data if self.dtype == "float32" and self.tensor.data else super().as_float32()

    def locate(self, index: list[int]) -> StoredValue:
        return self.tensor, _moved(index, self.shape, self.tensor.shape)

    def read(self, box: Box) -> Array:
        sizes = [len(span) for span in box]
        if not box or 0 in sizes:
            return read_range(self.tensor, 0, math.prod(sizes)).reshape(sizes)
        strides = [math.prod(self.shape[axis + 1 :]) for axis in range(len(box))]
        # Axes before `axis` are walked. From it on, whole rows are read in one go and cut to size.
        axis = next(
            at
            for at, stride in enumerate(strides)
            if stride <= _MOST_WASTE * math.prod(sizes[at + 1 :]) or (stride <= _ONE_READ and sizes[at] <= _FEW_ROWS)
        )
        length, first = sizes[axis] * strides[axis], box[axis].start * strides[axis]
        starts = [first + sum(map(int.__mul__, index, strides)) for index in itertools.product(*box[:axis])]
        runs = [read_range(self.tensor, start, length) for start in starts]
        rows = (np.concatenate(runs) if len(runs) > 1 else runs[0]).reshape(*sizes[: axis + 1], *self.shape[axis + 1 :])
        return rows[(*[slice(None)] * (axis + 1), *slices(box[axis + 1 :]))]


class View(Values):
    def __init__(self, inner: Values, shape: Sizes) -> None:
        self.inner, self.shape, self.dtype = inner, shape, inner.dtype
        self.is_dequantized, self.is_computed = inner.is_dequantized, inner.is_computed
        self.reads_across_rows = inner.reads_across_rows

    def locate(self, index: list[int]) -> StoredValue:
        return self.inner.locate(index)

    def parts(self) -> Sequence[Values]:
        return (self.inner,)

    def with_parts(self, parts: Sequence[Values]) -> Values:
        view = copy.copy(self)
        (view.inner,) = parts
        return view

    def terms(self) -> Values:
        return self.with_parts([self.inner.terms()])

    def rounding(self) -> Rounding | None:
        rounding = self.inner.rounding()
        if rounding is None or rounding.steps is None:
            return rounding
        return rounding._replace(steps=self.with_parts([rounding.steps]))


class Transposed(View):
    def __init__(self, inner: Values, order: Sizes) -> None:
        super().__init__(inner, tuple(inner.shape[axis] for axis in order))
        self.order, self.reads_across_rows = order, True

    def transposed(self, order: Sequence[int]) -> Values:
        return self.inner.transposed([self.order[axis] for axis in order])

    def locate(self, index: list[int]) -> StoredValue:
        return self.inner.locate([index[self.order.index(axis)] for axis in range(len(index))])

    def read(self, box: Box) -> Array:
        return self.inner.read([box[self.order.index(axis)] for axis in range(len(box))]).transpose(self.order)


class Cropped(View):
    def __init__(self, inner: Values, box: Box) -> None:
        super().__init__(inner, tuple(map(len, box)))
        self._box = box

    def locate(self, index: list[int]) -> StoredValue:
        return self.inner.locate([span[at] for span, at in zip(self._box, index, strict=True)])

    def read(self, box: Box) -> Array:
        return self.inner.read([outer[span.start : span.stop] for outer, span in zip(self._box, box, strict=True)])


class Reshaped(View):
    def reshaped(self, shape: Sizes) -> Values:
        return self.inner.reshaped(shape)

    def locate(self, index: list[int]) -> StoredValue:
        return self.inner.locate(_moved(index, self.shape, self.inner.shape))

    def read(self, box: Box) -> Array:
        sizes = [len(span) for span in box]
        long_axes = [[size for size in each.shape if size != 1] for each in (self, self.inner)]
        if long_axes[0] == long_axes[1]:
            spans = (span for span, size in zip(box, self.shape, strict=True) if size != 1)
            return self.inner.read([range(1) if size == 1 else next(spans) for size in self.inner.shape]).reshape(sizes)
        if 0 in sizes:
            return np.zeros(sizes, np.float32)
        # Read the box's own rows whole. Of a single row, only the rows within it that are needed.
        axis = next((at for at, size in enumerate(sizes) if size != 1), len(sizes) - 1)
        first = [span.start for span in box[: axis + 1]] + [0] * (len(box) - axis - 1)
        start, rows_shape = _flat_index(first, self.shape), (sizes[axis], *self.shape[axis + 1 :])
        found = self.inner.read_flat(start, start + math.prod(rows_shape)).reshape(rows_shape)
        return found[(slice(None), *slices(box[axis + 1 :]))].reshape(sizes)


class _AsFloat32(Blob):
    def __init__(self, values: Values) -> None:
        self._values = values

    @property
    def size(self) -> int:
        return 4 * self._values.count

    @np.errstate(all="ignore")
    def read(self, offset: int, length: int) -> bytes:
        start, stop = offset // 4, min(-(-(offset + length) // 4), self._values.count)
        if stop <= start:
            return b""
        return self._values.read_flat(start, stop).astype("<f4", copy=False).tobytes()[offset % 4 :][:length]


def _boxes_between(shape: Sizes, start: int, stop: int) -> Iterator[Box]:
    """The end of one row, whole rows, and the start of another."""
    if not shape:
        yield []
        return
    row = math.prod(shape[1:])
    while start < stop:
        at, skipped = divmod(start, row)
        if skipped or stop - start < row:
            length = min(row - skipped, stop - start)
            yield from ([range(at, at + 1), *box] for box in _boxes_between(shape[1:], skipped, skipped + length))
        else:
            length = (stop - start) // row * row
            yield [range(at, at + length // row), *whole_box(shape[1:])]
        start += length


def _flat_index(index: list[int], shape: Sizes) -> int:
    return sum(at * math.prod(shape[axis + 1 :]) for axis, at in enumerate(index))


def _moved(index: list[int], shape: Sizes, other_shape: Sizes) -> list[int]:
    """The same place in row-major order."""
    return position(_flat_index(index, shape), other_shape)


def whole_box(shape: Sizes) -> Box:
    return [range(size) for size in shape]


def slices(box: Box) -> tuple[slice, ...]:
    return tuple(slice(span.start, span.stop) for span in box)


def rows(shape: Sizes, most: int = STEP) -> Iterator[Box]:
    """Boxes that cover a shape in row-major order."""
    steps = list(shape)
    for axis in range(len(shape)):
        steps[axis] = max(1, min(shape[axis], most // max(1, math.prod(shape[axis + 1 :]))))
    return _boxes(shape, steps)


def tiles(shape: Sizes, most: int = _TILE_COUNT) -> Iterator[Box]:
    """Boxes that cover a shape. They are near square, so both a tensor and its transpose read in long runs."""
    steps = list(shape)
    while math.prod(steps) > most:
        widest = steps.index(max(steps))
        steps[widest] = -(-steps[widest] // 2)
    return _boxes(shape, steps)


def boxes_for(*values: Values) -> Iterator[Box]:
    """The quickest way through values of one shape."""
    return (tiles if any(each.reads_across_rows for each in values) else rows)(values[0].shape)


def _boxes(shape: Sizes, steps: list[int]) -> Iterator[Box]:
    # itertools.product would first list every start on every axis, though a caller may want one corner.
    counts = tuple(-(-size // (step or 1)) for size, step in zip(shape, steps, strict=True))
    for number in range(math.prod(counts)):
        places = zip(position(number, counts), steps, shape, strict=True)
        yield [range(at * step, min((at + 1) * step, size)) for at, step, size in places]
