"""The page, as a format of report."""

from dataclasses import replace

from protodump.base.errors import ProtodumpError
from protodump.compare.result import Diff
from protodump.reports.entries import Entry, Report, ReportOptions, bare_entry
from protodump.reports.formats import ReportFormat
from protodump.viewer.page import diff_page, empty_page


def _entry(diff: Diff, options: ReportOptions) -> Entry:
    return replace(bare_entry(diff), diff=diff)


def _write(report: Report) -> str:
    if not report.entries:
        return empty_page(report.notes)
    diff = report.entries[0].diff
    if diff is None and len(report.entries) == 1:
        entry = report.entries[0]
        raise ProtodumpError(f"{entry.path} has no two sides to draw: {(entry.problems or [entry.headline])[0]}")
    if diff is None or len(report.entries) > 1:
        raise ProtodumpError(f"a page draws one changed model, and there are {len(report.entries)} here; name one")
    return diff_page(diff, report.notes)


FORMAT = ReportFormat(_entry, _write, keeps_diff=True)
