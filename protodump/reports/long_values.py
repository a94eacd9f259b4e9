"""The words for a changed vocabulary, chat template or other long value."""

from protodump.compare.changes.change import Change
from protodump.compare.deltas import ItemsChanged, LinesChanged
from protodump.model.places import shared_start
from protodump.model.text import and_more, count_of, first_few, quote
from protodump.reports.lines import Span
from protodump.reports.phrases import Wording
from protodump.reports.values import listed

_MOST_LINES, _MOST_WORDS, _LONGEST_LINE, _LEAD = 10, 6, 200, 40
_STYLES = {"+": "green", "-": "red", "@": "dim"}


def long_value(change: Change, full: bool) -> Wording:
    if isinstance(change.delta, LinesChanged):
        return changed_lines(f"{change.field}", change.delta.lines, full)
    assert isinstance(change.delta, ItemsChanged)
    noun = "tokens" if f"{change.field}".endswith("tokens") else "items"
    return changed_items(f"{change.field}", noun, change.delta, full)


def changed_lines(name: str, lines: list[str], full: bool) -> Wording:
    """chat template: 1 line removed and 2 lines added"""
    removed, added = ([each for each in lines if each.startswith(mark)] for mark in "-+")
    # Templates are often one long line, and must be cut where they differ.
    same = len(shared_start([removed[0][1:], added[0][1:]])) if removed and added else 0
    skipped = {each: max(0, same - _LEAD) for each in (*removed[:1], *added[:1]) if len(each) > _LONGEST_LINE}
    shown = lines if full else [_cut(each, skipped.get(each, 0)) for each in lines[:_MOST_LINES]]
    details = [[Span(each, _STYLES.get(each[:1], ""))] for each in shown]
    if len(shown) < len(lines):
        details.append([Span(f"{and_more(len(lines) - len(shown))}; --full shows them", "dim")])
    counts = [
        f"{count_of(len(each), 'line')} {verb}" for verb, each in (("removed", removed), ("added", added)) if each
    ]
    return Wording([Span(f"{name}: {listed(counts) or 'only line ends differ'}")], details=details)


def _cut(line: str, skipped: int) -> str:
    text = line[1 + skipped :]
    before = "…" if skipped else ""
    after = "…" if len(text) > _LONGEST_LINE else ""
    return line[0] + before + text[:_LONGEST_LINE] + after


def changed_items(name: str, noun: str, delta: ItemsChanged, full: bool) -> Wording:
    """vocabulary: 32,000 → 32,002 tokens, 2 added"""
    old, new = delta.lengths
    lists = {"added": delta.added_items or [], "removed": delta.removed_items or []}
    parts = [f"{len(words):,} {verb}" for verb, words in lists.items() if words]
    verb = "changed" if delta.added_items is None else "moved"
    if delta.changed:
        parts.append(f"{delta.changed:,} {verb}, the first at [{delta.first_at}]")
    size = f"{old:,} → {new:,} {noun}" if old != new else f"of {old:,} {noun}"
    details = [
        [Span(f"{verb} {_some(words, full)}", "green" if verb == "added" else "red")]
        for verb, words in lists.items()
        if words
    ]
    return Wording([Span(", ".join(filter(None, [f"{name}: {size}", listed(parts)])))], details=details)


def _some(words: list[str], full: bool) -> str:
    if full:
        return ", ".join(map(quote, words))
    return first_few([quote(word[:_LEAD]) for word in words], _MOST_WORDS)
