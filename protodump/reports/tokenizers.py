"""The words for a changed tokenizer."""

from dataclasses import replace

from protodump.compare.changes.change import Change
from protodump.compare.changes.difference import Kind
from protodump.compare.deltas import ItemsChanged, LinesChanged
from protodump.model.text import and_more, count_of, quote
from protodump.reports.lines import Span
from protodump.reports.long_values import changed_items, changed_lines
from protodump.reports.phrases import Wording
from protodump.reports.values import transition

_MOST_TOKENS, _LONGEST_TOKEN = 4, 40


def tokenizer_change(change: Change, full: bool) -> Wording:
    said = _said(change, full)
    return replace(said, title=[*said.title, Span("  breaking", "bold red")]) if change.breaking else said


def _said(change: Change, full: bool) -> Wording:
    """EOS: <|im_end|> → <|endoftext|>"""
    if change.is_added_or_removed:
        text = f"{change.kind} {change.place.label}: {change.before or change.after}"
        return Wording([Span(text, "green" if change.kind == Kind.ADDED else "red")])
    if isinstance(change.delta, LinesChanged):
        return changed_lines(change.place.label, change.delta.lines, full)
    if isinstance(change.delta, ItemsChanged):
        return _vocabulary(change, change.delta, full)
    return Wording([Span(f"{change.place.label}: "), *transition(change.before, change.after, full)])


def _vocabulary(change: Change, delta: ItemsChanged, full: bool) -> Wording:
    """vocabulary: 2 tokens traded ids"""
    if delta.changed_items is None:
        return changed_items(change.place.label, "merges", delta, full)
    shown = delta.changed_items if full else delta.changed_items[:_MOST_TOKENS]
    details = [
        [Span(f"{quote(token if full else token[:_LONGEST_TOKEN])}: "), *transition(before, after)]
        for token, before, after in shown
    ]
    if len(shown) < delta.changed:
        details.append([Span(and_more(delta.changed - len(shown)), "dim")])
    if delta.added_items or delta.removed_items:
        said = changed_items(change.place.label, "tokens", delta, full)
        return replace(said, details=[*said.details, *details])
    if delta.added_items is None:
        verb = "changed"
    elif {before for _, before, _ in delta.changed_items} == {after for _, _, after in delta.changed_items}:
        verb = "traded ids"
    else:
        verb = "changed its id" if delta.changed == 1 else "changed their ids"
    return Wording([Span(f"{change.place.label}: {count_of(delta.changed, 'token')} {verb}")], details=details)
