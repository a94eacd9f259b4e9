"""Shorten the report by re-pairing around each mismatch.

    old: Sub(Relu(a), Relu(b))       Pairing the left Relu with the left one rewires both Relus.
    new: Sub(Relu(b), Relu(a))       Swapping their partners leaves one change: Sub's operands.

A wrong early choice pairs a whole branch with its twin. No single swap mends that, so a trial follows
the mismatch along the branch, swapping as it goes, and keeps the prefix of swaps that cost least.
"""

from collections import deque

from protodump.compare.nodes.keys import NONE, Pair, shared_buckets
from protodump.compare.nodes.node_matching import EDIT, Matching

_TRIAL_LENGTH = 60
# A trial that has made things this much worse will not recover.
_HOPELESS = 5 * EDIT
_LINKS_TRIED = 8
_ROUNDS = 4


class Repair:
    def __init__(self, matching: Matching) -> None:
        self._matching = matching
        self._old, self._new = matching.old, matching.new
        self._forward, self._backward = matching.forward, matching.backward
        self._fixed = {a for a, _ in matching.anchors}
        # Counted in vertices examined, which keeps the whole near linear.
        self._budget = 30_000 + 2 * matching.old.size

    def run(self) -> None:
        for _ in range(_ROUNDS):
            improved = False
            for a, b in self._starts():
                if self._budget > 0 and self._forward[a] != b:
                    improved |= self._trial(a, b)
            if not improved or self._budget <= 0:
                return

    def _starts(self) -> list[Pair]:
        troubled = [a for a in self._matching.in_doubt() if self._matching.cost_at(a) > 1]
        near = dict.fromkeys(troubled)
        for a in troubled:
            near |= dict.fromkeys(other for _, other in self._old.ins[a][:_LINKS_TRIED])
        for b in self._matching.unpaired()[1]:
            near |= dict.fromkeys(self._backward[other] for _, other in self._new.ins[b][:_LINKS_TRIED])
        near.pop(NONE, None)
        starts = [move for a in near for move in self._moves(a)]
        # A vertex may also belong with an equal one whose own partner does not suit it.
        suspects = [self._forward[a] for a in troubled if self._forward[a] != NONE] + self._matching.unpaired()[1]
        for olds, news in shared_buckets(troubled, suspects, self._old.content, self._new.content):
            if len(olds) * len(news) <= _LINKS_TRIED:
                starts += [(a, b) for a in olds for b in news if self._is_near(a, b)]
        return list(dict.fromkeys(starts))

    def _is_near(self, a: int, b: int) -> bool:
        """A removed node and a like one added far away are two edits, however cheap it is to pair them."""
        return self._forward[a] != NONE or self._backward[b] != NONE

    def _moves(self, a: int) -> list[Pair]:
        """Pairs that would make one more edge of this pair agree."""
        b, old, new = self._forward[a], self._old, self._new
        moves: list[Pair] = []
        if b == NONE:
            return moves
        for old_links, new_links in ((old.ins[a], new.ins[b]), (old.outs[a], new.outs[b])):
            self._budget -= len(old_links) // _LINKS_TRIED
            kept = {(tag, self._forward[other]) for tag, other in old_links} & set(new_links)
            lost = [link for link in old_links if (link[0], self._forward[link[1]]) not in kept][:_LINKS_TRIED]
            gained = [link for link in new_links if link not in kept][:_LINKS_TRIED]
            found = [
                (p, q) for tag, p in lost for other_tag, q in gained if tag == other_tag and old.op[p] == new.op[q]
            ]
            moves += sorted(found, key=lambda move: old.content[move[0]] != new.content[move[1]])
        return moves

    def _trial(self, first: int, second: int) -> bool:
        pending, locked = deque([(first, second)]), set[int]()
        history: list[tuple[int, int, int, int]] = []
        change = best_change = best_length = 0
        while pending and len(history) < _TRIAL_LENGTH and change < best_change + _HOPELESS and self._budget > 0:
            a, b = pending.popleft()
            former_b, former_a = self._forward[a], self._backward[b]
            if former_b == b or {a, former_a} & locked or a in self._fixed or former_a in self._fixed:
                continue
            history.append((a, b, former_a, former_b))
            change += self._swap(a, b, former_a, former_b)
            if change < best_change:
                best_change, best_length = change, len(history)
            locked.add(a)
            pending += self._moves(a)
            if former_a != NONE:
                pending += self._moves(former_a)
        for a, b, former_a, former_b in reversed(history[best_length:]):
            self._assign(a, former_b, former_a, b)
        return best_length > 0

    def _swap(self, a: int, b: int, former_a: int, former_b: int) -> int:
        """Pair a with b and their former partners with each other. Returns the change in cost."""
        touched = {a, former_a}
        for old in (a, former_a):
            if old != NONE:
                touched.update(user for _, user in self._old.outs[old])
        for new in (b, former_b):
            if new != NONE:
                touched.update(self._backward[user] for _, user in self._new.outs[new])
        touched.discard(NONE)
        self._budget -= sum(1 + len(self._old.ins[each]) // _LINKS_TRIED for each in touched)
        before = sum(map(self._matching.cost_at, touched))
        self._assign(a, b, former_a, former_b)
        change = sum(map(self._matching.cost_at, touched)) - before
        is_newly_paired = former_a == NONE and former_b == NONE
        return change - EDIT if is_newly_paired else change

    def _assign(self, a: int, b: int, other_a: int, other_b: int) -> None:
        for old, new in ((a, b), (other_a, other_b)):
            if old != NONE:
                self._forward[old] = new
            if new != NONE:
                self._backward[new] = old
