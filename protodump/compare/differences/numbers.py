"""Measure two weights that are lined up, and make the change. Every comparison of learned values ends here."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from protodump.compare.changes.difference import Aspect, Difference, Kind, Target, Unquoted
from protodump.compare.deltas import NumbersMoved
from protodump.compare.differences.findings import Findings
from protodump.compare.weights.links import Link
from protodump.compare.weights.tolerance import Tolerance
from protodump.model import dtypes
from protodump.model.categories import Category

if TYPE_CHECKING:
    from protodump.analysis.values.views import Values
    from protodump.analysis.weights.form import Form


class LinedUp(NamedTuple):
    values: tuple[Values, Values] | None  # None where the numbers cannot be had
    dtypes: tuple[str, str]  # as stored
    is_retyped: bool = False  # the other dtype is a change, even if no value moved
    bytes_differ: bool = False  # and that is one too, unless there is a tolerance
    same_bytes: int = 0  # so many at the start are known to agree
    transposed: list[int] | None = None  # the order in which the new weight has the old one's axes
    link: Link[Form] | None = None
    target_at: Callable[[list[int]], Target] | None = None  # where the values are those of several weights


def compare_numbers(target: Target, pair: LinedUp, tolerance: Tolerance) -> Findings | None:
    """None if nothing can be said: the values cannot be set against each other, and the dtype is the same."""
    delta = _measured(pair, tolerance)
    has_two_dtypes = pair.dtypes[0] != pair.dtypes[1]
    if delta is None and not has_two_dtypes:
        return None
    findings = Findings(weights_compared=1)
    details: dict[str, Any] = {"link": pair.link}
    if delta:
        details |= {"delta": _as_stored(delta, pair), "values": pair.values}
    may_be_cast = has_two_dtypes and _may_be_narrower(*pair.dtypes) and not (pair.link and pair.link.mistake)
    if delta is None or pair.is_retyped or (may_be_cast and delta.changed):
        findings.add(Category.WEIGHTS, Kind.CHANGED, target, Aspect.DTYPE, *map(Unquoted, pair.dtypes), **details)
    elif delta.changed or (pair.bytes_differ and not tolerance):
        if pair.target_at and delta.max_at is not None:
            target = pair.target_at(delta.max_at)
        findings.add(Category.WEIGHTS, Kind.CHANGED, target, **details)
    elif pair.bytes_differ or delta.moved_l2:
        findings.tolerated = 1
        findings.within_tolerance.append(Difference(Category.WEIGHTS, Kind.CHANGED, target, **details))
    if pair.link:
        findings.followed[pair.link] = not (findings.differences or findings.tolerated)
    return findings


def _may_be_narrower(old: str, new: str) -> bool:
    """A cast to more bits moves no value, so it cannot be why they differ. Coded types have no width of their own."""
    before, after = dtypes.facts(old).bits, dtypes.facts(new).bits
    return after <= before or not before


def _measured(pair: LinedUp, tolerance: Tolerance) -> NumbersMoved | None:
    if pair.values is None:
        return None
    from protodump.compare.weights.measuring import measure
    from protodump.compare.weights.rounding_check import RoundingCheck

    (old, new), link = pair.values, pair.link
    source, target = (new, old) if link and link.is_new_side_written else (old, new)
    check = RoundingCheck(source, target, is_direction_known=link is not None)
    delta = measure(old, new, tolerance, pair.same_bytes, link is not None and link.allows_rounding, check)
    return None if delta.changed and is_of_unknown_scale(*pair.values) else delta


def _as_stored(delta: NumbersMoved, pair: LinedUp) -> NumbersMoved:
    """With the places that the values have in the weight which people wrote."""
    assert pair.values is not None
    written = pair.values[1] if pair.link and pair.link.is_new_side_written else pair.values[0]
    place = None if delta.max_at is None else written.locate(delta.max_at)[1]
    return replace(delta, max_at=place, transposed=pair.transposed)


def is_of_unknown_scale(old: Values, new: Values) -> bool:
    """Such integers say nothing of how far real values moved."""
    kinds = {"float" if values.is_dequantized else dtypes.facts(values.dtype).kind for values in (old, new)}
    return kinds == {"float", "int"}
