"""What running both models showed, as data. The package `run` fills it, and the reports read it."""

from dataclasses import dataclass, field
from enum import auto
from typing import NamedTuple

from protodump.analysis.graph.flow import Vertex
from protodump.base.words import Word
from protodump.compare.changes.change import Change, Edit
from protodump.model.types import ValueType


class RunVerdict(Word):
    AGREE = auto()
    DIFFER = auto()
    FAILED = auto()


class Mismatch(Word):
    """A difference that has no size."""

    SHAPE = auto()
    NON_FINITE = "not finite"  # NaN or infinity, in places where the other side has none


class Error(NamedTuple):
    """How far a new value lies from an old one."""

    size: float  # what is held against the tolerance. For labels and text, it is the share that differ
    relative_l2: float
    max_abs: float
    unequal: int | None = None  # of labels or text
    total: int = 0
    mismatch: Mismatch | None = None


class ComparedOutput(NamedTuple):
    old: Vertex
    new: Vertex
    types: tuple[ValueType, ValueType]  # as they came out
    error: Error
    stand_in: Error | None = None  # if it barely varies: that of the last values before it that do
    is_joined: bool = False  # then the stand-in is a small part of it, whose error the rest drowns

    @property
    def judged_error(self) -> Error:
        return self.stand_in or self.error


class Quantizing(NamedTuple):
    """Of an activation."""

    scale: float
    old_reach: float  # the largest magnitude
    new_reach: float


@dataclass(eq=False)
class Cause:
    """A smallest region that, fed the same values on both sides, gives different ones."""

    error: Error
    types: tuple[ValueType, ValueType]
    old: list[Vertex]  # in dataflow order
    new: list[Vertex]
    layer: str = ""
    short_layer: str = ""
    quantizing: Quantizing | None = None
    changes: list[Change] = field(default_factory=list)  # of its weights, settings and wiring
    edits: list[Edit] = field(default_factory=list)  # the rewrites that it is part of


class Tried(NamedTuple):
    """An edit that is in no cause."""

    edit: Edit
    error: float | None  # of the next values after it that agree. None if it has a say in none that were judged


@dataclass
class Run:
    verdict: RunVerdict
    inputs: dict[str, ValueType] = field(default_factory=dict)
    flags: dict[str, bool] = field(default_factory=dict)  # the values of those that are one truth value
    given: list[str] = field(default_factory=list)  # those of the inputs that were not made
    outputs: list[ComparedOutput] = field(default_factory=list)
    causes: list[Cause] = field(default_factory=list)  # the worst first
    tried: list[Tried] = field(default_factory=list)
    reason: str = ""  # why it failed, or why the search for causes ended early
    is_amplified_rounding: bool = False  # the outputs lie apart, though every part agrees when fed the same values
    warnings: list[str] = field(default_factory=list)
