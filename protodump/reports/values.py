"""Old and new values, put so that the difference can be seen."""

from typing import Any

from protodump.compare.changes.difference import Unquoted
from protodump.model.places import shared_start
from protodump.model.text import quote
from protodump.reports.lines import Span

_SHORT_LIST, _SHORT_TEXT = 12, 100


def shown(value: Any) -> str:
    if isinstance(value, Unquoted):
        return value or "_"
    if isinstance(value, str):
        return quote(value)
    if isinstance(value, list):
        return "[" + ", ".join(map(shown, value)) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {shown(item)}" for key, item in value.items()) + "}"
    if value is None:
        return "(none)"
    return str(value).lower() if isinstance(value, bool) else repr(value)


def arrow(before: str, after: str) -> list[Span]:
    return [Span(before, "red"), Span(" → "), Span(after, "green")]


def transition(before: Any, after: Any, full: bool = False) -> list[Span]:
    if not full and isinstance(before, list) and isinstance(after, list) and len(before) == len(after) > _SHORT_LIST:
        differing = [at for at, (a, b) in enumerate(zip(before, after, strict=True)) if repr(a) != repr(b)]
        if differing:
            at = differing[0]
            count = Span(f"{len(differing):,} of {len(before):,} items differ; at [{at}] ")
            return [count, *transition(before[at], after[at])]
    old, new = shown(before), shown(after)
    if old == new:
        return [Span(_hidden_difference(before, old))]
    if not full and max(len(old), len(new)) > _SHORT_TEXT:
        start = max(0, len(shared_start([old, new])) - _SHORT_TEXT // 4)
        old, new = (_window(text, start) for text in (old, new))
    return arrow(old, new)


def _hidden_difference(value: Any, text: str) -> str:
    """For two values that differ, and are written alike."""
    if value is None:
        return "null on one side, and left out on the other"
    if "nan" in text:
        return f"{text} on both sides, but a NaN in it has other bits"
    return f"both sides call it {text}, but they mean different things"


def _window(text: str, start: int) -> str:
    end = start + _SHORT_TEXT * 2 // 3
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")


def percent(ratio: float, digits: int = 2) -> str:
    if ratio != ratio or ratio == float("inf"):
        return "from 0" if ratio > 0 else "NaN"
    value = 100 * ratio
    if value < 10:
        return f"{value:.{digits}g}%"
    return f"{value:.0f}%" if value < 1e5 else f"{value:.0e}%"


def listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
