"""One difference, as the step that finds it knows it. Later steps add to it, and a `Change` has it all."""

from __future__ import annotations

from dataclasses import dataclass
from enum import auto
from typing import TYPE_CHECKING, Any, NamedTuple

from protodump.analysis.graph.flow import Vertex
from protodump.analysis.graph.weight import Weight
from protodump.base.words import Word
from protodump.compare.deltas import Delta
from protodump.compare.weights.links import Link
from protodump.model import dtypes
from protodump.model.categories import Category
from protodump.model.types import ValueType

if TYPE_CHECKING:
    from protodump.analysis.values.views import Values
    from protodump.analysis.weights.form import Form


class Kind(Word):
    ADDED = auto()
    REMOVED = auto()
    CHANGED = auto()
    REWIRED = auto()
    RENAMED = auto()


class Subject(Word):
    NODE = auto()
    TENSOR = auto()
    VALUE = auto()
    INPUT = auto()
    OUTPUT = auto()
    FUNCTION = auto()
    MODEL = auto()


class Aspect(Word):
    """The fields that protodump names itself. Test for one with `is`: a model's own attribute may spell the same."""

    TYPE = auto()
    DTYPE = auto()
    SHAPE = auto()
    VALUE = auto()
    ANNOTATION = auto()
    POSITION = auto()
    HAS_DEFAULT = "has a default"
    INPUTS = auto()
    INPUT_ORDER = "input order"
    CONTROL_INPUTS = "control inputs"
    OUTPUTS = auto()
    NAME = auto()
    NODE_NAME = "node name"
    VALUE_NAME = "value name"
    GRAPH_NAME = "graph name"
    DIMENSION = auto()


class Unquoted(str):
    """A name or a type, which reports show without the quotes that a string value gets."""

    __slots__ = ()


class DtypeNumber(int):
    """A dtype that the file gives as a number. JSON keeps the number, and people read the name."""

    __slots__ = ()

    def __repr__(self) -> str:
        return dtypes.from_number(int(self))


# An old vertex and its new partner; either is None where there is none.
Site = tuple[Vertex | None, Vertex | None]


class Target(NamedTuple):
    """What a difference is about."""

    subject: Subject
    graph: str
    old: dict[str, Any] | None
    new: dict[str, Any] | None
    sites: list[Site]  # for a tensor, its users
    weights: tuple[Weight | None, Weight | None] = (None, None)
    used_by: list[dict[str, Any]] | None = None
    label: str = ""  # what people know it by, where no layer says that


class Bound(NamedTuple):
    """How far one weight may move."""

    relative_l2: float | None  # None if it is frozen
    allows_rounding: bool = False  # and beyond that, as far as its storage explains
    folded: Weight | None = None  # the one that has the bound, if it was only folded into the one that changed


class Move(NamedTuple):
    """An input that comes from other nodes than it did, beyond those that were added or removed before it."""

    slot: int
    lost: list[str]
    gained: list[str]


class Rewiring(NamedTuple):
    slots: tuple[int, ...] = ()  # the inputs that read something else
    moves: tuple[Move, ...] = ()


_NOT_REWIRED = Rewiring()


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Difference:
    category: Category
    kind: Kind
    target: Target
    field: str | None = None  # an Aspect, or the name of one of the model's own fields
    before: Any = None
    after: Any = None
    delta: Delta | None = None
    breaking: bool | None = None
    broken_bound: Bound | None = None
    rewiring: Rewiring = _NOT_REWIRED
    types: tuple[ValueType, ValueType] | None = None  # of an inner value
    values: tuple[Values, Values] | None = None  # of a weight, as they were compared
    link: Link[Form] | None = None  # of a weight that was followed
    mismerged: str = ""  # how an adapter was merged into it, if wrongly

    @property
    def subject(self) -> Subject:
        return self.target.subject

    @property
    def graph(self) -> str:
        return self.target.graph

    @property
    def old(self) -> dict[str, Any] | None:
        return self.target.old

    @property
    def new(self) -> dict[str, Any] | None:
        return self.target.new

    @property
    def used_by(self) -> list[dict[str, Any]] | None:
        return self.target.used_by

    @property
    def sites(self) -> list[Site]:
        return self.target.sites

    @property
    def weights(self) -> tuple[Weight | None, Weight | None]:
        return self.target.weights

    @property
    def thing(self) -> dict[str, Any]:
        """The subject as the new model has it or, if it is gone, as the old one had it."""
        return self.new or self.old or {}

    @property
    def name(self) -> str:
        thing = self.thing
        return str(thing.get("name") or next((name for name in thing.get("outputs", ()) if name), ""))

    @property
    def is_added_or_removed(self) -> bool:
        return self.kind in (Kind.ADDED, Kind.REMOVED)

    @property
    def is_inner_shape(self) -> bool:
        return self.types is not None
