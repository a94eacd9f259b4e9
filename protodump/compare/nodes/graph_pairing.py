"""Pair the vertices of two graphs, from strong evidence to weak.

x → A → B → y      x → A → B → y          They line up as they are.
x → A → B → y      x → A → N → B → y      They differ, so growth.py pairs what it can.
"""

from collections import Counter

from protodump.compare.nodes.clues import Clues, with_anchors
from protodump.compare.nodes.growth import grow
from protodump.compare.nodes.keys import NONE, Pair, shared_buckets, unique_pairs
from protodump.compare.nodes.net import Net
from protodump.compare.nodes.node_matching import EDIT, Matching
from protodump.compare.nodes.spread import Keys, Spreader

_REFINEMENTS = 6


def pair_graphs(old: Net, new: Net, anchors: list[Pair]) -> list[Pair]:
    # Ties are broken by position, so working in one fixed direction makes the result symmetric.
    if (old.size, old.content, old.ins, old.names) > (new.size, new.content, new.ins, new.names):
        return sorted((a, b) for b, a in pair_graphs(new, old, sorted((b, a) for a, b in anchors)))
    best = _best_matching(old, new, sorted(anchors))
    return [(a, b) for a, b in enumerate(best.forward) if b != NONE]


def _best_matching(old: Net, new: Net, anchors: list[Pair]) -> Matching:
    in_order = _in_order(old, new, anchors)
    if in_order is not None and _nothing_moved(old, new):
        return in_order
    if exact := _isomorphic(old, new, anchors, (old.content, new.content)):
        return exact
    clues = Clues(old, new, anchors + _kept_variables(old, new))
    candidates = [grow(clues, names_first=False)]
    if clues.names_disagree_with(candidates[0]):
        candidates.append(grow(clues, names_first=True))
    # Weights that traded places look like rewiring to the clues, and like two changed tensors to this.
    may_have_traded = old.size == new.size and candidates[0].cost() >= 2 * EDIT
    if may_have_traded and (same_shape := in_order or _isomorphic(old, new, anchors, (old.op, new.op))):
        same_shape.alike = clues.alike
        candidates.insert(0, same_shape)
    return min(candidates, key=Matching.cost) if len(candidates) > 1 else candidates[0]


def _kept_variables(old: Net, new: Net) -> list[Pair]:
    """A variable that has kept its name and its values is the same one, however its neighbours moved."""
    holders = {variable: b for b, variable in new.variables.items()}
    pairs = [(a, holders[variable]) for a, variable in old.variables.items() if variable in holders]
    return [(a, b) for a, b in pairs if old.op[a] == new.op[b]]


def _in_order(old: Net, new: Net, anchors: list[Pair]) -> Matching | None:
    """The dataflow order ignores names wherever it can, so two graphs of one shape mostly line up as they are."""
    if old.op != new.op or old.ins != new.ins or any(a != b for a, b in anchors):
        return None
    matching = Matching(old, new, anchors)
    matching.forward, matching.backward = list(range(old.size)), list(range(old.size))
    return matching


def _nothing_moved(old: Net, new: Net) -> bool:
    """Whether no vertex that differs from its opposite would suit another that does."""
    for old_keys, new_keys in ((old.content, new.content), (old.label, new.label), (old.hint, new.hint)):
        differing = [(a, b) for a, b in zip(old_keys, new_keys, strict=True) if a != b]
        if {a for a, _ in differing} & {b for _, b in differing}:
            return False
    return True


def _refined(old: Net, new: Net, keys: Keys) -> Keys | None:
    """Colours that tell apart all that can be, or None as soon as the two graphs differ."""
    old_keys, new_keys = keys
    classes = 0
    for _ in range(_REFINEMENTS):
        counts = Counter(old_keys)
        if dict(counts) != dict(Counter(new_keys)):
            return None
        if len(counts) in (classes, old.size) and classes:
            break
        classes = len(counts)
        old_keys, new_keys = old.downstream(old.upstream(old_keys)), new.downstream(new.upstream(new_keys))
    return old_keys, new_keys


def _isomorphic(old: Net, new: Net, anchors: list[Pair], keys: Keys) -> Matching | None:
    kinds = _refined(old, new, with_anchors(keys, anchors)) if old.size == new.size else None
    if kinds is None:
        return None
    for old_keys, new_keys in ((old.label, new.label), (old.hint, new.hint)):
        if len(set(kinds[0])) < old.size:
            finer = (
                list(map(hash, zip(kinds[0], old_keys, strict=True))),
                list(map(hash, zip(kinds[1], new_keys, strict=True))),
            )
            kinds = _refined(old, new, finer) or kinds
    matching = Matching(old, new, anchors)
    spreader = Spreader(matching, kinds, [(old.content, new.content), (old.label, new.label)])
    for olds, news in shared_buckets(*matching.unpaired(), *kinds):
        if len(olds) > 1:
            spreader.add_tie(olds, news)
    spreader.add(unique_pairs(*matching.unpaired(), *kinds))
    spreader.offer_around(anchors)
    spreader.run()
    return matching
