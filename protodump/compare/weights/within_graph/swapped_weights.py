"""Weights that are equal and yet in each other's places have changed. Link them by place, so that it shows."""

from collections.abc import Hashable

from protodump.analysis.graph.flow import feeds
from protodump.analysis.weights.node_forms import NodeForm
from protodump.compare.nodes.paired_nodes import NodePairing
from protodump.compare.weights.within_graph.neighbours import exits

FormPair = tuple[NodeForm, NodeForm]
# After so many swaps the check has long failed, and more would only lengthen the report.
_MOST_SWAPS = 1000


def by_place(nodes: NodePairing, pairs: list[FormPair]) -> list[FormPair]:
    rivals: dict[Hashable, list[FormPair]] = {}
    for old, new in pairs:
        key = old.user.flow, new.user.flow, old.squeezed.shape, new.squeezed.shape, old.usage.purpose, new.usage.purpose
        rivals.setdefault(key, []).append((old, new))
    return [pair for each in rivals.values() for pair in _side_by_side(nodes, _one_after_another(each))]


def _one_after_another(pairs: list[FormPair]) -> list[FormPair]:
    """No rewrite turns the order of two weights on one path around."""
    olds, news = map(list, zip(*sorted(pairs, key=lambda pair: pair[0].order), strict=True))
    swaps = 0
    for last in range(1, len(olds)):
        at = last
        while at and swaps < _MOST_SWAPS and _precedes(news[at], news[at - 1]) and _precedes(olds[at - 1], olds[at]):
            news[at - 1], news[at] = news[at], news[at - 1]
            at, swaps = at - 1, swaps + 1
    return list(zip(olds, news, strict=True))


def _side_by_side(nodes: NodePairing, pairs: list[FormPair]) -> list[FormPair]:
    """Two branches that each lead to the paired node which the other led to."""
    if len(pairs) < 2:
        return pairs
    ends = [
        (exits([old.user], nodes.forward, nodes.old.plumbing), exits([new.user], nodes.paired_new, nodes.new.plumbing))
        for old, new in pairs
    ]
    strays = {each: at for at, each in enumerate(ends) if all(each) and each[0].isdisjoint(each[1])}
    return [
        (old, pairs[strays.get(own[::-1], at) if strays.get(own) == at else at][1])
        for at, ((old, _), own) in enumerate(zip(pairs, ends, strict=True))
    ]


def _precedes(first: NodeForm, then: NodeForm) -> bool:
    if first.user is then.user or first.order > then.order:
        return first.user is then.user and first.usage.turn < then.usage.turn
    return feeds(first.user, then.user)
