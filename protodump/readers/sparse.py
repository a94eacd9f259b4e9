"""A sparse tensor's data is that of the dense one which it stands for."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from protodump.model import dtypes
from protodump.model.blob import CHUNK, Blob, MemoryBlob
from protodump.model.tensor import Tensor, pack_strings
from protodump.readers import decoding
from protodump.sources.streams import Scratch

if TYPE_CHECKING:
    from protodump.model.widening import Array


def densified(values: Tensor, indices: Tensor, shape: tuple[int, ...], scratch: Scratch, adds_up: bool = False) -> Blob:
    """`indices` has a flat place for each value, or a row of places.

    With `adds_up`, PyTorch's rules hold: values in one place are summed, and a value may span the last axes.
    """
    import numpy as np

    count = math.prod(shape) if min(shape, default=0) >= 0 else 0
    places = _flat_places(values, indices, shape, count) if adds_up or len(values.shape) == 1 else None
    number_type = _number_type(values.dtype) if adds_up else None
    has_repeats = places is not None and len(np.unique(places)) < len(places)
    if places is None or (has_repeats and number_type is None):
        # It stands for no dense tensor, so all that is stored is compared as bytes.
        stored = [part.data.whole() if part.data else b"" for part in (values, indices)]
        return MemoryBlob(pack_strings([f"{values.type} {indices.type}".encode(), *stored]))
    assert values.data is not None
    width, order = dtypes.facts(values.dtype).width, np.argsort(places, kind="stable")
    filled, elements = places[order], np.frombuffer(values.data.whole(), f"V{width}")[order]
    if has_repeats:
        filled, sums = _summed(filled, elements.view(number_type))
        elements = sums.view(f"V{width}")

    def produce() -> Iterator[bytes]:
        for start in range(0, count, CHUNK):
            piece = np.zeros(min(CHUNK, count - start), f"V{width}")
            low, high = np.searchsorted(filled, (start, start + CHUNK))
            piece[filled[low:high] - start] = elements[low:high]
            yield piece.tobytes()

    return decoding.Streamed(produce, lambda: count * width, scratch)


def _flat_places(values: Tensor, indices: Tensor, shape: tuple[int, ...], count: int) -> "Array | None":
    """Of each element of the values. None if they do not fit the shape."""
    import numpy as np

    from protodump.analysis.values.arrays import read_range

    if not (values.is_numeric() and indices.is_numeric() and indices.dtype == "int64"):
        return None
    places, row = read_range(indices, 0, indices.count), values.shape[1:]
    indexed = shape[: len(shape) - len(row)]
    if indices.shape == (values.shape[0], len(indexed)) and indexed + row == shape and indexed and count:
        places = places.reshape(indices.shape)
        if not ((places >= 0) & (places < indexed)).all():
            return None
        starts = np.ravel_multi_index(tuple(places.T), indexed) * math.prod(row)
        return np.add.outer(starts, np.arange(math.prod(row) if values.count else 0)).ravel()
    if row or indices.shape != values.shape or ((places < 0) | (places >= count)).any():
        return None
    return places


def _number_type(dtype: str) -> Any:
    """NumPy's type for it, if PyTorch can add such values."""
    facts = dtypes.facts(dtype)
    if dtype == "bfloat16":
        import ml_dtypes

        return ml_dtypes.bfloat16
    if facts.kind == "complex":
        return f"<c{facts.width}"
    return f"<{facts.struct_code}" if facts.struct_code else None


def _summed(places: "Array", numbers: "Array") -> "tuple[Array, Array]":
    """In their own type and in their stored order, so that they round as PyTorch's do. `places` is sorted."""
    import numpy as np

    is_first = np.concatenate([[True], places[1:] != places[:-1]])
    sums = numbers[is_first]
    with np.errstate(all="ignore"):
        np.add.at(sums, np.cumsum(is_first)[~is_first] - 1, numbers[~is_first])
    return places[is_first], sums
