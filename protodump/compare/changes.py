"""The diff as data. Every report reads this and nothing else of the comparison."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from protodump.model.flow import Constant, Vertex
    from protodump.model.tensor import Tensor

CATEGORIES = ("interface", "version", "structure", "attribute", "shape", "weights", "other", "name", "metadata")
COSMETIC = frozenset({"name", "metadata"})


class Bare(str):
    """A name or a type, which reports show without the quotes that a string value gets."""

    __slots__ = ()


@dataclass(slots=True, eq=False)
class Change:
    """One difference. The public fields are the keys of the JSON report."""

    category: str
    kind: str
    subject: str
    graph: str
    old: dict[str, Any] | None
    new: dict[str, Any] | None
    field: str | None = None
    before: Any = None
    after: Any = None
    delta: dict[str, Any] | None = None
    breaking: bool | None = None
    used_by: list[dict[str, Any]] | None = None
    # The old and new vertices that it concerns: for a tensor, each pair of users.
    sites: list[tuple[Vertex | None, Vertex | None]] = dataclasses.field(default_factory=list, repr=False)
    slots: list[int] = dataclasses.field(default_factory=list, repr=False)  # the inputs that were rewired
    tensors: tuple[Tensor | None, Tensor | None] = dataclasses.field(default=(None, None), repr=False)
    constants: tuple[Constant | None, Constant | None] = dataclasses.field(default=(None, None), repr=False)

    @property
    def thing(self) -> dict[str, Any]:
        """The subject as the new model has it or, if it is gone, as the old one had it."""
        return self.new or self.old or {}

    @property
    def name(self) -> str:
        thing = self.thing
        return str(thing.get("name") or next((name for name in thing.get("outputs", ()) if name), ""))


class NotCompared(NamedTuple):
    side: str
    name: str
    reason: str
    category: str = "weights"


@dataclass(slots=True, eq=False)
class Edit:
    """What one person did in one place: its changes, and the shape changes that follow from them."""

    changes: list[Change]
    effects: list[Change] = dataclasses.field(default_factory=list)
    is_rewrite: bool = False

    def ops(self, kind: str) -> list[str]:
        return [each.thing["op"] for each in self.changes if each.subject == "node" and each.kind == kind]


@dataclass(slots=True, eq=False)
class Group:
    """Edits that are alike, to be said once."""

    category: str
    edits: list[Edit]

    @property
    def changes(self) -> list[Change]:
        return [change for edit in self.edits for change in edit.changes]

    @property
    def effects(self) -> list[Change]:
        return [effect for edit in self.edits for effect in edit.effects]
