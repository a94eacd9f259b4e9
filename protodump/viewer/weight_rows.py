"""Every stored tensor with its partner, what became of it, and the boxes that hold it."""

import math
import sys
from dataclasses import dataclass, field

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.step import MOVED, TRANSPOSED
from protodump.analysis.graph.weight import Weight
from protodump.analysis.rules.findings import Rule
from protodump.analysis.summary.totals import parameters_in
from protodump.compare.changes.change import Change
from protodump.compare.changes.difference import Aspect, Subject
from protodump.compare.deltas import AlsoTransposed, Measured, NumbersMoved, is_only_transposed, is_rounding
from protodump.compare.diff import Checked, Diff
from protodump.compare.judging import broken_bounds
from protodump.compare.policy.names import tensor_names
from protodump.model.categories import COSMETIC, Category
from protodump.reports import weights
from protodump.reports.within_bounds import limit_of
from protodump.viewer.scenes import Drawing, Heat, Mark, Spot, WeightPair

NOTHING_REPORTED = "no change reported"
_UNRELATED = Heat(math.sqrt(2), "unrelated")


@dataclass(eq=False)
class WeightRow:
    old: Weight | None
    new: Weight | None
    is_listed: bool = True  # the table leaves out settings, and scales that did not move
    mark: Mark | None = None
    outcome: str = ""  # a few words
    step: str = ""  # what a tool did to it, such as "transposed"
    changes: list[Change] = field(default_factory=list)
    within_tolerance: list[Change] = field(default_factory=list)
    within_bounds: list[Change] = field(default_factory=list)
    past_bounds: list[Change] = field(default_factory=list)
    places: list[Spot] = field(default_factory=list)

    @property
    def weight(self) -> Weight:
        either = self.new or self.old
        assert either is not None
        return either

    @property
    def unreported(self) -> list[Change]:
        """What was measured of it, and is not among the report's changes."""
        ignored = [change for change in self.past_bounds if change not in self.changes and self._has(change)]
        return self.within_tolerance + self.within_bounds + ignored

    def _has(self, change: Change) -> bool:
        return change.weights == (self.old, self.new)

    @property
    def heat(self) -> Heat | None:
        return _hottest(self.changes)

    @property
    def movement(self) -> Heat | None:
        """How far it moved, whether or not the policy calls that a change."""
        return _hottest(self.changes + self.unreported)

    @property
    def is_rounding(self) -> bool:
        changes = [change for change in self.changes + self.unreported if change.category == Category.WEIGHTS]
        return bool(changes) and all(is_rounding(change.delta) for change in changes)

    @property
    def breaks(self) -> Rule | None:
        return next((finding.rule for finding in broken_bounds(self.past_bounds)), None)


def _hottest(changes: list[Change]) -> Heat | None:
    return max(filter(None, map(heat_of, changes)), default=None)


def heat_of(change: Change) -> Heat | None:
    """A new NaN is worse than any move, even one away from zero."""
    if weights.is_spoiled(change):
        return Heat(math.inf, weights.figure(change).strip())
    if change.category != Category.WEIGHTS or not isinstance(change.delta, Measured) or weights.is_counter(change):
        return None
    if not weights.is_ranked(change):
        return _UNRELATED
    return Heat(min(weights.relative(change), sys.float_info.max), weights.figure(change).strip())


def worst_first(rows: list[WeightRow]) -> list[WeightRow]:
    """Every list of weights on the page has this order."""
    return sorted(rows, key=lambda row: row.movement or Heat(-1, ""), reverse=True)


def is_new_side_source(old: Analysis, new: Analysis) -> bool:
    """Of two formats, the checkpoint has the names that people wrote."""
    is_old, is_new = (side.dialect.is_weight_file and not side.dialect.recipes for side in (old, new))
    return (is_new or bool(old.dialect.recipes)) and not is_old and old.dialect.name != new.dialect.name


