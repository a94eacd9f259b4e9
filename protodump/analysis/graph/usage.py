"""What a node does with a weight, in terms that hold for any framework."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple


class Purpose(Enum):
    FACTOR = auto()  # a matrix, a kernel or a scale
    SHIFT = auto()
    DIVISOR = auto()
    MEAN = auto()  # it is subtracted
    VARIANCE = auto()


class Usage(NamedTuple):
    """Of one input. The default says that nothing is known."""

    purpose: Purpose | None = None
    # Of a matrix or a kernel: the axes that run over the channels which leave the node, and which enter it.
    out_axis: int | None = None
    in_axis: int | None = None
    turn: int = 0  # a fused node applies its weights in this order
    joins_in_order: bool = False  # it holds several weights, in the order in which an unfused graph needs them
    spreads: bool = False  # it is the kernel of a transposed convolution
    is_padded: bool = False  # with channels that nothing reads

    def for_rank(self, rank: int, is_turned: bool) -> Usage:
        """With its axes counted from the start, and swapped if the node transposes the weight. A vector has none."""
        if self.out_axis is None or self.in_axis is None or rank < 2:
            return self._replace(out_axis=None, in_axis=None)
        if is_turned:
            return self._replace(out_axis=self.in_axis % rank, in_axis=self.out_axis % rank)
        return self._replace(out_axis=self.out_axis % rank, in_axis=self.in_axis % rank)


class Linear(NamedTuple):
    """A node that computes (x - mean) / sqrt(variance + epsilon) * factor / divisor + shift, or a part of that."""

    channel_axis: int | None = None  # of its output, from the end, if that is known
    epsilon: float = 0.0
    broadcasts: bool = False  # its weights line up with the last axes. Otherwise they are lists by channel
    groups: int = 1  # if its kernel lists the leaving channels of one group only
    pads: bool = False  # with zeros, which a shift of its input does not reach
