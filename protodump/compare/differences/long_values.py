"""How a long list or a text of several lines changed: a vocabulary, or a chat template."""

import itertools
from dataclasses import replace
from typing import Any

from protodump.compare.changes.difference import Difference, Unquoted
from protodump.compare.deltas import Delta, ItemsChanged, LinesChanged
from protodump.model.text import count_of

_LONG, _LONGEST_KEPT = 12, 1000
# difflib can take the square of this.
_MOST_LINES = 3000


def with_delta(difference: Difference) -> Difference:
    """And with only the length of a very long list."""
    old, new = difference.before, difference.after
    delta: Delta | None = None
    if type(old) is type(new) is str and "\n" in old.strip() + new.strip():
        delta = lines_changed(old, new)
    elif is_long_list(old) and is_long_list(new):
        delta = _words(old, new) if set(map(type, old + new)) == {str} else _numbers(old, new)
    return replace(difference, before=_shortened(old), after=_shortened(new), delta=delta)


def _shortened(value: Any) -> Any:
    return Unquoted(count_of(len(value), "item")) if isinstance(value, list) and len(value) > _LONGEST_KEPT else value


def is_long_list(value: Any) -> bool:
    return isinstance(value, list) and len(value) > _LONG and set(map(type, value)) <= {str, int, float, bool}


def lines_changed(before: str, after: str) -> LinesChanged | None:
    import difflib

    old, new = before.split("\n"), after.split("\n")
    if max(len(old), len(new)) > _MOST_LINES:
        return None
    return LinesChanged(lines=list(itertools.islice(difflib.unified_diff(old, new, n=1, lineterm=""), 2, None)))


def _words(old: list[str], new: list[str]) -> ItemsChanged:
    olds, news = set(old), set(new)
    moved = [at for at, word in enumerate(old) if word in news and (at >= len(new) or new[at] != word)]
    added, removed = [each for each in new if each not in olds], [each for each in old if each not in news]
    return ItemsChanged(
        lengths=[len(old), len(new)],
        changed=len(moved),
        first_at=moved[0] if moved else None,
        added_items=added,
        removed_items=removed,
    )


def _numbers(old: list[Any], new: list[Any]) -> ItemsChanged:
    differing = [at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]]
    return ItemsChanged(
        lengths=[len(old), len(new)], changed=len(differing), first_at=differing[0] if differing else None
    )
