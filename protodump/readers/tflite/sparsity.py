"""A sparse tensor's data is that of the dense one which it stands for.

Its axes, and then those of its blocks, are stored in some order. Each is dense, or lists the places that it keeps.
"""

from functools import partial
from typing import Any, NamedTuple

from protodump.base.errors import Unreadable
from protodump.model import dtypes
from protodump.model.blob import Blob, Lazy, MemoryBlob
from protodump.model.tensor import Tensor
from protodump.readers import sparse
from protodump.readers.tflite.tables import Table
from protodump.sources.streams import Scratch

_DAMAGED = "the places of its sparse values do not fit its shape"


class _SparseAxis(NamedTuple):
    size: int  # of a dense axis
    lists: list[Tensor]  # of a sparse one: where the places of each row start, and those places


def densified(tensor: Tensor, sparsity: Table) -> Blob:
    """What it does not understand stays in `sparsity`."""
    assert tensor.data is not None
    order, blocked = sparsity.take_list("traversal_order"), sparsity.take_list("block_map")
    levels = []
    for at, table in enumerate(sparsity.take_list("dim_metadata")):
        is_sparse, size = table.values.get("format") == 1, table.values.get("dense_size", 0)
        holders = [table.take(name) or Table("") for name in ("array_segments", "array_indices") if is_sparse]
        lists = [each.take("values") for each in holders]
        levels.append(_SparseAxis(size, [each.tensor() if each else _no_places() for each in lists]))
        table.take("format" if is_sparse else "dense_size")
        for number, part in enumerate((table, *holders)):
            sparsity.unknown |= part.rest(f"dim_metadata[{at}]." + "list." * number)
    return Lazy(partial(_dense, tensor.data, tensor.dtype, tensor.shape, order, blocked, levels))


def _no_places() -> Tensor:
    return Tensor("", "int32", (0,), MemoryBlob(b""))


def _dense(
    data: Blob, dtype: str, shape: tuple[int, ...], order: list[int], blocked: list[int], levels: list[_SparseAxis]
) -> Blob:
    import numpy as np

    rank, width = len(shape), dtypes.facts(dtype).width
    is_ordered = sorted(order) == list(range(rank + len(blocked))) and len(levels) == len(order)
    if not (is_ordered and width and set(blocked) <= set(range(rank))):
        raise Unreadable(_DAMAGED)
    indices = dict(zip(order, _walked(levels, data.size // width), strict=True))
    for at, axis in enumerate(blocked):
        indices[axis] = indices[axis] * levels[order.index(rank + at)].size + indices[rank + at]
    places = np.stack([indices[axis] for axis in range(rank)], 1) if rank else np.zeros((1, 0))
    count = len(places)
    # Values narrower than a byte may end in padding.
    if not 0 <= data.size - count * width < max(1, 8 // dtypes.facts(dtype).bits):
        raise Unreadable(_DAMAGED)
    values = Tensor("", dtype, (count,), MemoryBlob(data.head(count * width)))
    listed = Tensor("", "int64", places.shape, MemoryBlob(places.astype("<i8").tobytes()))
    return sparse.densified(values, listed, shape, Scratch())


def _walked(levels: list[_SparseAxis], most: int) -> list[Any]:
    """For each level, the place of each stored value along it."""
    import numpy as np

    from protodump.analysis.values.arrays import read_range

    # Rows may be empty, and each of them then still takes an entry of a list.
    most += sum(each.count for level in levels for each in level.lists)
    found: list[Any] = []
    rows = 1
    for size, lists in levels:
        if lists:
            starts, places = (read_range(each, 0, each.count).astype(np.int64) for each in lists)
            lengths = np.diff(starts)
            if len(starts) != rows + 1 or starts[0] or starts[-1] != len(places) or (lengths < 0).any():
                raise Unreadable(_DAMAGED)
        elif size > 0 and rows * size <= most:
            lengths, places = np.full(rows, size), np.tile(np.arange(size), rows)
        else:
            raise Unreadable(_DAMAGED)
        found, rows = [*(np.repeat(each, lengths) for each in found), places], len(places)
    return found
