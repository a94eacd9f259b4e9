"""The report for a terminal."""

import re
from dataclasses import replace

from protodump.compare.diff import Diff, Verdict
from protodump.reports.body import body_lines, not_compared_lines
from protodump.reports.detail import FULL, LEVELS, screen_lines
from protodump.reports.entries import PAGE_WIDTH, Entry, Report, ReportOptions, Status, bare_entry
from protodump.reports.findings import finding_lines
from protodump.reports.footnotes import stat
from protodump.reports.formats import ReportFormat
from protodump.reports.lines import Line, Span, cells, render, wrap

_VERDICT_STYLES = {Verdict.SAME: "bold green", Verdict.ALLOWED: "bold green", Verdict.INCOMPLETE: "bold yellow"}
_VERDICT_STYLES[Verdict.PASSED] = "bold green"


def entry_with_body(diff: Diff, options: ReportOptions) -> Entry:
    entry, width = bare_entry(diff), options.width
    if options.stat:
        body = wrap([Span(stat(diff))], width)
    elif options.full:
        body = body_lines(diff, width, FULL)
    else:
        body = _fitting_body(diff, width, screen_lines(width) - len(_head(entry, width)) - 1)
    return replace(entry, body=body)


def _fitting_body(diff: Diff, width: int, room: int) -> list[Line]:
    """With as much detail as `room` lines hold, or else with the least."""
    usual = body_lines(diff, width, LEVELS[0])
    if len(usual) <= room:
        return usual
    hint = wrap([Span("Shortened to fit a screen; --full lists everything.", "dim")], width)
    for detail in LEVELS[1:]:
        shortened = body_lines(diff, width, detail) + hint
        if len(shortened) <= room:
            break
    return min(usual, shortened, key=len)


def body_of(entry: Entry, width: int = PAGE_WIDTH, full: bool = False) -> list[Line]:
    return entry.body or [
        *finding_lines(entry.findings, width, full),
        *not_compared_lines(entry.not_compared, width, full, has_sides=entry.status != Status.CHECKED),
    ]


def _verdict_lines(verdict: Verdict, headline: str, width: int) -> list[Line]:
    first_word, rest = re.split(r"(?=\W)", headline, maxsplit=1)
    return wrap([Span(first_word, _VERDICT_STYLES.get(verdict, "bold red")), Span(rest)], width)


def _head(entry: Entry, width: int) -> list[Line]:
    # Paths are left whole, for copying.
    title = wrap([Span(entry.title, "bold")], max(width, cells(entry.title) * 6))
    return title + _verdict_lines(entry.verdict, entry.headline, width)


def _entry_lines(entry: Entry, options: ReportOptions) -> list[Line]:
    head = _head(entry, options.width)
    if options.stat:
        return head + entry.body
    body = body_of(entry, options.width, options.full)
    return [*head, [], *body] if body else head


def text_report(report: Report) -> str:
    options = report.options
    notes = [line for note in report.notes for line in wrap([Span(note, "bold yellow")], options.width)]
    if not report.is_batch or [each.status for each in report.entries] == [Status.CHECKED]:
        return render(_entry_lines(report.entries[0], options) + notes, options.colour)
    lines = _verdict_lines(report.verdict, report.headline, options.width) + notes
    for entry in report.entries:
        if options.full or entry.is_news or (entry.body and not options.stat):
            lines += [[], *_entry_lines(entry, options)]
    return render(lines, options.colour)


FORMAT = ReportFormat(entry_with_body, text_report)
