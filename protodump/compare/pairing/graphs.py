"""Pair the vertices of two graphs, from strong evidence to weak."""

from collections import Counter

from protodump.compare.pairing import colours, gaps
from protodump.compare.pairing.matching import EDIT, NONE, Matching, Pair, shared_buckets, unique_pairs
from protodump.compare.pairing.net import Net
from protodump.compare.pairing.repair import Repair
from protodump.compare.pairing.spread import Keys, Spreader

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
    evidence = _Evidence(old, new, anchors)
    candidates = [evidence.grow(names_first=False)]
    if evidence.names_disagree_with(candidates[0]):
        candidates.append(evidence.grow(names_first=True))
    # Weights that traded places look like rewiring to the evidence, and like two changed tensors to this.
    if candidates[0].cost() >= 2 * EDIT and (
        same_shape := in_order or _isomorphic(old, new, anchors, (old.op, new.op))
    ):
        same_shape.alike = evidence.alike
        candidates.insert(0, same_shape)
    return min(candidates, key=Matching.cost) if len(candidates) > 1 else candidates[0]


def _in_order(old: Net, new: Net, anchors: list[Pair]) -> Matching | None:
    """The dataflow order ignores names wherever it can, so two graphs of one shape mostly line up as they are."""
    if old.op != new.op or old.ins != new.ins or any(a != b for a, b in anchors):
        return None
    matching = Matching(old, new, anchors)
    matching.forward, matching.backward = list(range(old.size)), list(range(old.size))
    return matching


def _nothing_moved(old: Net, new: Net) -> bool:
    """Whether no vertex that differs from its opposite would suit another that does."""
    for ours, theirs in ((old.content, new.content), (old.label, new.label), (old.hint, new.hint)):
        differing = [(a, b) for a, b in zip(ours, theirs, strict=True) if a != b]
        if {a for a, _ in differing} & {b for _, b in differing}:
            return False
    return True


def _seeded(keys: Keys, anchors: list[Pair]) -> Keys:
    ours, theirs = list(keys[0]), list(keys[1])
    for number, (a, b) in enumerate(anchors):
        ours[a] = theirs[b] = number
    return ours, theirs


def _refined(old: Net, new: Net, keys: Keys) -> Keys | None:
    """Colours that tell apart all that can be, or None as soon as the two graphs differ."""
    ours, theirs = keys
    classes = 0
    for _ in range(_REFINEMENTS):
        counts = Counter(ours)
        if dict(counts) != dict(Counter(theirs)):
            return None
        if len(counts) in (classes, old.size) and classes:
            break
        classes = len(counts)
        ours, theirs = old.downstream(old.upstream(ours)), new.downstream(new.upstream(theirs))
    return ours, theirs


