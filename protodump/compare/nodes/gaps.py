"""Pair what spreading cannot reach: vertices whose neighbours on both sides were added or removed.

old: x → Cast → Conv → Cast → y        Conv touches nothing paired, but both Convs lie
new: x → Pad  → Conv → Relu → y        between x and y. That stretch is a gap, and is aligned.
"""

import itertools

from protodump.base.union import Union
from protodump.compare.nodes.keys import NONE, Pair, shared_buckets
from protodump.compare.nodes.net import Net
from protodump.compare.nodes.node_matching import Matching

_MAX_ALIGNMENT_CELLS = 250_000
_AGREEING_RUN = 4
# The shortest first, and of those a replacement first.
_SKIPS = sorted(itertools.product(range(12), repeat=2), key=lambda skip: (max(skip), -min(skip)))[1:]


def gaps(matching: Matching) -> list[tuple[list[int], list[int]]]:
    """Stretches of unpaired vertices, old and new, that lie between the same paired ones."""
    olds, news = matching.unpaired()
    union: Union[tuple[str, int]] = Union()
    for side, net, vertices, partner in (
        ("old", matching.old, olds, matching.forward),
        ("new", matching.new, news, matching.backward),
    ):
        for vertex in vertices:
            for border, links in (("after", net.ins[vertex]), ("before", net.outs[vertex])):
                for _, other in links:
                    if partner[other] == NONE:
                        union.join((side, vertex), (side, other))
                    else:
                        union.join((side, vertex), (border, other if side == "old" else partner[other]))
    old_gaps = [union.root(("old", a)) if b == NONE else None for a, b in enumerate(matching.forward)]
    new_gaps = [union.root(("new", b)) if a == NONE else None for b, a in enumerate(matching.backward)]
    return shared_buckets(olds, news, old_gaps, new_gaps)


def align(old: Net, new: Net, olds: list[int], news: list[int]) -> list[Pair]:
    """A pairing of one gap that keeps the dataflow order: the best one, if the gap is small."""
    shared = {old.op[a] for a in olds} & {new.op[b] for b in news}
    if not shared:
        return []
    if len(olds) * len(news) <= _MAX_ALIGNMENT_CELLS:
        return _best_alignment(old, new, olds, news)
    shared_olds, shared_news = [a for a in olds if old.op[a] in shared], [b for b in news if new.op[b] in shared]
    if len(shared_olds) * len(shared_news) <= _MAX_ALIGNMENT_CELLS:
        return _best_alignment(old, new, shared_olds, shared_news)
    # Ops that one side lacks hold their places if they only replaced others.
    return _walk(old, new, olds, news) if len(olds) == len(news) else _walk(old, new, shared_olds, shared_news)


def _best_alignment(old: Net, new: Net, olds: list[int], news: list[int]) -> list[Pair]:
    def gain(a: int, b: int) -> int:
        # A replaced op gains a little, so that it is preferred to a removal here and an insertion there.
        if old.op[a] != new.op[b]:
            return 1
        same = (old.attributes[a] == new.attributes[b]) + (old.content[a] == new.content[b])
        return 16 * (2 + 2 * same + (old.names[a] == new.names[b]))

    best = [[0] * (len(news) + 1)]
    for a in olds:
        above, row = best[-1], [0]
        for column, b in enumerate(news):
            row.append(max(above[column] + gain(a, b), row[-1], above[column + 1]))
        best.append(row)
    pairs, down, across = [], len(olds), len(news)
    while down and across:
        if best[down][across] == best[down - 1][across]:
            down -= 1
        elif best[down][across] == best[down][across - 1]:
            across -= 1
        else:
            down, across = down - 1, across - 1
            pairs.append((olds[down], news[across]))
    return [(a, b) for a, b in reversed(pairs) if old.op[a] == new.op[b]]


def _walk(old: Net, new: Net, olds: list[int], news: list[int]) -> list[Pair]:
    """Step through both sides together. At a mismatch, skip to the nearest place where a few ops agree again."""
    old_ops, new_ops = [old.op[a] for a in olds], [new.op[b] for b in news]
    pairs, here, there = [], 0, 0
    while here < len(old_ops) and there < len(new_ops):
        if old_ops[here] != new_ops[there]:
            agreeing = (
                (a, b)
                for a, b in _SKIPS
                if old_ops[here + a : here + a + _AGREEING_RUN] == new_ops[there + b : there + b + _AGREEING_RUN]
            )
            skip = next(agreeing, (1, 1))
        else:
            pairs.append((olds[here], news[there]))
            skip = (1, 1)
        here, there = here + skip[0], there + skip[1]
    return pairs
