"""Compare each job's two models, and go on past those that fail."""

import os
from dataclasses import replace
from typing import NamedTuple

from protodump.base.errors import ProtodumpError
from protodump.batch import workers
from protodump.batch.discovery import Job
from protodump.batch.models import Models, Opened
from protodump.compare.policy.file import Config
from protodump.compare.policy.options import BREAKING
from protodump.compare.policy.rules import Policy
from protodump.compare.result import Verdict
from protodump.compare.run import compare
from protodump.model.categories import Category
from protodump.model.graph import Model
from protodump.model.text import summary_of
from protodump.readers import registry
from protodump.reports.entries import Entry, Report, ReportOptions, Status
from protodump.reports.formats import REPORT_FORMATS, entry_of


class BatchResult(NamedTuple):
    report: Report
    side_files: frozenset[str]  # of all the models


class _Outcome(NamedTuple):
    entry: Entry | None  # None for a file that is no model
    side_files: frozenset[str]


class Batch(NamedTuple):
    old: Models
    new: Models
    config: Config
    options: ReportOptions

    def run(self, jobs: list[Job]) -> BatchResult:
        keeps_diff = REPORT_FORMATS[self.options.format].keeps_diff
        outcomes = (workers.map_in_turn if keeps_diff else workers.map_on_all_cores)(self._outcome, jobs)
        side_files = frozenset(path for outcome in outcomes for path in outcome.side_files)
        # A file that belongs to another model is reported with that model.
        entries = [each.entry for each in outcomes if each.entry and each.entry.path not in side_files]
        return BatchResult(Report(entries, self.options, is_batch=True), side_files)

    def _outcome(self, job: Job) -> _Outcome:
        path = job.new or job.old or ""
        opened = [side.take(each) for side, each in zip((self.old, self.new), job, strict=True) if each]
        side_files = frozenset(side_path for each in opened for side_path in each.side_paths(path))
        if all(each.is_no_model for each in opened) or _is_unchanged_pointer(path, opened):
            return _Outcome(None, side_files)
        try:
            entry = self._entry(job, [each.outcome for each in opened], self._policy(path))
        except ProtodumpError as error:
            entry = Entry("", "", Status.ERROR, Verdict.ERROR, f"Error: {error}", problems=[str(error)])
        title = f"{job.old} → {job.new}" if job.old and job.new and job.old != job.new else path
        return _Outcome(replace(entry, path=path, title=title), side_files)

    def _policy(self, path: str) -> Policy:
        paths = [os.path.join(self.new.tree.root, path)]
        # In a diff of two folders, a pattern may also start from the folders themselves.
        if self.old.tree.root != self.new.tree.root:
            paths.append(os.path.join(self.config.folder, path))
        return self.config.policy(*paths)

    def _entry(self, job: Job, outcomes: list[Model | ProtodumpError], policy: Policy) -> Entry:
        for outcome in reversed(outcomes):
            if isinstance(outcome, ProtodumpError):
                raise outcome
        models = [each for each in outcomes if isinstance(each, Model)]
        if job.old and job.new:
            return entry_of(compare(models[0], models[1], policy), self.options)
        status = Status.ADDED if job.new else Status.REMOVED
        counts_as = {Category.STRUCTURE} if job.new else {Category.STRUCTURE, Category.INTERFACE, BREAKING}
        verdict = Verdict.DIFFERENT if (policy.fail_on - policy.ignore) & counts_as else Verdict.ALLOWED
        return Entry("", "", status, verdict, f"{status.capitalize()}: {summary_of(models[0])}.")


def _is_unchanged_pointer(path: str, opened: list[Opened]) -> bool:
    """An LFS pointer could be to anything. It is passed over if nothing says "model" and it is unchanged."""
    if len(opened) < 2 or any(each.model for each in opened) or registry.is_named_as_model(path):
        return False
    old, new = (each.blob for each in opened)
    if old is None or new is None or old.size != new.size:
        return False
    if old.identity and new.identity:
        return old.identity == new.identity
    return old.size < 1024 and old.whole() == new.whole()
