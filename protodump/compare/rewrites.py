"""Gather connected added and removed nodes into rewrites. No table of known fusions is involved.

old: x → Div → Erf → Mul → Add → y        Div, Erf and Mul touch. Add read Mul and now reads Gelu,
new: x → Gelu ───────────→ Add → y        which ties Gelu to them: one rewrite, with Add's rewiring.
"""

from collections.abc import Callable, Container, Hashable, Iterator
from dataclasses import dataclass, field

from protodump.analysis.flow import Constant, Edge, Operand, Vertex
from protodump.analysis.weights import Weight
from protodump.base.union import Union
from protodump.compare.changes import Aspect, Change, Kind, Subject
from protodump.compare.pairing.result import PairedNodes


@dataclass
class Rewrite:
    changes: list[Change] = field(default_factory=list)
    # Ordered sets of the weights that its removed and added nodes, or its rewired inputs, use.
    old_weights: dict[Weight, None] = field(default_factory=dict)
    new_weights: dict[Weight, None] = field(default_factory=dict)


def find_rewrites(pairing: PairedNodes, changes: list[Change]) -> list[Rewrite]:
    """Every added, removed or rewired node belongs to exactly one. Some hold only a rewiring."""
    return RewriteFinder(pairing, changes).rewrites()


def rewrite_numbers(rewrites: list[Rewrite]) -> dict[Vertex, int]:
    """For each added, removed or rewired node."""
    sites = ((at, site) for at, each in enumerate(rewrites) for change in each.changes for site in change.sites)
    return {vertex: at for at, site in sites for vertex in site if vertex}


class RewriteFinder:
    def __init__(self, pairing: PairedNodes, changes: list[Change], apart: Container[Vertex] = ()) -> None:
        """The nodes in `apart` make rewrites only with each other."""
        self._pairing, self._apart = pairing, apart
        self._union: Union[Hashable] = Union()
        self._operands: dict[Change, tuple[list[Operand], list[Operand]]] = {}  # those lost, and those gained
        self._causes: dict[Change, Change] = {}  # of the rewirings that only follow from a node
        self._unpaired = {
            vertex: change
            for change in changes
            if change.subject == Subject.NODE and change.is_added_or_removed
            for vertex in change.sites[0]
            if vertex is not None
        }
        for vertex, change in self._unpaired.items():
            self._add_node(vertex, change)
        rewirings = [change for change in changes if change.kind == Kind.REWIRED]
        self._rewirings = {each.sites[0]: each for each in rewirings if each.field is Aspect.INPUTS and each.sites}
        for change in rewirings:
            self._add_rewiring(change)

    def tie(self, folded: list[Vertex], old_user: Vertex, new_user: Vertex) -> None:
        """Folded nodes belong with the node that took them in, and with the bias that it gained by that."""
        changes = list(self._changes_of([*folded, old_user, new_user])) if folded else []
        for change in changes:
            self._union.join(change, changes[0])
        rewiring = self._rewirings.get((old_user, new_user))
        if changes and rewiring and not rewiring.moves and all(self._is_explained(rewiring, s) for s in rewiring.slots):
            self._causes.setdefault(rewiring, changes[0])

    def _is_explained(self, rewiring: Change, slot: int) -> bool:
        operands = [each.operand(slot) for each in rewiring.sites[0] if each]
        sources = [each.source for each in operands if isinstance(each, Edge)]
        return not sources or any(each in self._unpaired for each in sources)

    def _is_apart(self, change: Change) -> bool:
        return any(each in self._apart for each in change.sites[0])

    def _join(self, one: Change, other: Change) -> None:
        if self._is_apart(one) == self._is_apart(other):
            self._union.join(one, other)

    def _add_node(self, vertex: Vertex, change: Change) -> None:
        self._operands[change] = (list(vertex.inputs), []) if change.kind == Kind.REMOVED else ([], list(vertex.inputs))
        for source in self._changes_of(vertex.sources()):
            self._join(change, source)
        # A dead end has no user to tie it to its replacement, so what it reads has to.
        if self._is_dead_end(vertex):
            for read in vertex.sources():
                self._union.join(change, ("ends after", self._pairing.forward.get(read, read)))

    def _is_dead_end(self, vertex: Vertex) -> bool:
        forward, backward = self._pairing.forward, self._pairing.backward
        return all(user.kind == "output" and user not in forward and user not in backward for user, _ in vertex.uses)

    def _add_rewiring(self, change: Change) -> None:
        old, new = change.sites[0]
        assert old is not None and new is not None
        self._operands[change] = ([], [])
        if change.field is Aspect.CONTROL_INPUTS:
            for source in self._changes_of([*old.controls, *new.controls]):
                self._union.join(source, self._causes.setdefault(change, source))
        elif change.field is Aspect.INPUTS:
            # Two inputs of one node stay two rewrites. The rewiring is part of the first, if nothing else moved.
            causes = [self._add_input(change, old.operand(slot), new.operand(slot)) for slot in change.slots]
            if causes and None not in causes and not change.moves:
                self._causes[change] = min(filter(None, causes), key=self._is_apart)

    def _add_input(self, rewiring: Change, old: Operand, new: Operand) -> Change | None:
        """Tie an input's old source to its new one. Returns the added or removed node that it follows from."""
        ends = list(self._changes_of([each.source for each in (old, new) if isinstance(each, Edge)]))
        lost, gained = self._operands[ends[0] if ends else rewiring]
        lost.append(old)
        gained.append(new)
        if ends:
            self._join(ends[0], ends[-1])
        return ends[0] if ends else None

    def _changes_of(self, vertices: list[Vertex]) -> Iterator[Change]:
        return (self._unpaired[vertex] for vertex in vertices if vertex in self._unpaired)

    def rewrites(self, stages: Callable[[list[Change]], dict[Vertex, int]] = lambda _: {}) -> list[Rewrite]:
        """`stages` may cut one into several."""
        connected: dict[Hashable, list[Change]] = {}
        for change in self._operands:
            connected.setdefault(self._union.root(self._causes.get(change, change)), []).append(change)
        old, new = self._pairing.old.constants, self._pairing.new.constants
        rewrites: dict[Hashable, Rewrite] = {}
        for root, changes in connected.items():
            stage_of = stages(changes)
            for change in changes:
                sites = self._causes.get(change, change).sites
                stage = next((stage_of[each] for site in sites for each in site if each in stage_of), None)
                rewrite = rewrites.setdefault((root, stage), Rewrite())
                lost, gained = self._operands[change]
                rewrite.changes.append(change)
                rewrite.old_weights |= {old[each]: None for each in lost if isinstance(each, Constant)}
                rewrite.new_weights |= {new[each]: None for each in gained if isinstance(each, Constant)}
        return list(rewrites.values())
