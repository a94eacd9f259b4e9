"""Every format of report. The command line and the API both ask here."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from protodump.base.registry import Registry
from protodump.compare.diff import Diff
from protodump.reports.entries import Entry, Report, ReportOptions


class ReportFormat(NamedTuple):
    entry: Callable[[Diff, ReportOptions], Entry]  # runs where the models were compared
    write: Callable[[Report], str]
    keeps_diff: bool = False  # its entries cannot pass between processes


REPORT_FORMATS: Registry[ReportFormat] = Registry(
    "format",
    {
        "text": "protodump.reports.text:FORMAT",
        "json": "protodump.reports.json_report:FORMAT",
        "markdown": "protodump.reports.markdown:FORMAT",
        "junit": "protodump.reports.junit:FORMAT",
        "html": "protodump.viewer.report:FORMAT",
        "github": "protodump.reports.github:FORMAT",
    },
)


def entry_of(diff: Diff, options: ReportOptions) -> Entry:
    entry = REPORT_FORMATS[options.format].entry(diff, options)
    return replace(entry, diff=diff) if options.keeps_diff else entry


def written(report: Report) -> str:
    return REPORT_FORMATS[report.options.format].write(report)


def in_format(report: Report, options: ReportOptions) -> Report:
    """Another form of a report whose entries kept their diffs."""
    entries = [
        replace(entry_of(each.diff, options), path=each.path, title=each.title, old_path=each.old_path)
        if each.diff
        else each
        for each in report.entries
    ]
    return report._replace(entries=entries, options=options)
