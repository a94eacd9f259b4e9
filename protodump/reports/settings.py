"""The words for a setting that two formats keep under keys of their own."""

from typing import Any

from protodump.compare.changes.change import Change
from protodump.compare.deltas import KeysDiffer
from protodump.reports.lines import Span
from protodump.reports.phrases import Wording
from protodump.reports.values import shown

_SHORT_LIST = 8


def setting_change(change: Change, delta: KeysDiffer, full: bool) -> Wording:
    """rope base: rope_theta is 1,000,000, and llama.rope.freq_base is 10,000"""
    before, after, place = change.before, change.after, ""
    if not full and isinstance(before, list) and isinstance(after, list) and len(before) == len(after) > _SHORT_LIST:
        at = max(range(len(before)), key=lambda at: _gap(before[at], after[at]))
        before, after, place = before[at], after[at], f" at [{at}]"
    old, new = (
        _said(key, value, key == delta.omitted) for key, value in zip(delta.names, (before, after), strict=True)
    )
    return Wording([Span(f"{change.place.label}{place}: "), Span(old, "red"), Span(", and "), Span(new, "green")])


def _gap(one: Any, other: Any) -> float:
    return abs(one - other) if {type(one), type(other)} <= {int, float} else float(one != other)


def _said(key: str, value: Any, is_omitted: bool) -> str:
    if value is None:
        return f"{key} is {'missing' if is_omitted else 'not set'}"
    return f"{key} is missing, which means {setting_text(value)}" if is_omitted else f"{key} is {setting_text(value)}"


def setting_text(value: Any) -> str:
    if isinstance(value, list):
        return "[" + ", ".join(map(setting_text, value)) + "]"
    if type(value) is int or (type(value) is float and value.is_integer()):
        return f"{int(value):,}"
    return f"{value:.7g}" if type(value) is float else shown(value)
