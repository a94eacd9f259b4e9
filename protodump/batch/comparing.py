"""Compare each job's two models, and go on past those that fail."""

import os
import posixpath
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from protodump.base.errors import ProtodumpError
from protodump.batch import workers
from protodump.batch.discovery import Job, folder_jobs, is_one_model
from protodump.batch.entries import conflict_entry, error_entry, presence_entry, unseen_entry
from protodump.batch.exports import Exports, conversions
from protodump.batch.models import Models, Opened, have_equal_bytes
from protodump.compare.export_folders import as_conversion
from protodump.compare.policy.file import Config
from protodump.compare.policy.rules import Policy
from protodump.model.graph import Model
from protodump.readers import registry
from protodump.readers.detection import file_names
from protodump.readers.load import load
from protodump.readers.request import Choices
from protodump.reports.entries import Entry, Report, ReportOptions, Status
from protodump.reports.formats import REPORT_FORMATS, entry_of
from protodump.run.running import compare_and_run, compare_without_running
from protodump.sources.source import Source


class BatchResult(NamedTuple):
    report: Report
    side_files: frozenset[str]  # of all the models


class _Outcome(NamedTuple):
    entry: Entry | None  # None for a file that is no model
    side_files: frozenset[str]
    is_unchanged_pointer: bool = False  # to a model, whose side files may have changed all the same
    is_unknown_binary: bool = False


def _may_be_raw(job: Job) -> bool:
    return file_names.suggests_model_or_data(job.new or job.old or "")


