"""The values that enter and leave a layer, with their shapes, for its panel."""

from itertools import zip_longest

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Edge, Vertex
from protodump.model.text import and_more
from protodump.viewer.groups import GroupKind, LayerGroup
from protodump.viewer.panels import FactRow, Panels, fact
from protodump.viewer.scenes import Drawing, Mark

_MOST_ROWS = 8


class Borders:
    def __init__(self, drawing: Drawing, panels: Panels) -> None:
        self._drawing, self._panels = drawing, panels

    def sections(self, group: LayerGroup) -> dict[str, list[FactRow]]:
        if group.kind not in (GroupKind.LAYER, GroupKind.STACK):
            return {}
        old_in, old_out = _crossing(self._drawing.old, [box.old for box in group.boxes if box.old])
        new_in, new_out = _crossing(self._drawing.new, [box.new for box in group.boxes if box.new])
        has_both = self._drawing.old is not None and group.mark not in (Mark.ADDED, Mark.REMOVED)
        found = {"Inputs": self._rows(old_in, new_in, has_both), "Outputs": self._rows(old_out, new_out, has_both)}
        return {title: rows for title, rows in found.items() if rows}

    def _rows(self, olds: list[Edge], news: list[Edge], has_both: bool) -> list[FactRow]:
        """A value that only one of two models has says which."""
        partners = {(self._drawing.forward.get(old.source), old.port): old for old in olds}
        pairs = {new: partners.get((new.source, new.port)) for new in news}
        paired = set(pairs.values())
        lost, gained = [old for old in olds if old not in paired], [new for new in news if pairs[new] is None]
        if len(lost) == len(gained) == 1:
            pairs[gained[0]] = lost.pop()
        sides = [*zip(pairs.values(), pairs, strict=True), *zip_longest(lost, ())]
        rows = [self._row(old, new, has_both) for old, new in sides[:_MOST_ROWS]]
        if len(sides) > _MOST_ROWS:
            rows.append(["", and_more(len(sides) - _MOST_ROWS)])
        return rows

    def _row(self, old: Edge | None, new: Edge | None, has_both: bool) -> FactRow:
        label = ""
        if has_both and not (old and new):
            label = "old" if old else "new"
        types = self._panels.type_fact(self._panels.operand_type(old), self._panels.operand_type(new))
        return [label, *filter(None, [types]), fact(old.name if old else None, new.name if new else None)]


def _crossing(side: Analysis | None, vertices: list[Vertex]) -> tuple[list[Edge], list[Edge]]:
    """What comes in, and what goes out. Values come before the shapes that were worked out for them."""
    if side is None:
        return [], []
    inside = set(vertices)
    entering = [vertex.operand(slot) for vertex in vertices for slot in range(len(vertex.inputs))]
    for vertex in vertices:
        entering += [user.operand(slot) for inner in vertex.subflows for _, user, slot in inner.captures if slot >= 0]
    uses = (use for vertex in vertices for use in vertex.uses)
    leaving = [user.operand(slot) for user, slot in uses if slot >= 0 and not _lies_in(user, inside)]

    def distinct(edges: list[Edge]) -> list[Edge]:
        unique = {(edge.source, edge.port): edge for edge in edges}
        return sorted(unique.values(), key=lambda edge: edge.source in side.plumbing)

    return (
        distinct([edge for edge in entering if isinstance(edge, Edge) and edge.source not in inside]),
        distinct([edge for edge in leaving if isinstance(edge, Edge)]),
    )


def _lies_in(vertex: Vertex, inside: set[Vertex]) -> bool:
    while vertex not in inside and vertex.flow.holder:
        vertex = vertex.flow.holder
    return vertex in inside
