"""What running both models showed, as data. The package `run` fills it, and the reports read it."""

import math
from dataclasses import dataclass, field
from enum import auto
from typing import NamedTuple

from protodump.analysis.graph.flow import Vertex
from protodump.base.words import Word
from protodump.compare.changes.change import Change, Edit
from protodump.compare.changes.language_results import LanguageRun
from protodump.model.types import ValueType


class RunVerdict(Word):
    AGREE = auto()
    DIFFER = auto()
    FAILED = auto()


class Mismatch(Word):
    """A difference that has no size."""

    SHAPE = auto()
    NON_FINITE = "not finite"  # NaN or infinity, in places where the other side has none
    REJECTED = auto()  # the new model cannot run on inputs that the old one takes


class Error(NamedTuple):
    """How far a new value lies from an old one."""

    size: float  # what is held against the tolerance. For labels and text, it is the share that differ
    relative_l2: float
    max_abs: float
    unequal: int | None = None  # of labels or text
    total: int = 0
    mismatch: Mismatch | None = None


CANNOT_RUN = Error(math.inf, math.inf, math.inf, mismatch=Mismatch.REJECTED)


class ComparedOutput(NamedTuple):
    old: Vertex
    new: Vertex
    types: tuple[ValueType, ValueType]  # as they came out
    error: Error
    stand_in: Error | None = None  # if it barely varies: that of the last values before it that do
    is_joined: bool = False  # then the stand-in is a small part of it, whose error the rest drowns
    differs: bool = False

    @property
    def judged_error(self) -> Error:
        return self.stand_in or self.error


class Quantizing(NamedTuple):
    """Of an activation."""

    scale: float
    clipped: float  # the share of its values that lie outside the range
    limit: float  # one end of that range
    reach: float  # and how far the values go on that side
    used: int  # levels
    spanned: float  # from its least value to its greatest
    levels: int


class SourceLine(NamedTuple):
    file: str
    line: int
    code: str


class Baked(NamedTuple):
    """A number that an export holds, where the module had another or none."""

    node: str
    name: str  # of the attribute, or empty for a constant
    value: float | list[int]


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
    source: SourceLine | None = None  # where a side is a module
    baked: list[Baked] = field(default_factory=list)
    rejection: str = ""  # the runtime's words, where the new model cannot run
    explained: float | None = None  # the most that the rounding of its weights explains, where that is known
    changes: list[Change] = field(default_factory=list)  # of its weights, settings and wiring
    edits: list[Edit] = field(default_factory=list)  # the rewrites that it is part of


class Tried(NamedTuple):
    """An edit that is in no cause."""

    edit: Edit
    error: float | None  # of the next values after it that agree. None if no trial reached it

    @property
    def place(self) -> str:
        first = self.edit.first
        name = self.edit.layer or first.place.label or first.name
        return f"{first.graph} > {name}" if first.graph else name


class Trial(NamedTuple):
    """Both models on one set of inputs."""

    words: str  # what sets it apart
    inputs: dict[str, ValueType]
    verdict: RunVerdict
    error: Error  # of the output that lies furthest off
    reason: str  # why the new model rejects it
    has_large_values: bool  # then it is held to a wider tolerance
    is_shown: bool  # the run's outputs and causes are those of this one


class Reached(NamedTuple):
    """The error that has built up by one node of the new model."""

    node: Vertex
    layer: str  # the numbered layer that holds it, or else the outermost
    error: Error


class Boundary(NamedTuple):
    """The longest input on which the models agree, where longer ones differ."""

    length: int
    unit: str


@dataclass
class Run:
    verdict: RunVerdict
    inputs: dict[str, ValueType] = field(default_factory=dict)
    flags: dict[str, bool] = field(default_factory=dict)  # the values of those that are one truth value
    given: list[str] = field(default_factory=list)  # those of the inputs that were not made
    path: str = ""  # of the file that had them
    outputs: list[ComparedOutput] = field(default_factory=list)
    causes: list[Cause] = field(default_factory=list)  # the worst first
    by_depth: list[Reached] = field(default_factory=list)  # in dataflow order
    tried: list[Tried] = field(default_factory=list)
    reason: str = ""  # why it failed, or why the search for causes ended early
    is_amplified_rounding: bool = False  # the outputs lie apart, though every part agrees when fed the same values
    trials: list[Trial] = field(default_factory=list)
    boundary: Boundary | None = None
    tolerance: float = 0.0
    arithmetic: str = ""  # the narrow dtype that the tolerance follows, if any
    left_out: list[str] = field(default_factory=list)  # outputs of a module that its export does not give
    language: LanguageRun | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def worst(self) -> ComparedOutput:
        return max(self.outputs, key=lambda output: output.judged_error.size)
