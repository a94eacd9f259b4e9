"""All that follows the verdict: causes before their effects, each said once."""

from collections.abc import Iterable

from protodump.compare.changes import Aspect, Change, Group, Kind, NotCompared, Subject
from protodump.compare.deltas import is_dequantized
from protodump.compare.result import Diff, Verdict
from protodump.model.categories import COSMETIC, Category
from protodump.model.text import count_of
from protodump.reports import places, weights, wording
from protodump.reports.lines import Line, Span, cells, shortened, wrap
from protodump.reports.values import transition

_TITLES = {
    Category.ATTRIBUTE: "Attributes",
    Category.SHAPE: "Shapes",
    Category.VERSION: "Versions",
    Category.OTHER: "Other fields",
    Category.NAME: "Names",
}
_MOST_GROUPS, _PLACE_LINES, _MOST_REASONS = 10, 2, 5


def title_of(category: Category) -> str:
    return _TITLES.get(category, category.capitalize())


def body_lines(diff: Diff, width: int, full: bool) -> list[Line]:
    lines: list[Line] = []
    for category in Category:
        groups = [group for group in diff.groups if group.category == category]
        if not groups:
            continue
        title = [Span(title_of(category), "bold"), *(mark(groups) if diff.verdict != Verdict.SAME else [])]
        if category in COSMETIC and not full:
            lines += wrap([*title, Span(": "), *wording.describe(groups[0], full).title], width, "", "  ")
        elif category == Category.WEIGHTS:
            lines += _weights(diff, title, groups, width, full)
        else:
            lines += [title, *_section(groups, width, full)]
    parts = {each: diff.policy.is_stopped_by(each) for each in diff.not_compared}
    return (
        lines
        + not_compared_lines(parts, width, full)
        + (wrap([Span(note, "dim")], width) if (note := footnote(diff)) else [])
    )


def _mark(fails: Iterable[bool]) -> list[Span]:
    """Nothing for a mixture, whose parts are then marked one by one."""
    found = set(fails)
    return [Span(" (fails)", "red")] if found == {True} else [Span(" (allowed)", "dim")] if found == {False} else []


def mark(groups: list[Group]) -> list[Span]:
    return _mark(group.first.fails for group in groups)


def _section(groups: list[Group], width: int, full: bool) -> list[Line]:
    if groups[0].category in COSMETIC:
        return [line for change in groups[0].changes for line in wrap(change_spans(change), width, "  ", "    ")]
    shown = groups
    if not full and len(groups) > _MOST_GROUPS + 1:
        # Breaking changes and the largest groups stay, in their order.
        kept = sorted(groups, key=lambda group: (not group.first.breaking, -len(group.changes)))[:_MOST_GROUPS]
        shown = [group for group in groups if group in kept]
    digits = max(len(f"{len(group.edits):,}") for group in shown) if any(len(g.edits) > 1 for g in shown) else 0
    is_mixed = not mark(groups)
    lines = [line for group in shown for line in _group(group, digits, width, full, is_mixed)]
    if len(shown) < len(groups):
        left = sum(len(group.edits) for group in groups if group not in shown)
        lines.append(
            [
                Span(
                    f"  and {count_of(left, 'more edit')} of {len(groups) - len(shown):,} kinds; --full lists them",
                    "dim",
                )
            ]
        )
    return lines


def _group(group: Group, digits: int, width: int, full: bool, is_marked: bool) -> list[Line]:
    said = wording.describe(group, full)
    lead = f"  {len(group.edits):>{digits},} × " if digits else "  "
    indent = " " * len(lead) + ("" if digits else "  ")
    lines = wrap(said.title + (mark([group]) if is_marked else []), width, lead, indent)
    if said.places and group.category != Category.WEIGHTS:
        folded = places.fold(said.places)
        one_line = [Span("  at " + ", ".join(folded), "cyan")]
        if len(lines) == 1 and sum(cells(span.text) for span in (*lines[0], *one_line)) <= width:
            lines[0] += one_line
        else:
            lines += _places(folded, indent, width, full)
    for detail in said.details:
        lines += wrap(detail, width, indent, indent)
    if effects := wording.effects(group):
        lines += wrap(effects + effects_mark(group), width, indent + "↳ ", indent + "  ")
    if full and (len(group.changes) > 1 or effects):
        listed = [*(group.changes if group.category != Category.WEIGHTS else ()), *group.effects]
        lines += [line for change in listed for line in wrap(change_spans(change), width, indent + "· ", indent + "  ")]
    return lines


