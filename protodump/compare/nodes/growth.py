"""Grow a pairing of two graphs that differ: start from the surest pairs, and spread to their neighbours.

old: x → Conv(w) → Relu → Relu → y           1. The Convs hold the same weight.
new: x → Conv(w) → Relu → Neg → Relu → y     2. The last Relus have the same future, the first the same past.
                                             3. Neg is left, so it was added.
"""

from protodump.compare.nodes import gaps
from protodump.compare.nodes.clues import Clues, Sweep
from protodump.compare.nodes.keys import NONE, shared_buckets, unique_pairs
from protodump.compare.nodes.net import Net
from protodump.compare.nodes.node_matching import Matching
from protodump.compare.nodes.repair import Repair
from protodump.compare.nodes.spread import Keys, Spreader


def grow(clues: Clues, names_first: bool) -> Matching:
    matching = Matching(clues.old, clues.new, clues.anchors)
    matching.alike = clues.alike
    spreader = Spreader(matching, (clues.old.op, clues.new.op), _tie_breakers(clues, nearby=[]))

    spreader.add(clues.equal_weights + sorted(clues.alike))
    if names_first:
        spreader.add(clues.namesakes(*matching.unpaired()))
    _pair_unique_sweeps(spreader, clues.sweeps[0])
    spreader.offer_around(clues.anchors)

    # Nearby hashes cost a pass for each radius, and are of use only where there is still a choice.
    olds, news = matching.unpaired()
    nearby = clues.nearby if len(olds) > 1 and len(news) > 1 else []
    spreader.tie_breakers[:] = _tie_breakers(clues, nearby)
    spreader.run(sure_only=True)

    for sweep in clues.sweeps[1:]:
        _pair_unique_sweeps(spreader, sweep)
        spreader.run(sure_only=True)
    for keys in nearby:
        spreader.add(unique_pairs(*matching.unpaired(), *keys))
        spreader.run(sure_only=True)
    spreader.run()

    if NONE in matching.forward and NONE in matching.backward:
        _pair_in_gaps(spreader)
        spreader.add(clues.namesakes(*matching.unpaired()))
        spreader.run()
        _pair_detached_parts(spreader)
    Repair(matching).run()
    return matching


def _tie_breakers(clues: Clues, nearby: list[Keys]) -> list[Keys]:
    """Strongest first."""
    by_labels = [keys for sweep in clues.sweeps[1:] for keys in sweep]
    own = [clues.contents, clues.labels, (clues.old.attributes, clues.new.attributes)]
    return [*clues.sweeps[0], *nearby, *by_labels, *own]


def _pair_unique_sweeps(spreader: Spreader, sweep: Sweep) -> None:
    everything = range(spreader.matching.old.size), range(spreader.matching.new.size)
    # After an inserted block the two disagree, and the downstream one has it right.
    spreader.add(unique_pairs(*everything, *sweep.downstream) + unique_pairs(*everything, *sweep.upstream))


def _pair_in_gaps(spreader: Spreader) -> None:
    matching = spreader.matching
    # Twice, since two that traded places cannot both be part of one alignment.
    for _ in range(2):
        for olds, news in gaps.gaps(matching):
            spreader.add(gaps.align(matching.old, matching.new, olds, news))
        spreader.run()


def _pair_detached_parts(spreader: Spreader) -> None:
    """Parts that touch nothing paired can only be told by what they are."""
    matching = spreader.matching
    old, new = matching.old, matching.new
    olds, news = matching.unpaired()
    detached_olds, detached_news = _detached(old, olds, matching.forward), _detached(new, news, matching.backward)
    # A removed node leaves its sources detached, on one side only. The last tie is settled first.
    ties = shared_buckets(detached_olds, detached_news, old.op, new.op)
    ties += shared_buckets(detached_olds, news, old.content, new.content)
    ties += shared_buckets(olds, detached_news, old.content, new.content)
    for tie in ties:
        spreader.add_tie(*tie)
    spreader.run()


def _detached(net: Net, vertices: list[int], partner: list[int]) -> list[int]:
    """Those from which no path, in either direction, leads to a paired vertex."""

    def neighbours(vertex: int) -> list[int]:
        return [other for _, other in (*net.ins[vertex], *net.outs[vertex])]

    detached = set(vertices)
    attached = [vertex for vertex in vertices if any(partner[other] != NONE for other in neighbours(vertex))]
    while attached:
        vertex = attached.pop()
        if vertex in detached:
            detached.remove(vertex)
            attached += neighbours(vertex)
    return sorted(detached)
