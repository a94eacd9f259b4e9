"""A Diff put into words and data, small enough to pass between processes. The formats start from these."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from protodump.compare.result import EXIT_CODES, Diff
from protodump.model.text import count_of
from protodump.reports import wording
from protodump.reports.lines import Line, Span, cells, render, wrap
from protodump.reports.text import body_lines, verdict_spans

PAGE_WIDTH = 110


@dataclass(frozen=True)
class ReportOptions:
    format: str = "text"
    width: int = PAGE_WIDTH
    full: bool = False
    colour: bool = False
    pairing: bool = False


@dataclass
class Entry:
    path: str
    title: str
    status: str  # compared, added, removed or error
    verdict: str
    headline: str
    body: list[Line] = field(default_factory=list)
    data: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # why the exit code is 2

    @property
    def fails(self) -> bool:
        return EXIT_CODES[self.verdict] != 0


def entry_of(diff: Diff, options: ReportOptions, path: str | None = None, title: str | None = None) -> Entry:
    old, new = diff.labels
    entry = Entry(path or new, title or f"{old} → {new}", "compared", diff.verdict, wording.headline(diff))
    entry.warnings = list(dict.fromkeys(diff.warnings))
    if entry.verdict == "incomplete":
        first = diff.not_compared[0]
        entry.problems = [f"{old if first.side == 'old' else new}: {first.name} was not compared: {first.reason}"]
    if options.format == "json":
        from protodump.reports.json_report import report_data

        entry.data = report_data(diff, options.pairing)
    else:
        entry.body = body_lines(diff, options.width, options.full)
    return entry


def overall_verdict(entries: list[Entry]) -> str:
    verdicts = {entry.verdict for entry in entries}
    return next((verdict for verdict in EXIT_CODES if verdict in verdicts), "same")


def overall_headline(entries: list[Entry]) -> str:
    if not entries:
        return "Same: no model changed."
    counts = Counter(entry.verdict if entry.status == "compared" else entry.status for entry in entries)
    parts = ", ".join(f"{count} {'unreadable' if word == 'error' else word}" for word, count in counts.most_common())
    return f"{overall_verdict(entries).capitalize()}: {count_of(len(entries), 'model')} ({parts})."


def entry_lines(entry: Entry, width: int) -> list[Line]:
    # Paths are left whole, for copying.
    title = wrap([Span(entry.title, "bold")], max(width, cells(entry.title) * 6))
    head = title + wrap(verdict_spans(entry.verdict, entry.headline), width)
    return [*head, [], *entry.body] if entry.body else head


def text_report(entries: list[Entry], options: ReportOptions, several: bool) -> str:
    if not several:
        return render(entry_lines(entries[0], options.width), options.colour)
    lines = wrap(verdict_spans(overall_verdict(entries), overall_headline(entries)), options.width)
    for entry in entries:
        if options.full or entry.verdict != "same" or entry.body:
            lines += [[], *entry_lines(entry, options.width)]
    return render(lines, options.colour)
