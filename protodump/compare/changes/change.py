"""The diff as data: changes, the edits that they make up, and groups of like edits. Every report reads these."""

import dataclasses
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

from protodump.analysis.graph.layers import Path
from protodump.base.words import Word
from protodump.compare.changes.difference import Difference, Kind, Subject
from protodump.compare.deltas import Explanation
from protodump.model.categories import Category


class Place(NamedTuple):
    """Where a change is, in the user's terms."""

    layer: str = ""
    label: str = ""  # what people know its subject by
    user_labels: tuple[str, ...] = ()  # and a setting's users by
    # For patterns: its layer on each side, and for a node that a rewrite added, that of the nodes it replaced.
    paths: tuple[Path, ...] = ()


NOWHERE = Place()


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Change(Difference):
    """A difference, with all that later steps learned of it. Each key of the JSON report is an attribute."""

    place: Place = NOWHERE
    explanation: Explanation | None = None
    non_finite: Counter[str] | None = None  # the new model's NaNs and infinities, by the words "NaN" and "Inf"
    fails: bool = False

    @classmethod
    def of(cls, difference: Difference, **learned: Any) -> "Change":
        return cls(*(getattr(difference, name) for name in _FOUND), **learned)

    @property
    def layer(self) -> str:
        return self.place.layer

    @property
    def followed(self) -> str | None:
        """What a rewrite did to its weight."""
        return self.link.step.kind if self.link and self.link.users else None

    def __repr__(self) -> str:
        shown = ("category", "kind", "subject", "name", "field", "before", "after", "delta", "layer", "fails")
        return f"Change({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"


_FOUND = [field.name for field in dataclasses.fields(Difference)]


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


@dataclass(frozen=True, slots=True, eq=False)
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
