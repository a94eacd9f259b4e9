"""Compare the weights of two formats that stand for each other. Importing this module imports NumPy."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from protodump.analysis.layers import is_generated, text_of
from protodump.analysis.weights import Weight
from protodump.base.errors import Unreadable
from protodump.base.progress import progress
from protodump.compare.across.likeness import Match
from protodump.compare.across.pieces import Side
from protodump.compare.changes import Aspect, Change, Kind, NotCompared, Unquoted
from protodump.compare.differences.bounds import within_bound
from protodump.compare.differences.findings import Findings, Target, weight_target
from protodump.compare.differences.stored import first_difference, unread
from protodump.compare.differences.tensors import compare_values, is_of_unknown_scale
from protodump.compare.measure import measure_in_place
from protodump.compare.naming import label_of
from protodump.compare.pairing.keys import take_equals
from protodump.compare.pairing.result import Pairing
from protodump.compare.policy.rules import Policy
from protodump.compare.result import Across
from protodump.model.categories import Category


class Comparer:
    def __init__(self, pairing: Pairing, policy: Policy, old: Side, new: Side) -> None:
        self._pairing, self._policy, self._old, self._new = pairing, policy, old, new
        self.findings, self.found = Findings(), Across()
        self.taken: set[Weight] = set()

    def compare(self, matches: list[Match], by_name: list[tuple[Weight, Weight]]) -> None:
        progress.begin("Comparing weights", sum(each.old.weight.tensor.nominal_bytes for each in matches))
        for match in matches:
            done = progress.done
            self.taken.update(weight for each in (match.old, match.new) for weight in (each.weight, *each.absorbed))
            target = self._target(match.old.weight, match.new.weight)
            self._hold_to_bound(target, partial(self._compare_match, match, target))
            progress.done = done + match.old.weight.tensor.nominal_bytes
        for old, new in (*self._by_digests(), *by_name):
            if self.taken.isdisjoint((old, new)) and self._can_compare_as_stored(old, new):
                self.taken.update((old, new))
                target = self._target(old, new)
                self._hold_to_bound(target, partial(self._compare_as_stored, old, new, target))

    def _target(self, old: Weight, new: Weight) -> Target:
        users = [*((user, None, slot) for user, slot in old.uses), *((None, user, slot) for user, slot in new.uses)]
        return weight_target(old, new, self._pairing.weights.setdefault((old, new), users))

    def _hold_to_bound(self, target: Target, compare: Callable[[Policy], Findings]) -> None:
        def unless_ignored(policy: Policy) -> Findings:
            return Findings(unexamined=1) if Category.WEIGHTS in policy.ignore else compare(policy)

        self.findings.take(within_bound(self._pairing, self._policy, target, unless_ignored))

    def _compare_match(self, match: Match, target: Target, policy: Policy) -> Findings:
        own = Findings()
        try:
            self._compare(own, match, target, policy)
        except Unreadable as error:
            own.not_compared += unread(match.old.weight.tensor, match.new.weight.tensor, Category.WEIGHTS, error)
        return own

    def _compare(self, own: Findings, match: Match, target: Target, policy: Policy) -> None:
        old, new = match.old.values, match.new_values
        weights = match.old.weight, match.new.weight
        tolerance = policy.tolerance if all(each.has_real_units() for each in weights) else None
        is_rounded = old.is_computed or new.is_computed or (old.is_dequantized and new.is_dequantized)
        written = new if self._is_new_side_written(match) else old
        delta = measure_in_place(old, new, tolerance, is_rounded=is_rounded)
        own.weights_compared += 1
        if not delta.changed:
            own.tolerated += bool(delta.moved_l2)
            self.found.steps.update([] if delta.moved_l2 else [_step(match)])
            self.found.is_rounded |= is_rounded
            return
        stored = [each.tensor.dtype for each in weights]
        cast = (Aspect.DTYPE, *map(Unquoted, stored)) if stored[0] != stored[1] else ()
        change = own.add(Category.WEIGHTS, Kind.CHANGED, target, *cast)
        if not is_of_unknown_scale(old, new):
            place = None if delta.max_at is None else written.locate(delta.max_at)[1]
            change.delta, change.values = replace(delta, max_at=place), (old, new)
        change.step = _step(match)
        self._name(change, self._is_new_side_written(match))

    def _is_new_side_written(self, match: Match) -> bool:
        """Whether it is the new side that has the weight as people wrote it."""
        old, new = match.old, match.new
        if old.is_part != new.is_part or bool(old.absorbed) != bool(new.absorbed):
            return old.is_part or bool(new.absorbed)
        is_converted = [bool(side.analysis.dialect.ops) for side in (self._old, self._new)]
        return is_converted[0] > is_converted[1] or is_generated(old.weight.name) > is_generated(new.weight.name)

    def _name(self, change: Change, is_new: bool) -> None:
        side, weight = (self._new if is_new else self._old).analysis, change.weights[is_new]
        assert weight is not None
        path = side.layers.of_weight(weight)
        change.layer, change.label, change.paths = text_of(path), label_of(side, weight), (path,)

    def _by_digests(self) -> list[tuple[Weight, Weight]]:
        """A snapshot has only these, and text and unknown types have no numbers."""
        olds, news = ([each for each in side.weights if each not in self.taken] for side in (self._old, self._new))
        types = {
            each.tensor.type
            for side, own in ((self._old, olds), (self._new, news))
            for each in own
            if not side.pieces[each]
        }

        def key(weight: Weight) -> object:
            try:
                return (weight.tensor.type, weight.tensor.digest()) if weight.tensor.type in types else None
            except Unreadable:
                return None

        return take_equals(olds, news, key)

    def _can_compare_as_stored(self, old: Weight, new: Weight) -> bool:
        """Namesakes that have no numbers, or that were resized along one axis, as a padded vocabulary is."""
        if not (self._old.pieces[old] and self._new.pieces[new]):
            return True
        shapes = old.real_shape, new.real_shape
        return len(shapes[0]) == len(shapes[1]) > 0 and shapes[0][1:] == shapes[1][1:]

    def _compare_as_stored(self, old: Weight, new: Weight, target: Target, policy: Policy) -> Findings:
        own = Findings()
        is_digest = old.tensor.has_only_digest or new.tensor.has_only_digest
        try:
            is_unclear = is_digest and (
                old.tensor.type != new.tensor.type or first_difference(old.tensor, new.tensor) is not None
            )
        except Unreadable:
            is_unclear = False
        if is_unclear:
            reason = "a snapshot has only its digest, and the other format may have rearranged it"
            own.not_compared.append(NotCompared("old" if old.tensor.has_only_digest else "new", old.name, reason))
        else:
            compare_values(own, policy, target, old, new)
        for change in own.changes:
            self._name(change, is_new=False)
        self.found.steps.update([] if own.changes or own.not_compared or own.tolerated else [""])
        return own


def _step(match: Match) -> str:
    old, new = match.old, match.new
    steps = ["joined" * new.is_part, "split" * old.is_part, old.step, new.step, "transposed" * match.is_turned]
    return next(filter(None, steps), "cast" * (old.weight.tensor.dtype != new.weight.tensor.dtype))
