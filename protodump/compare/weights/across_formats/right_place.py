"""Where a converter keeps no names, weights are found by their values, and two in each other's places would pass.

    source:  blocks.0.fc  blocks.1.fc  blocks.2.fc
    graph:   x → (blocks.0's values) → (blocks.2's) → (blocks.1's)

So their order in the dataflow is held against the source's, and each layer's wiring against that of the other layers.
Importing this module imports NumPy.
"""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple, TypeVar

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Flow, Vertex, feeds
from protodump.analysis.graph.layers import parts_of
from protodump.analysis.graph.usage import Purpose
from protodump.analysis.weights.form import Form
from protodump.analysis.weights.node_forms import NodeForm
from protodump.compare.weights.across_formats.as_stored import WeightPair
from protodump.compare.weights.across_formats.inventory import Inventory
from protodump.compare.weights.across_formats.jobs import job_by_name, job_in_graph
from protodump.compare.weights.across_formats.settled import Doubt, Settled, with_form
from protodump.compare.weights.links import Link
from protodump.compare.weights.sampling import Sampler
from protodump.model.types import Sizes

Key = TypeVar("Key", bound=Hashable)
_NUMBER = re.compile(r"[0-9]{1,6}")
_INDEX = re.compile(r"(?:\A|(?<=[./]))[0-9]{1,6}(?=[./])")
_MOST_ONWARD, _MOST_IN_LAYER = 10, 200
_PURPOSES = {"weight": Purpose.FACTOR, "gamma": Purpose.FACTOR, "bias": Purpose.SHIFT, "beta": Purpose.SHIFT}
_PURPOSES |= {"running_mean": Purpose.MEAN, "running_var": Purpose.VARIANCE}


class _Spot(NamedTuple):
    """Where a graph reads one weight."""

    link: int
    at_node: NodeForm
    is_vouched_for: bool  # by its name


def in_right_places(
    source: Inventory, graph: Inventory, links: list[Link[Form]], namesakes: set[WeightPair]
) -> Settled:
    finder = _PlaceFinder(source, graph, list(links), namesakes)
    finder.by_wiring()
    finder.by_purpose()
    finder.by_jobs()
    finder.by_order()
    finder.by_order_within_layers()
    finder.by_biases()
    return Settled(finder.links, finder.doubts)


