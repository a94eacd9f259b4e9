"""Grow a matching along edges, the most convincing pair first. Ties wait until nothing else is left.

old: Conv → Relu → Add        Once the Convs are paired, each has one Relu after it, so those are
new: Conv → Relu → Mul        offered and paired. Add and Mul are of two kinds, and stay unpaired.
"""

import heapq
from collections.abc import Iterator

from protodump.compare.nodes.keys import NONE, shared_buckets, unique_pairs
from protodump.compare.nodes.net import Net, Wire
from protodump.compare.nodes.node_matching import Matching

# A key for each old vertex, and one for each new vertex.
Keys = tuple[list[int], list[int]]

# A hub's first edges say enough, and scoring all of them for each neighbour would be quadratic.
_EDGES_SCORED = 24
_TIE_WINDOW = 12
_AGREES, _CONFLICTS, _SAME_KEY = 8, 5, 4


class Spreader:
    """Only vertices of one `kind` pair. `tie_breakers` holds further keys, strongest first."""

    def __init__(self, matching: Matching, kinds: Keys, tie_breakers: list[Keys]) -> None:
        self.matching, self._kinds, self.tie_breakers = matching, kinds, tie_breakers
        self._old, self._new = matching.old, matching.new
        self._forward, self._backward = matching.forward, matching.backward
        self._offers: list[tuple[bool, int, int, int]] = []
        self._ties: list[Iterator[tuple[int, int]]] = []

    def add(self, pairs: list[tuple[int, int]]) -> None:
        """Pair those that are still free, then offer their neighbours."""
        added = []
        for a, b in pairs:
            if self._forward[a] == NONE and self._backward[b] == NONE and self._kinds[0][a] == self._kinds[1][b]:
                self.matching.pair(a, b)
                added.append((a, b))
        self.offer_around(added)

    def offer_around(self, pairs: list[tuple[int, int]]) -> None:
        if 2 * len(pairs) > self._old.size:
            pairs = self._beside_free(pairs)
        for a, b in pairs:
            self._offer_links(self._old.ins[a], self._new.ins[b])
            self._offer_links(self._old.outs[a], self._new.outs[b])

    def _beside_free(self, pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
        """Only these have anything to offer. After many pairs were made, they are few."""
        free = [a for a, b in enumerate(self._forward) if b == NONE]
        beside = {other for a in free for _, other in (*self._old.ins[a], *self._old.outs[a])}
        return [pair for pair in pairs if pair[0] in beside]

    def add_tie(self, olds: list[int], news: list[int]) -> None:
        self._ties.append(self._settle(olds, news))

    def run(self, sure_only: bool = False) -> None:
        """With `sure_only`, stop at pairs that differ in their labels or contradict another pair."""
        while True:
            while self._offers and not (sure_only and self._offers[0][0]):
                offer = heapq.heappop(self._offers)
                a, b = offer[2:]
                if self._forward[a] == NONE and self._backward[b] == NONE:
                    # Pairs made since the offer may speak against it.
                    current = self._rank(a, b)
                    if current > offer:
                        heapq.heappush(self._offers, current)
                    else:
                        self.add([(a, b)])
            if sure_only or not self._ties:
                return
            # The newest tie first, so that one twin branch is finished before the next is begun.
            choice = next(self._ties[-1], None)
            if choice is None:
                self._ties.pop()
            else:
                self.add([choice])

    def _offer_links(self, old_links: list[Wire], new_links: list[Wire]) -> None:
        groups: dict[tuple[int, int], tuple[list[int], list[int]]] = {}
        for tag, a in old_links:
            if self._forward[a] == NONE:
                groups.setdefault((tag, self._kinds[0][a]), ([], []))[0].append(a)
        if not groups:
            return
        for tag, b in new_links:
            if self._backward[b] == NONE and (group := groups.get((tag, self._kinds[1][b]))):
                group[1].append(b)
        for olds, news in groups.values():
            if len(olds) == len(news) == 1:
                heapq.heappush(self._offers, self._rank(olds[0], news[0]))
            elif news:
                for a, b in {pair for keys in self.tie_breakers for pair in unique_pairs(olds, news, *keys)}:
                    heapq.heappush(self._offers, self._rank(a, b))
                self.add_tie(olds, news)

    def _rank(self, a: int, b: int) -> tuple[bool, int, int, int]:
        """Lower is better: whether it is in doubt, then the negated score."""
        agreed, against = _votes(self._old, self._new, a, b, self._forward)
        against += _votes(self._new, self._old, b, a, self._backward)[1]
        score = _AGREES * agreed - _CONFLICTS * against + (self._old.names[a] == self._new.names[b])
        for old_keys, new_keys in self.tie_breakers:
            if old_keys[a] == new_keys[b]:
                score += _SAME_KEY
        return against > 0 or self._old.label[a] != self._new.label[b], -score, a, b

    def _settle(self, olds: list[int], news: list[int]) -> Iterator[tuple[int, int]]:
        """Yield one pair at a time; each spreads before the next is chosen."""
        for keys in (*self.tie_breakers, self._kinds):
            olds = [a for a in olds if self._forward[a] == NONE]
            news = [b for b in news if self._backward[b] == NONE]
            if not olds or not news:
                return
            if len(olds) * len(news) <= _TIE_WINDOW**2:
                yield from self._settle_few(olds, news)
                return
            for tied_olds, tied_news in shared_buckets(olds, news, *keys):
                yield from self._settle_many(tied_olds, tied_news)

    def _settle_few(self, olds: list[int], news: list[int]) -> Iterator[tuple[int, int]]:
        while ranks := [
            self._rank(a, b) for a in olds if self._forward[a] == NONE for b in news if self._backward[b] == NONE
        ]:
            yield min(ranks)[2:]

    def _settle_many(self, olds: list[int], news: list[int]) -> Iterator[tuple[int, int]]:
        namesakes = dict(unique_pairs(olds, news, self._old.names, self._new.names))
        waiting = news[::-1]
        for a in sorted(olds, key=lambda a: a not in namesakes):
            while waiting and self._backward[waiting[-1]] != NONE:
                waiting.pop()
            if waiting and self._forward[a] == NONE:
                candidates = [*waiting[-_TIE_WINDOW:], namesakes.get(a, waiting[-1])]
                yield min(self._rank(a, b) for b in candidates if self._backward[b] == NONE)[2:]


def _votes(net: Net, other: Net, a: int, b: int, partner: list[int]) -> tuple[int, int]:
    """Of a's edges to paired vertices, how many b has too, and how many it lacks."""
    agreed = seen = 0
    for tag, source in net.ins[a][:_EDGES_SCORED]:
        if partner[source] != NONE:
            seen += 1
            agreed += _is_linked(other, tag, partner[source], b)
    for tag, user in net.outs[a][:_EDGES_SCORED]:
        if partner[user] != NONE:
            seen += 1
            agreed += _is_linked(other, tag, b, partner[user])
    return agreed, seen - agreed


def _is_linked(net: Net, tag: int, source: int, user: int) -> bool:
    ins, outs = net.ins[user], net.outs[source]
    return (tag, source) in ins if len(ins) <= len(outs) else (tag, user) in outs
