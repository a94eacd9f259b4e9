"""Link the weights of two formats, from strong evidence to weak. Importing this module imports NumPy."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from protodump.analysis.graph.layers import is_generated
from protodump.analysis.graph.weight import Weight
from protodump.analysis.values.arrays import position
from protodump.analysis.weights.form import Form
from protodump.base.errors import Unreadable
from protodump.compare.weights.across_formats.contents import ContentSampler
from protodump.compare.weights.across_formats.inventory import Inventory
from protodump.compare.weights.across_formats.join_order import in_join_order
from protodump.compare.weights.across_formats.join_search import JoinSearch
from protodump.compare.weights.across_formats.right_place import in_right_places
from protodump.compare.weights.across_formats.right_way import the_right_way
from protodump.compare.weights.across_formats.settled import Settled, with_form
from protodump.compare.weights.endings import pair_by_endings
from protodump.compare.weights.lining_up import in_order, order_of
from protodump.compare.weights.links import AGREES, RELATED, Link

# If the contents gainsay more of the names than this, it is the names that are wrong.
_MOST_GAINSAID = 0.25
_ROUNDED = 1e-2


def namesakes(old: Inventory, new: Inventory) -> list[tuple[Weight, Weight]]:
    names = []
    for side, other in ((old, new), (new, old)):
        translated = other.analysis.ops.own_names(side.names.values())
        names.append({weight: translated.get(name, name) for weight, name in side.names.items()})
    return pair_by_endings(*names)


class FormatSearch:
    def __init__(self, old: Inventory, new: Inventory, by_name: list[tuple[Weight, Weight]]) -> None:
        self._old, self._new, self._sampler = old, new, ContentSampler()
        self._forms = {weight: list(forms) for weight, forms in (old.forms | new.forms).items()}
        self._by_name = [pair for pair in by_name if self._between(*pair)]
        self._has_digests = any(side.analysis.model.snapshot_of for side in (old, new))
        self._taken: set[Weight] = set()
        self._links: list[Link[Form]] = []

    def run(self) -> Settled:
        self._add_namesakes(AGREES)
        self._doubt_names()
        self._add(self._by_contents(AGREES))
        if self._free(self._old) and self._free(self._new):
            for form in [*self._old.worked_out(self._is_free), *self._new.worked_out(self._is_free)]:
                self._forms[form.weight].append(form)
        self._add_namesakes(_ROUNDED)
        self._add(self._by_contents(_ROUNDED))
        self._add_namesakes(RELATED)
        # Where a snapshot lacks the kernels, a bias that was folded would pass for one that changed.
        if not self._has_digests:
            self._add(self._by_contents(RELATED))
        self._add_joins()
        self._add_namesakes(math.inf)
        self._add_copies()
        links, doubts = self._with_reasons(self._links)
        return Settled(
            [replace(link, is_old_side_converted=self._is_old_side_converted(link)) for link in links], doubts
        )

    def _with_reasons(self, found: list[Link[Form]]) -> Settled:
        """Likeness finds a weight's partner. It never excuses how that partner is stored."""
        old, new = self._old, self._new
        laid = the_right_way(old, new, [self._without_mistakes(link) for link in found])
        joined = in_join_order(old, new, laid.links)
        placed = Settled(joined.links, [])
        if graphs := [side for side in (new, old) if any(weight.constant for weight in side.weights)]:
            # Of two graphs, the one with more names is taken for the source.
            graph = min(graphs, key=lambda side: len(side.names))
            placed = in_right_places(old if graph is new else new, graph, joined.links, set(self._by_name))
        return Settled(placed.links, laid.doubts + joined.doubts + placed.doubts)

    def _without_mistakes(self, link: Link[Form]) -> Link[Form]:
        for side, form in ((self._old, link.old), (self._new, link.new)):
            if (form.whole or form) in side.mistakes:
                right, mistake = side.mistakes[form.whole or form]
                right = right.part(form.box) if form.box else right
                link = with_form(link, side is self._old, right, mistake if link.distance <= RELATED else "")
        return link

    def _is_old_side_converted(self, link: Link[Form]) -> bool:
        if self._old.analysis.dialect.ops and not self._new.analysis.dialect.ops:
            return True
        return is_generated(link.old.weight.name) and not is_generated(link.new.weight.name)

    def _is_free(self, weight: Weight) -> bool:
        return weight not in self._taken

    def _free(self, side: Inventory) -> list[Form]:
        return [form for weight in side.weights if self._is_free(weight) for form in self._forms[weight]]

    def _between(self, old: Weight, new: Weight) -> list[Link[Form]]:
        links = (self._sampler.best(one, other) for one in self._forms[old] for other in self._forms[new])
        return list(filter(None, links))

    def _add(self, links: Iterable[Link[Form]]) -> None:
        brought = []
        for link in links:
            if self._is_free(link.old.weight) and self._is_free(link.new.weight):
                closest = self._with_closest_epsilon(link)
                self._take(closest)
                brought += [form.brings for form in (closest.old, closest.new) if form.brings]
        if brought:
            self._add_biases(brought)

    def _with_closest_epsilon(self, link: Link[Form]) -> Link[Form]:
        """A corner cannot tell: epsilon shows only in the channels that hardly vary."""
        if link.distance > _ROUNDED or not (link.old.telling_place or link.new.telling_place):
            return link
        olds, news = self._with_each_epsilon(link.old), self._with_each_epsilon(link.new)
        rivals = filter(None, (in_order(old, new, order_of(link)) for old in olds for new in news))
        as_near = [rival for rival in map(self._sampler.rated, rivals) if rival.distance <= 1.05 * link.distance + 1e-6]
        return min([link, *as_near], key=_gap_at_telling_place)

    def _with_each_epsilon(self, form: Form) -> list[Form]:
        if not form.telling_place:
            return [form]
        return [other for other in self._forms[form.weight] if other.telling_place and other.weights == form.weights]

    def _take(self, link: Link[Form]) -> None:
        self._links.append(link)
        self._taken.update(link.old.weights, link.new.weights)

    def _add_biases(self, brought: list[Form]) -> None:
        """They replace the shifts as stored, which can now stand for nothing."""
        for form in brought:
            self._forms[form.weight] = [form]
            for weight in form.weights[1:]:
                heirs = {weight: form.weight}
                self._by_name = [(heirs.get(old, old), heirs.get(new, new)) for old, new in self._by_name]
                self._forms[weight] = []
        self._add_namesakes(_ROUNDED)
        self._add(self._by_contents(_ROUNDED))

    def _add_namesakes(self, most: float) -> None:
        found = []
        for pair in self._by_name:
            if self._taken.isdisjoint(pair) and (links := self._between(*pair)):
                nearest = min(links, key=lambda link: link.distance)
                # Among forms that are all unlike it, the nearest is so by chance.
                found.append(nearest if nearest.distance <= RELATED else links[0])
        self._add(link for link in found if link.distance <= most)

    def _by_contents(self, most: float) -> list[Link[Form]]:
        """One that has a namesake stays with it, so that two weights in each other's places show."""
        named = {weight for pair in self._by_name if self._taken.isdisjoint(pair) for weight in pair}
        olds, news = (
            [form for form in self._free(side) if form.weight not in named] for side in (self._old, self._new)
        )
        return self._sampler.related(olds, news, most)

    def _doubt_names(self) -> None:
        """Tools number layers in their own ways. But weights that only trade names among them are misplaced."""
        partners: dict[Weight, set[Weight]] = {}
        for link in self._sampler.related(self._free(self._old), self._free(self._new), _ROUNDED):
            partners.setdefault(link.old.weight, set()).add(link.new.weight)
        gainsaid = {(old, new) for old, new in self._by_name if old in partners and new not in partners[old]}
        news = {new for _, new in gainsaid}
        are_traded = all(partners[old] & news for old, _ in gainsaid)
        if len(gainsaid) > max(2, _MOST_GAINSAID * len(self._by_name)) and not are_traded:
            self._by_name = [pair for pair in self._by_name if pair not in gainsaid]

    def _add_joins(self) -> None:
        directions = (self._new, self._old), (self._old, self._new)
        for side, other in directions:
            wholes, parts = ([form for form in self._free(own) if not form.taken_in] for own in (side, other))
            for link in JoinSearch(self._sampler, side, other).links(wholes, parts):
                self._take(link)
        for side, other in directions:
            self._add(JoinSearch(self._sampler, side, other).starts(self._free(side), self._free(other)))

    def _add_copies(self) -> None:
        """One format stores a tied weight once, and another under each of its names."""
        olds, news = [link.old for link in self._links], [link.new for link in self._links]
        free_olds, free_news = (
            [form for form in self._free(side) if not form.weight.is_setting] for side in (self._old, self._new)
        )
        found = self._sampler.related(free_olds, news, _ROUNDED) + self._sampler.related(olds, free_news, _ROUNDED)
        for link in sorted(found, key=lambda link: link.distance):
            if self._is_free(link.old.weight) or self._is_free(link.new.weight):
                self._take(link)


def _gap_at_telling_place(link: Link[Form]) -> float:
    """Of a link with one form that has such a place."""
    own = link.old if link.old.telling_place else link.new
    assert own.telling_place is not None
    try:
        if own is link.new and link.order:
            index = position(own.telling_place(), own.squeezed.shape)
            index = [index[link.order.index(axis)] for axis in range(len(index))]
        else:
            index = position(own.telling_place(), link.old_values.shape)
        box = [range(at, at + 1) for at in index]
        return float(np.abs(link.old_values.read(box) - link.new_values.read(box)).sum())
    except Unreadable:
        return math.inf
