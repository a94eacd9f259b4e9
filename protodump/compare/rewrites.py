"""Gather connected added and removed nodes into rewrites. No table of known fusions is involved.

old: x → Div → Erf → Mul → Add → y        Div, Erf and Mul touch. Add read Mul and now reads Gelu,
new: x → Gelu ───────────→ Add → y        which ties Gelu to them: one rewrite, with Add's rewiring.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from protodump.analysis.flow import Constant, Edge, Operand, Vertex
from protodump.analysis.weights import Weight
from protodump.base.union import Union
from protodump.compare.changes import Aspect, Change, Kind, Subject
from protodump.compare.pairing.result import NodePairing


@dataclass
class Rewrite:
    changes: list[Change] = field(default_factory=list)
    # Ordered sets of the weights that its removed and added nodes, or its rewired inputs, use.
    old_weights: dict[Weight, None] = field(default_factory=dict)
    new_weights: dict[Weight, None] = field(default_factory=dict)


def find_rewrites(pairing: NodePairing, changes: list[Change]) -> list[Rewrite]:
    """Every added, removed or rewired node belongs to exactly one. Some hold only a rewiring."""
    finder = _Finder(pairing, changes)
    for vertex, change in finder.unpaired.items():
        finder.add_node(vertex, change)
    for change in changes:
        if change.kind == Kind.REWIRED:
            finder.add_rewiring(change)
    return finder.rewrites()


class _Finder:
    def __init__(self, pairing: NodePairing, changes: list[Change]) -> None:
        self._pairing = pairing
        self._union: Union[Hashable] = Union()
        self._operands: dict[Change, tuple[list[Operand], list[Operand]]] = {}  # those lost, and those gained
        self.unpaired = {
            vertex: change
            for change in changes
            if change.subject == Subject.NODE and change.is_added_or_removed
            for vertex in change.sites[0]
            if vertex is not None
        }

    def add_node(self, vertex: Vertex, change: Change) -> None:
        self._operands[change] = (list(vertex.inputs), []) if change.kind == Kind.REMOVED else ([], list(vertex.inputs))
        for source in self._changes_of(vertex.sources()):
            self._union.join(change, source)
        # A dead end has no user to tie it to its replacement, so what it reads has to.
        if self._is_dead_end(vertex):
            for read in vertex.sources():
                self._union.join(change, ("ends after", self._pairing.forward.get(read, read)))

    def _is_dead_end(self, vertex: Vertex) -> bool:
        forward, backward = self._pairing.forward, self._pairing.backward
        return all(user.kind == "output" and user not in forward and user not in backward for user, _ in vertex.uses)

    def add_rewiring(self, change: Change) -> None:
        old, new = change.sites[0]
        assert old is not None and new is not None
        self._operands[change] = ([], [])
        if change.field is Aspect.CONTROL_INPUTS:
            for source in self._changes_of([*old.controls, *new.controls]):
                self._union.join(change, source)
        elif change.field is Aspect.INPUTS:
            # Two inputs of one node stay two rewrites. The rewiring is part of the first, if nothing else moved.
            causes = [self._add_input(change, old.operand(slot), new.operand(slot)) for slot in change.slots]
            if causes and None not in causes and not change.moves:
                self._union.join(change, causes[0])

    def _add_input(self, rewiring: Change, old: Operand, new: Operand) -> Change | None:
        """Tie an input's old source to its new one. Returns the added or removed node that it follows from."""
        ends = list(self._changes_of([each.source for each in (old, new) if isinstance(each, Edge)]))
        lost, gained = self._operands[ends[0] if ends else rewiring]
        lost.append(old)
        gained.append(new)
        if ends:
            self._union.join(ends[0], ends[-1])
        return ends[0] if ends else None

    def _changes_of(self, vertices: list[Vertex]) -> Iterator[Change]:
        return (self.unpaired[vertex] for vertex in vertices if vertex in self.unpaired)

    def rewrites(self) -> list[Rewrite]:
        old, new = self._pairing.old.constants, self._pairing.new.constants
        rewrites: dict[Hashable, Rewrite] = {}
        for change, (lost, gained) in self._operands.items():
            rewrite = rewrites.setdefault(self._union.root(change), Rewrite())
            rewrite.changes.append(change)
            rewrite.old_weights |= {old[each]: None for each in lost if isinstance(each, Constant)}
            rewrite.new_weights |= {new[each]: None for each in gained if isinstance(each, Constant)}
        return list(rewrites.values())
