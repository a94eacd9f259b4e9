"""An ensemble of decision trees, however its op lays it out."""

from collections.abc import Hashable
from typing import NamedTuple


class Split(NamedTuple):
    feature: int
    threshold: float
    rest: Hashable  # how it compares, where it leads, and where a missing value goes


class DecisionTree(NamedTuple):
    splits: dict[int, Split]  # by the node's number
    leaves: dict[int, Hashable]

    @property
    def size(self) -> int:
        return len(self.splits) + len(self.leaves)


Forest = dict[int, DecisionTree]  # by the tree's number
