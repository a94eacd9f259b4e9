"""The entries for what cannot be compared: a model that only one side has, and a file that cannot be read."""

from dataclasses import replace

from protodump.analysis.analysis import Analysis
from protodump.analysis.summary.missing_data import missing_data
from protodump.analysis.summary.totals import Totals, totals_of
from protodump.base.errors import ProtodumpError
from protodump.batch.discovery import Job
from protodump.batch.models import Opened
from protodump.compare.changes.not_compared import Lost
from protodump.compare.diff import Verdict, verdict_of
from protodump.compare.policy.options import BREAKING
from protodump.compare.policy.rules import Policy
from protodump.compare.policy.unmatched import BOUND_OPTIONS, OP_OPTIONS, pattern_misses
from protodump.model.categories import Category
from protodump.model.graph import Model
from protodump.reports import headline
from protodump.reports.entries import Entry, Status
from protodump.sources import conflicts


def error_entry(error: ProtodumpError) -> Entry:
    return Entry("", "", Status.ERROR, Verdict.ERROR, headline.of_error(error), problems=[str(error)])


def unseen_entry(path: str, job: Job, opened: list[Opened], policy: Policy) -> Entry:
    """Anything could have changed in it, so it stops every check."""
    sides = [side for side, own_path in (("old", job.old), ("new", job.new)) if own_path]
    parts = [Lost(side, path, str(file.outcome)) for side, file in zip(sides, opened, strict=True) if not file.model]
    status = Status.ADDED if job.new else Status.REMOVED
    if job.old and job.new:
        status = Status.COMPARED
    verdict = verdict_of(fails=False, is_stopped=policy.can_fail, otherwise=Verdict.ALLOWED)
    entry = Entry("", "", status, verdict, headline.of_unseen(status, verdict))
    entry.not_compared = dict.fromkeys(parts, policy.can_fail)
    entry.problems = [parts[-1].reason] if policy.can_fail else []
    return entry


def presence_entry(model: Model, status: Status, policy: Policy) -> Entry:
    side, nothing = Analysis(model), Totals(0, 0, 0)
    entry, missing = Entry("", "", status, Verdict.ALLOWED, ""), dict[str, str]()
    entry.totals = (nothing, totals_of(side)) if status == Status.ADDED else (totals_of(side), nothing)
    entry.pattern_misses = pattern_misses(policy, [side], (*BOUND_OPTIONS, *OP_OPTIONS))
    problems = []
    if status == Status.ADDED and policy.check:
        checked = checked_entry(side, policy)
        entry.findings, entry.not_compared, problems = checked.findings, checked.not_compared, checked.problems
    elif status == Status.ADDED and Category.WEIGHTS not in policy.ignore:
        missing = missing_data(model)
        entry.not_compared = {Lost("new", name, reason): policy.can_fail for name, reason in missing.items()}
        problems = [f"{model.label}: {reason}" for reason in missing.values()]
    fails = bool(entry.findings or (policy.fail_on - policy.ignore) & _counts_as(model, status))
    entry.verdict = verdict_of(fails, any(entry.not_compared.values()), Verdict.ALLOWED)
    entry.headline = headline.of_presence(model, status, entry.verdict, entry.findings, lacks_data=bool(missing))
    entry.problems = problems[:1] if entry.verdict == Verdict.INCOMPLETE else []
    return entry


def _counts_as(model: Model, status: Status) -> set[str]:
    if model.is_only_folder:
        return _folder_counts_as(model, status)
    if status == Status.REMOVED:
        return {Category.STRUCTURE, Category.INTERFACE, Category.OUTPUTS, BREAKING}
    return {Category.STRUCTURE}


def _folder_counts_as(model: Model, status: Status) -> set[str]:
    """As its files would, had the other side only lacked those."""
    found: set[str] = {Category.OTHER} if model.files else set()
    if model.tokenizers:
        found |= {Category.TOKENIZER, BREAKING} if status == Status.REMOVED else {Category.TOKENIZER}
    return found


def unchecked_entry(label: str, reason: str) -> Entry:
    entry = Entry("", "", Status.CHECKED, Verdict.INCOMPLETE, headline.NOT_CHECKED)
    return replace(entry, problems=[reason], not_compared={Lost("new", label, reason): True})


def checked_entry(side: Analysis, policy: Policy) -> Entry:
    from protodump.compare.checking import check

    model, found = side.original, check(side, policy)
    first_line = headline.of_check(model, found.findings, len(found.not_checked))
    entry = Entry(model.label, model.label, Status.CHECKED, found.verdict, first_line, list(model.warnings))
    entry.findings, entry.not_compared = found.findings, dict.fromkeys(found.not_checked, True)
    entry.pattern_misses = pattern_misses(policy, [side], OP_OPTIONS)
    if found.verdict == Verdict.INCOMPLETE:
        entry.problems = [f"{model.label}: {found.not_checked[0].name} was not checked: {found.not_checked[0].reason}"]
    return entry


def conflict_entry(path: str) -> Entry:
    problem = f"{path} {conflicts.advice(path)}"
    entry = Entry("", "", Status.COMPARED, Verdict.INCOMPLETE, headline.IN_CONFLICT)
    return replace(entry, problems=[problem], not_compared={Lost("new", path, f"it {conflicts.advice(path)}"): True})
