"""Pair what spreading cannot reach: vertices whose neighbours on both sides were added or removed."""

from protodump.compare.pairing.matching import NONE, Matching, Pair, shared_buckets
from protodump.compare.pairing.net import Net
from protodump.compare.union import Union

_MAX_ALIGNMENT_CELLS = 250_000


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
    """The best pairing of one gap that keeps the dataflow order."""
    shared = {old.op[a] for a in olds} & {new.op[b] for b in news}
    olds, news = [a for a in olds if old.op[a] in shared], [b for b in news if new.op[b] in shared]
    if len(olds) * len(news) > _MAX_ALIGNMENT_CELLS:
        keys = list(zip(old.op, old.attributes, strict=True)), list(zip(new.op, new.attributes, strict=True))
        buckets = shared_buckets(olds, news, *keys)
        return [pair for ours, theirs in buckets if len(ours) == len(theirs) for pair in zip(ours, theirs, strict=True)]

    def gain(a: int, b: int) -> int:
        same = (old.attributes[a] == new.attributes[b]) + (old.content[a] == new.content[b])
        return 2 + 2 * same + (old.names[a] == new.names[b])

    best = [[0] * (len(news) + 1)]
    for a in olds:
        above, row = best[-1], [0]
        for column, b in enumerate(news):
            paired = above[column] + gain(a, b) if old.op[a] == new.op[b] else 0
            row.append(max(paired, row[-1], above[column + 1]))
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
    return pairs[::-1]