def _isomorphic(old: Net, new: Net, anchors: list[Pair], keys: Keys) -> Matching | None:
    kinds = _refined(old, new, _seeded(keys, anchors)) if old.size == new.size else None
    if kinds is None:
        return None
    for ours, theirs in ((old.label, new.label), (old.hint, new.hint)):
        if len(set(kinds[0])) < old.size:
            finer = (
                list(map(hash, zip(kinds[0], ours, strict=True))),
                list(map(hash, zip(kinds[1], theirs, strict=True))),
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


class _Evidence:
    """Keys for graphs that differ. An edit spoils the upstream hashes below it and the downstream ones
    above it, so most vertices keep one of the two. Between edits, only nearby hashes survive.
    """

    def __init__(self, old: Net, new: Net, anchors: list[Pair]) -> None:
        self._old, self._new, self._anchors = old, new, anchors
        self._contents, self._labels = (
            _seeded((old.content, new.content), anchors),
            _seeded((old.label, new.label), anchors),
        )
        self._sweeps = [self._sweep(self._contents)]
        if self._labels != self._contents:
            self._sweeps.append(self._sweep(self._labels))
        self._nearby: list[Keys] = []
        self._by_weight = self._weight_pairs()
        self.alike = set(self._look_alikes())

    def _sweep(self, seeds: Keys) -> tuple[Keys, Keys]:
        old, new = self._old, self._new
        return (old.upstream(seeds[0]), new.upstream(seeds[1])), (old.downstream(seeds[0]), new.downstream(seeds[1]))

    def _nearby_keys(self) -> list[Keys]:
        """Widest first."""
        if not self._nearby:
            old, new, keys = self._old, self._new, self._labels
            for radius in range(1, 5):
                keys = colours.widen(keys[0], old.ins, old.outs), colours.widen(keys[1], new.ins, new.outs)
                if radius != 3:
                    self._nearby.insert(0, keys)
        return self._nearby

    def _weight_pairs(self) -> list[Pair]:
        old, new = self._old, self._new
        return unique_pairs(old.weights, new.weights, old.content, new.content)

    def _look_alikes(self) -> list[Pair]:
        old, new = self._old, self._new
        old_contents, new_contents = set(old.content), set(new.content)
        olds = [a for a in old.weights if old.content[a] not in new_contents]
        news = [b for b in new.weights if new.content[b] not in old_contents]
        keys = [
            [(net.op[i], net.weights[i].shape) if i in net.weights else None for i in range(net.size)]
            for net in (old, new)
        ]
        found = []
        for ours, theirs in shared_buckets(olds, news, keys[0], keys[1]):
            if len(ours) + len(theirs) > 2:
                from protodump.compare.pairing.likeness import look_alikes

                positions = look_alikes([old.weights[a] for a in ours], [new.weights[b] for b in theirs])
                found += [(ours[row], theirs[column]) for row, column in positions]
        return found

    def _namesakes(self, olds: list[int], news: list[int]) -> list[Pair]:
        old, new = self._old, self._new
        pairs = unique_pairs(olds, news, old.names, new.names)
        return [(a, b) for a, b in pairs if old.op[a] == new.op[b] and old.attributes[a] == new.attributes[b]]

    def names_disagree_with(self, matching: Matching) -> bool:
        """Whether names mostly survived, yet suggest other pairs."""
        namesakes = self._namesakes(list(range(self._old.size)), list(range(self._new.size)))
        survived = 2 * len(namesakes) > min(self._old.size, self._new.size)
        return survived and any(matching.forward[a] != b for a, b in namesakes)

    def grow(self, names_first: bool) -> Matching:
        old, new = self._old, self._new
        matching = Matching(old, new, self._anchors)
        matching.alike = self.alike
        evidence = [keys for sweep in self._sweeps for keys in sweep]
        evidence += [self._contents, self._labels, (old.attributes, new.attributes)]
        spreader = Spreader(matching, (old.op, new.op), evidence)
        spreader.add(self._by_weight + sorted(self.alike))
        if names_first:
            spreader.add(self._namesakes(*matching.unpaired()))
        everything = range(old.size), range(new.size)
        for upstream, downstream in self._sweeps:
            # After an inserted block the two disagree, and the downstream one has it right.
            spreader.add(unique_pairs(*everything, *downstream) + unique_pairs(*everything, *upstream))
            if upstream is self._sweeps[0][0]:
                spreader.offer_around(self._anchors)
                self._add_nearby(matching, evidence)
            spreader.run(sure_only=True)
        for keys in self._nearby:
            spreader.add(unique_pairs(*matching.unpaired(), *keys))
            spreader.run(sure_only=True)
        spreader.run()
        self._finish(matching, spreader)
        Repair(matching).run()
        return matching

    def _add_nearby(self, matching: Matching, evidence: list[Keys]) -> None:
        olds, news = matching.unpaired()
        if len(olds) > 1 and len(news) > 1:
            evidence[2:2] = self._nearby_keys()

    def _finish(self, matching: Matching, spreader: Spreader) -> None:
        old, new = self._old, self._new
        if NONE not in matching.forward or NONE not in matching.backward:
            return
        # Twice, since two that traded places cannot both be part of one alignment.
        for _ in range(2):
            for olds, news in gaps.gaps(matching):
                spreader.add(gaps.align(old, new, olds, news))
            spreader.run()
        spreader.add(self._namesakes(*matching.unpaired()))
        spreader.run()
        # Parts that touch nothing paired can only be told by what they are.
        olds, news = matching.unpaired()
        lost, strays = _adrift(old, olds, matching.forward), _adrift(new, news, matching.backward)
        # A removed node leaves its sources adrift, on one side only. The last tie is settled first.
        ties = shared_buckets(lost, strays, old.op, new.op)
        ties += shared_buckets(lost, news, old.content, new.content)
        ties += shared_buckets(olds, strays, old.content, new.content)
        for ours, theirs in ties:
            spreader.add_tie(ours, theirs)
        spreader.run()


def _adrift(net: Net, vertices: list[int], partner: list[int]) -> list[int]:
    """Those from which no path, in either direction, leads to a paired vertex."""
    adrift = set(vertices)
    moored = [v for v in vertices if any(partner[other] != NONE for _, other in (*net.ins[v], *net.outs[v]))]
    while moored:
        vertex = moored.pop()
        if vertex in adrift:
            adrift.remove(vertex)
            moored += [other for _, other in (*net.ins[vertex], *net.outs[vertex])]
    return sorted(adrift)