def effects_mark(group: Group) -> list[Span]:
    return _mark([group.effects[0].fails]) if group.effects[0].fails != group.first.fails else []


def _places(folded: list[str], indent: str, width: int, full: bool) -> list[Line]:
    room, kept = _PLACE_LINES * (width - len(indent)) - 24, 0
    for place in folded:
        room -= cells(place) + 2
        kept += full or room > 0
    shown = folded[:kept] or [shortened(folded[0], _PLACE_LINES * (width - len(indent)) - 24)]
    more = [Span(f" and {len(folded) - len(shown):,} more", "dim")] if len(shown) < len(folded) else []
    return wrap([Span("at " + ", ".join(shown), "cyan"), *more], width, indent, indent + "   ")


def change_spans(change: Change, full: bool = True) -> list[Span]:
    """One change on its own."""
    where = f"{change.graph} > " if change.graph and change.subject != Subject.MODEL else ""
    what = f"{change.thing.get('op', change.subject)} {where}{change.name}".strip()
    if change.is_added_or_removed:
        typed = change.after or change.before
        return [
            Span(
                f"{change.kind} {what}{f': {typed}' if typed else ''}", "green" if change.kind == Kind.ADDED else "red"
            )
        ]
    before, after = wording.input_names(change) if change.field is Aspect.INPUTS else (change.before, change.after)
    return [Span(f"{what} {change.field}: "), *transition(before, after, full)]


def _weights(diff: Diff, title: Line, groups: list[Group], width: int, full: bool) -> list[Line]:
    changes = [change for group in groups for change in group.changes]
    total = max(diff.weights_compared, len(changes))
    ranking = ", by relative change" if any(change.delta for change in changes) and len(changes) > 1 else ""
    lines = [[*title, Span(f": {len(changes):,} of {count_of(total, 'tensor')} changed{ranking}")]]
    converted = [group for group in groups if group.first.field is Aspect.DTYPE or is_dequantized(group.first.delta)]
    if converted:
        lines += _section(converted, width, full)
    return lines + weights.weight_lines(changes, width, full)


def not_compared_lines(parts: dict[NotCompared, bool], width: int, full: bool) -> list[Line]:
    """Each part comes with whether it fails."""
    reasons: dict[tuple[str, bool], dict[str, list[str]]] = {}
    for each, fails in sorted(parts.items(), key=lambda part: not part[1]):
        reasons.setdefault((each.reason, fails), {}).setdefault(each.side, []).append(each.name)
    overall = _mark(parts.values())
    lines = [[Span("Not compared", "bold yellow"), *overall]] if reasons else []
    for (reason, fails), sides in list(reasons.items())[: None if full else _MOST_REASONS]:
        names = list(dict.fromkeys(name for each in sides.values() for name in each))
        what = ", ".join(names) if full or len(names) <= 3 else f"{names[0]} and {len(names) - 1:,} more"
        lines += wrap(
            [Span(f"{what} ({' and '.join(sides)}): {reason}"), *([] if overall else _mark([fails]))],
            width,
            "  ",
            "    ",
        )
    if not full and len(reasons) > _MOST_REASONS:
        lines.append([Span(f"  and more, for {count_of(len(reasons) - _MOST_REASONS, 'other reason')}", "dim")])
    return lines


def footnote(diff: Diff) -> str:
    notes = []
    if diff.tolerated:
        notes.append(f"{count_of(diff.tolerated, 'tensor')} moved within the tolerance")
    if diff.ignored:
        notes.append(f"{count_of(diff.ignored, 'change')} ignored")
    if diff.unexamined:
        notes.append(f"the values of {count_of(diff.unexamined, 'tensor')} were ignored")
    categories = {change.category for change in diff.changes}
    resized = any((c.category, c.subject) == (Category.SHAPE, Subject.TENSOR) and not c.delta for c in diff.changes)
    is_quiet = not (notes or diff.not_compared or resized or Category.WEIGHTS in categories)
    if is_quiet and diff.weights_compared and categories - COSMETIC:
        notes.append(f"no weight changed ({diff.weights_compared:,} compared)")
    text = "; ".join(notes)
    return text[:1].upper() + text[1:] + "." if notes else ""
