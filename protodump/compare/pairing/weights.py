"""Decide which weights stand for each other: constants, variables and a checkpoint's entries alike.

    old: Conv(x, a)  MatMul(x, b)                  unused c     variable d
    new: Conv(x, p)  MatMulInteger(x, b as int8)   unused r     variable d

a pairs with p, since paired nodes read them at one input. b pairs within its rewrite, by size and likeness.
c and d have no paired user, and go by their names and values.
"""

from collections.abc import Hashable, Iterable
from typing import Any

from protodump.analysis.analysis import Analysis
from protodump.analysis.flow import Flow, Vertex
from protodump.analysis.weights import Weight
from protodump.compare.pairing.keys import shared_buckets, take_equals
from protodump.compare.pairing.result import NodePairing, Pairing, WeightPairs

_MOST_RANKED, _FEW = 400, 8
_LIKELY = 0.7

Rivals = tuple[Iterable[Weight], Iterable[Weight]]  # the old and the new weights of one rewrite
Found = list[tuple[Weight, Weight]]


def pair_weights(nodes: NodePairing, at_same_input: WeightPairs, rewrites: list[Rivals]) -> Pairing:
    pairer = _WeightPairer(nodes, at_same_input)
    for olds, news in rewrites:
        pairer.pair_within(list(olds), list(news))
    # Unused constants belong to their graph; the others may have moved anywhere.
    for old_flow, new_flow in nodes.flows:
        pairer.pair_unused(old_flow, new_flow)
    pairer.pair_the_rest()
    return Pairing(nodes, pairer.pairs, *pairer.unpaired())


class _WeightPairer:
    def __init__(self, nodes: NodePairing, at_same_input: WeightPairs) -> None:
        self._nodes, self._fingerprints = nodes, nodes.fingerprints
        self.pairs = dict(at_same_input)
        self._paired = {weight for pair in at_same_input for weight in pair}
        # Where one side's variables could not be listed, the other's are neither added nor removed.
        are_listed = not (nodes.old.model.unread or nodes.new.model.unread)
        self._old_variables, self._new_variables = (
            side.variables if are_listed else [] for side in (nodes.old, nodes.new)
        )

    def _add(self, found: Found) -> None:
        for pair in found:
            self.pairs.setdefault(pair, [])
            self._paired.update(pair)

    def _unpaired_in(self, side: Analysis, flow: Flow) -> list[Weight]:
        weights = (side.constants[constant] for constant in flow.constants)
        return sorted((weight for weight in weights if weight not in self._paired), key=_name)

    def unpaired(self) -> tuple[list[Weight], list[Weight]]:
        nodes = self._nodes
        olds = [weight for flow, _ in nodes.flows for weight in self._unpaired_in(nodes.old, flow)]
        news = [weight for _, flow in nodes.flows for weight in self._unpaired_in(nodes.new, flow)]
        olds += [weight for weight in self._old_variables if weight not in self._paired]
        news += [weight for weight in self._new_variables if weight not in self._paired]
        return olds, news

    def _values(self, weight: Weight) -> Hashable:
        """Equal for equal values, and None where they are not known."""
        is_known = self._fingerprints.is_known(weight.tensor) or weight.tensor.data is None
        return self._fingerprints.of(weight.tensor) if is_known else None

    def pair_within(self, olds: list[Weight], news: list[Weight]) -> None:
        self._add(take_equals(olds, news, self._values))
        converted = _converted(self._nodes, olds, news)
        self._add(
            [pair for pair in converted if not (self._paired >= set(pair) or self._nodes.are_other_weights(*pair))]
        )

    def pair_unused(self, old_flow: Flow, new_flow: Flow) -> None:
        def unpaired(old_is_used: bool, new_is_used: bool) -> tuple[list[Weight], list[Weight]]:
            olds = [each for each in self._unpaired_in(self._nodes.old, old_flow) if bool(each.uses) == old_is_used]
            return olds, [
                each for each in self._unpaired_in(self._nodes.new, new_flow) if bool(each.uses) == new_is_used
            ]

        self._pair_by_name_and_values(*unpaired(False, False))
        # A node may go and leave its constants behind.
        self._add(take_equals(*unpaired(True, False), self._values))
        self._add(take_equals(*unpaired(False, True), self._values))

    def pair_the_rest(self) -> None:
        olds, news = ([each for each in side if each.uses or each.is_found_by_name] for side in self.unpaired())
        for side in (olds, news):
            side.sort(key=lambda weight: (weight.is_found_by_name, "" if weight.is_found_by_name else weight.name))
        self._pair_by_name_and_values(olds, news)
        if len(self._old_variables) == len(self._new_variables) == 1:
            self._add(take_equals(olds, news, lambda weight: weight.is_found_by_name or None))

    def _pair_by_name_and_values(self, olds: list[Weight], news: list[Weight]) -> None:
        def name_that_loaders_use(weight: Weight) -> Hashable:
            return weight.name if weight.is_found_by_name else None

        def name_and_values(weight: Weight) -> Hashable:
            return weight.name, self._fingerprints.of(weight.tensor)

        # Equal settings are everywhere, and exporters number them, so neither says that two are one.
        def values(weight: Weight) -> Hashable:
            return None if weight.is_setting and weight.uses else self._values(weight)

        def name(weight: Weight) -> Hashable:
            return None if weight.is_setting and weight.uses else weight.name

        def type_of_unread(weight: Weight) -> Hashable:
            is_anonymous = not (weight.uses or weight.is_found_by_name) and self._values(weight) is None
            return weight.tensor.type if is_anonymous else None

        for key in (name_that_loaders_use, name_and_values, values, name, type_of_unread):
            self._add(take_equals(olds, news, key))