class _PlaceFinder:
    def __init__(
        self, source: Inventory, graph: Inventory, links: list[Link[Form]], namesakes: set[WeightPair]
    ) -> None:
        self._source, self._graph, self._is_source_old = source, graph, source.word == "old"
        self.links, self.doubts = links, list[Doubt]()
        self._spots: list[_Spot] = []
        times_linked = Counter(form.weight for link in links for form in (link.old, link.new) if not form.whole)
        for at, link in enumerate(links):
            form = link.new if self._is_source_old else link.old
            is_shared = max(times_linked[link.old.weight], times_linked[link.new.weight]) > 1
            if (at_node := graph.only_user(form)) and not (is_shared or self._is_uniform(link)):
                is_namesake = (link.old.weight, link.new.weight) in namesakes
                self._spots.append(_Spot(at, at_node, is_namesake and self._lies_where_named(at_node)))
        self._depths = _depths(graph.analysis) if not all(spot.is_vouched_for for spot in self._spots) else {}

    @staticmethod
    def _is_uniform(link: Link[Form]) -> bool:
        """Fresh norms and biases are all alike, and so are linked in any order."""
        corner = Sampler().corner(link.old, link.old_values)
        return corner is None or bool(corner.min() == corner.max())

    def _lies_where_named(self, form: NodeForm) -> bool:
        """A name says nothing of a weight that is wired to a node of another layer."""
        layers = self._graph.analysis.layers
        if not layers.is_stated(form.user):
            return True
        name = ".".join(parts_of(self._graph.names.get(form.weight, ""))[:-1])
        layer = ".".join(layers.of_node(form.user))
        return name.endswith(layer) or layer.endswith(name)

    def _form(self, spot: _Spot) -> Form:
        link = self.links[spot.link]
        return link.old if self._is_source_old else link.new

    def _name(self, spot: _Spot) -> str:
        return self._source.names.get(self._form(spot).weight, "")

    def _put(self, spots: list[_Spot], forms: list[Form]) -> None:
        for spot, form in zip(spots, forms, strict=True):
            if form is not self._form(spot):
                self.links[spot.link] = with_form(self.links[spot.link], self._is_source_old, form)

    def _doubt(self, first: _Spot, second: _Spot) -> None:
        reason = (
            f"it runs before {self._form(second).weight.name}, so the two may have traded places;"
            " if the model runs them in this order, name one in --ignore-tensor"
        )
        self.doubts.append(Doubt(self._graph.word, self._form(first).weight, reason, self._form(second).weight))

    def _groups(self, keys_of: Callable[[_Spot], Iterable[Key]]) -> Iterator[tuple[Key, list[_Spot]]]:
        """Of spots that could take each other's weights, and whose names do not settle it."""
        groups: dict[tuple[Key, Sizes, Flow], list[_Spot]] = {}
        for spot in self._spots:
            for key in keys_of(spot):
                groups.setdefault((key, self._form(spot).squeezed.shape, spot.at_node.user.flow), []).append(spot)
        for (key, _, _), spots in groups.items():
            if len(spots) > 1 and not all(spot.is_vouched_for for spot in spots):
                yield key, spots

    def _role_and_layer(self, spot: _Spot) -> tuple[str, str]:
        name = self._name(spot)
        index = _INDEX.search(name)
        return (name[: index.start()] + "*" + name[index.end() :], name[: index.end()]) if index else (name, "")

    def by_wiring(self) -> None:
        """Two weights of one layer that are each wired as the other is in the other layers."""
        if not self._depths:
            return
        wiring = {spot: _wiring(self._graph.analysis, spot.at_node) for spot in self._spots}
        votes: dict[str, Counter[Hashable]] = {}
        for spot in sorted(self._spots, key=lambda spot: spot.at_node.order):
            votes.setdefault(self._role_and_layer(spot)[0], Counter())[wiring[spot]] += 1
        for _, spots in self._groups(lambda spot: [self._role_and_layer(spot)[1]]):
            usual = {spot: votes[self._role_and_layer(spot)[0]].most_common(1)[0][0] for spot in spots}
            odd = {(usual[spot], wiring[spot]): spot for spot in spots if usual[spot] != wiring[spot]}
            for (wanted, found), spot in odd.items():
                other = odd.get((found, wanted))
                if other and spot.link < other.link:
                    self._put([spot, other], [self._form(other), self._form(spot)])

    def by_purpose(self) -> None:
        """A scale that is added, and a shift that multiplies."""
        for _, spots in self._groups(lambda _: ["all"]):
            waiting: dict[tuple[Purpose | None, Purpose | None], _Spot] = {}
            for spot in spots:
                named, used = _PURPOSES.get(parts_of(self._name(spot))[-1]), spot.at_node.usage.purpose
                if named in (None, used):
                    continue
                other = waiting.pop((used, named), None)
                if other:
                    self._put([spot, other], [self._form(other), self._form(spot)])
                else:
                    waiting[named, used] = spot

    def by_jobs(self) -> None:
        """Two matrices that each do the other's job, which shows also where every layer has that mistake."""
        waiting: dict[tuple[object, str, str], _Spot] = {}
        for spot in self._spots:
            name = self._name(spot)
            # Keras multiplies K by Q, so only PyTorch's names say on which side each belongs.
            is_matrix = name.endswith(".weight") and len(self._form(spot).squeezed.shape) == 2
            if spot.is_vouched_for or not is_matrix or not (named := job_by_name(name)):
                continue
            layer, used = parts_of(name)[:-2], job_in_graph(self._graph.analysis, spot.at_node.user)
            other = waiting.get((layer, used, named))
            if other and named != used:
                weight, other_weight = self._form(spot).weight, self._form(other).weight
                reason = f"it is used as {used} and {other_weight.name} as {named}, so the two may have traded places"
                self.doubts.append(Doubt(self._graph.word, weight, reason, other_weight))
            waiting[layer, named, used] = spot

    def by_order(self) -> None:
        """A source with a graph says in which order its weights run. A checkpoint has only the numbers in its names."""
        if self._source.analysis.model.graph is not None:
            self._by_order_of_source()
        for (before, _, is_index), spots in self._groups(self._with_a_number_masked):
            spots.sort(key=lambda spot: self._depths[spot.at_node.user])
            numbers = [int(_NUMBER.findall(self._name(spot)[len(before) :])[0]) for spot in spots]
            pairs = zip(pairwise(spots), pairwise(numbers), strict=True)
            inverted = [pair for pair, (first, second) in pairs if first > second and self._feeds(*pair)]
            if not inverted:
                continue
            # Some models run a whole stack backwards, and only a list's numbers are known to be an order.
            is_backwards = len(inverted) == len(spots) - 1 > 1
            if is_index and not is_backwards and all(self._feeds(*pair) for pair in pairwise(spots)):
                in_order = sorted(zip(numbers, map(self._form, spots), strict=True), key=lambda numbered: numbered[0])
                self._put(spots, [form for _, form in in_order])
            else:
                self._doubt(*inverted[0])

    def _with_a_number_masked(self, spot: _Spot) -> Iterator[tuple[str, str, bool]]:
        """For each number in a checkpoint's name: the text before it and after it, and whether it is a list's index."""
        if self._form(spot).weight.constant is None:
            name = self._name(spot)
            for number in _NUMBER.finditer(name):
                # Keras numbers a plain list of variables in an order of its own.
                if number.end() < len(name):
                    yield name[: number.start()], name[number.end() :], _INDEX.match(name, number.start()) is not None

    def _by_order_of_source(self) -> None:
        depths = _depths(self._source.analysis) if self._depths else {}
        users = {
            self._form(spot): at_node for spot in self._spots if (at_node := self._source.only_user(self._form(spot)))
        }

        def key(spot: _Spot) -> list[Hashable]:
            return [users[self._form(spot)].user.flow] if self._form(spot) in users else []

        for _, spots in self._groups(key):
            spots.sort(key=lambda spot: self._depths[spot.at_node.user])
            for last in range(1, len(spots)):
                for at in range(last, max(0, last - _MOST_IN_LAYER), -1):
                    first, second = spots[at - 1], spots[at]
                    one, other = users[self._form(first)].user, users[self._form(second)].user
                    if not (depths[one] > depths[other] and self._feeds(first, second) and feeds(other, one)):
                        break
                    self._put([first, second], [self._form(second), self._form(first)])

    def by_order_within_layers(self) -> None:
        """A weight that runs before another, where in the other layers it runs after."""
        if not self._depths:
            return
        layers: dict[str, dict[str, _Spot]] = {}
        for spot in self._spots:
            role, layer = self._role_and_layer(spot)
            if layer and len(layers.setdefault(layer, {})) < _MOST_IN_LAYER:
                layers[layer][role] = spot
        orders = Counter(pair for spots in layers.values() for pair in self._ordered_roles(spots))
        for spots in layers.values():
            for first, second in self._ordered_roles(spots):
                one, other = spots[first], spots[second]
                is_odd = orders[second, first] >= orders[first, second] and not (
                    one.is_vouched_for and other.is_vouched_for
                )
                if is_odd and self._feeds(one, other):
                    self._doubt(one, other)
                    break

    def by_biases(self) -> None:
        """A layer's bias is added to what its own weight gave."""
        by_name = {self._name(spot): spot for spot in self._spots}
        weighted = {spot.at_node.user for spot in self._spots}
        for name, bias in by_name.items():
            layer, _, last = name.rpartition(".")
            weight = by_name.get(f"{layer}.weight") if last == "bias" else None
            if weight is None or (weight.is_vouched_for and bias.is_vouched_for):
                continue
            if bias.at_node.user not in _up_to_next_weights(weight.at_node.user, weighted):
                reason = f"it is not added after {self._form(weight).weight.name}, so one of them may be out of place"
                self.doubts.append(Doubt(self._graph.word, self._form(bias).weight, reason, self._form(weight).weight))

    def _ordered_roles(self, spots: dict[str, _Spot]) -> list[tuple[str, str]]:
        depths = {role: self._depths[spot.at_node.user] for role, spot in spots.items()}
        return [(first, second) for first in depths for second in depths if depths[first] < depths[second]]

    @staticmethod
    def _feeds(first: _Spot, second: _Spot) -> bool:
        return feeds(first.at_node.user, second.at_node.user)


def _depths(side: Analysis) -> dict[Vertex, int]:
    """The most nodes on a way to each."""
    found: dict[Vertex, int] = {}
    for vertex in side.all_vertices():
        found[vertex] = 1 + max((found.get(source, 0) for source in vertex.sources()), default=0)
    return found


def _up_to_next_weights(start: Vertex, weighted: set[Vertex]) -> set[Vertex]:
    reached, front = {start}, [start]
    for _ in range(_MOST_ONWARD):
        fresh = {user for vertex in front for user, _ in vertex.uses[:_MOST_IN_LAYER]} - reached
        reached |= fresh
        front = list(fresh - weighted)
    return reached


def _wiring(side: Analysis, form: NodeForm) -> Hashable:
    """The ops that its result goes through, and at which of their inputs, until it is used twice."""
    steps, vertex = [(form.user.op, form.slot)], form.user
    for _ in range(_MOST_ONWARD):
        uses = [(user, slot) for user, slot in vertex.uses if not side.ops.reads_only_shape(user)]
        if len(uses) != 1:
            return *steps, tuple(sorted(user.op for user, _ in uses))
        vertex, slot = uses[0]
        steps.append((vertex.op, 0 if side.ops.is_commutative(vertex) else slot))
    return tuple(steps)
