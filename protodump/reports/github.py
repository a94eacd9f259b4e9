"""Workflow commands for GitHub Actions: one annotation for each model that changed."""

from protodump.compare.diff import Verdict
from protodump.model.text import defuse, escape
from protodump.reports.entries import Entry, Report
from protodump.reports.formats import ReportFormat
from protodump.reports.lines import plain
from protodump.reports.text import body_of, entry_with_body, text_report

_MOST_LINES = 25


def _encoded(text: str, is_property: bool = False) -> str:
    text = text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    return text.replace(":", "%3A").replace(",", "%2C") if is_property else text


def _annotations(entries: list[Entry]) -> str:
    commands = []
    # GitHub shows only the first ten or so of a step.
    for entry in sorted(entries, key=lambda each: not each.fails):
        if entry.verdict not in (Verdict.SAME, Verdict.PASSED):
            body = body_of(entry)
            more = ["(more in the step summary)"] if len(body) > _MOST_LINES else []
            message = defuse("\n".join([escape(entry.headline), *map(plain, body[:_MOST_LINES]), *more]))
            place = _encoded(defuse(escape(entry.path)), is_property=True)
            commands.append(
                f"::{'error' if entry.fails else 'notice'} file={place},title=protodump::{_encoded(message)}\n"
            )
    return "".join(commands)


def workflow_command(level: str, message: str) -> str:
    return f"::{level} title=protodump::{_encoded(defuse(escape(message)))}\n"


def _write(report: Report) -> str:
    notes = [workflow_command("warning", note) for note in report.notes]
    return "".join(notes) + _annotations(report.entries) + text_report(report)


FORMAT = ReportFormat(entry_with_body, _write)
