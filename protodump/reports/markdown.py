"""Markdown for a pull request: the verdict first, details folded, and never over GitHub's limit."""

import re

from protodump.compare.diff import Verdict
from protodump.model.text import count_of, escape
from protodump.reports.entries import Entry, Report, Status
from protodump.reports.formats import ReportFormat
from protodump.reports.lines import render, shortened
from protodump.reports.text import body_of, entry_with_body

# A comment may hold 65,536 characters. Counting bytes keeps under that, and under a step summary's 1 MiB.
BUDGET = 60_000
_RESERVE = 300
_MOST_ROWS = 60
_MARKS = {Verdict.SAME: "✅", Verdict.ALLOWED: "✅", Verdict.PASSED: "✅", Verdict.INCOMPLETE: "⚠️"}


def _fence(text: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))


def code(text: str, width: int = 160) -> str:
    """A code span, in which nothing is a link, a mention or a tag."""
    text = shortened(text, width).replace("|", "\\x7c").replace("##[", "##\\x5b")
    return f"{_fence(text, 1)} {text} {_fence(text, 1)}" if "`" in text or text != text.strip() else f"`{text}`"


def _headline(entry: Entry) -> str:
    # Only an error quotes the input; every other headline is our own words.
    return code(entry.headline, 300) if entry.status == Status.ERROR else escape(entry.headline)


def _size(text: str) -> int:
    return len(text.encode())


def markdown_report(report: Report) -> str:
    entries = report.entries
    mark = _MARKS.get(report.verdict, "❌")
    if not report.is_batch:
        text = f"### {mark} {_headline(entries[0])}\n\n{code(entries[0].title, 400)}\n"
        return text + _details(entries[0], "", BUDGET - _size(text))
    text = f"### {mark} {report.headline}\n" + "".join(f"\n⚠️ {code(note, 400)}\n" for note in report.notes)
    shown = sorted((entry for entry in entries if entry.is_news), key=lambda entry: not entry.fails)
    rows = 0
    for entry in shown[:_MOST_ROWS]:
        row = f"| {_MARKS.get(entry.verdict, '❌')} | {code(entry.title)} | {_headline(entry)} |\n"
        if _size(text + row) < BUDGET // 2:
            text += ("" if rows else "\n| | Model | Verdict |\n|---|---|---|\n") + row
            rows += 1
    detailed = [entry for entry in shown[:rows] if body_of(entry)]
    left_out = len(shown) - rows
    for index, entry in enumerate(detailed):
        room = BUDGET - _RESERVE - _size(text)
        # No one model may take the room of all that follow.
        details = _details(entry, f"{code(entry.title)}\n\n", min(room, max(room // (len(detailed) - index), 4000)))
        text += details
        left_out += not details
    if left_out:
        text += f"\nDetails of {count_of(left_out, 'model')} are left out, to fit. `--format text` has them all.\n"
    return text


def _details(entry: Entry, heading: str, room: int) -> str:
    lines = render(body_of(entry), colour=False).splitlines(keepends=True)
    room -= _RESERVE + _size(heading) + 2 * len(_fence("".join(lines), 3))
    kept = 0
    while kept < len(lines) and (room := room - _size(lines[kept])) >= 0:
        kept += 1
    # Cut between entries, which start at the margin or one step in.
    while 1 < kept < len(lines) and lines[kept].startswith("    "):
        kept -= 1
    if not kept:
        return ""
    body = "".join(lines[:kept])
    fence = _fence(body, 3)
    cut = (
        f"\n{count_of(len(lines) - kept, 'more line')} left out, to fit. `--format text` has them all.\n"
        if kept < len(lines)
        else ""
    )
    label = "Findings" if entry.status == Status.CHECKED else "What changed"
    return f"\n{heading}<details><summary>{label}</summary>\n\n{fence}text\n{body}{fence}\n{cut}\n</details>\n"


FORMAT = ReportFormat(entry_with_body, markdown_report)