def written_side(diff: Diff, row: WeightRow) -> tuple[Analysis, Weight]:
    """The side by whose name a row goes."""
    old, new = diff.pairing.old, diff.pairing.new
    if row.old and not (row.new and is_new_side_source(old, new)):
        return old, row.old
    return new, row.weight


def _is_listed(side: Analysis, weight: Weight | None) -> bool:
    return weight is not None and (weight.constant is None or side.is_parameter(weight))


def model_rows(side: Analysis) -> list[WeightRow]:
    return [WeightRow(None, each, _is_listed(side, each)) for each in side.weights]


def diff_rows(diff: Diff) -> list[WeightRow]:
    rows = _DiffRows(diff)
    rows.add_pairs()
    rows.add_passed()
    rows.add_changes()
    rows.add_lone_weights()
    rows.add_broken_bounds()
    found = list(rows.by_pair.values())
    _say_if_rounding(found, is_conversion=bool(diff.across))
    _mark_unseen(diff, found)
    return [row for row in found if row.is_listed or not diff.across]


class _DiffRows:
    """Each step overrules the outcomes of those before it."""

    def __init__(self, diff: Diff) -> None:
        self._diff, self._pairing = diff, diff.pairing
        self._equal = set(diff.equal_weights)
        self.by_pair: dict[WeightPair, WeightRow] = {}

    def _row(self, old: Weight | None, new: Weight | None) -> WeightRow:
        if (old, new) not in self.by_pair:
            is_listed = _is_listed(self._pairing.old, old) or _is_listed(self._pairing.new, new)
            self.by_pair[old, new] = WeightRow(old, new, is_listed)
        return self.by_pair[old, new]

    def add_pairs(self) -> None:
        diff = self._diff
        links = [*self._pairing.followed.links, *diff.followed]
        for pair in (*self._pairing.weights, *((link.old.weight, link.new.weight) for link in links)):
            self._row(*pair).outcome = self._word_for_unchanged(pair)
        for link, agrees in diff.followed.items():
            row = self._row(link.old.weight, link.new.weight)
            row.step = "" if link.step is MOVED else link.step.words
            if not agrees:
                # A change in joined weights is reported for one of them. That does not make the others equal.
                row.outcome = NOTHING_REPORTED
            elif link.allows_rounding and row.outcome == "equal":
                row.outcome = "equal up to rounding"

    def _word_for_unchanged(self, pair: tuple[Weight, Weight]) -> str:
        diff, policy = self._diff, self._diff.policy
        if pair in self._equal:
            return "equal"
        if Category.WEIGHTS in policy.ignore:
            return "ignored"
        users = [(before, after) for before, after, _ in self._pairing.weights.get(pair, ())]
        if policy.has_patterns and policy.skips_tensor(*tensor_names(self._pairing, pair, users)):
            return "ignored"
        return NOTHING_REPORTED if diff.ignored or diff.unexamined or diff.tolerated else "equal"

    def add_passed(self) -> None:
        for passed in self._diff.within_tolerance:
            row = self._row(*passed.weights)
            row.within_tolerance.append(Change.of(passed))
            row.outcome = "within tolerance"
        limit = limit_of(self._diff)
        for passed in self._diff.within_bounds:
            if any(passed.weights):
                row = self._row(*passed.weights)
                row.within_bounds.append(Change.of(passed))
                row.outcome = f"within {limit}"

    def add_changes(self) -> None:
        for change in self._diff.changes:
            if _is_of_weight(change) and change.category not in COSMETIC:
                row = self._row(*change.weights)
                row.changes.append(change)
                row.is_listed |= change.category == Category.WEIGHTS
                row.mark, row.outcome = Mark.CHANGED, _word_for(change)
                if isinstance(change.delta, Measured | AlsoTransposed) and change.delta.transposed:
                    row.step = row.step or TRANSPOSED.words

    def add_lone_weights(self) -> None:
        pairing = self._pairing
        for row in (self._row(weight, None) for weight in pairing.removed_weights):
            row.mark, row.outcome = Mark.REMOVED, "only in the old"
        for row in (self._row(None, weight) for weight in pairing.added_weights):
            row.mark, row.outcome = Mark.ADDED, "only in the new"
        seen = {weight for pair in self.by_pair for weight in pair}
        rest = [self._row(weight, None) for weight in pairing.old.weights if weight not in seen]
        rest += [self._row(None, weight) for weight in pairing.new.weights if weight not in seen]
        forms = (form for link in self._diff.followed for form in (link.old, link.new))
        absorbed = pairing.followed.absorbed | {weight for form in forms for weight in form.weights}
        for row in rest:
            row.outcome = "part of another weight" if row.weight in absorbed else self._word_for_unpaired()

    def _word_for_unpaired(self) -> str:
        diff = self._diff
        if Category.WEIGHTS in diff.policy.ignore:
            return "ignored"
        if diff.has_module or (diff.across and Checked.WEIGHTS not in diff.across.checked):
            return "not compared"
        # Such as a table of rope factors, which is held to the settings.
        return "not compared as a weight" if diff.across else NOTHING_REPORTED

    def add_broken_bounds(self) -> None:
        by_weight = {weight: row for pair, row in self.by_pair.items() for weight in pair if weight}
        for change in filter(_is_of_weight, self._diff.past_bounds):
            row = self._row(*change.weights)
            row.past_bounds.append(change)
            row.is_listed = True
            if not row.mark:
                row.mark, row.outcome = Mark.CHANGED, _word_for(change)
            folded = change.broken_bound.folded if change.broken_bound else None
            if folded in by_weight:
                by_weight[folded].past_bounds.append(change)


