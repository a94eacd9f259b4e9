"""The report for a terminal."""

import re
from dataclasses import replace

from protodump.compare.diff import Diff, Verdict
from protodump.reports.body import body_lines, not_compared_lines
from protodump.reports.entries import PAGE_WIDTH, Entry, Report, ReportOptions, Status, bare_entry
from protodump.reports.findings import finding_lines
from protodump.reports.footnotes import stat
from protodump.reports.formats import ReportFormat
from protodump.reports.lines import Line, Span, cells, render, wrap

_VERDICT_STYLES = {Verdict.SAME: "bold green", Verdict.ALLOWED: "bold green", Verdict.INCOMPLETE: "bold yellow"}
_VERDICT_STYLES[Verdict.PASSED] = "bold green"


def entry_with_body(diff: Diff, options: ReportOptions) -> Entry:
    body = wrap([Span(stat(diff))], options.width) if options.stat else body_lines(diff, options.width, options.full)
    return replace(bare_entry(diff), body=body)


def body_of(entry: Entry, width: int = PAGE_WIDTH, full: bool = False) -> list[Line]:
    return entry.body or [
        *finding_lines(entry.findings, width, full),
        *not_compared_lines(entry.not_compared, width, full, has_sides=entry.status != Status.CHECKED),
    ]


def _verdict_lines(verdict: Verdict, headline: str, width: int) -> list[Line]:
    first_word, rest = re.split(r"(?=\W)", headline, maxsplit=1)
    return wrap([Span(first_word, _VERDICT_STYLES.get(verdict, "bold red")), Span(rest)], width)


def _entry_lines(entry: Entry, options: ReportOptions) -> list[Line]:
    width = options.width
    # Paths are left whole, for copying.
    title = wrap([Span(entry.title, "bold")], max(width, cells(entry.title) * 6))
    head = title + _verdict_lines(entry.verdict, entry.headline, width)
    if options.stat:
        return head + entry.body
    body = body_of(entry, width, options.full)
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
