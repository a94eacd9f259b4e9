"""The options that shape a report, and its delivery."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, NamedTuple

from protodump.cli import terminal
from protodump.cli.groups import OptionGroup
from protodump.cli.options import Color, Colour, Full, Open, Output, as_option, one_of, switch
from protodump.cli.output import deliver, deliver_page, suffix_of
from protodump.compare.policy.file import Config
from protodump.compare.policy.unmatched import unmatched_overrides
from protodump.reports.entries import PAGE_WIDTH, Report, ReportOptions
from protodump.reports.formats import REPORT_FORMATS, written

if TYPE_CHECKING:
    from protodump.batch.comparing import Batch, BatchResult
    from protodump.batch.discovery import Job

_MOST_PROBLEMS = 5
_BY_SUFFIX = {
    ".json": "json",
    ".md": "markdown",
    ".markdown": "markdown",
    ".xml": "junit",
    ".html": "html",
    ".htm": "html",
}
_FORMAT = as_option("--format", help="The kind of report. The default is text, or what the suffix of -o names.")


class Reporter(NamedTuple):
    options: ReportOptions
    output: str | None
    open_it: bool

    def deliver(self, report: Report, config: Config, inputs: list[str]) -> int:
        """Returns the exit code. No file of `inputs` is written over."""
        if report.misses:
            from protodump.batch.mistyped import refuse_mistyped

            refuse_mistyped(report, config)
        name, inputs = self.options.format, [config.path, *config.flags.get("inputs", ()), *inputs]
        if os.path.isdir(adapter := config.flags.get("adapter", "")):
            inputs += [entry.path for entry in os.scandir(adapter) if entry.name.startswith("adapter_")]
        if name == "html":
            deliver_page(written(report), self.output, inputs, self.open_it)
        else:
            deliver([written(report)], self.output, inputs, for_people=name == "text")
        if name == "github" and (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
            with open(summary, "a", encoding="utf-8") as file:
                file.write(REPORT_FORMATS["markdown"].write(report))
        terminal.warn([*config.warnings, *unmatched_overrides(config, [entry.path for entry in report.entries])])
        terminal.warn([*config.idle_flags, *report.warnings])
        # Exit 2 always has its reason on standard error, unless the reader has just seen it in the report.
        if name != "text" or self.output or not terminal.is_terminal():
            for problem in [problem for entry in report.entries for problem in entry.problems][:_MOST_PROBLEMS]:
                terminal.complain(problem)
        return report.verdict.exit_code

    def deliver_batch(self, batch: "Batch", jobs: "list[Job]", notes: Sequence[str] = ()) -> int:
        result = batch.run(jobs)
        return self.deliver_result(batch, result._replace(report=result.report._replace(notes=notes)))

    def deliver_result(self, batch: "Batch", result: "BatchResult") -> int:
        report, side_files = result
        paths = [*side_files, *(entry.path for entry in report.entries)]
        inputs = [os.path.join(side.tree.root, path) for side in (batch.old, batch.new) for path in paths]
        return self.deliver(report, batch.config, inputs)


def _reporter(
    format_name: str | None,
    output: str | None,
    full: bool,
    open_it: bool,
    color: str,
    pairing: bool = False,
    stat: bool = False,
) -> Reporter:
    name = str(format_name or _BY_SUFFIX.get(suffix_of(output), "text"))
    if open_it and name == "text":
        name = "html"
    colour = name == "text" and terminal.wants_colour(color, output)
    width = terminal.width() if name == "text" else PAGE_WIDTH
    return Reporter(ReportOptions(name, width, full, colour, pairing, stat), output, open_it)


REPORTING = OptionGroup(
    {
        "format_name": (Annotated[one_of(REPORT_FORMATS) | None, _FORMAT], None),
        "output": (Output, None),
        "full": (Full, False),
        "stat": (Annotated[bool, switch("--stat", help="Only the verdict and the totals.")], False),
        "pairing": (Annotated[bool, switch("--pairing", help="Add the node pairing to the JSON.")], False),
        "open_it": (Open, False),
        "color": (Color, Colour.auto),
    },
    _reporter,
)
REPORTING_FINDINGS = OptionGroup(
    {name: each for name, each in REPORTING.options.items() if name not in ("stat", "pairing")}, _reporter
)
