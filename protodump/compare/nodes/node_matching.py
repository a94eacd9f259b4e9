"""A partial pairing of two Nets, and the cost of the report that it would give.

    old: x → Relu → Neg → y      Relu with Relu: Neg is removed, and y follows from that.   1.3 edits
    new: x → Relu → y            Nothing paired: Relu and Neg removed, Relu added.          over 3 edits

Of two pairings, the cheaper one is reported. In this package `a` is an old vertex's index, and `b` a new one's.
"""

from protodump.compare.nodes.keys import NONE, Pair
from protodump.compare.nodes.net import Net

# One reported edit. A changed name costs 1, so names only break ties.
EDIT = 10_000
# A rewiring that follows from an added or removed node is shown as part of that edit.
_FOLLOWS = EDIT * 3 // 10
_FURTHER_SLOT = EDIT // 20
# Of two equal nodes, the one that is kept should be the one in its user's layer, even if that changes a name.
_SPLITS_LAYER = 2


class Matching:
    def __init__(self, old: Net, new: Net, anchors: list[Pair]) -> None:
        self.old, self.new = old, new
        self.forward, self.backward = [NONE] * old.size, [NONE] * new.size
        self.anchors = anchors
        self.alike: set[Pair] = set()  # pairs whose weights differ but resemble each other
        for a, b in anchors:
            self.pair(a, b)

    def pair(self, a: int, b: int) -> None:
        self.forward[a], self.backward[b] = b, a

    def unpaired(self) -> tuple[list[int], list[int]]:
        olds = [a for a, b in enumerate(self.forward) if b == NONE]
        return olds, [b for b, a in enumerate(self.backward) if a == NONE]

    def cost(self) -> int:
        return sum(map(self.cost_at, range(self.old.size))) + EDIT * self.backward.count(NONE)

    def in_doubt(self) -> list[int]:
        """The old vertices that may cost more than a changed name."""
        old, new, forward = self.old, self.new, self.forward
        found = []
        for a, (b, links) in enumerate(zip(forward, old.ins, strict=True)):
            is_plain = b != NONE and len(links) == 1 and old.content[a] == new.content[b] and a not in old.variables
            if not (is_plain and new.ins[b] == [(links[0][0], forward[links[0][1]])]):
                found.append(a)
        return found

    def cost_at(self, a: int) -> int:
        """What the report would say of one old vertex."""
        b = self.forward[a]
        if b == NONE:
            return EDIT
        cost = int(self.old.names[a] != self.new.names[b])
        # Loaders find a variable by its name, so two of different names are not merely renamed.
        if a in self.old.variables and b in self.new.variables and self.old.variables[a][0] != self.new.variables[b][0]:
            cost += EDIT
        constants_are_reordered = False
        if self.old.content[a] != self.new.content[b]:
            constants_are_reordered = self._only_reorders_constants(a, b)
            if self.old.attributes[a] != self.new.attributes[b]:
                cost += EDIT
            if not constants_are_reordered:
                cost += self._cost_of_constants(a, b)
        cost_of_followers, rewired_slots = self._rewiring(a, b)
        # However many operands were moved or rewired, they are one line of the report.
        if rewired_slots:
            return cost + cost_of_followers + EDIT + _FURTHER_SLOT * (rewired_slots - 1)
        if constants_are_reordered:
            cost += EDIT
        return cost + cost_of_followers

    def _only_reorders_constants(self, a: int, b: int) -> bool:
        old, new = dict(self.old.constants[a]), dict(self.new.constants[b])
        return old != new and sorted(old.values()) == sorted(new.values())

    def _cost_of_constants(self, a: int, b: int) -> int:
        old, new = dict(self.old.constants[a]), dict(self.new.constants[b])
        changed = sum(old[slot] != new[slot] for slot in old if slot in new)
        return changed * (EDIT // 2 if (a, b) in self.alike else EDIT)

    def _rewiring(self, a: int, b: int) -> tuple[int, int]:
        """The cost of the inputs that follow from an added or removed node, and how many others differ."""
        old, new, forward = self.old, self.new, self.forward
        expected = [(tag, forward[source]) for tag, source in old.ins[a]]
        if expected == new.ins[b]:
            return 0, 0
        lost, gained = set(expected) - set(new.ins[b]), set(new.ins[b]) - set(expected)
        # All the users of one added or removed node share its cost: they were rewired in one go.
        sharers = {tag: len(old.outs[source]) for tag, source in old.ins[a] if forward[source] == NONE}
        sharers |= {tag: len(new.outs[source]) for tag, source in gained if self.backward[source] == NONE}
        rewired = {tag for tag, _ in lost | gained} - sharers.keys()
        splits = sum(_share_layer(old, source, a) for _, source in old.ins[a] if forward[source] == NONE)
        splits += sum(_share_layer(new, source, b) for _, source in gained if self.backward[source] == NONE)
        return sum(_FOLLOWS // count for count in sharers.values()) + _SPLITS_LAYER * splits, len(rewired)


def _share_layer(net: Net, first: int, second: int) -> bool:
    layer = net.names[first].rpartition("/")[0]
    return bool(layer) and layer == net.names[second].rpartition("/")[0]
