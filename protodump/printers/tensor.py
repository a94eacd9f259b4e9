"""One tensor: its statistics, values and histogram, or a .npy file."""

import io
import itertools
from collections.abc import Iterator

import numpy as np

from protodump.analysis.arrays import pieces
from protodump.analysis.statistics import histogram, statistics
from protodump.base.errors import ProtodumpError
from protodump.model import dtypes
from protodump.model.tensor import Tensor
from protodump.model.text import count_of, escape, quote, shortest, size_text, value_text
from protodump.model.widening import widen
from protodump.printers.tables import table, wrapped

_SHOWN, _BINS, _BAR = 48, 10, 40


def tensor_lines(tensor: Tensor, width: int, full: bool) -> Iterator[str]:
    size = f", {size_text(tensor.nominal_bytes)}" if tensor.nominal_bytes else ""
    digest = tensor.digest() if tensor.data else ""
    yield (escape(f"{tensor.name or '(unnamed)'}: {tensor.type}, {count_of(tensor.count, 'value')}{size}") + "\n")
    if tensor.data is None:
        yield "It is stored with no data.\n"
        return
    yield f"digest {digest}\n"
    if tensor.dtype == "string":
        yield from _values(map(quote, tensor.strings()), tensor.count, width, full)
    elif tensor.coding and tensor.count:
        yield "These are the real values that it stands for.\n"
        yield from _numbers(tensor.real, width, full)
    elif not tensor.is_numeric():
        yield f"Its {count_of(tensor.data.size, 'byte')} do not decode as that type: {tensor.data.head(32).hex()}\n"
    elif tensor.count:
        yield from _numbers(tensor, width, full)


def _values(texts: Iterator[str], count: int, width: int, full: bool) -> Iterator[str]:
    yield "\nValues\n" if full or count <= _SHOWN else f"\nThe first {_SHOWN} values; --full prints all\n"
    while batch := list(itertools.islice(texts, 4096 if full else _SHOWN)):
        yield from wrapped(batch, width, "  ")
        if not full:
            break


def _numbers(tensor: Tensor, width: int, full: bool) -> Iterator[str]:
    found = statistics(tensor)
    figures = {"min": found.minimum, "max": found.maximum, "mean": found.mean, "std": found.deviation}
    counts = {"zeros": found.zeros, "NaN": found.nans, "Inf": found.infinities}
    parts = [f"{name} {figure:.6g}" for name, figure in figures.items() if figure is not None]
    yield from wrapped(parts + [f"{name} {count:,}" for name, count in counts.items()], width, "")
    narrow = tensor.dtype != "float64"
    numbers = (number for piece in pieces(tensor) for number in piece.tolist())
    texts = (value_text(shortest(each) if narrow and isinstance(each, float) else each) for each in numbers)
    yield from _values(texts, tensor.count, width, full)
    low, high = found.minimum, found.maximum
    if low is not None and high is not None and low < high:
        heights, step = histogram(tensor, low, high, _BINS), high / _BINS - low / _BINS
        edges = [low + at * step for at in range(_BINS)] + [high]
        labels = [f"{0 if abs(edge) < step * 1e-9 else edge:.4g}" for edge in edges]
        yield "\nHistogram\n"
        rows = [
            [labels[at], "to", labels[at + 1], f"{height:,}", "█" * -(-height * _BAR // max(heights))]
            for at, height in enumerate(heights)
        ]
        yield from table(rows, "><>><")


def npy_pieces(tensor: Tensor) -> Iterator[bytes]:
    """Types that NumPy lacks are widened without loss, since a .npy file could not name them."""
    header, tensor = io.BytesIO(), tensor.real
    if tensor.dtype == "string" and tensor.data is not None:
        strings = list(tensor.strings())
        if len(strings) == tensor.count:
            np.save(header, np.array(strings, dtype=bytes).reshape(tensor.shape))
            yield header.getvalue()
            return
    if not tensor.is_numeric() or not dtypes.facts(tensor.dtype).width:
        raise ProtodumpError(f"{tensor.name!r} has no data that decodes as {tensor.type}, so there is no array to save")
    layout = {"descr": widen(b"", tensor.dtype).dtype.str, "fortran_order": False, "shape": tensor.shape}
    np.lib.format.write_array_header_1_0(header, layout)
    yield header.getvalue()
    yield from (piece.tobytes() for piece in pieces(tensor))
