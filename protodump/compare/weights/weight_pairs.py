"""Decide which weights stand for each other: constants, variables and a checkpoint's entries alike.

    old: Conv(x, a)  Pow(x, b)     unused c     variable d
    new: Conv(x, p)  Fused(x, b)   unused r     variable d

a pairs with p, since paired nodes read them at one input. The setting b pairs within its rewrite, by its value.
c and d have no paired user, and go by their names and values. The learned weights of a rewrite have been followed.
"""

from collections.abc import Hashable, Iterable

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Flow
from protodump.analysis.graph.weight import Weight
from protodump.compare.nodes.keys import take_equals
from protodump.compare.nodes.paired_nodes import NodePairing
from protodump.compare.weights.endings import pair_by_endings
from protodump.compare.weights.links import Followed
from protodump.compare.weights.pairing import Pairing, WeightPairs

Rivals = tuple[Iterable[Weight], Iterable[Weight]]  # the old and the new weights of one rewrite
FoundPairs = list[tuple[Weight, Weight]]


def pair_weights(nodes: NodePairing, pairs: WeightPairs, followed: Followed, rewrites: list[Rivals]) -> Pairing:
    pairer = _WeightPairer(nodes, pairs, followed)
    for olds, news in rewrites:
        pairer.pair_within(list(olds), list(news))
    # Unused constants belong to their graph; the others may have moved anywhere.
    for old_flow, new_flow in nodes.flows:
        pairer.pair_unused(old_flow, new_flow)
    pairer.pair_the_rest()
    removed, added = pairer.unpaired()
    paired = nodes.forward, nodes.backward, nodes.flows, nodes.functions
    return Pairing(
        nodes.old,
        nodes.new,
        *paired,
        weights=pairer.pairs,
        removed_weights=removed,
        added_weights=added,
        followed=followed,
    )


class _WeightPairer:
    def __init__(self, nodes: NodePairing, pairs: WeightPairs, followed: Followed) -> None:
        self._nodes, self._fingerprints = nodes, nodes.fingerprints
        self.pairs = dict(pairs)
        self._paired = {weight for pair in pairs for weight in pair} | followed.absorbed
        # Where one side's variables could not be listed, the other's are neither added nor removed.
        are_listed = not (nodes.old.model.unread or nodes.new.model.unread)
        shared = {each.name for each in nodes.old.variables} & {each.name for each in nodes.new.variables}
        shared = shared if nodes.old.dialect.is_weight_file else set()
        self._old_variables, self._new_variables = (
            [each for each in side.variables if are_listed or each.name in shared] for side in (nodes.old, nodes.new)
        )

    def _add(self, found: FoundPairs) -> None:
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
        olds, news = ([each for each in side if each.is_setting or each not in self._paired] for side in (olds, news))
        self._add(take_equals(olds, news, self._values))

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
        if self._nodes.old.dialect.is_weight_file:
            self._add(take_equals(olds, news, _name))
            self._pair_by_endings(olds, news)
        self._pair_by_name_and_values(olds, news)
        if len(self._old_variables) == len(self._new_variables) == 1:
            self._add(take_equals(olds, news, lambda weight: weight.is_found_by_name or None))

    def _pair_by_endings(self, olds: list[Weight], news: list[Weight]) -> None:
        if olds and news:
            names = ({each: each.name for each in side} for side in (self._old_variables, self._new_variables))
            found = [pair for pair in pair_by_endings(*names) if self._paired.isdisjoint(pair)]
            self._add([(old, new) for old, new in found if len(old.tensor.shape) == len(new.tensor.shape)])
            olds[:], news[:] = ([each for each in side if each not in self._paired] for side in (olds, news))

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
