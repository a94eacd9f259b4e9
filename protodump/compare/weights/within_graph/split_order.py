"""Where a joined weight's result is split again, the graph says in which order its parts belong."""

import itertools
from collections.abc import Mapping

from protodump.analysis.graph.flow import Edge, Vertex
from protodump.analysis.weights.node_forms import NodeForm
from protodump.compare.weights.within_graph.neighbours import exits

_MOST_REORDERED, _MOST_TO_SPLIT = 4, 3


def in_order_of_split(
    whole: NodeForm, parts: list[NodeForm], own: Mapping[Vertex, Vertex], others: Mapping[Vertex, Vertex]
) -> list[NodeForm]:
    """Each part belongs at the output that leads where its own result led.

    `own` and `others` give the paired nodes of the whole's side and the parts', in the same terms.
    """
    vertex = whole.user
    for _ in range(_MOST_TO_SPLIT):
        if len(vertex.outputs) == 1 and len(vertex.uses) == 1:
            vertex = vertex.uses[0][0]
    if len(vertex.outputs) != len(parts) or len(parts) > _MOST_REORDERED:
        return parts
    by_port: list[list[Vertex]] = [[] for _ in parts]
    for user, slot in vertex.uses:
        edge = user.operand(slot) if slot >= 0 else None
        if isinstance(edge, Edge) and isinstance(edge.port, int) and edge.port < len(parts):
            by_port[edge.port].append(user)
    ends = [exits(users, own, set()) for users in by_port]
    beyond = {vertex: partner for vertex, partner in others.items() if any(partner in each for each in ends)}
    leads = {part: exits([part.user], beyond, set()) for part in parts}

    def fit(order: tuple[NodeForm, ...]) -> int:
        return sum(leads[part] == end for part, end in zip(order, ends, strict=True))

    return list(max(itertools.permutations(parts), key=fit))
