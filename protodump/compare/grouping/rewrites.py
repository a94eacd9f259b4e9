"""Gather connected added and removed nodes into rewrites. No table of known fusions is involved.

old: x → Div → Erf → Mul → Add → y        Div, Erf and Mul touch. Add read Mul and now reads Gelu,
new: x → Gelu ───────────→ Add → y        which ties Gelu to them: one rewrite, with Add's rewiring.
"""

from collections.abc import Callable, Container, Hashable, Iterator
from dataclasses import dataclass, field

from protodump.analysis.graph.flow import Constant, Edge, Operand, Vertex
from protodump.analysis.graph.weight import Weight
from protodump.base.union import Union
from protodump.compare.changes.difference import Aspect, Difference, Kind, Subject
from protodump.compare.nodes.paired_nodes import PairedNodes


@dataclass
class Rewrite:
    differences: list[Difference] = field(default_factory=list)
    # Ordered sets of the weights that its removed and added nodes, or its rewired inputs, use.
    old_weights: dict[Weight, None] = field(default_factory=dict)
    new_weights: dict[Weight, None] = field(default_factory=dict)


def find_rewrites(pairing: PairedNodes, differences: list[Difference]) -> list[Rewrite]:
    """Every added, removed or rewired node belongs to exactly one. Some hold only a rewiring."""
    return RewriteFinder(pairing, differences).rewrites()


def rewrite_numbers(rewrites: list[Rewrite]) -> dict[Vertex, int]:
    """For each added, removed or rewired node."""
    sites = (
        (at, site) for at, each in enumerate(rewrites) for difference in each.differences for site in difference.sites
    )
    return {vertex: at for at, site in sites for vertex in site if vertex}


class RewriteFinder:
    def __init__(self, pairing: PairedNodes, differences: list[Difference], apart: Container[Vertex] = ()) -> None:
        """The nodes in `apart` make rewrites only with each other."""
        self._pairing, self._apart = pairing, apart
        self._union: Union[Hashable] = Union()
        self._operands: dict[Difference, tuple[list[Operand], list[Operand]]] = {}  # those lost, and those gained
        self._causes: dict[Difference, Difference] = {}  # of the rewirings that only follow from a node
        self._unpaired = {
            vertex: difference
            for difference in differences
            if difference.subject == Subject.NODE and difference.is_added_or_removed
            for vertex in difference.sites[0]
            if vertex is not None
        }
        for vertex, difference in self._unpaired.items():
            self._add_node(vertex, difference)
        rewirings = [difference for difference in differences if difference.kind == Kind.REWIRED]
        self._rewirings = {each.sites[0]: each for each in rewirings if each.field is Aspect.INPUTS and each.sites}
        for difference in rewirings:
            self._add_rewiring(difference)

    def tie(self, folded: list[Vertex], old_user: Vertex, new_user: Vertex) -> None:
        """Folded nodes belong with the node that took them in, and with the bias that it gained by that."""
        differences = list(self._differences_of([*folded, old_user, new_user])) if folded else []
        for difference in differences:
            self._union.join(difference, differences[0])
        rewiring = self._rewirings.get((old_user, new_user))
        if (
            differences
            and rewiring
            and not rewiring.rewiring.moves
            and all(self._is_explained(rewiring, s) for s in rewiring.rewiring.slots)
        ):
            self._causes.setdefault(rewiring, differences[0])

    def _is_explained(self, rewiring: Difference, slot: int) -> bool:
        operands = [each.operand(slot) for each in rewiring.sites[0] if each]
        sources = [each.source for each in operands if isinstance(each, Edge)]
        return not sources or any(each in self._unpaired for each in sources)

    def _is_apart(self, difference: Difference) -> bool:
        return any(each in self._apart for each in difference.sites[0])

    def _join(self, one: Difference, other: Difference) -> None:
        if self._is_apart(one) == self._is_apart(other):
            self._union.join(one, other)

    def _add_node(self, vertex: Vertex, difference: Difference) -> None:
        self._operands[difference] = (
            (list(vertex.inputs), []) if difference.kind == Kind.REMOVED else ([], list(vertex.inputs))
        )
        for source in self._differences_of(vertex.sources()):
            self._join(difference, source)
        # A dead end has no user to tie it to its replacement, so what it reads has to.
        if self._is_dead_end(vertex):
            for read in vertex.sources():
                self._union.join(difference, ("ends after", self._pairing.forward.get(read, read)))

    def _is_dead_end(self, vertex: Vertex) -> bool:
        forward, backward = self._pairing.forward, self._pairing.backward
        return all(user.kind == "output" and user not in forward and user not in backward for user, _ in vertex.uses)

    def _add_rewiring(self, difference: Difference) -> None:
        old, new = difference.sites[0]
        assert old is not None and new is not None
        self._operands[difference] = ([], [])
        if difference.field is Aspect.CONTROL_INPUTS:
            for source in self._differences_of([*old.controls, *new.controls]):
                self._union.join(source, self._causes.setdefault(difference, source))
        elif difference.field is Aspect.INPUTS:
            # Two inputs of one node stay two rewrites. The rewiring is part of the first, if nothing else moved.
            causes = [
                self._add_input(difference, old.operand(slot), new.operand(slot)) for slot in difference.rewiring.slots
            ]
            if causes and None not in causes and not difference.rewiring.moves:
                self._causes[difference] = min(filter(None, causes), key=self._is_apart)

    def _add_input(self, rewiring: Difference, old: Operand, new: Operand) -> Difference | None:
        """Tie an input's old source to its new one. Returns the added or removed node that it follows from."""
        ends = list(self._differences_of([each.source for each in (old, new) if isinstance(each, Edge)]))
        lost, gained = self._operands[ends[0] if ends else rewiring]
        lost.append(old)
        gained.append(new)
        if ends:
            self._join(ends[0], ends[-1])
        return ends[0] if ends else None

    def _differences_of(self, vertices: list[Vertex]) -> Iterator[Difference]:
        return (self._unpaired[vertex] for vertex in vertices if vertex in self._unpaired)

    def rewrites(self, stages: Callable[[list[Difference]], dict[Vertex, int]] = lambda _: {}) -> list[Rewrite]:
        """`stages` may cut one into several."""
        connected: dict[Hashable, list[Difference]] = {}
        for difference in self._operands:
            connected.setdefault(self._union.root(self._causes.get(difference, difference)), []).append(difference)
        old, new = self._pairing.old.constants, self._pairing.new.constants
        rewrites: dict[Hashable, Rewrite] = {}
        for root, differences in connected.items():
            stage_of = stages(differences)
            for difference in differences:
                sites = self._causes.get(difference, difference).sites
                stage = next((stage_of[each] for site in sites for each in site if each in stage_of), None)
                rewrite = rewrites.setdefault((root, stage), Rewrite())
                lost, gained = self._operands[difference]
                rewrite.differences.append(difference)
                rewrite.old_weights |= {old[each]: None for each in lost if isinstance(each, Constant)}
                rewrite.new_weights |= {new[each]: None for each in gained if isinstance(each, Constant)}
        return list(rewrites.values())
