"""A Diff put into words or data, small enough to pass between processes. The formats start from these."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import auto
from typing import Any, NamedTuple

from protodump.analysis.rules.findings import Finding
from protodump.analysis.summary.totals import Totals
from protodump.base.words import Word
from protodump.compare.changes.not_compared import NotCompared
from protodump.compare.diff import Diff, Verdict
from protodump.compare.policy.unmatched import OP_OPTIONS, Miss, Pattern, PatternMisses, missed_by_all
from protodump.model.text import count_of
from protodump.reports.headline import headline
from protodump.reports.lines import Line

PAGE_WIDTH = 110


class ReportOptions(NamedTuple):
    format: str = "text"
    width: int = PAGE_WIDTH
    full: bool = False
    colour: bool = False
    pairing: bool = False
    stat: bool = False
    keeps_diff: bool = False  # so that the report can be written in other formats too


class Status(Word):
    COMPARED = auto()
    ADDED = auto()
    REMOVED = auto()
    CHECKED = auto()
    ERROR = auto()


@dataclass
class Entry:
    """One model of a report."""

    path: str
    title: str
    status: Status
    verdict: Verdict
    headline: str
    warnings: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # why the exit code is 2
    pattern_misses: PatternMisses = field(default_factory=dict)
    has_new_non_finite: bool = False
    not_compared: dict[NotCompared, bool] = field(
        default_factory=dict
    )  # where there is no Diff; and whether each fails
    totals: tuple[Totals, Totals] | None = None  # of an added or removed model
    findings: list[Finding] = field(default_factory=list)  # where there is no Diff
    old_path: str = ""  # of a model that moved
    # A format fills the one of these that it needs.
    body: list[Line] = field(default_factory=list)
    data: dict[str, Any] = field(default_factory=dict)
    diff: Diff | None = None

    @property
    def fails(self) -> bool:
        return self.verdict.exit_code != 0

    @property
    def is_news(self) -> bool:
        return self.verdict != Verdict.SAME or bool(self.old_path)


def bare_entry(diff: Diff) -> Entry:
    old, new = diff.labels
    entry = Entry(
        new, f"{old} → {new}", Status.COMPARED, diff.verdict, headline(diff), list(dict.fromkeys(diff.warnings))
    )
    entry.pattern_misses, entry.has_new_non_finite = diff.pattern_misses, bool(diff.new_non_finite)
    if entry.verdict == Verdict.INCOMPLETE:
        first = next(filter(diff.policy.is_stopped_by, diff.not_compared))
        entry.problems = [f"{old if first.side == 'old' else new}: {first.name} was not compared: {first.reason}"]
    return entry


class Report(NamedTuple):
    entries: list[Entry]
    options: ReportOptions
    is_batch: bool = False  # of folders or revisions, however many models they hold
    notes: Sequence[str] = ()  # for the top of the report
    sides: Sequence[str] = ()  # the two folders or revisions of a batch

    @property
    def misses(self) -> dict[Pattern, Miss]:
        return missed_by_all(entry.pattern_misses for entry in self.entries)

    @property
    def pattern_warnings(self) -> list[str]:
        """An op that no model has is no news."""
        return [
            f"{pattern} matches nothing in what was compared{miss.hint(pattern)}"
            for pattern, miss in self.misses.items()
            if pattern.option not in OP_OPTIONS
        ]

    @property
    def warnings(self) -> list[str]:
        return [*(warning for entry in self.entries for warning in entry.warnings), *self.pattern_warnings]

    @property
    def verdict(self) -> Verdict:
        verdicts = {entry.verdict for entry in self.entries}
        return next((verdict for verdict in Verdict if verdict in verdicts), Verdict.SAME)

    @property
    def headline(self) -> str:
        if not self.entries:
            return "Same: no model changed."
        counts = Counter(
            each.verdict if each.status in (Status.COMPARED, Status.CHECKED) else each.status for each in self.entries
        )
        parts = (f"{count} {'unreadable' if word == Status.ERROR else word}" for word, count in counts.most_common())
        spoiled = sum(entry.has_new_non_finite for entry in self.entries)
        alarm = f" New NaN or infinity in {count_of(spoiled, 'model')}." if spoiled else ""
        return f"{self.verdict.capitalize()}: {count_of(len(self.entries), 'model')} ({', '.join(parts)}).{alarm}"
