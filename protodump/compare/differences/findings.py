"""What a step of the comparison returns, and how the things that its differences concern are described."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from protodump.analysis.graph.flow import Vertex
from protodump.analysis.graph.weight import Weight
from protodump.compare.changes.difference import Aspect, Difference, Kind, Subject, Target
from protodump.compare.changes.not_compared import NotCompared
from protodump.compare.weights.links import Link
from protodump.compare.weights.pairing import User
from protodump.model.categories import Category

if TYPE_CHECKING:
    from protodump.analysis.weights.form import Form

_SUBJECTS = {"node": Subject.NODE, "input": Subject.INPUT, "output": Subject.OUTPUT, "free": Subject.VALUE}


class UnknownAttribute(NotCompared):
    """A pattern that would drop a change of this attribute drops this too."""

    difference: Difference


@dataclass
class Findings:
    differences: list[Difference] = field(default_factory=list)
    not_compared: list[NotCompared] = field(default_factory=list)
    unexamined: int = 0  # tensors whose values the policy left unread
    tolerated: int = 0  # tensors that moved within the tolerance
    within_bounds: list[Difference] = field(default_factory=list)  # those of them that a max-error let pass
    within_tolerance: list[Difference] = field(default_factory=list)  # and those of the rest that were measured
    equal_weights: list[tuple[Weight | None, Weight | None]] = field(default_factory=list)
    weights_compared: int = 0
    followed: "dict[Link[Form], bool]" = field(
        default_factory=dict
    )  # those that were compared, and whether each agrees

    def add(
        self,
        category: Category,
        kind: Kind,
        target: Target,
        name: str | None = None,
        before: Any = None,
        after: Any = None,
        **details: Any,
    ) -> None:
        """`details` are further fields of the difference."""
        self.differences.append(Difference(category, kind, target, name, before, after, **details))

    def add_unknown(self, part: NotCompared, target: Target, name: str) -> None:
        unknown = UnknownAttribute(*part)
        unknown.difference = Difference(part.category, Kind.CHANGED, target, name)
        self.not_compared.append(unknown)

    def add_rename(self, target: Target, before: str, after: str, aspect: Aspect = Aspect.NAME) -> None:
        self.add(Category.NAME, Kind.RENAMED, target, aspect, before, after)

    def take(self, other: "Findings") -> None:
        self.differences += other.differences
        self.not_compared += other.not_compared
        self.unexamined += other.unexamined
        self.tolerated += other.tolerated
        self.within_bounds += other.within_bounds
        self.within_tolerance += other.within_tolerance
        self.equal_weights += other.equal_weights
        self.weights_compared += other.weights_compared
        self.followed |= other.followed

    def __add__(self, other: "Findings") -> "Findings":
        both = Findings()
        both.take(self)
        both.take(other)
        return both


def describe(vertex: Vertex | None) -> dict[str, Any] | None:
    if vertex is None:
        return None
    if vertex.node is None:
        return {"name": vertex.name}
    return {"name": vertex.node.name, "op": vertex.op, "outputs": vertex.outputs}


def vertex_target(old: Vertex | None, new: Vertex | None) -> Target:
    either = new or old
    assert either is not None
    return Target(_SUBJECTS[either.kind], either.flow.path, describe(old), describe(new), [(old, new)])


def value_target(old: Vertex | None, new: Vertex | None, old_name: str, new_name: str, graph: str) -> Target:
    return Target(Subject.VALUE, graph, {"name": old_name}, {"name": new_name}, [(old, new)] if old or new else [])


def model_target(graph: str = "") -> Target:
    return Target(Subject.MODEL, graph, {"name": graph}, {"name": graph}, [])


def weight_target(old: Weight | None, new: Weight | None, users: Sequence[User]) -> Target:
    either = new or old
    assert either is not None
    used_by: list[dict[str, Any]] = [
        {"name": user.name, "op": user.op} | ({} if slot is None else {"input": slot})
        for before, after, slot in users
        if (user := after or before) is not None and user.kind != "input"
    ]
    old_thing, new_thing = (None if each is None else {"name": each.name} for each in (old, new))
    sites = [(before, after) for before, after, _ in users]
    return Target(Subject.TENSOR, either.flow.path, old_thing, new_thing, sites, (old, new), used_by)


def lone_target(weight: Weight, is_old: bool) -> Target:
    """For one that has no partner."""
    if is_old:
        return weight_target(weight, None, [(user, None, slot) for user, slot in weight.uses])
    return weight_target(None, weight, [(None, user, slot) for user, slot in weight.uses])
