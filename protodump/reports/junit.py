"""JUnit XML, with one test case for each model."""

from xml.etree import ElementTree

from protodump.compare.diff import Verdict
from protodump.model.text import defuse, escape
from protodump.reports.entries import Entry, Report, Status
from protodump.reports.formats import ReportFormat
from protodump.reports.lines import render
from protodump.reports.text import body_of, entry_with_body

# GitLab takes a file of up to 30 MB.
_MOST_TEXT = 4_000_000
_OUTCOMES = {
    Verdict.DIFFERENT: "failure",
    Verdict.FAILED: "failure",
    Verdict.INCOMPLETE: "error",
    Verdict.ERROR: "error",
}


def junit_report(report: Report) -> str:
    # Jenkins takes a file with no test case for an error.
    entries = report.entries or [Entry("no model changed", "", Status.COMPARED, report.verdict, report.headline)]
    outcomes = [_OUTCOMES.get(entry.verdict) for entry in entries]
    counts = {"tests": len(entries), "failures": outcomes.count("failure"), "errors": outcomes.count("error")}
    attributes = {"name": "protodump"} | {key: str(count) for key, count in counts.items()}
    root = ElementTree.Element("testsuites", attributes)
    suite = ElementTree.SubElement(root, "testsuite", attributes)
    notes = "".join(defuse(escape(note)) + "\n" for note in report.notes)
    if notes:
        ElementTree.SubElement(suite, "system-out").text = notes
    for entry, outcome in zip(entries, outcomes, strict=True):
        case = ElementTree.SubElement(suite, "testcase", classname="protodump", name=defuse(escape(entry.path)))
        headline, body = defuse(escape(entry.headline)), notes + render(body_of(entry), colour=False)
        room = _MOST_TEXT // len(entries)
        body = body if len(body) <= room else body[: body.rfind("\n", 0, room) + 1] + "(the rest is left out, to fit)\n"
        # GitLab shows a failure's text, and not its message.
        text = f"{headline}\n{body}"
        if entry.old_path:
            text = f"{defuse(escape(entry.title))}\n{text}"
        if outcome is None:
            ElementTree.SubElement(case, "system-out").text = text
        else:
            ElementTree.SubElement(case, outcome, message=headline, type=entry.verdict).text = text
    ElementTree.indent(root)
    text = ElementTree.tostring(root, encoding="us-ascii").decode()
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


FORMAT = ReportFormat(entry_with_body, junit_report)
