"""All that follows the verdict: causes before their effects, each said once."""

import functools
import itertools
from collections.abc import Callable, Iterable

from protodump.compare.changes.change import Change, Group
from protodump.compare.changes.difference import Aspect, Kind, Subject
from protodump.compare.changes.not_compared import NotCompared
from protodump.compare.diff import Diff, Verdict
from protodump.model import places
from protodump.model.categories import COSMETIC, Category
from protodump.model.text import and_more, count_of, first_few
from protodump.reports import across, weights, wording
from protodump.reports.detail import Detail
from protodump.reports.findings import finding_lines
from protodump.reports.footnotes import footnotes
from protodump.reports.headline import nouns
from protodump.reports.lines import Line, Span, cells, shortened, wrap
from protodump.reports.minor_lines import left_out_line, minor_line, summed_up
from protodump.reports.rewrites import has_odd_settings
from protodump.reports.values import transition

_TITLES = {
    Category.ATTRIBUTE: "Attributes",
    Category.SHAPE: "Shapes",
    Category.VERSION: "Versions",
    Category.OTHER: "Other fields",
    Category.NAME: "Names",
}
_MOST_GROUPS, _MOST_REASONS = 10, 5
_ODD, _ALONE, _ORDINARY, _MINOR = range(4)
_LEAST_REWRITES, _LEAST_GROUPS = 3, 4
_LONGEST_PLACE, _MOST_PLACES = 200, 100
# A section gets 18 lines of a wide terminal, and more of a narrow one.
_WIDEST, _SECTION_CELLS = 120, 18 * 120


def title_of(category: Category) -> str:
    return _TITLES.get(category, category.capitalize())


def body_lines(diff: Diff, width: int, detail: Detail) -> list[Line]:
    full = detail.is_full
    lines = finding_lines(diff.findings, width, full)
    if diff.run:
        from protodump.reports.run_lines import run_lines

        outputs = [group for group in diff.groups if group.category == Category.OUTPUTS]
        lines += run_lines(diff, mark(outputs), width, detail)
    if lines and (diff.changes or diff.not_compared or diff.across):
        lines.append([])
    in_passing = [] if detail.describes_cosmetics else _harmless_cosmetics(diff)
    for category in by_risk(diff):
        groups = [group for group in diff.groups if group.category == category]
        if not groups or category == Category.OUTPUTS or (diff.across and category == Category.STRUCTURE):
            continue
        if category in in_passing:
            continue
        name = "Settings" if diff.across and category == Category.OTHER else title_of(category)
        title = [Span(name, "bold"), *(mark(groups) if diff.verdict != Verdict.SAME else [])]
        if category in COSMETIC and not full:
            lines += wrap([*title, Span(": "), *wording.describe(groups[0], full).title], width, "", "  ")
        elif category == Category.WEIGHTS:
            lines += _weights(diff, title, groups, width, detail)
        else:
            lines += [title, *_section(groups, width, detail)]
    if in_passing:
        lines.append([Span(nouns(set(in_passing)).capitalize(), "bold"), *_mark([False]), Span(" changed too")])
    if diff.across:
        lines += across.left_over_lines(diff, diff.across, width, full)
    lines += not_compared_lines({part: diff.policy.is_stopped_by(part) for part in diff.not_compared}, width, full)
    lines += [line for note in footnotes(diff) for line in wrap([Span(note, "dim")], width, "", "  ")]
    return lines[:-1] if lines and not lines[-1] else lines


def _harmless_cosmetics(diff: Diff) -> list[Category]:
    """Names and metadata, if both changed and neither fails. They can share a line."""
    harmless = [group.category for group in diff.groups if group.category in COSMETIC and not group.first.fails]
    return harmless if COSMETIC.issubset(harmless) else []


def by_risk(diff: Diff) -> list[Category]:
    """After a tool has rewritten the graph, a changed setting or weight is the surprise, and comes first."""
    if sum(edit.is_rewrite for group in diff.groups for edit in group.edits) < _LEAST_REWRITES:
        return list(Category)
    surprises = {group.category for group in diff.groups if not (group.minor or weights.is_expected(group.first))}
    first = [each for each in (Category.WEIGHTS, Category.ATTRIBUTE) if each in surprises]
    return list(dict.fromkeys([Category.OUTPUTS, Category.INTERFACE, *first, Category.STRUCTURE, *Category]))


