"""One tensor: its statistics, values and histogram, or a .npy file."""

import io
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.weight import Weight
from protodump.analysis.values.arrays import pieces
from protodump.analysis.values.statistics import Statistics, histogram, statistics
from protodump.base.errors import ProtodumpError
from protodump.model import dtypes
from protodump.model.tensor import Tensor
from protodump.model.text import count_of, decode, escape, first_few, quote, shortest, size_text, value_text
from protodump.model.widening import widen
from protodump.printers.tables import table, wrapped
from protodump.printers.tensor_list import brief_data

_SHOWN, _BINS, _BAR = 48, 10, 40


def real_tensor_of(weight: Weight) -> Tensor | None:
    """What a quantized weight stands for."""
    if not (weight.tensor.count and (weight.tensor.coding or weight.quantizations) and weight.has_numbers()):
        return None
    return Tensor(weight.name, "float32", weight.real_shape, weight.real_values().as_float32())


def tensor_lines(side: Analysis, weight: Weight, width: int, full: bool) -> Iterator[str]:
    tensor, brief = weight.tensor, brief_data(side, weight)
    size = f", {size_text(tensor.nominal_bytes)}" if tensor.nominal_bytes else ""
    digest = tensor.digest() if tensor.data else ""
    yield (escape(f"{tensor.name or '(unnamed)'}: {tensor.type}, {count_of(tensor.count, 'value')}{size}") + "\n")
    users = [f"{each['name']} ({each['op']})" for each in brief["used_by"]]
    where = []
    if brief["layer"]:
        where.append(f"in layer {brief['layer']}")
    if users:
        where.append(f"used by {first_few(users, 1)}")
    yield from wrapped(where, width, "")
    if tensor.data is None:
        yield "It is stored with no data.\n"
        return
    yield f"digest {digest}\n"
    if tensor.dtype == "string":
        yield from _values(map(quote, tensor.strings()), tensor.count, width, full)
    elif real := real_tensor_of(weight):
        yield from _quantized(weight, real, width, full)
    elif not tensor.is_numeric():
        yield f"Its {count_of(tensor.data.size, 'byte')} do not decode as that type: {tensor.data.head(32).hex()}\n"
    elif tensor.count:
        found = statistics(tensor)
        yield from wrapped(_figures(found), width, "")
        yield from _values(map(value_text, _numbers(tensor)), tensor.count, width, full)
        yield from _histogram(tensor, found)


def _quantized(weight: Weight, real: Tensor, width: int, full: bool) -> Iterator[str]:
    stored, found = weight.tensor, statistics(real)
    texts: Iterator[str] = (f"{each:.6g}" for each in _numbers(real))
    by = [each.name for own in weight.quantizations[:1] for each in own.tensors if each.name]
    means = f" by {' and '.join(by)}" if by else ""
    yield escape(f"It stands for the real values {real.type}{means}.") + "\n"
    if stored.is_numeric() and stored.count == real.count:
        yield from wrapped(_figures(statistics(stored), "stored: "), width, "")
        texts = (f"{value_text(each)} → {text}" for each, text in zip(_numbers(stored), texts, strict=True))
    yield from wrapped(_figures(found, "real: "), width, "")
    yield from _values(texts, real.count, width, full)
    yield from _histogram(real, found)


def tensor_data(side: Analysis, weight: Weight, full: bool) -> dict[str, Any]:
    tensor, real = weight.tensor, real_tensor_of(weight)
    data = brief_data(side, weight) | {"digest": tensor.digest() if tensor.data else None}
    if tensor.dtype == "string":
        data["values"] = [decode(each) for each in itertools.islice(tensor.strings(), None if full else _SHOWN)]
    elif tensor.is_numeric():
        data |= _numbers_data(tensor, full)
    return data | ({"real": {"shape": real.shape} | _numbers_data(real, full)} if real else {})


def _numbers_data(tensor: Tensor, full: bool) -> dict[str, Any]:
    found, numbers = statistics(tensor), itertools.islice(_numbers(tensor), None if full else _SHOWN)
    figures = {"min": found.minimum, "max": found.maximum, "mean": found.mean, "std": found.deviation}
    counts = {"zeros": found.zeros, "nan": found.nans, "inf": found.infinities}
    values = [[each.real, each.imag] if isinstance(each, complex) else each for each in numbers]
    return {"statistics": figures | counts, "values": values}


def _values(texts: Iterator[str], count: int, width: int, full: bool) -> Iterator[str]:
    yield "\nValues\n" if full or count <= _SHOWN else f"\nThe first {_SHOWN} values; --full prints all\n"
    while batch := list(itertools.islice(texts, 4096 if full else _SHOWN)):
        yield from wrapped(batch, width, "  ")
        if not full:
            break


def _figures(found: Statistics, lead: str = "") -> list[str]:
    figures = {"min": found.minimum, "max": found.maximum, "mean": found.mean, "std": found.deviation}
    counts = {"zeros": found.zeros, "NaN": found.nans, "Inf": found.infinities}
    parts = [f"{name} {figure:.6g}" for name, figure in figures.items() if figure is not None]
    parts += [f"{name} {count:,}" for name, count in counts.items()]
    return [lead + parts[0], *parts[1:]]


def _numbers(tensor: Tensor) -> Iterator[Any]:
    is_narrow = tensor.dtype != "float64"
    for number in (number for piece in pieces(tensor) for number in piece.tolist()):
        yield shortest(number) if is_narrow and isinstance(number, float) else number


def _histogram(tensor: Tensor, found: Statistics) -> Iterator[str]:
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
