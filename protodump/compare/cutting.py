"""Cut a long rewrite into those that a person would name.

    old: LayerNorm's nine nodes ─ MatMul(q) … Softmax … MatMul        One connected run, cut where a node of each
    new: SkipLayerNormalization ─ Attention                           side has seen the same weights.

Shape plumbing is set apart first. No names are used.
"""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache

from protodump.analysis.flow import Vertex
from protodump.compare.changes import Change
from protodump.compare.following.levels import Levels, levels_of
from protodump.compare.naming import nodes_of, whole_layer
from protodump.compare.pairing.result import Pairing
from protodump.compare.rewrites import Rewrite, RewriteFinder

_MOST_STEPS = 100


def cut_to_size(pairing: Pairing, rewrites: list[Rewrite]) -> list[Rewrite]:
    layers = [each for each in rewrites if whole_layer(pairing, each.changes)]
    in_layers = {change for each in layers for change in each.changes}
    changes = [change for each in rewrites for change in each.changes if change not in in_layers]
    if not any(change.is_added_or_removed for change in changes):
        return rewrites
    finder = RewriteFinder(pairing, changes, pairing.old.shape_plumbing | pairing.new.shape_plumbing)
    for link in pairing.followed.links:
        finder.tie([node for form in (link.old, link.new) for node in form.folded_nodes], link.old.user, link.new.user)
    levels = cache(lambda: levels_of(pairing.old, pairing.new, pairing.followed.anchors))
    return layers + finder.rewrites(lambda own: _stages(pairing, own, levels))


def _stages(pairing: Pairing, changes: list[Change], levels: Callable[[], tuple[Levels, Levels]]) -> dict[Vertex, int]:
    sides = nodes_of(changes)
    if not pairing.followed.anchors or min(map(len, sides)) < 2:
        return {}
    # A stage ends at a node that brings a weight, once both sides have come as far.
    own = [
        {by.after[each] for each in nodes if by.after[each] > by.before[each]}
        for nodes, by in zip(sides, levels(), strict=True)
    ]
    by_side = zip(sides, levels(), (pairing.old, pairing.new), strict=True)
    found = {each: by.after[_user_of(each, side.plumbing)] for nodes, by, side in by_side for each in nodes}
    reached = [{found[each] for each in nodes} for nodes in sides]
    ends = sorted(reached[0] & reached[1] & (own[0] | own[1]))
    return {each: min(bisect_left(ends, level), len(ends) - 1) for each, level in found.items()}


def _user_of(vertex: Vertex, plumbing: set[Vertex]) -> Vertex:
    """A node that reads only constants belongs where its result is used."""
    for _ in range(_MOST_STEPS):
        if vertex not in plumbing or not vertex.uses:
            break
        vertex = vertex.uses[0][0]
    return vertex
