"""How far two models' predictions lie apart, token by token. The logits stay in their files."""

from typing import NamedTuple

import numpy as np

from protodump.base.cores import on_all_cores
from protodump.model.widening import Array
from protodump.run.values import MASKED, RunValue

_VALUES_AT_ONCE = 1 << 17


class Divergence(NamedTuple):
    """Each has one figure for each position."""

    kl: Array  # of the new prediction from the old one
    is_same_top: Array
    old_loss: Array  # the negative logarithm of the chance given to the token that follows
    new_loss: Array
    moved: Array  # the sum of squares of the logits' change
    size: Array  # and that of the old logits
    largest: Array

    @property
    def errors(self) -> Array:
        errors: Array = np.sqrt(self.moved / np.maximum(self.size, 1e-30))
        return errors


def joined(parts: list[Divergence]) -> Divergence:
    return Divergence(*map(np.concatenate, zip(*parts, strict=True)))


def divergence(old: RunValue, new: RunValue, following: list[int]) -> Divergence:
    """Rows that only one vocabulary has are padding, and are left out."""
    count, width = old.shape[0], min(old.shape[1], new.shape[1])
    step = max(1, _VALUES_AT_ONCE // width)

    parts: dict[int, Divergence] = {}

    def measure(number: int, start: int) -> None:
        stop = min(count, start + step)
        parts[number] = _of_rows(
            old.rows(start, stop)[:, :width], new.rows(start, stop)[:, :width], following[start:stop]
        )

    on_all_cores(measure, range(0, count, step))
    return joined([parts[number] for number in sorted(parts)])


@np.errstate(all="ignore")
def _of_rows(old: Array, new: Array, following: list[int]) -> Divergence:
    # Some models rule tokens out with minus infinity.
    old, new = np.maximum(old, MASKED, dtype=np.float32), np.maximum(new, MASKED, dtype=np.float32)
    rows, tops, change = np.arange(len(old)), (old.argmax(1), new.argmax(1)), new - old
    moved, size = _dot(change, change), _dot(old, old)
    largest = np.maximum(change.max(1), -change.min(1))
    old -= old[rows, tops[0], None]
    new -= new[rows, tops[1], None]
    losses = -old[rows, following], -new[rows, following]
    np.subtract(old, new, out=change)
    old_sum, new_sum = (np.exp(logits, out=logits).sum(1).astype(np.float64) for logits in (old, new))
    kl = np.maximum(_dot(old, change) / old_sum + np.log(new_sum / old_sum), 0)
    old_loss, new_loss = losses[0] + np.log(old_sum), losses[1] + np.log(new_sum)
    return Divergence(kl, tops[0] == tops[1], old_loss, new_loss, moved, size, largest)


def _dot(one: Array, other: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", one, other), np.float64)
