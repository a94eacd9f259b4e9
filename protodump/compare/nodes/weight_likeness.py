"""Recognise a weight that was fine-tuned, cast or quantized, from a sample of its values.

    old a = [0.30, -0.11, 0.84, ...]       new p = [-0.52, 0.07, 0.19, ...]
    old b = [-0.50, 0.08, 0.21, ...]       new q = [0.31, -0.12, 0.82, ...]

No two are equal, but a correlates with q alone, and b with p alone.
"""

import numpy as np

from protodump.base.errors import Unreadable
from protodump.model.dtypes import facts
from protodump.model.tensor import Tensor
from protodump.model.widening import Array, widen

_SAMPLE = 256
_LEAST_SAMPLE = 16
_MOST_COMPARED = 2000
# Unrelated samples of 16 values pass this about once in ten thousand tries.
_ALIKE = 0.8


def _sample(tensor: Tensor, count: int) -> Array:
    try:
        if tensor.data is not None and tensor.is_numeric():
            values = widen(tensor.data.head(count * facts(tensor.dtype).width), tensor.dtype)
            centred = np.nan_to_num(values.real.astype(np.float64), posinf=0, neginf=0)
            centred -= centred.mean()
            unit: Array = np.nan_to_num(centred / np.linalg.norm(centred))
            return unit
    except Unreadable:
        pass
    return np.zeros(count)


@np.errstate(all="ignore")
def _correlations(olds: list[Tensor], news: list[Tensor]) -> Array:
    """For tensors of one size: a row for each old one, with 0 where values cannot be had."""
    count = min(_SAMPLE, olds[0].count)
    if count < 2:
        return np.zeros((len(olds), len(news)))
    table: Array = np.stack([_sample(t.real, count) for t in olds]) @ np.stack([_sample(t.real, count) for t in news]).T
    return table


def look_alikes(olds: list[Tensor], news: list[Tensor]) -> list[tuple[int, int]]:
    """The positions of tensors that resemble each other and nothing else."""
    if olds[0].count < _LEAST_SAMPLE or max(len(olds), len(news)) > _MOST_COMPARED:
        return []
    alike = _correlations(olds, news) > _ALIKE
    sole = alike & (alike.sum(0, keepdims=True) == 1) & (alike.sum(1, keepdims=True) == 1)
    return [(int(row), int(column)) for row, column in np.argwhere(sole)]
