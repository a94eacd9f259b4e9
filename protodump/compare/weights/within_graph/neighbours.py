"""Find the forms that lie at the same place of their graphs."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping

from protodump.analysis.graph.flow import Edge, Vertex
from protodump.analysis.weights.node_forms import NodeForm
from protodump.compare.weights.within_graph.levels import Levels

_MOST_NEIGHBOURS, _MOST_WALKED = 24, 64


def neighbours(
    olds: list[NodeForm], news: list[NodeForm], levels: tuple[Levels, Levels]
) -> dict[NodeForm, list[NodeForm]]:
    """For each form of either side, those of the other whose span of levels meets its own, in dataflow order."""
    found: dict[NodeForm, dict[NodeForm, None]] = {form: {} for form in (*olds, *news)}
    for (own, own_levels), (others, other_levels) in (
        ((olds, levels[0]), (news, levels[1])),
        ((news, levels[1]), (olds, levels[0])),
    ):
        for form, other in _starting_within(own, own_levels, others, other_levels):
            found[form][other] = found[other][form] = None
    return {form: sorted(others, key=lambda each: each.order) for form, others in found.items()}


def _span(form: NodeForm, levels: Levels) -> tuple[int, int]:
    # A node that also adds a shortcut starts where its first input does.
    first = form.user.operand(0)
    start = levels.after[first.source] if form.usage.is_padded and isinstance(first, Edge) else levels.before[form.user]
    return start, levels.after[(form.user, *form.folded_nodes)[-1]]


def _starting_within(
    forms: list[NodeForm], levels: Levels, others: list[NodeForm], other_levels: Levels
) -> Iterator[tuple[NodeForm, NodeForm]]:
    forms, others = (
        sorted(each, key=lambda form: (_span(form, by)[0], form.order))
        for each, by in ((forms, levels), (others, other_levels))
    )
    own_starts, starts = [_span(each, levels)[0] for each in forms], [_span(each, other_levels)[0] for each in others]
    for at, form in enumerate(forms):
        start, end = _span(form, levels)
        first, last = bisect_left(starts, start), bisect_right(starts, end)
        if (spare := last - first - _MOST_NEIGHBOURS) > 0:
            # Too many to try, so take those that are about as far along.
            own_first = bisect_left(own_starts, start)
            first += spare * (at - own_first) // max(1, bisect_right(own_starts, start) - own_first - 1)
        yield from ((form, other) for other in others[first : min(last, first + _MOST_NEIGHBOURS)])


def exits(users: Iterable[Vertex], partners: Mapping[Vertex, Vertex], skipped: set[Vertex]) -> frozenset[Vertex]:
    """The partners of the first paired nodes that are reached from these. None at all where that is far."""
    found, seen, pending = set[Vertex](), set[Vertex](), list(users)
    while pending:
        vertex = pending.pop()
        if vertex in skipped or vertex in seen:
            continue
        seen.add(vertex)
        if len(seen) > _MOST_WALKED:
            return frozenset()
        if vertex in partners:
            found.add(partners[vertex])
        else:
            pending += [user for user, _ in vertex.uses[:_MOST_WALKED]]
    return frozenset(found)
