"""The diff as data. Every report reads this and nothing else of the comparison."""

import dataclasses
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from enum import auto
from typing import TYPE_CHECKING, Any, NamedTuple

from protodump.analysis.flow import Vertex
from protodump.analysis.layers import Path
from protodump.analysis.weights import Weight
from protodump.base.words import Word
from protodump.compare.deltas import Delta, Explanation
from protodump.compare.pairing.links import Link
from protodump.model.categories import Category
from protodump.model.types import ValueType

if TYPE_CHECKING:
    from protodump.analysis.forms import Form
    from protodump.analysis.values import Values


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


# An old vertex and its new partner; either is None where there is none.
Site = tuple[Vertex | None, Vertex | None]


@dataclass(slots=True, eq=False)
class Change:
    """One difference. The fields up to `fails` are the keys of the JSON report."""

    category: Category
    kind: Kind
    subject: Subject
    graph: str
    old: dict[str, Any] | None
    new: dict[str, Any] | None
    field: str | None = None  # an Aspect, or the name of one of the model's own fields
    before: Any = None
    after: Any = None
    delta: Delta | None = None
    breaking: bool | None = None
    used_by: list[dict[str, Any]] | None = None
    explanation: Explanation | None = None
    layer: str = ""
    fails: bool = False
    label: str = dataclasses.field(default="", repr=False)  # what people know the subject by
    user_labels: tuple[str, ...] = dataclasses.field(default=(), repr=False)  # and a setting's users by
    # For patterns: its layer on each side, and for a node that a rewrite added, that of the nodes it replaced.
    paths: tuple[Path, ...] = dataclasses.field(default=(), repr=False)
    values: "tuple[Values, Values] | None" = dataclasses.field(default=None, repr=False)  # as they were compared
    link: "Link[Form] | None" = dataclasses.field(default=None, repr=False)  # for a weight that was followed
    sites: list[Site] = dataclasses.field(default_factory=list, repr=False)  # for a tensor, its users
    slots: tuple[int, ...] = dataclasses.field(default=(), repr=False)  # the inputs that were rewired
    weights: tuple[Weight | None, Weight | None] = dataclasses.field(default=(None, None), repr=False)
    types: tuple[ValueType, ValueType] | None = dataclasses.field(default=None, repr=False)  # for an inner value
    moves: "tuple[Move, ...]" = dataclasses.field(default=(), repr=False)
    non_finite: Counter[str] | None = dataclasses.field(default=None, repr=False)  # new ones that no delta counts

    broken_bound: "Bound | None" = dataclasses.field(default=None, repr=False)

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


class NotCompared(NamedTuple):
    side: str  # old or new
    name: str
    reason: str
    category: Category = Category.WEIGHTS


class Lost(NotCompared):
    """Data that only the new model lacks, or a run that failed. It stops every check, whatever that covers."""

    __slots__ = ()


class Unpaired(NotCompared):
    """A tensor for which the other format has no partner, and which is too much to pass over."""

    __slots__ = ()


class Needed(NotCompared):
    """A part that a bound or a rule has to see. It stops the check, whatever that ignores."""

    __slots__ = ()


class Bound(NamedTuple):
    """How far one weight may move."""

    relative_l2: float | None  # None if it is frozen
    folded: Weight | None = None  # the one that has the bound, if it was only folded into the one that changed


class Move(NamedTuple):
    """An input that comes from other nodes than it did, beyond those that were added or removed before it."""

    slot: int
    lost: list[str]
    gained: list[str]


class Minor(Word):
    """Edits that optimizers and exporters make by the dozen, and that are the least likely to matter."""

    PLUMBING = "shape plumbing"
    CASTS = "casts that cancel"
    OPERANDS = "operands of commutative ops"
    OPSETS = "opsets that no node uses"


class Setting(NamedTuple):
    """One that comes or goes with the nodes of a rewrite."""

    name: str
    value: Any
    is_notable: bool = True  # even where all the rewrite's siblings have the same
    replaced: Any = None  # what the other side had for it, if that is something else


@dataclass(slots=True, eq=False)
class Edit:
    """What one person did in one place: its changes, and the shape changes that follow from them."""

    changes: list[Change]
    effects: list[Change] = dataclasses.field(default_factory=list)
    is_rewrite: bool = False
    minor: Minor | None = None
    layer: str = ""  # of a rewrite, for short
    is_whole_layer: bool = False
    is_fold: bool = False  # its removed nodes live on in the weights of a node that stays
    parameters: Counter[Kind] = dataclasses.field(default_factory=Counter)  # those that it adds, and removes
    has_idle_parameters: bool = False  # they all add zeros, or multiply by ones
    settings: dict[Hashable, Setting] = dataclasses.field(default_factory=dict)

    @property
    def first(self) -> Change:
        return self.changes[0]

    def ops(self, kind: Kind) -> list[str]:
        return [each.thing["op"] for each in self.changes if each.subject == Subject.NODE and each.kind == kind]


class Repeated(NamedTuple):
    roles: list[str]  # the layers within each repeat
    times: int


@dataclass(slots=True, eq=False)
class Group:
    """Edits that are alike, to be said once."""

    category: Category
    edits: list[Edit]
    repeated: Repeated | None = None  # for weights
    is_all: bool = False  # for renamed tensors: no other is left

    @property
    def first(self) -> Change:
        return self.edits[0].first

    @property
    def minor(self) -> Minor | None:
        return self.edits[0].minor

    @property
    def changes(self) -> list[Change]:
        return [change for edit in self.edits for change in edit.changes]

    @property
    def effects(self) -> list[Change]:
        return [effect for edit in self.edits for effect in edit.effects]