def _is_of_weight(change: Change) -> bool:
    return change.subject == Subject.TENSOR and any(change.weights)


def _word_for(change: Change) -> str:
    if is_only_transposed(change.delta):
        return "only transposed"
    return "reshaped" if change.category == Category.SHAPE else str(change.kind)


def _say_if_rounding(rows: list[WeightRow], is_conversion: bool) -> None:
    """Of a model that was only trained further, nobody asks."""
    moved = [row for row in rows if any(map(_has_moved, row.changes))]
    is_retyped = any(change.field is Aspect.DTYPE for row in moved for change in row.changes)
    if is_conversion or is_retyped or any(row.is_rounding for row in rows):
        for row in moved:
            row.outcome = "only rounding" if row.is_rounding else "beyond rounding"


def _has_moved(change: Change) -> bool:
    return isinstance(change.delta, NumbersMoved) and change.delta.changed > 0


def _mark_unseen(diff: Diff, rows: list[WeightRow]) -> None:
    unseen = {(part.side, part.name) for part in diff.not_compared}
    if not unseen:
        return
    for row in rows:
        names = {(side, each.name) for side, each in (("old", row.old), ("new", row.new)) if each}
        if names & unseen and row.mark != Mark.CHANGED:
            row.mark, row.outcome = row.mark or Mark.UNSEEN, "not compared"


def place_rows(drawing: Drawing, rows: list[WeightRow], sides: tuple[Analysis | None, Analysis]) -> None:
    """Find or make each row's boxes. A weight's parameters count once, at its first user."""
    counted: set[Weight] = set()
    for row in rows:
        pair = row.old, row.new
        users = [
            [drawing.place_of[user] for user, _ in each.uses if user in drawing.place_of] if each else []
            for each in pair
        ]
        row.places = list(dict.fromkeys([*users[1], *users[0]])) or [drawing.add_tensor(pair)]
        # A quantized weight is first read by a node that was added, but belongs to the node that it had before.
        if not any(drawing.box(each).old for each in users[1]):
            users[1] = [each for each in users[0] if drawing.box(each).new] or users[1]
        for at, (side, weight) in enumerate(zip(sides, pair, strict=True)):
            if side and weight and weight not in counted:
                counted.add(weight)
                drawing.box((users[at] or row.places)[0]).parameters[at] += parameters_in(side, weight)
