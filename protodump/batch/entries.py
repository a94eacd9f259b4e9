"""The entries for what cannot be compared: a model that only one side has, and a file that cannot be read."""

from dataclasses import replace

from protodump.analysis.analysis import Analysis
from protodump.analysis.missing import missing_data
from protodump.analysis.totals import Totals, totals_of
from protodump.base.errors import ProtodumpError
from protodump.batch.discovery import Job
from protodump.batch.models import Opened
from protodump.compare.changes import Lost
from protodump.compare.policy.options import BREAKING
from protodump.compare.policy.rules import Policy
from protodump.compare.policy.unmatched import BOUND_OPTIONS, OP_OPTIONS, pattern_misses
from protodump.compare.result import Verdict
from protodump.model.categories import Category
from protodump.model.graph import Model
from protodump.model.text import count_of, summary_of
from protodump.reports.entries import Entry, Status
from protodump.reports.findings import rules_broken
from protodump.sources import conflicts


def error_entry(error: ProtodumpError) -> Entry:
    return Entry("", "", Status.ERROR, Verdict.ERROR, f"Error: {error}", problems=[str(error)])


def unseen_entry(path: str, job: Job, opened: list[Opened], policy: Policy) -> Entry:
    """Anything could have changed in it, so it stops every check."""
    sides = [side for side, own_path in (("old", job.old), ("new", job.new)) if own_path]
    parts = [Lost(side, path, str(each.outcome)) for side, each in zip(sides, opened, strict=True) if not each.model]
    status = Status.COMPARED if len(sides) == 2 else Status.ADDED if job.new else Status.REMOVED
    what = "it" if status == Status.COMPARED else f"it was {status}, and"
    if policy.can_fail:
        entry = Entry(
            "", "", status, Verdict.INCOMPLETE, f"Incomplete: {what} was not compared.", problems=[parts[-1].reason]
        )
    else:
        entry = Entry("", "", status, Verdict.ALLOWED, f"Allowed: {what} was not compared, and nothing can fail here.")
    return replace(entry, not_compared=dict.fromkeys(parts, policy.can_fail))


def presence_entry(model: Model, status: Status, policy: Policy) -> Entry:
    lost = {Category.INTERFACE, Category.OUTPUTS, BREAKING} if status == Status.REMOVED else set()
    counts_as = {Category.STRUCTURE, *lost}
    if model.is_only_folder:
        counts_as = _folder_counts_as(model, status)
    fails = bool((policy.fail_on - policy.ignore) & counts_as)
    headline = f"{status.capitalize()}, which {'fails' if fails else 'is allowed'}: {summary_of(model)}."
    entry = Entry("", "", status, Verdict.DIFFERENT if fails else Verdict.ALLOWED, headline)
    side = Analysis(model)
    entry.pattern_misses = pattern_misses(policy, [side], (*BOUND_OPTIONS, *OP_OPTIONS))
    own, nothing = totals_of(side), Totals(0, 0, 0)
    entry.totals = (nothing, own) if status == Status.ADDED else (own, nothing)
    if status == Status.ADDED and policy.check:
        return _with_rules(entry, model, policy)
    missing = missing_data(model) if status == Status.ADDED and Category.WEIGHTS not in policy.ignore else {}
    if missing:
        entry.not_compared = {Lost("new", name, reason): policy.can_fail for name, reason in missing.items()}
        entry.headline += " Some of its data is missing."
        if policy.can_fail and not fails:
            entry.verdict, entry.problems = Verdict.INCOMPLETE, [f"{model.label}: {next(iter(missing.values()))}"]
            entry.headline = f"Incomplete: added without all of its data ({summary_of(model)})."
    return entry


def _folder_counts_as(model: Model, status: Status) -> set[str]:
    """As its files would, had the other side only lacked those."""
    found: set[str] = {Category.OTHER} if model.files else set()
    if model.tokenizers:
        found |= {Category.TOKENIZER, BREAKING} if status == Status.REMOVED else {Category.TOKENIZER}
    return found


def _with_rules(entry: Entry, model: Model, policy: Policy) -> Entry:
    own = checked_entry(model, policy)
    entry = replace(entry, findings=own.findings, not_compared=own.not_compared)
    if own.findings:
        headline = f"Added: {summary_of(model)}. It breaks {rules_broken(own.findings)}."
        return replace(entry, verdict=Verdict.DIFFERENT, headline=headline)
    if own.fails and not entry.fails:
        headline = f"Incomplete: added, and not wholly checked ({summary_of(model)})."
        return replace(entry, verdict=Verdict.INCOMPLETE, headline=headline, problems=own.problems)
    return entry


def checked_entry(model: Model, policy: Policy) -> Entry:
    from protodump.compare.checking import check

    side = Analysis(model)
    found = check(side, policy)
    if found.findings:
        headline = f"Failed: it breaks {rules_broken(found.findings)}."
    elif found.not_checked:
        headline = f"Incomplete: {count_of(len(found.not_checked), 'part')} not checked. The rest breaks no rule."
    else:
        headline = f"Passed: {summary_of(model)}."
    entry = Entry(model.label, model.label, Status.CHECKED, found.verdict, headline, list(model.warnings))
    entry.findings, entry.not_compared = found.findings, dict.fromkeys(found.not_checked, True)
    entry.pattern_misses = pattern_misses(policy, [side], OP_OPTIONS)
    if found.verdict == Verdict.INCOMPLETE:
        entry.problems = [f"{model.label}: {found.not_checked[0].name} was not checked: {found.not_checked[0].reason}"]
    return entry


def conflict_entry(path: str) -> Entry:
    problem = f"{path} {conflicts.advice(path)}"
    entry = Entry("", "", Status.COMPARED, Verdict.INCOMPLETE, "Incomplete: it has a merge conflict.")
    return replace(entry, problems=[problem], not_compared={Lost("new", path, f"it {conflicts.advice(path)}"): True})
