"""What each commit did to a model, in a line."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from protodump.analysis.analysis import Analysis
from protodump.base.errors import ProtodumpError
from protodump.compare.changes.change import Change
from protodump.compare.changes.difference import Subject
from protodump.compare.comparison import compare
from protodump.compare.policy.names import all_names
from protodump.compare.policy.patterns import matches_any
from protodump.compare.policy.rules import Policy
from protodump.git.history import Commit, ModelCommit
from protodump.model.categories import COSMETIC, Category
from protodump.model.graph import Model
from protodump.model.text import count_of, size_text
from protodump.reports import weights
from protodump.reports.headline import nouns
from protodump.reports.lines import Line, Span, cells
from protodump.reports.values import percent

_LEAST_SUBJECT = 24


class LogEntry(NamedTuple):
    commit: Commit
    path: str
    summary: str
    categories: list[Category]
    file_bytes: int | None  # after the commit
    problem: str = ""  # why it was not wholly compared


class Log:
    def __init__(self, pattern: str | None) -> None:
        """With a pattern, only the commits that changed what it matches."""
        self._pattern = pattern
        self.has_matched = pattern is None

    def entries(self, steps: Iterator[ModelCommit]) -> Iterator[LogEntry]:
        for step in steps:
            path = step.job.new or step.job.old or ""
            size = step.new.model.file_bytes() if step.new and step.new.model else None
            try:
                summary, categories, problem = self._described(step)
            except ProtodumpError as error:
                summary, categories, problem = "not compared", [], str(error)
            if summary:
                yield LogEntry(step.commit, path, summary, categories, size, problem)

    def _described(self, step: ModelCommit) -> tuple[str, list[Category], str]:
        outcomes = [each.outcome for each in (step.old, step.new) if each]
        models = [each for each in outcomes if isinstance(each, Model)]
        for outcome in outcomes:
            if isinstance(outcome, ProtodumpError):
                raise outcome
        pattern = self._pattern and self._pattern_for(self._pattern, models)
        if self._pattern and not pattern:
            return "", [], ""
        if len(models) == 1:
            return "added" if step.new else "removed", [Category.STRUCTURE], ""
        only = ("*", f"!{pattern}") if pattern else ()
        found = compare(models[0], models[1], Policy(ignore_nodes=only, ignore_tensors=only))
        changes = [each for each in found.changes if not pattern or _is_about_a_layer(each)]
        parts = (
            [f"renamed from {step.job.old} to {step.job.new}"] if step.job.old != step.job.new and not pattern else []
        )
        parts += _changes(changes)
        problem = next((f"{each.name} was not compared: {each.reason}" for each in found.not_compared), "")
        if problem:
            parts.append(f"{count_of(len({part.name for part in found.not_compared}), 'part')} not compared")
        summary = "; ".join(parts) or ("" if pattern else "the same model, saved again")
        return summary, [each for each in Category if any(c.category == each for c in changes)], problem

    def _pattern_for(self, pattern: str, models: list[Model]) -> str | None:
        """A whole name or layer if there is one, and otherwise part of a name."""
        options = ("ignore_tensors", "ignore_nodes")
        names = {name for side in map(Analysis, models) for option in options for name in all_names(side, option)}
        # Once it has matched whole, `layer.1` must not come to mean `layer.10` in an older model.
        readings = [pattern] if self.has_matched else [pattern, f"*{pattern}*"]
        found = next((each for each in readings if matches_any(names, each)), None)
        self._pattern, self.has_matched = found or pattern, self.has_matched or found is not None
        return found


def _is_about_a_layer(change: Change) -> bool:
    return change.subject in (Subject.TENSOR, Subject.NODE) and change.category not in COSMETIC


def _changes(changes: list[Change]) -> list[str]:
    categories = {each.category for each in changes}
    moved = weights.ranked([each for each in changes if each.category == Category.WEIGHTS])
    others = nouns((categories - COSMETIC or categories) - {Category.WEIGHTS})
    parts = []
    if others:
        parts.append(f"{others} (breaking)" if any(change.breaking for change in changes) else others)
    if moved:
        name = weights.name_of(moved[0])
        amount = f" by {percent(weights.relative(moved[0]))}" if weights.is_ranked(moved[0]) else ""
        parts.append(f"{name}{amount}" if len(moved) == 1 else f"{len(moved):,} weights, most of all {name}{amount}")
    if any(map(weights.is_spoiled, changes)):
        parts.append("new NaN or infinity")
    return parts


def log_lines(entry: LogEntry, width: int) -> list[Line]:
    commit, size = entry.commit, "" if entry.file_bytes is None else size_text(entry.file_bytes)
    start = [Span(commit.short_id, "yellow"), Span(f" {commit.date} {size:>8}  "), Span(entry.summary, "bold")]
    room = max(_LEAST_SUBJECT, width - sum(cells(span.text) for span in start) - 4)
    subject = commit.subject if len(commit.subject) <= room else commit.subject[: room - 1] + "…"
    return [[*start, Span(f"  ({subject})", "dim")]]


def log_data(entry: LogEntry) -> dict[str, Any]:
    commit = entry.commit
    data = {"commit": commit.id, "date": commit.date, "author": commit.author, "subject": commit.subject}
    own = {"path": entry.path, "summary": entry.summary, "categories": entry.categories, "file_bytes": entry.file_bytes}
    return data | own | ({"not_compared": entry.problem} if entry.problem else {})
