"""Where differences are collected, and how the things that they concern are described."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from protodump.compare.changes import Change, NotCompared
from protodump.compare.pairing.models import Pairing
from protodump.compare.policy import Policy
from protodump.model.flow import Constant, Vertex
from protodump.model.tensor import Tensor


class Subject(NamedTuple):
    """What a change is about."""

    kind: str
    graph: str
    old: dict[str, Any] | None
    new: dict[str, Any] | None
    sites: list[tuple[Vertex | None, Vertex | None]]
    constants: tuple[Constant | None, Constant | None] = (None, None)
    used_by: list[dict[str, Any]] | None = None
    tensors: tuple[Tensor | None, Tensor | None] = (None, None)


@dataclass
class Findings:
    pairing: Pairing
    policy: Policy
    changes: list[Change] = field(default_factory=list)
    not_compared: list[NotCompared] = field(default_factory=list)
    unexamined: int = 0
    tolerated: int = 0
    weights_compared: int = 0

    def add(
        self, category: str, kind: str, subject: Subject, name: str | None = None, before: Any = None, after: Any = None
    ) -> Change:
        change = Change(category, kind, subject.kind, subject.graph, subject.old, subject.new, name, before, after)
        change.sites, change.constants, change.used_by = subject.sites, subject.constants, subject.used_by
        change.tensors = subject.tensors
        self.changes.append(change)
        return change


def describe(vertex: Vertex | None) -> dict[str, Any] | None:
    if vertex is None:
        return None
    if vertex.node is None:
        return {"name": vertex.name}
    return {"name": vertex.node.name, "op": vertex.op, "outputs": vertex.outputs}


def vertex_subject(old: Vertex | None, new: Vertex | None) -> Subject:
    either = new or old
    assert either is not None
    kind = "value" if either.kind == "free" else either.kind
    return Subject(kind, either.flow.path, describe(old), describe(new), [(old, new)])


def value_subject(old: Vertex | None, new: Vertex | None, old_name: str, new_name: str, graph: str) -> Subject:
    return Subject("value", graph, {"name": old_name}, {"name": new_name}, [(old, new)] if old or new else [])


def model_subject(graph: str = "") -> Subject:
    return Subject("model", graph, {"name": graph}, {"name": graph}, [])
