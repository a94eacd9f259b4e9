"""Every stored tensor with its partner, what became of it, and the boxes that hold it."""

import math
from dataclasses import dataclass, field

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.step import MOVED
from protodump.analysis.graph.weight import Weight
from protodump.analysis.summary.totals import parameters_in
from protodump.compare.changes.change import Change
from protodump.compare.changes.difference import Subject
from protodump.compare.deltas import Measured
from protodump.compare.diff import Diff
from protodump.model.categories import COSMETIC, Category
from protodump.reports import weights
from protodump.viewer.scenes import Drawing, Heat, Mark, Spot, WeightPair

NOTHING_REPORTED = "no change reported"
_UNRELATED = Heat(math.sqrt(2), "unrelated")


@dataclass(eq=False)
class WeightRow:
    old: Weight | None
    new: Weight | None
    is_listed: bool = True  # the table leaves out settings, and scales that did not move
    mark: Mark | None = None
    outcome: str = ""  # a few words, for where there is no figure
    changes: list[Change] = field(default_factory=list)
    places: list[Spot] = field(default_factory=list)

    @property
    def weight(self) -> Weight:
        either = self.new or self.old
        assert either is not None
        return either

    @property
    def heat(self) -> Heat | None:
        return max(filter(None, map(heat_of, self.changes)), default=None)


def heat_of(change: Change) -> Heat | None:
    if weights.is_spoiled(change):
        return Heat(math.inf, weights.figure(change).strip())
    if change.category != Category.WEIGHTS or not isinstance(change.delta, Measured):
        return None
    return Heat(weights.relative(change), weights.figure(change).strip()) if weights.is_ranked(change) else _UNRELATED


def _is_listed(side: Analysis, weight: Weight | None) -> bool:
    return weight is not None and (weight.constant is None or side.is_parameter(weight))


def model_rows(side: Analysis) -> list[WeightRow]:
    return [WeightRow(None, each, _is_listed(side, each)) for each in side.weights]


def diff_rows(diff: Diff) -> list[WeightRow]:
    pairing = diff.pairing
    rows: dict[WeightPair, WeightRow] = {}

    def row_of(old: Weight | None, new: Weight | None) -> WeightRow:
        if (old, new) not in rows:
            rows[old, new] = WeightRow(old, new, _is_listed(pairing.old, old) or _is_listed(pairing.new, new))
        return rows[old, new]

    equal = _word_for_equal(diff)
    for pair in pairing.weights:
        row_of(*pair).outcome = equal
    for link in pairing.followed.links:
        step = f", {link.step.kind}" if diff.followed.get(link) and link.step is not MOVED else ""
        row_of(link.old.weight, link.new.weight).outcome = equal + step
    for change in diff.changes:
        if change.subject == Subject.TENSOR and any(change.weights) and change.category not in COSMETIC:
            row = row_of(*change.weights)
            row.changes.append(change)
            row.is_listed |= change.category == Category.WEIGHTS
            row.mark, row.outcome = Mark.CHANGED, _word_for(change)
    # A change in joined weights is reported for one of them. That does not make the others equal.
    for followed, agrees in diff.followed.items():
        if not agrees:
            row = row_of(followed.old.weight, followed.new.weight)
            if not row.mark:
                row.outcome = NOTHING_REPORTED
    for row in (row_of(each, None) for each in pairing.removed_weights):
        row.mark, row.outcome = Mark.REMOVED, "only in the old"
    for row in (row_of(None, each) for each in pairing.added_weights):
        row.mark, row.outcome = Mark.ADDED, "only in the new"

    seen = {weight for pair in rows for weight in pair}
    rest = [row_of(each, None) for each in pairing.old.weights if each not in seen]
    rest += [row_of(None, each) for each in pairing.new.weights if each not in seen]
    for row in rest:
        row.outcome = "part of another weight" if row.weight in pairing.followed.absorbed else NOTHING_REPORTED
    _mark_unseen(diff, list(rows.values()))
    return [row for row in rows.values() if row.is_listed or not diff.across]


def _word_for(change: Change) -> str:
    return "reshaped" if change.category == Category.SHAPE else str(change.kind)


def _word_for_equal(diff: Diff) -> str:
    """The diff counts what it passed over, and does not name it. So then no weight can be called equal."""
    if Category.WEIGHTS in diff.policy.ignore:
        return "ignored"
    return NOTHING_REPORTED if diff.ignored or diff.unexamined or diff.tolerated else "equal"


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
