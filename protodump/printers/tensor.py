"""One tensor: its statistics, values and histogram, or a .npy file. Also the list of a model's tensors."""

import io
import itertools
from collections.abc import Iterator

from protodump.base.errors import ProtodumpError
from protodump.base.spelling import suggestion
from protodump.model import dtypes
from protodump.model.graph import Model
from protodump.model.tensor import Tensor
from protodump.model.text import count_of, escape, quote, shortest, size_text, value_text
from protodump.printers.tables import table, wrapped

_SHOWN, _BINS, _BAR = 48, 10, 40


def find_tensor(model: Model, name: str) -> Tensor:
    tensors = [tensor for _, tensor in model.tensors()]
    # A node's name or output, or a variable's name in the graph, will do as well.
    aliases = [
        (node.constant, alias) for node in model.nodes() if node.constant for alias in (node.name, *node.outputs)
    ]
    found = [each for each in tensors if each.name == name] or [each for each in tensors if each.held_by == name]
    found = found or [tensor for tensor, alias in aliases if alias == name]
    if len(found) > 1:
        model.warnings.append(f"{model.label}: {len(found)} tensors are named {name!r}; this is the first")
    if found:
        return found[0]
    if model.unread:
        raise ProtodumpError(
            f"{model.label}: {name!r} may be among what was not read: {'; '.join(model.unread.values())}"
        )
    hint = suggestion(name, [each.name for each in tensors])
    raise ProtodumpError(
        f"{model.label} has no tensor {name!r}; {hint if hint.endswith('?') else 'omit NAME for the list'}"
    )


def list_lines(model: Model) -> Iterator[str]:
    rows = [[name, str(tensor.type), size_text(tensor.nominal_bytes)] for name, tensor in model.tensors()]
    yield f"{escape(model.label)}: {count_of(len(rows), 'tensor')}\n"
    yield from table(rows, "<<>")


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
    from protodump.model.arrays import pieces
    from protodump.model.statistics import histogram, statistics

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
    import numpy as np

    from protodump.model.arrays import pieces, widen

    header = io.BytesIO()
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
