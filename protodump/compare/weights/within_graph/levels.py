"""Where in its graph a node lies, in terms that both graphs share.

    old: MatMul(a) ─ Add(b) ─ Div ─ Erf ─ Mul ─ MatMul(c)        levels 0 1 1 1 1 2
    new: MatMul(a) ─ BiasGelu(b) ─────────────── MatMul(c)        levels 0 1       2

The weights that both have are numbered in the old dataflow order. A node's level is the highest number upstream.
"""

from collections.abc import Iterable

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Vertex, prerequisites
from protodump.compare.weights.links import Anchor

NO_LEVEL = -1


class Levels:
    def __init__(self, side: Analysis, own: dict[Vertex, int]) -> None:
        self.before: dict[Vertex, int] = {}  # of its inputs
        self.after: dict[Vertex, int] = {}
        for vertex in side.all_vertices():
            sources = prerequisites(vertex) if vertex.subflows else vertex.sources()
            level = max((self.after.get(each, NO_LEVEL) for each in sources), default=NO_LEVEL)
            self.before[vertex] = level = NO_LEVEL if side.ops.reads_only_shape(vertex) else level
            self.after[vertex] = max(level, own.get(vertex, NO_LEVEL))


def levels_of(old: Analysis, new: Analysis, anchors: Iterable[Anchor]) -> tuple[Levels, Levels]:
    flow_order = {flow: at for at, flow in enumerate(old.all_flows)}
    ordered = sorted(anchors, key=lambda each: (flow_order[each[0][0].flow], each[0][0].index, each[1][0].index))
    olds, news = ({vertex: at for at, each in enumerate(ordered) for vertex in each[side]} for side in (0, 1))
    return Levels(old, olds), Levels(new, news)
