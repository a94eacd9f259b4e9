"""How a tensor's values differ. Each sort is a type, and also the dict that the API and the JSON report give."""

import math
from dataclasses import dataclass
from enum import auto
from typing import Any

from protodump.base.words import Word


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Delta(dict[str, Any]):
    """A field that is None is no key."""

    def __post_init__(self) -> None:
        self.update({name: value for name, value in vars(self).items() if value is not None})


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NumbersMoved(Delta):
    changed: int
    total: int
    max_abs: float = 0.0
    max_at: list[int] | None = None
    max_values: list[Any] | None = None
    relative_l2: float
    old_l2: float
    new_l2: float
    moved_l2: float
    new_nan: int | None = None
    new_inf: int | None = None
    transposed: list[int] | None = None  # the order in which the new weight has the old one's axes
    dequantized: bool | None = None
    rounding: bool | None = None  # whether it moved no further than its storage explains


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OnlyTransposed(Delta):
    """Every value is as it was, bit by bit."""

    changed: int = 0
    total: int
    max_abs: float = 0.0
    relative_l2: float = 0.0
    transposed: list[int]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AlsoTransposed(Delta):
    """For a change of shape, where another change says how the values moved."""

    transposed: list[int]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StringsChanged(Delta):
    changed: int
    total: int
    first_at: int


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Resized(Delta):
    """For a change of shape. Each stretch is an axis, a start and a stop."""

    removed: list[list[int]]  # in the old weight's places
    added: list[list[int]]  # in the new one's


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TreesChanged(Delta):
    """Each pair is the old count and the new. The others are of the trees that both have."""

    trees: list[int]
    nodes: list[int]
    features: list[int]
    regrown_trees: int  # with other nodes, or other features to split on
    moved_thresholds: int  # in the rest
    changed_leaves: int
    first_tree: int | None = None
    first_node: int | None = None
    first_feature: int | None = None
    first_thresholds: list[float] | None = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ItemsChanged(Delta):
    """Of a long list. Words, such as a vocabulary's, are known by themselves, and numbers by their places."""

    lengths: list[int]
    changed: int  # numbers that differ, or words that are now at another place
    first_at: int | None = None
    added_items: list[str] | None = None
    removed_items: list[str] | None = None
    changed_items: list[list[Any]] | None = None  # tokens, each with its old and its new id, score or type


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LinesChanged(Delta):
    lines: list[str]  # of a unified diff


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class KeysDiffer(Delta):
    """Of a setting that two formats keep under keys of their own."""

    names: list[str]  # the old key and the new
    omitted: str | None = None  # the key that its file lacks; the value is then the one that is taken in its place


class Happening(Word):
    ROUNDING = auto()
    NARROWED = auto()
    TRANSPOSED = auto()
    ZEROED = auto()
    PERMUTED = auto()
    SCALED = auto()
    TRADED = auto()
    COPIED = auto()
    TIED = auto()
    LOW_RANK = "low rank"
    UNRELATED = auto()
    MISCONVERTED = auto()
    MISMERGED = auto()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Explanation(Delta):
    """What happened to a weight."""

    cause: Happening
    dtype: str | None = None  # that it was rounded to
    axis: int | None = None  # along which it was zeroed or permuted
    stretches: list[list[int]] | None = None  # that were zeroed: a start and a stop each
    everywhere: bool | None = None  # it is all zeros
    factor: float | None = None
    rank: int | None = None
    other: str | None = None  # the weight that it traded with, is a copy of, or is tied to
    how: str | None = None  # it was misconverted, or an adapter was merged into it


Measured = NumbersMoved | OnlyTransposed


def relative_to(size: float, moved: float) -> float:
    if size:
        return moved / size
    return math.inf if moved else 0.0


def is_only_transposed(delta: Delta | None) -> bool:
    return isinstance(delta, Measured) and delta.transposed is not None and not delta.changed


def is_dequantized(delta: Delta | None) -> bool:
    return isinstance(delta, NumbersMoved) and bool(delta.dequantized)


def is_rounding(delta: Delta | None) -> bool:
    return isinstance(delta, NumbersMoved) and bool(delta.rounding)
