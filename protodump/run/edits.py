"""Which nodes of the main graphs the static diff's edits concern."""

from collections.abc import Iterator

from protodump.analysis.graph.flow import Vertex
from protodump.compare.changes.change import Change, Edit
from protodump.compare.diff import Diff
from protodump.compare.weights.pairing import Pairing
from protodump.model.categories import COSMETIC, Category


def edits_of(diff: Diff) -> list[Edit]:
    """Those that could change what a node computes."""
    passed_over = COSMETIC | {Category.INTERFACE, Category.VERSION}
    edits = (edit for group in diff.groups if group.category not in passed_over for edit in group.edits)
    return [each for each in edits if not each.first.is_inner_shape]


def vertices_of(change: Change) -> list[Vertex]:
    if change.link and change.link.users:
        return change.link.users
    return [vertex for site in change.sites for vertex in site if vertex]


def in_main_graph(pairing: Pairing, vertex: Vertex) -> Iterator[Vertex]:
    """Itself, or the nodes of the main graph that hold or call it."""
    seen, pending = {vertex}, [vertex]
    while pending:
        each = pending.pop()
        if each.flow.is_main:
            yield each
            continue
        outer = [each.flow.holder] if each.flow.holder else pairing.side_of(each.flow).callers.get(each.flow, [])
        pending += [caller for caller in outer if caller not in seen]
        seen.update(outer)
