"""What suggests pairs between two graphs that differ.

    old: x → A → B → C → y         The edit at N spoils the upstream hashes below it (B, C) and the
    new: x → A → N → B → C → y     downstream ones above it (A). So each vertex keeps one of the two.

Between two edits, only hashes of a vertex's near neighbours survive.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from protodump.compare.nodes import colours
from protodump.compare.nodes.keys import Pair, shared_buckets, unique_pairs
from protodump.compare.nodes.net import Net
from protodump.compare.nodes.node_matching import Matching
from protodump.compare.nodes.spread import Keys

_NEARBY_RADII = (4, 2, 1)


class Sweep(NamedTuple):
    upstream: Keys
    downstream: Keys


def with_anchors(keys: Keys, anchors: list[Pair]) -> Keys:
    """The same keys, but with one of its own for each pair of anchors."""
    old_keys, new_keys = list(keys[0]), list(keys[1])
    for number, (a, b) in enumerate(anchors):
        old_keys[a] = new_keys[b] = number
    return old_keys, new_keys


class Clues:
    def __init__(self, old: Net, new: Net, anchors: list[Pair]) -> None:
        self.old, self.new, self.anchors = old, new, anchors
        self.contents = with_anchors((old.content, new.content), anchors)
        self.labels = with_anchors((old.label, new.label), anchors)
        # The first heeds the weights' values. The second, for retrained graphs, does not.
        self.sweeps = [self._sweep(self.contents)]
        if self.labels != self.contents:
            self.sweeps.append(self._sweep(self.labels))
        self.equal_weights = unique_pairs(old.weights, new.weights, old.content, new.content)
        self.alike = set(self._alike_weights())

    def _sweep(self, seeds: Keys) -> Sweep:
        old, new = self.old, self.new
        return Sweep(
            (old.upstream(seeds[0]), new.upstream(seeds[1])), (old.downstream(seeds[0]), new.downstream(seeds[1]))
        )

    @cached_property
    def nearby(self) -> list[Keys]:
        """Hashes of each vertex's neighbourhood, the widest first."""
        old, new, by_radius = self.old, self.new, [self.labels]
        for _ in range(max(_NEARBY_RADII)):
            old_keys, new_keys = by_radius[-1]
            by_radius.append((colours.widen(old_keys, old.ins, old.outs), colours.widen(new_keys, new.ins, new.outs)))
        return [by_radius[radius] for radius in _NEARBY_RADII]

    def _alike_weights(self) -> list[Pair]:
        """Among the nodes of one op whose weights have one shape and no equal on the other side."""
        old, new = self.old, self.new
        old_contents, new_contents = set(old.content), set(new.content)
        changed_olds = [a for a in old.weights if old.content[a] not in new_contents]
        changed_news = [b for b in new.weights if new.content[b] not in old_contents]
        if not (changed_olds and changed_news):
            return []
        old_keys, new_keys = (
            [(net.op[at], net.weights[at].shape) if at in net.weights else None for at in range(net.size)]
            for net in (old, new)
        )
        found = []
        for olds, news in shared_buckets(changed_olds, changed_news, old_keys, new_keys):
            if len(olds) + len(news) > 2:
                from protodump.compare.nodes.weight_likeness import look_alikes

                positions = look_alikes([old.weights[a] for a in olds], [new.weights[b] for b in news])
                found += [(olds[row], news[column]) for row, column in positions]
        return found

    def namesakes(self, olds: Iterable[int], news: Iterable[int]) -> list[Pair]:
        old, new = self.old, self.new
        pairs = unique_pairs(olds, news, old.names, new.names)
        return [(a, b) for a, b in pairs if old.op[a] == new.op[b] and old.attributes[a] == new.attributes[b]]

    def names_disagree_with(self, matching: Matching) -> bool:
        """Whether names mostly survived, yet suggest other pairs."""
        namesakes = self.namesakes(range(self.old.size), range(self.new.size))
        survived = 2 * len(namesakes) > min(self.old.size, self.new.size)
        return survived and any(matching.forward[a] != b for a, b in namesakes)
