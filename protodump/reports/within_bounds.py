"""How far the weights moved that a max-error let pass."""

import math
from typing import NamedTuple

from protodump.compare.changes.change import NOWHERE
from protodump.compare.deltas import NumbersMoved
from protodump.compare.diff import Diff
from protodump.compare.grouping.naming import places_of
from protodump.compare.policy.options import ROUNDING
from protodump.model.text import count_of
from protodump.reports.values import percent


class Movement(NamedTuple):
    overall: float  # of all of them as one
    worst: float
    worst_name: str


def movement_within_bounds(diff: Diff) -> Movement | None:
    moved = {passed: passed.delta for passed in diff.within_bounds if isinstance(passed.delta, NumbersMoved)}
    size = math.hypot(*(delta.old_l2 for delta in moved.values()))
    if not size:
        return None
    worst = max(moved, key=lambda passed: moved[passed].relative_l2)
    name = places_of(diff.pairing, [worst]).get(worst, NOWHERE).label or worst.name
    return Movement(math.hypot(*(delta.moved_l2 for delta in moved.values())) / size, moved[worst].relative_l2, name)


def limit_of(diff: Diff) -> str:
    bounds = {most for _, most in diff.policy.max_error}
    if bounds == {ROUNDING}:
        return ROUNDING
    return "max-error" if bounds else "the tolerance"


def tolerated_text(diff: Diff) -> str:
    """30 tensors moved within rounding: by 0.55% overall, and at most by 0.61% in lm_head.weight"""
    text = f"{count_of(diff.tolerated, 'tensor')} moved within {limit_of(diff)}"
    movement = movement_within_bounds(diff)
    if movement is None or not movement.worst:
        return text
    if len(diff.within_bounds) == 1:
        return f"{text}: {movement.worst_name} by {percent(movement.worst)}"
    worst = f"at most by {percent(movement.worst)}, in {movement.worst_name}"
    return f"{text}: by {percent(movement.overall)} overall, and {worst}"
