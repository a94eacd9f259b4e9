"""Cut a long rewrite into those that a person would name.

    old: LayerNorm's nine nodes ─ MatMul(q) … Softmax … MatMul        One connected run, cut where a node of each
    new: SkipLayerNormalization ─ Attention                           side has seen the same weights.

Shape plumbing is set apart first. No names are used.
"""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Vertex
from protodump.compare.changes.difference import Difference
from protodump.compare.grouping.naming import nodes_of, whole_layer
from protodump.compare.grouping.rewrites import Rewrite, RewriteFinder
from protodump.compare.weights.pairing import Pairing
from protodump.compare.weights.within_graph.levels import Levels, levels_of

_MOST_STEPS = 100


def cut_to_size(pairing: Pairing, rewrites: list[Rewrite]) -> list[Rewrite]:
    layers = [each for each in rewrites if whole_layer(pairing, each.differences)]
    in_layers = {difference for each in layers for difference in each.differences}
    differences = [difference for each in rewrites for difference in each.differences if difference not in in_layers]
    are_single = all(sum(c.is_added_or_removed for c in each.differences) < 2 for each in rewrites)
    if not any(difference.is_added_or_removed for difference in differences) or (
        are_single and not pairing.followed.links
    ):
        return rewrites
    finder = RewriteFinder(pairing, differences, pairing.old.shape_plumbing | pairing.new.shape_plumbing)
    for link in pairing.followed.links:
        finder.tie([node for form in (link.old, link.new) for node in form.folded_nodes], link.old.user, link.new.user)
    levels = cache(lambda: levels_of(pairing.old, pairing.new, pairing.followed.anchors))
    return layers + finder.rewrites(lambda own: _stages(pairing, own, levels))


def _stages(
    pairing: Pairing, differences: list[Difference], levels: Callable[[], tuple[Levels, Levels]]
) -> dict[Vertex, int]:
    sides = nodes_of(differences)
    if not pairing.followed.anchors or min(map(len, sides)) < 2:
        return {}
    old, new = (_Stretch(*each) for each in zip((pairing.old, pairing.new), sides, levels(), strict=True))
    # A stage ends at a node that brings a weight, once both sides have come as far.
    weighted = {side.level_of[each] for side in (old, new) for each in side.nodes if side.has_weight(each)}
    ends = sorted(weighted.intersection(old.level_of.values(), new.level_of.values()))
    stages = {
        each: min(bisect_left(ends, level), len(ends) - 1) for each, level in (old.level_of | new.level_of).items()
    }
    early = [*_early_starters(old, new, stages, ends), *_early_starters(new, old, stages, ends)]
    return stages | {each: stages[each] + 1 for each in early if each not in pairing.followed.nodes}


class _Stretch:
    def __init__(self, analysis: Analysis, nodes: list[Vertex], levels: Levels) -> None:
        self.analysis, self.nodes, self._levels = analysis, nodes, levels
        self.level_of = {each: levels.after[_user_of(each, analysis.plumbing)] for each in nodes}

    def has_weight(self, vertex: Vertex) -> bool:
        return self._levels.after[vertex] > self._levels.before[vertex]


def _early_starters(side: _Stretch, other: _Stretch, stages: dict[Vertex, int], ends: list[int]) -> list[Vertex]:
    """Nodes after a stage's last weight may be its activation, or the start of the next stage."""
    could_take_more = {stages[each] for each in other.nodes if not other.analysis.ops.linear(each)}
    layer_of = side.analysis.layers.of_node
    layers = {(stages[each], layer_of(each)) for each in side.nodes if side.has_weight(each)}

    def starts_the_next(vertex: Vertex, stage: int) -> bool:
        is_after = stage < len(ends) - 1 and side.level_of[vertex] == ends[stage]
        if not is_after or side.has_weight(vertex) or vertex in side.analysis.plumbing:
            return False
        is_named_so = (stage + 1, layer_of(vertex)) in layers and (stage, layer_of(vertex)) not in layers
        return is_named_so or stage not in could_take_more

    return [each for each in side.nodes if starts_the_next(each, stages[each])]


def _user_of(vertex: Vertex, plumbing: set[Vertex]) -> Vertex:
    """A node that reads only constants belongs where its result is used."""
    for _ in range(_MOST_STEPS):
        if vertex not in plumbing or not vertex.uses:
            break
        vertex = vertex.uses[0][0]
    return vertex
