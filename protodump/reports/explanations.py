"""The words for what happened to a weight."""

from protodump.compare.changes.change import Change
from protodump.compare.deltas import Explanation, Happening

_MOST_STRETCHES = 4
_WORDS = {
    Happening.ROUNDING: "only rounding",
    Happening.TRANSPOSED: "transposed, though its node still expects the old layout",
    Happening.ZEROED: "zeroed in part or whole",
    Happening.PERMUTED: "permuted",
    Happening.TRADED: "traded places with another",
    Happening.COPIED: "has the old values of another",
    Happening.TIED: "now tied to another",
    Happening.UNRELATED: "unrelated to the old",
}


def in_common(explanation: Explanation) -> str:
    """What holds for all weights of its group."""
    if explanation.cause == Happening.NARROWED:
        return f"rounded to {explanation.dtype}"
    if explanation.cause == Happening.SCALED:
        return f"scaled by {explanation.factor:g}"
    if explanation.cause == Happening.LOW_RANK:
        return f"a rank-{explanation.rank} update"
    return explanation.how or _WORDS[explanation.cause]


def explained(change: Change) -> str:
    told = change.explanation
    if told is None:
        return ""
    rank = len(change.values[0].shape) if change.values else 0
    if told.cause == Happening.ZEROED:
        part = "some values" if told.axis is None else along(told.axis, rank, told.stretches or [])
        return "now all zeros" if told.everywhere else f"{part} zeroed"
    if told.cause == Happening.PERMUTED and told.axis is not None:
        return f"{along(told.axis, rank, [])} permuted"
    return in_common(told).replace("another", told.other or "another")


def along(axis: int, rank: int, stretches: list[list[int]]) -> str:
    """rows 16:24"""
    if rank == 1:
        noun = "values"
    elif rank == 2:
        noun = ("rows", "columns")[axis]
    else:
        noun = "slices"
    where = f" of axis {axis}" if rank > 2 else ""
    if len(stretches) > _MOST_STRETCHES:
        return f"{sum(stop - start for start, stop in stretches):,} {noun}{where} from {stretches[0][0]} on"
    return f"{noun} {', '.join(f'{start}:{stop}' for start, stop in stretches)}".rstrip() + where
