"""Tell a rewiring that only follows from an added or removed node from one that also moved.

    old: Relu → Neg → Dropout → Add        Add must read something else once Dropout is gone. But it should
    new: Relu ────────────────→ Add        be Neg, and it is Relu: that is an edit of its own.

An input's origins are the paired nodes that it comes from, through any number of unpaired ones.
"""

from collections.abc import Callable

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Edge, Flow, Operand, Vertex
from protodump.compare.changes.difference import Move
from protodump.compare.nodes.paired_nodes import NodePairing

Origin = tuple[Vertex, int | str]  # a new vertex, and its port
# Past this many, nearly everything is an origin.
_MOST_ORIGINS = 64


class Moves:
    def __init__(self, pairing: NodePairing) -> None:
        self._old, self._old_with_shapes = (_Origins(pairing.old, pairing.forward.get, each) for each in (False, True))
        self._new, self._new_with_shapes = (
            _Origins(pairing.new, pairing.paired_new.get, each) for each in (False, True)
        )

    def at(self, old: Vertex, new: Vertex, slot: int) -> Move | None:
        before, after = old.operand(slot), new.operand(slot)
        olds, news = self._old.of(before), self._new.of(after)
        if olds is None or news is None or olds.keys() == news.keys():
            return None
        # Optimizers add and remove shape arithmetic freely, so that counts only where there is nothing else.
        old_values, new_values = self._old.carrying_values(olds), self._new.carrying_values(news)
        if old_values or new_values:
            olds, news = old_values, new_values
        lost, gained = _names(olds, news), _names(news, olds)
        is_cut_off = bool(old_values) != bool(new_values) and before is not None and after is not None
        if not ((lost and gained) or is_cut_off):
            return None
        # An added or removed node may itself be what turns values into shapes, or mixes the two.
        olds, news = self._old_with_shapes.of(before), self._new_with_shapes.of(after)
        only_follows = olds and news and (olds.keys() <= news.keys() or news.keys() <= olds.keys())
        if only_follows:
            return None
        return Move(slot, lost or _unless_constant(before), gained or _unless_constant(after))


def _unless_constant(operand: Operand) -> list[str]:
    """An input with no paired origin may still be no constant: it may come from a variable that only one side has."""
    return [operand.name] if isinstance(operand, Edge) and _reads_variable(operand.source) else []


def _reads_variable(vertex: Vertex) -> bool:
    seen = {vertex}
    while len(vertex.inputs) == 1 and (sources := vertex.sources()) and sources[0] not in seen:
        vertex = sources[0]
        seen.add(vertex)
    return not vertex.inputs


def _names(origins: dict[Origin, Edge], others: dict[Origin, Edge]) -> list[str]:
    return sorted({edge.name for origin, edge in origins.items() if origin not in others})


class _Origins:
    def __init__(self, side: Analysis, partner: Callable[[Vertex], Vertex | None], with_shapes: bool) -> None:
        self._side, self._partner, self._with_shapes = side, partner, with_shapes
        self._known: dict[Vertex, dict[Origin, Edge] | None] = {}
        self._done: set[Flow] = set()

    def of(self, operand: Operand) -> dict[Origin, Edge] | None:
        """None where there are too many to tell."""
        if not isinstance(operand, Edge):
            return {}
        if partner := self._partner(operand.source):
            return {(partner, operand.port): operand}
        if operand.source.flow not in self._done:
            self._trace(operand.source.flow)
        return self._known.get(operand.source, {})

    def carrying_values(self, origins: dict[Origin, Edge]) -> dict[Origin, Edge]:
        return {origin: edge for origin, edge in origins.items() if edge.source not in self._side.plumbing}

    def _trace(self, flow: Flow) -> None:
        self._done.add(flow)
        for vertex in flow.vertices:
            if not self._partner(vertex) and (self._with_shapes or not self._side.ops.reads_only_shape(vertex)):
                captured = [user.operand(slot) for inner in vertex.subflows for _, user, slot in inner.captures]
                parts = [self.of(operand) for operand in (*vertex.inputs, *captured)]
                found = {origin: edge for part in parts for origin, edge in (part or {}).items()}
                self._known[vertex] = None if None in parts or len(found) > _MOST_ORIGINS else found