def _mark(fails: Iterable[bool]) -> list[Span]:
    """Nothing for a mixture, whose parts are then marked one by one."""
    found = set(fails)
    if found == {True}:
        return [Span(" (fails)", "red")]
    return [Span(" (allowed)", "dim")] if found == {False} else []


def mark(groups: list[Group]) -> list[Span]:
    return _mark(edit.first.fails for group in groups for edit in group.edits)


def _section(groups: list[Group], width: int, detail: Detail) -> list[Line]:
    if groups[0].category in COSMETIC:
        return [line for change in groups[0].changes for line in wrap(change_spans(change), width, "  ", "    ")]
    minor = {} if detail.is_full else summed_up(groups)
    is_mixed = not mark(groups)
    rest = sorted((each for each in groups if each.minor not in minor), key=_risk)
    digits = max(len(f"{len(group.edits):,}") for group in rest) if any(len(g.edits) > 1 for g in rest) else 0
    say = functools.cache(lambda group: _group(group, digits, width, detail, is_mixed))
    shown = set(rest if detail.is_full else _that_fit(rest, say, width, detail))
    lines = [line for group in rest if group in shown for line in say(group)]
    if left_out := [group for group in rest if group not in shown]:
        lines += wrap([Span(left_out_line(left_out, is_all=not shown), "dim")], width, "  ", "    ")
    for sort, own in minor.items():
        effects = [each for group in own for each in group.effects]
        after = [Span(f"; {count_of(len(effects), 'inner shape')} changed", "dim")] if effects else []
        if effects and effects[0].fails != own[0].first.fails:
            after += _mark([effects[0].fails])
        lines += wrap(
            [Span(minor_line(sort, own), "dim"), *(mark(own) if is_mixed else []), *after], width, "  ", "    "
        )
    return lines


def _that_fit(groups: list[Group], say: Callable[[Group], list[Line]], width: int, detail: Detail) -> list[Group]:
    """The riskiest and then the largest."""
    ordinary = []
    if detail.rewrite_lines is not None:
        ordinary = [group for group in groups if group.edits[0].is_rewrite and _risk(group) == _ORDINARY]
    set_aside = set(ordinary)
    others = [group for group in groups if group not in set_aside]
    others.sort(key=lambda group: (_risk(group), -len(group.changes)))
    kept = others[: _MOST_GROUPS + 1]
    room = _SECTION_CELLS // min(width, _WIDEST)
    if len(kept) < len(others) or sum(len(say(group)) for group in kept) > room:
        used = itertools.accumulate(len(say(group)) for group in kept)
        kept = kept[: min(_MOST_GROUPS, max(_LEAST_GROUPS, sum(lines < room for lines in used)))]
    return kept + _rewrites_that_fit(ordinary, say, detail.rewrite_lines or 0)


def _rewrites_that_fit(groups: list[Group], say: Callable[[Group], list[Line]], room: int) -> list[Group]:
    """Those that were made only once come first, and then the largest."""
    kept = []
    for group in sorted(groups, key=lambda group: (len(group.edits) > 1, -len(group.changes))):
        if len(say(group)) <= room:
            room -= len(say(group))
            kept.append(group)
    return kept


def _risk(group: Group) -> int:
    """Lowest first. An edit that a tool makes everywhere is less likely a mistake than one that stands alone."""
    if group.minor:
        return _MINOR
    if group.first.breaking or has_odd_settings(group):
        return _ODD
    return _ALONE if len(group.edits) == 1 and not group.edits[0].is_rewrite else _ORDINARY


