"""A sparse tensor's data is that of the dense one which it stands for."""

import math
from collections.abc import Iterator
from typing import Any

from protodump.model import dtypes
from protodump.model.blob import CHUNK, Blob, MemoryBlob
from protodump.model.tensor import Tensor, pack_strings
from protodump.readers import decoding
from protodump.sources.streams import Scratch


def densified(values: Tensor, indices: Tensor, shape: tuple[int, ...], scratch: Scratch) -> Blob:
    """`indices` has a flat place for each value, or a row of places."""
    import numpy as np

    from protodump.analysis.arrays import read_range

    places: Any = None
    count = math.prod(shape) if min(shape, default=0) >= 0 else 0
    if values.is_numeric() and indices.is_numeric() and indices.dtype == "int64" and len(values.shape) == 1:
        places = read_range(indices, 0, indices.count)
        if indices.shape == (values.count, len(shape)) and shape and count:
            places = places.reshape(indices.shape)
            inside = ((places >= 0) & (places < shape)).all()
            places = np.ravel_multi_index(tuple(places.T), shape) if inside else None
        elif indices.shape != values.shape or ((places < 0) | (places >= count)).any():
            places = None
    if places is None or len(np.unique(places)) < len(places):
        # It stands for no dense tensor, so all that is stored is compared as bytes.
        stored = [each.data.whole() if each.data else b"" for each in (values, indices)]
        return MemoryBlob(pack_strings([f"{values.type} {indices.type}".encode(), *stored]))
    assert values.data is not None
    width, order = dtypes.facts(values.dtype).width, np.argsort(places)
    places, elements = places[order], np.frombuffer(values.data.whole(), f"V{width}")[order]

    def produce() -> Iterator[bytes]:
        for start in range(0, count, CHUNK):
            piece = np.zeros(min(CHUNK, count - start), f"V{width}")
            low, high = np.searchsorted(places, (start, start + CHUNK))
            piece[places[low:high] - start] = elements[low:high]
            yield piece.tobytes()

    return decoding.Decoded(produce, lambda: count * width, scratch)