class Batch(NamedTuple):
    old: Models
    new: Models
    config: Config
    options: ReportOptions
    may_run: bool = True
    is_one_pair: bool = False  # it is then reported as two models are

    def run(self, jobs: list[Job]) -> BatchResult:
        # A run takes all the cores, and the memory of a whole model.
        keeps_diff = self.options.keeps_diff or REPORT_FORMATS[self.options.format].keeps_diff
        in_turn = keeps_diff or (self.may_run and self.config.may_run)
        map_jobs = workers.map_in_turn if in_turn else workers.map_on_all_cores
        # Raw weights wait until the models have named their side files, which need not be read a second time.
        turns = [job for job in jobs if not _may_be_raw(job)], [job for job in jobs if _may_be_raw(job)]
        done: dict[Job, _Outcome] = {}
        side_files: frozenset[str] = frozenset()
        for turn in turns:
            done.update(zip(turn, map_jobs(partial(self._outcome, side_files), turn), strict=True))
            side_files = frozenset(path for outcome in done.values() for path in outcome.side_files)
        outcomes = [done[job] for job in jobs]
        entries = []
        for job, outcome in zip(jobs, outcomes, strict=True):
            # A file that belongs to another model is reported with that model.
            if outcome.entry and outcome.entry.path not in side_files:
                strays = (other for other, its in zip(jobs, outcomes, strict=True) if its.is_unknown_binary)
                if not outcome.is_unchanged_pointer or any(self._may_have_changed_for(job, each) for each in strays):
                    entries.append(outcome.entry)
        sides = self.old.tree.title, self.new.tree.title
        return BatchResult(Report(entries, self.options, is_batch=not self.is_one_pair, sides=sides), side_files)

    def _may_have_changed_for(self, model: Job, stray: Job) -> bool:
        if not (stray.new or stray.old or "").startswith(posixpath.dirname(model.new or "")):
            return False
        return not (stray.old and stray.new and have_equal_bytes(self.old.take(stray.old), self.new.take(stray.new)))

    def _outcome(self, claimed: frozenset[str], job: Job) -> _Outcome:
        path = job.new or job.old or ""
        opened = [side.take(each) for side, each in ((self.old, job.old), (self.new, job.new)) if each]
        side_files = frozenset(side_path for each in opened for side_path in each.side_paths(path))
        is_unchanged_pointer, is_unknown_binary = False, any(each.is_unknown_binary for each in opened)
        if job.has_conflict and (registry.is_named_as_model(path) or not all(each.is_no_model for each in opened)):
            return _Outcome(replace(conflict_entry(path), path=path, title=path), side_files)
        try:
            if all(each.is_no_model or each.is_unseen for each in opened):
                is_explained = path in claimed or self.config.names_as_inputs(os.path.join(self.new.tree.root, path))
                matters = job.is_named or (any(each.is_unseen for each in opened) and not is_explained)
                may_be_unchanged = matters and len(opened) == 2 and not job.has_changed_side_file
                is_unchanged = may_be_unchanged and have_equal_bytes(*opened)
                is_unchanged_pointer = is_unchanged and not opened[0].is_no_model and registry.is_named_as_model(path)
                if not matters or (is_unchanged and not is_unchanged_pointer):
                    return _Outcome(None, side_files, is_unknown_binary=is_unknown_binary)
            entry = self._entry(path, job, opened)
        except ProtodumpError as error:
            entry = error_entry(error)
        if self.is_one_pair and entry.status == Status.COMPARED:
            return _Outcome(entry, side_files)
        old_path = job.old if job.old and job.new and job.old != job.new else ""
        title = f"{old_path} → {path}" if old_path else path
        entry = replace(entry, path=path, title=title, old_path=old_path)
        return _Outcome(entry, side_files, is_unchanged_pointer, is_unknown_binary)

    def _policy(self, path: str, models: list[Model]) -> Policy:
        # A folder of weights is known by its files too.
        inner = [
            name
            for each in models[-1:]
            if each.dialect.is_weight_file and not each.source.blob
            for name in each.side_files
        ]
        names = [path, *(posixpath.join(path, name) for name in inner)]
        paths = [os.path.join(self.new.tree.root, each) for each in names]
        # In a diff of two folders, a pattern may also start from the folders themselves.
        if self.old.tree.root != self.new.tree.root:
            paths += [os.path.join(self.config.folder, each) for each in names]
        return self.config.policy(*paths)

    def _entry(self, path: str, job: Job, opened: list[Opened]) -> Entry:
        models = [each.model for each in opened if each.model]
        policy = self._policy(path, models)
        for side in reversed(opened):
            # A model that became something else is broken. A file that never was one is only not compared.
            if isinstance(side.outcome, ProtodumpError) and not side.is_unseen and (models or not side.is_no_model):
                raise side.outcome
        if len(models) < len(opened):
            return unseen_entry(path, job, opened, policy)
        if len(models) == 2:
            if any(model.snapshot_of for model in models):
                # A snapshot of a folder holds the bytes of the models inside it too.
                models = [load(model.source) if model.files and not model.source.blob else model for model in models]
            # A folder that lost its weights, or gained them, is still the same sort of model.
            for model, other in (models, reversed(models)):
                if model.is_only_folder:
                    model.dialect = other.dialect
            if isinstance(self.old, Exports) or isinstance(self.new, Exports):
                models = list(as_conversion(*models))
            has_moved = job.old != job.new and not any(each.snapshot_of for each in models)
            in_full = partial(compare_and_run, even_if_same=False, has_moved=has_moved)
            compare = in_full if self.may_run else compare_without_running
            return entry_of(compare(models[0], models[1], policy), self.options)
        return presence_entry(models[0], Status.ADDED if job.new else Status.REMOVED, policy)


def of_folders(
    sides: list[tuple[Source, Choices]], config: Config, options: ReportOptions
) -> tuple[Batch, list[Job]] | None:
    """None unless both sides are folders, and more than one model each."""
    if any(source.blob is not None for source, _ in sides):
        return None
    old, new = (Models(source.folder.tree(), choices) for source, choices in sides)
    if is_one_model(old) and is_one_model(new):
        return None
    if found := conversions(old, new):
        old, new, jobs = found
        return Batch(old, new, config, options, is_one_pair=len(jobs) == 1), jobs
    return Batch(old, new, config, options), folder_jobs(old, new)
