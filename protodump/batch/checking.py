"""Check each of many models, and go on past those that fail."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from protodump.analysis.analysis import Analysis
from protodump.base.errors import ProtodumpError
from protodump.batch import workers
from protodump.batch.discovery import is_one_model
from protodump.batch.entries import checked_entry, error_entry, unchecked_entry
from protodump.batch.models import Models, Opened
from protodump.compare.policy.file import Config
from protodump.model.graph import Model
from protodump.model.text import count_of
from protodump.readers.load import files_of, load
from protodump.readers.request import Choices
from protodump.reports.entries import Entry, Report, ReportOptions
from protodump.sources.source import Source


class _CheckJob(NamedTuple):
    label: str
    path: str  # for the policy's patterns
    opened: Callable[[], Opened]
    is_named: bool  # by the user, so it is not passed over if it is no model
    group: int = 0  # the argument that it comes from
    inner_path: str = ""  # within that


class _CheckOutcome(NamedTuple):
    entry: Entry | None
    side_paths: frozenset[str]
    files: list[str]
    is_only_folder: bool = False
    may_be_data: bool = False


class CheckResult(NamedTuple):
    entries: list[Entry]
    files: list[str]  # on disk, which must not be written over
    notes: list[str]

    def report(self, options: ReportOptions) -> Report:
        return Report(self.entries, options, is_batch=True, notes=self.notes)


def check_all(given: list[Source | Model], choices: Choices, config: Config) -> CheckResult:
    jobs = [job._replace(group=at) for at, each in enumerate(given) for job in _jobs(each, choices)]
    outcomes = workers.map_on_all_cores(partial(_outcome, config), jobs)
    done = list(zip(jobs, outcomes, strict=True))
    # A file that belongs to a model is checked with that model.
    side_paths = {(job.group, path) for job, outcome in done for path in outcome.side_paths}
    done = [(job, outcome) for job, outcome in done if (job.group, job.inner_path) not in side_paths]
    kept = [(job, outcome.entry) for job, outcome in done if outcome.entry]
    # A check on a mistyped path must not pass for good.
    with_weights = {job.group for job, outcome in done if outcome.entry and not outcome.is_only_folder}
    for at, place in enumerate(given):
        if at not in with_weights:
            raise ProtodumpError(f"{place.label.removesuffix(':.')} holds no model; check the path")
    entries = list({entry.path: entry for _, entry in kept}.values())
    data = [job.label for job, outcome in done if outcome.may_be_data]
    notes = [f"Not checked, since they look like data: {_first_few(data)}."] if data else []
    return CheckResult(entries, [path for outcome in outcomes for path in outcome.files], notes)


def check_within(models: Models, paths: list[str], config: Config) -> dict[str, Entry]:
    """Some files of a tree, by their paths in it. Those that are no models are left out."""
    outcomes = workers.map_on_all_cores(partial(_outcome, config), [_job_within(models, path) for path in paths])
    side_paths = {path for outcome in outcomes for path in outcome.side_paths}
    done = zip(paths, outcomes, strict=True)
    return {path: outcome.entry for path, outcome in done if outcome.entry and path not in side_paths}


def _first_few(paths: list[str]) -> str:
    return paths[0] if len(paths) == 1 else f"{paths[0]} and {count_of(len(paths) - 1, 'other file')}"


def _jobs(given: Source | Model, choices: Choices) -> list[_CheckJob]:
    if isinstance(given, Model):
        return [_CheckJob(given.label, "", lambda: Opened(None, given), True)]
    models = None if given.blob else Models(given.folder.tree(), choices)
    if models is None or is_one_model(models):
        return [_CheckJob(given.label, given.path, partial(_open, given, choices), True)]
    return [_job_within(models, path) for path in sorted(set(models.paths.values()))]


def _job_within(models: Models, path: str) -> _CheckJob:
    tree = models.tree
    return _CheckJob(
        tree.label(path), os.path.join(tree.root, path), partial(models.take, path), False, inner_path=path
    )


def _open(source: Source, choices: Choices) -> Opened:
    try:
        return Opened(source, load(source, choices))
    except ProtodumpError as error:
        return Opened(source, error)


def _outcome(config: Config, job: _CheckJob) -> _CheckOutcome:
    opened = job.opened()
    outcome, policy = opened.outcome, config.policy(job.path)
    files = files_of(outcome) if isinstance(outcome, Model) else [job.path]
    side_paths = frozenset() if job.is_named else opened.side_paths(job.inner_path) - {job.inner_path}
    if not job.is_named and ((opened.is_no_model and not opened.is_unseen) or config.exempts(job.path)):
        return _CheckOutcome(None, side_paths, files)
    if not job.is_named and opened.may_be_data:
        return _CheckOutcome(None, side_paths, files, may_be_data=not config.names_as_inputs(job.path))
    try:
        if isinstance(outcome, Model):
            entry = checked_entry(Analysis(outcome), policy)
        elif opened.is_unseen:
            entry = unchecked_entry(job.label, str(outcome))
        else:
            raise outcome
    except ProtodumpError as error:
        entry = error_entry(error)
    is_only_folder = isinstance(outcome, Model) and outcome.is_only_folder
    return _CheckOutcome(replace(entry, path=job.label, title=job.label), side_paths, files, is_only_folder)
