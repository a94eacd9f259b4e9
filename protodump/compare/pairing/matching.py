"""A partial pairing of two Nets, and the cost of the report that it would give."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from protodump.compare.pairing.net import Net

NONE = -1
# One reported edit. A changed name costs 1, so names only break ties.
EDIT = 10_000
# A rewiring that follows from an added or removed node is shown as part of that edit.
_FOLLOWS = EDIT * 3 // 10
_FURTHER_SLOT = EDIT // 20

Pair = tuple[int, int]
T = TypeVar("T")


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

    def cost_at(self, a: int) -> int:
        old, new, forward = self.old, self.new, self.forward
        b = forward[a]
        if b == NONE:
            return EDIT
        cost = int(old.names[a] != new.names[b])
        moved_constants = 0
        if old.content[a] != new.content[b]:
            cost += EDIT * (old.attributes[a] != new.attributes[b])
            ours, theirs = dict(old.constants[a]), dict(new.constants[b])
            if sorted(ours.values()) == sorted(theirs.values()):
                moved_constants = ours != theirs
            else:
                changed = sum(ours[slot] != theirs[slot] for slot in ours if slot in theirs)
                cost += changed * (EDIT // 2 if (a, b) in self.alike else EDIT)
        mapped = [(tag, forward[source]) for tag, source in old.ins[a]]
        if mapped == new.ins[b]:
            return cost + EDIT * moved_constants
        lost, gained = set(mapped) - set(new.ins[b]), set(new.ins[b]) - set(mapped)
        # All the users of one added or removed node share its cost: they were rewired in one go.
        shares = {tag: len(old.outs[source]) for tag, source in old.ins[a] if forward[source] == NONE}
        shares |= {tag: len(new.outs[source]) for tag, source in gained if self.backward[source] == NONE}
        unexplained = len({tag for tag, _ in lost | gained} - shares.keys())
        cost += sum(_FOLLOWS // users for users in shares.values())
        return cost + (EDIT + _FURTHER_SLOT * (unexplained - 1) if unexplained else EDIT * moved_constants)


def unique_pairs(
    olds: Iterable[int], news: Iterable[int], old_keys: Sequence[Hashable], new_keys: Sequence[Hashable]
) -> list[Pair]:
    """Those whose key is held by one vertex on each side."""
    ours, theirs = _sole_holders(olds, old_keys), _sole_holders(news, new_keys)
    return [(a, theirs[key]) for key, a in ours.items() if a != NONE and theirs.get(key, NONE) != NONE]


def _sole_holders(vertices: Iterable[int], keys: Sequence[Hashable]) -> dict[Hashable, int]:
    holders: dict[Hashable, int] = {}
    for vertex in vertices:
        key = keys[vertex]
        holders[key] = NONE if key in holders else vertex
    return holders


def shared_buckets(
    olds: Iterable[int], news: Iterable[int], old_keys: Sequence[Hashable], new_keys: Sequence[Hashable]
) -> list[tuple[list[int], list[int]]]:
    """The vertices of each key that both sides hold."""
    buckets: dict[Hashable, tuple[list[int], list[int]]] = {}
    for a in olds:
        buckets.setdefault(old_keys[a], ([], []))[0].append(a)
    for b in news:
        if new_keys[b] in buckets:
            buckets[new_keys[b]][1].append(b)
    return [bucket for bucket in buckets.values() if bucket[1]]


def take_equals(olds: list[T], news: list[T], key: Callable[[T], Hashable]) -> list[tuple[T, T]]:
    """Pair in order those with equal keys, and take them off both lists. A key of None pairs nothing."""
    if not olds or not news:
        return []
    keys = [key(each) for each in olds], [key(each) for each in news]
    buckets = shared_buckets([a for a, each in enumerate(keys[0]) if each is not None], range(len(news)), *keys)
    places = [pair for ours, theirs in buckets for pair in zip(ours, theirs, strict=False)]
    pairs = [(olds[a], news[b]) for a, b in places]
    for items, taken in ((olds, {a for a, _ in places}), (news, {b for _, b in places})):
        items[:] = [item for index, item in enumerate(items) if index not in taken]
    return pairs