def _group(group: Group, digits: int, width: int, detail: Detail, is_marked: bool) -> list[Line]:
    full = detail.is_full
    said = wording.describe(group, full)
    digits = 0 if said.has_count else digits
    lead = f"  {len(group.edits):>{digits},} × " if digits else "  "
    indent = " " * len(lead) + ("" if digits else "  ")
    lines = wrap(said.title + said.remark + (mark([group]) if is_marked else []), width, lead, indent)
    if group.category == Category.WEIGHTS and group.first.subject == Subject.TENSOR:
        lines = wrap(said.title + weights.extent(group), width, lead, indent)
    elif said.places:
        folded = places.fold(said.places)
        one_line = [Span("  at " + ", ".join(folded), "cyan")]
        if _has_room(lines[-1], one_line, width):
            lines[-1] += one_line
        else:
            lines += _places(folded, indent, width, detail)
    for spans in said.details:
        lines += wrap(spans, width, indent, indent)
    if effects := wording.effects(group, detail.shows_effects):
        effects += effects_mark(group)
        if not detail.shows_effects and _has_room(lines[-1], [Span("  ↳ "), *effects], width):
            lines[-1] += [Span("  ↳ "), *effects]
        else:
            lines += wrap(effects, width, indent + "↳ ", indent + "  ")
    if full and (len(group.changes) > 1 or effects):
        listed = [*(group.changes if group.category != Category.WEIGHTS else ()), *group.effects]
        lines += [line for change in listed for line in wrap(change_spans(change), width, indent + "· ", indent + "  ")]
    return lines


def _has_room(line: Line, more: list[Span], width: int) -> bool:
    return sum(cells(span.text) for span in (*line, *more)) <= width


def effects_mark(group: Group) -> list[Span]:
    return _mark([group.effects[0].fails]) if group.effects[0].fails != group.first.fails else []


def _places(folded: list[str], indent: str, width: int, detail: Detail) -> list[Line]:
    whole = wrap([Span("at " + ", ".join(folded[:_MOST_PLACES]), "cyan")], width, indent, indent + "   ")
    if len(folded) <= _MOST_PLACES and len(whole) <= detail.place_lines:
        return whole
    room, kept = detail.place_lines * (width - len(indent)) - 24, 0
    for place in folded:
        room -= cells(place) + 2
        if detail.is_full or room > 0:
            kept += 1
    shown = folded[:kept] or [shortened(folded[0], _LONGEST_PLACE)]
    more = [Span(f" {and_more(len(folded) - len(shown))}", "dim")] if len(shown) < len(folded) else []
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


def _weights(diff: Diff, title: Line, groups: list[Group], width: int, detail: Detail) -> list[Line]:
    learned = [group for group in groups if group.first.subject == Subject.NODE]
    changes = [change for group in groups if group not in learned for change in group.changes]
    if not changes:
        return [title, *_section(learned, width, detail)]
    total = max(diff.weights_compared, len(changes))
    said_once = [group for group in groups if group not in learned and weights.is_said_once(group, len(changes))]
    listed = [each for each in changes if detail.is_full or len(changes) == 1 or not weights.needs_no_row(each)]
    ranking = ", by relative change" if len(listed) > 1 and any(weights.is_ranked(each) for each in listed) else ""
    lines = wrap([*title, Span(f": {len(changes):,} of {count_of(total, 'tensor')} changed{ranking}")], width, "", "  ")
    if said_once or learned:
        lines += _section(learned + said_once, width, detail)
    return lines + weights.weight_lines(listed, width, detail)


def not_compared_lines(parts: dict[NotCompared, bool], width: int, full: bool, has_sides: bool = True) -> list[Line]:
    """Each part comes with whether it fails."""
    reasons: dict[tuple[str, bool], dict[str, list[str]]] = {}
    for part, fails in sorted(parts.items(), key=lambda part: not part[1]):
        reasons.setdefault((part.reason, fails), {}).setdefault(part.side, []).append(part.name)
    overall = _mark(parts.values())
    nouns = "weight" if all(each.category == Category.WEIGHTS for each in parts) else "part"
    count = f": {count_of(len({each.name for each in parts}), nouns)}" if len(parts) > 2 else ""
    lines: list[Line] = []
    if reasons:
        lines.append([Span("Not compared" if has_sides else "Not checked", "bold yellow"), *overall, Span(count)])
    for (reason, fails), sides in list(reasons.items())[: None if full else _MOST_REASONS]:
        names = list(dict.fromkeys(name for each in sides.values() for name in each))
        what = first_few(names, None if full or len(names) <= 3 else 1)
        if has_sides:
            what += f" ({' and '.join(sides)})"
        lines += wrap(
            [Span(f"{what}: {reason}"), *([] if overall else _mark([fails]))],
            width,
            "  ",
            "    ",
        )
    if not full and len(reasons) > _MOST_REASONS:
        lines.append([Span(f"  and more, for {count_of(len(reasons) - _MOST_REASONS, 'other reason')}", "dim")])
    return lines
