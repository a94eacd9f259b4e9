"""Link the old model's forms with the new one's, from strong evidence to weak. Importing this module imports NumPy."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cache

from protodump.analysis.graph.flow import Vertex
from protodump.analysis.graph.step import RELAID
from protodump.analysis.weights.constant_values import Input
from protodump.analysis.weights.form import Form
from protodump.analysis.weights.node_forms import NodeForm
from protodump.compare.nodes.paired_nodes import NodePairing
from protodump.compare.weights.joining import Joiner
from protodump.compare.weights.lining_up import alignments
from protodump.compare.weights.links import AGREES, MOSTLY, RELATED, UNKNOWN, Anchor, Link
from protodump.compare.weights.within_graph import swapped_weights
from protodump.compare.weights.within_graph.equal_bytes import TwinSampler
from protodump.compare.weights.within_graph.levels import levels_of
from protodump.compare.weights.within_graph.neighbours import exits, neighbours
from protodump.compare.weights.within_graph.split_order import in_order_of_split

_MOST_TWINS = 8
_MOST_PARTS_TRIED = 32
_NEAR = 1e-5

NodeLink = Link[NodeForm]


class GraphSearch:
    def __init__(
        self, nodes: NodePairing, olds: list[NodeForm], news: list[NodeForm], rewrite_of: dict[Vertex, int]
    ) -> None:
        self._nodes, self._rewrite_of = nodes, rewrite_of
        self._olds, self._news = olds, news
        self.sampler = TwinSampler(nodes.fingerprints)
        self.taken: set[Input] = set()
        self._linked: set[Form] = set()
        self._folded: set[Vertex] = set()
        self._resized: set[NodeForm] = set()  # at one input of paired nodes, with one of another size
        self._links: list[NodeLink] = []
        self._old_flows = set(nodes.old.all_flows)
        self._exits, self._rating = cache(self._exits_of), cache(self.sampler.best)

    def run(self) -> list[NodeLink]:
        self._at_paired_nodes()
        settled = len(self._links)
        # Folded forms cost more to read, and most of them are ruled out once the plain ones are linked.
        self._by_values(lambda form: not form.folded_nodes)
        self._by_values(lambda form: True)
        self._undo_trades(settled)
        # Matrices are rarely equal by chance, and once linked they tell the vectors between them apart.
        for is_wanted in (lambda form: len(form.squeezed.shape) > 1, lambda form: True):
            self._by_place(is_wanted, is_related=True)
        self._by_place(lambda form: form not in self._resized, is_related=False)
        self._add_best(each for each in self._rated(self._look_alikes(lambda form: True)) if each.distance <= AGREES)
        self._undo_trades(settled)
        self._complete_folds()
        return self._links

    def is_free(self, form: NodeForm) -> bool:
        return form not in self._linked and self.taken.isdisjoint(form.inputs | form.borrowed)

    def _free(self, is_wanted: Callable[[NodeForm], bool]) -> list[list[NodeForm]]:
        return [
            [each for each in forms if is_wanted(each) and self.is_free(each)] for forms in (self._olds, self._news)
        ]

    def _add(self, link: NodeLink) -> None:
        self._links.append(link)
        for form in (link.old, link.new):
            self._linked.add(form.whole or form)
            self.taken |= form.inputs
            self._folded.update(form.folded_nodes)

    def _add_best(self, candidates: Iterable[NodeLink]) -> None:
        links = list(candidates)
        related = [link for link in links if link.distance < RELATED]
        unrelated = [link for link in links if link.distance >= RELATED]
        # Whether a weight's node was folded is best told by its other weights.
        for group in (related, unrelated):
            for link in sorted(group, key=self._preference):
                if self.is_free(link.old) and self.is_free(link.new):
                    self._add(link)

    def _preference(self, link: NodeLink) -> tuple[object, ...]:
        distance = link.distance
        nodes = [node for form in (link.old, link.new) for node in form.folded_nodes]
        unpaired = [node for node in nodes if node not in self._nodes.forward and node not in self._nodes.backward]
        if distance < RELATED or distance == UNKNOWN:
            explained = len(unpaired)
        else:
            explained = len(self._folded.intersection(unpaired))
        leads_elsewhere = distance >= RELATED and self._exits(link.old.user) != self._exits(link.new.user)
        mostly_agrees = AGREES < distance < MOSTLY
        grade = AGREES if mostly_agrees else min(distance, RELATED)
        # A node between two matrices usually goes into the first, so the second takes it only on good evidence.
        borrows = bool(link.old.borrowed or link.new.borrowed)
        fit = borrows and mostly_agrees, -explained, min(distance, RELATED), borrows, len(nodes)
        return grade, leads_elsewhere, *fit, link.old.order, link.new.order

    def _exits_of(self, user: Vertex) -> frozenset[Vertex]:
        nodes = self._nodes
        if user.flow in self._old_flows:
            return exits([user], nodes.forward, nodes.old.plumbing)
        return exits([user], nodes.paired_new, nodes.new.plumbing)

    def _rated(self, pairs: Iterable[tuple[NodeForm, NodeForm]]) -> Iterator[NodeLink]:
        return filter(None, (self._rating(old, new) for old, new in pairs))

    def _at_paired_nodes(self) -> None:
        """They stand for each other whatever their values. Those only choose among the forms."""
        groups: dict[Hashable, tuple[list[NodeForm], list[NodeForm]]] = {}
        for side, (forms, partners) in enumerate(
            ((self._olds, self._nodes.forward), (self._news, self._nodes.paired_new))
        ):
            purposes = Counter((form.user, form.usage.purpose) for form in forms if not form.folded_nodes)
            for form in forms:
                purpose = form.usage.purpose
                is_plain_to_tell = purpose and (form.step is RELAID or purposes[form.user, purpose] < 2)
                for vertex in form.folded_nodes or [form.user]:
                    if vertex in partners:
                        key = partners[vertex], purpose if is_plain_to_tell else form.slot
                        groups.setdefault(key, ([], []))[side].append(form)
        contested: dict[tuple[NodeForm, NodeForm], None] = {}
        for olds, news in groups.values():
            is_alone = len(olds) == len(news) == 1 and not (olds[0].folded_nodes or news[0].folded_nodes)
            links = list(alignments(olds[0], news[0])) if is_alone else []
            if len(links) == 1:
                self._add(links[0])
            else:
                contested |= dict.fromkeys((old, new) for old in olds for new in news)
        # Identical weights need no reading, and rule out the other forms of their inputs.
        self._add_best(self._rated(pair for pair in contested if self._are_twins(*pair)))
        self._add_best(self._rated(pair for pair in contested if all(map(self.is_free, pair))))
        self._resized = {form for pair in contested for form in pair if all(each.is_as_stored for each in pair)}

    def _are_twins(self, old: NodeForm, new: NodeForm) -> bool:
        return old.is_as_stored and new.is_as_stored and any(map(self.sampler.are_identical, alignments(old, new)))

    def _by_values(self, is_wanted: Callable[[NodeForm], bool]) -> None:
        """Those that agree with one form of the other side and no more, wherever it is."""
        found = [each for each in self._rated(self._look_alikes(is_wanted)) if each.distance <= AGREES]
        partners: dict[Hashable, set[Hashable]] = {}
        for link in found:
            old, new = ((form.user, form.slot) for form in (link.old, link.new))
            partners.setdefault(old, set()).add(new)
            partners.setdefault(new, set()).add(old)

        def has_one_partner(form: NodeForm) -> bool:
            return len(partners[form.user, form.slot]) == 1

        self._add_best(link for link in found if has_one_partner(link.old) and has_one_partner(link.new))

    def _look_alikes(self, is_wanted: Callable[[NodeForm], bool]) -> Iterator[tuple[NodeForm, NodeForm]]:
        groups: dict[Hashable, tuple[list[tuple[float, NodeForm]], list[tuple[float, NodeForm]]]] = {}
        sides = self._free(is_wanted)
        counts = set.intersection(*({form.values.count for form in forms} for forms in sides))
        for side, forms in enumerate(sides):
            for form in forms:
                if form.values.count in counts:
                    corner = self.sampler.corner(form, form.squeezed)
                    key = self._nodes.fingerprints.of(form.weight.tensor) if corner is None else abs(corner).sum()
                    groups.setdefault(tuple(sorted(form.squeezed.shape)), ([], []))[side].append((float(key), form))
        for olds, news in groups.values():
            olds.sort(key=lambda each: each[0])
            keys = [key for key, _ in olds]
            for key, new in news:
                first, last = bisect_left(keys, key * (1 - _NEAR)), bisect_right(keys, key * (1 + _NEAR))
                yield from ((old, new) for _, old in olds[first : min(last, first + _MOST_TWINS)])

    def _by_place(self, is_wanted: Callable[[NodeForm], bool], is_related: bool) -> None:
        """Without `is_related`, values have no say, and both must belong to one rewrite."""
        olds, news = self._free(is_wanted)
        if not (olds and news):
            return
        near = neighbours(olds, news, levels_of(self._nodes.old, self._nodes.new, map(anchor_of, self._links)))
        if not is_related:
            near = {form: [each for each in others if self._share_rewrite(form, each)] for form, others in near.items()}
        singles = list(self._rated((old, new) for old in olds for new in near[old]))
        self._add_best(each for each in singles if each.distance < RELATED)
        for is_old, wholes in ((False, news), (True, olds)):
            for whole in wholes:
                if self.is_free(whole):
                    self._join(whole, list(filter(self.is_free, near[whole])), is_old, is_related)
        if not is_related:
            self._add_best(link for link in singles if self._is_plausible(link, near))

    def _share_rewrite(self, one: NodeForm, other: NodeForm) -> bool:
        own, others = ({self._rewrite_of.get(v) for v in (f.user, *f.folded_nodes)} - {None} for f in (one, other))
        return not own.isdisjoint(others)

    def _is_plausible(self, link: NodeLink, near: dict[NodeForm, list[NodeForm]]) -> bool:
        """Unrelated values of one size may still be different weights, unless their users say otherwise."""
        old, new = link.old, link.new
        if sorted(link.old_values.shape) != sorted(new.squeezed.shape) and not (
            old.usage.is_padded or new.usage.is_padded
        ):
            return False
        if old.usage.purpose and new.usage.purpose:
            return True
        rivals = [
            {
                (each.user, each.slot)
                for each in near[form]
                if self.is_free(each) and each.values.count == form.values.count
            }
            for form in (old, new)
        ]
        return (
            all(len(each) == 1 for each in rivals)
            or old.weight.name in new.weight.name
            or new.weight.name in old.weight.name
        )

    def _join(self, whole: NodeForm, others: list[NodeForm], is_old: bool, is_related: bool) -> None:
        """If its user fixes the order of the parts, that order wins over their values."""
        joiner = Joiner(self.sampler, whole, is_old)
        joins = joiner.joins(others, UNKNOWN, _MOST_PARTS_TRIED)
        join = min(joins, key=lambda join: sum(link.distance for link in join.links) / len(join.links), default=None)
        if join is None:
            return
        parts = sorted(join.parts, key=lambda part: part.order) if whole.usage.joins_in_order else join.parts
        is_evident = any(link.distance < RELATED for link in self._rated(joiner.pairs(join.axis, parts)))
        are_purposes_known = all(form.usage.purpose for form in (whole, *parts))
        if is_evident or whole.usage.joins_in_order or (are_purposes_known and not is_related):
            paired = self._nodes.forward, self._nodes.paired_new
            parts = in_order_of_split(whole, parts, *(paired if is_old else reversed(paired)))
            is_out_of_order = parts != sorted(parts, key=lambda part: part.order)
            for link in self._rated(joiner.pairs(join.axis, parts)):
                self._add(replace(link, is_out_of_order=is_out_of_order))

    def _complete_folds(self) -> None:
        """If a node was folded into one weight, it belongs in the other too, however well that agrees without it."""
        longer: dict[Input, list[NodeForm]] = {}
        for form in (*self._olds, *self._news):
            if form.folded_nodes and self._folded.issuperset(form.folded_nodes) and not self.taken >= form.inputs:
                for source in form.inputs:
                    longer.setdefault(source, []).append(form)

        def completed(form: NodeForm) -> NodeForm:
            rivals = [] if form.whole else longer.get(next(iter(form.inputs), (form.user, form.slot)), [])
            fitting = [each for each in rivals if each.inputs & self.taken == form.inputs]
            return max(fitting, key=lambda each: len(each.inputs), default=form)

        for at, link in enumerate(self._links):
            old, new = completed(link.old), completed(link.new)
            if (old, new) != (link.old, link.new) and (longer_link := self.sampler.best(old, new)):
                self._links[at] = longer_link
                self.taken |= old.inputs | new.inputs

    def _undo_trades(self, settled: int) -> None:
        links = self._links[settled:]
        known = {(each.old, each.new): each for each in links if not (each.old.whole or each.new.whole)}
        pairs = swapped_weights.by_place(self._nodes, list(known))
        relinked = [known.get(pair) or next(self._rated([pair])) for pair in pairs]
        self._links[settled:] = [each for each in links if each.old.whole or each.new.whole] + relinked


def anchor_of(link: NodeLink) -> Anchor:
    def readers(form: NodeForm) -> list[Vertex]:
        return [
            form.user,
            *(user for each in form.weight.quantizations[:1] if len(form.weight.uses) == 1 for user, _ in each.uses),
        ]

    return readers(link.old), readers(link.new)
