"""The report for a terminal."""

import re
from dataclasses import replace

from protodump.compare.result import Diff, Verdict
from protodump.reports.body import body_lines, not_compared_lines
from protodump.reports.entries import PAGE_WIDTH, Entry, Report, ReportOptions, bare_entry
from protodump.reports.formats import ReportFormat
from protodump.reports.lines import Line, Span, cells, render, wrap

_VERDICT_STYLES = {Verdict.SAME: "bold green", Verdict.ALLOWED: "bold green", Verdict.INCOMPLETE: "bold yellow"}


def entry_with_body(diff: Diff, options: ReportOptions) -> Entry:
    return replace(bare_entry(diff), body=body_lines(diff, options.width, options.full))


def body_of(entry: Entry, width: int = PAGE_WIDTH) -> list[Line]:
    return entry.body or not_compared_lines(entry.not_compared, width, full=False)


def _verdict_lines(verdict: Verdict, headline: str, width: int) -> list[Line]:
    first_word, rest = re.split(r"(?=\W)", headline, maxsplit=1)
    return wrap([Span(first_word, _VERDICT_STYLES.get(verdict, "bold red")), Span(rest)], width)


def _entry_lines(entry: Entry, width: int) -> list[Line]:
    # Paths are left whole, for copying.
    title = wrap([Span(entry.title, "bold")], max(width, cells(entry.title) * 6))
    head = title + _verdict_lines(entry.verdict, entry.headline, width)
    body = body_of(entry, width)
    return [*head, [], *body] if body else head


def text_report(report: Report) -> str:
    options = report.options
    if not report.is_batch:
        return render(_entry_lines(report.entries[0], options.width), options.colour)
    lines = _verdict_lines(report.verdict, report.headline, options.width)
    lines += [line for note in report.notes for line in wrap([Span(note, "bold yellow")], options.width)]
    for entry in report.entries:
        if options.full or entry.verdict != Verdict.SAME or entry.body:
            lines += [[], *_entry_lines(entry, options.width)]
    return render(lines, options.colour)


FORMAT = ReportFormat(entry_with_body, text_report)
