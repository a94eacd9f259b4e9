"""A renamed node or value. There can be two for every node, so what describes one is made only when asked for."""

from protodump.analysis.graph.flow import Vertex
from protodump.compare.changes.change import NOWHERE, Change
from protodump.compare.changes.difference import Aspect, Kind, Rewiring, Subject, Target
from protodump.compare.differences.findings import value_target, vertex_target
from protodump.model.categories import Category


class NodeRename(Change):
    """It is a whole change at once, since later steps have nothing to add unless the policy asks about names."""

    __slots__ = ("_new", "_old", "_subject")
    _subject: Subject
    _old: Vertex
    _new: Vertex

    category, kind, field = Category.NAME, Kind.RENAMED, Aspect.NAME
    delta = breaking = broken_bound = types = values = link = explanation = non_finite = None
    mismerged = ""
    rewiring, place, fails = Rewiring(), NOWHERE, False

    def __init__(self, subject: Subject, old: Vertex, new: Vertex, before: str, after: str) -> None:
        _set_subject(self, subject)
        _set_old(self, old)
        _set_new(self, new)
        _set_before(self, before)
        _set_after(self, after)

    @property
    def subject(self) -> Subject:
        return self._subject

    @property
    def target(self) -> Target:
        if self._subject == Subject.NODE:
            return vertex_target(self._old, self._new)
        return value_target(self._old, self._new, self.before, self.after, self._new.flow.path)


# A change is frozen. Its slots' own setters get past that three times as fast as `object.__setattr__`.
_set_subject, _set_old, _set_new, _set_before, _set_after = (
    getattr(NodeRename, name).__set__ for name in ("_subject", "_old", "_new", "before", "after")
)