def _name(weight: Weight) -> str:
    return weight.name


def _converted(nodes: NodePairing, olds: list[Weight], news: list[Weight]) -> Found:
    """Weights of one rewrite that were quantized, cast, transposed or retrained on the way."""
    olds, news = _proper_weights(olds), _proper_weights(news)
    old_sizes, new_sizes = (
        [tuple(sorted(n for n in each.tensor.shape if n != 1)) for each in side] for side in (olds, news)
    )
    found: Found = []
    for rows, columns in shared_buckets(range(len(olds)), range(len(news)), old_sizes, new_sizes):
        rivals = [olds[row] for row in rows], [news[column] for column in columns]
        found += (
            _best_pairs(nodes, *rivals) if 2 < len(rows) + len(columns) <= _MOST_RANKED else zip(*rivals, strict=False)
        )
    return found


def _best_pairs(nodes: NodePairing, olds: list[Weight], news: list[Weight]) -> Found:
    alike: Any = None
    if nodes.fingerprints.read_large:
        from protodump.compare.pairing.likeness import correlations

        alike = correlations([each.tensor for each in olds], [each.tensor for each in news])
    old_exits = [{nodes.forward[vertex] for vertex in _exits(each, nodes.forward)} for each in olds]
    new_exits = [_exits(each, nodes.backward) for each in news]
    ranked = []
    for row, old in enumerate(olds):
        for column, new in enumerate(news):
            likeness = 0.0 if alike is None else abs(float(alike[row, column]))
            is_namesake = old.name in new.name or new.name in old.name
            feeds_the_same = old_exits[row] == new_exits[column]
            # Among many of one size, the best candidate may still be unrelated.
            if likeness > _LIKELY or is_namesake or (feeds_the_same and len(olds) + len(news) <= _FEW):
                ranked.append((-2 * likeness - feeds_the_same - is_namesake / 2, row, column))
    found: dict[Weight, Weight] = {}
    for _, row, column in sorted(ranked):
        if olds[row] not in found and news[column] not in found.values():
            found[olds[row]] = news[column]
    return list(found.items())


def _proper_weights(weights: list[Weight]) -> list[Weight]:
    """Without scales and zero points, which can have the shape of a bias."""
    learned = [each for each in weights if not each.is_setting]
    quantizations = filter(None, (each.quantization() for each in learned))
    parameters = {tensor for each in quantizations for tensor in (each.scale, each.zero_point)}
    return [each for each in learned if each.tensor not in parameters and each.tensor.shape]


def _exits(weight: Weight, paired: dict[Vertex, Vertex]) -> set[Vertex]:
    """The first paired vertices that the weight's value reaches."""
    exits, seen, pending = set[Vertex](), set[Vertex](), [user for user, _ in weight.uses]
    while pending and len(seen) < _MOST_RANKED:
        vertex = pending.pop()
        if vertex in paired:
            exits.add(vertex)
        elif vertex not in seen:
            seen.add(vertex)
            pending += [user for user, _ in vertex.uses]
    return exits
