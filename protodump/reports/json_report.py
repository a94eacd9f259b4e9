"""The diff as JSON. protodump/schemas/report.schema.json describes it."""

from dataclasses import replace
from typing import Any

from protodump.analysis.graph.step import Step
from protodump.analysis.summary.totals import Totals
from protodump.base.json_text import json_text, portable
from protodump.compare.changes.change import Change
from protodump.compare.changes.difference import Kind, Subject, Target
from protodump.compare.diff import Diff, Verdict
from protodump.compare.differences.findings import describe
from protodump.compare.weights.links import Link
from protodump.model import places
from protodump.model.categories import Category
from protodump.reports import across, wording
from protodump.reports.entries import Entry, Report, ReportOptions, Status, bare_entry
from protodump.reports.findings import finding_data
from protodump.reports.footnotes import followed_by_step, weight_counts
from protodump.reports.formats import ReportFormat
from protodump.reports.headline import headline
from protodump.reports.within_bounds import movement_within_bounds

FORMAT_VERSION = 1


def change_data(change: Change) -> dict[str, Any]:
    data = {key: getattr(change, key) for key in ("category", "kind", "subject", "graph", "old", "new")}
    if change.field is not None:
        data |= {"field": change.field, "before": change.before, "after": change.after}
    optional: dict[str, Any] = {"delta": change.delta, "breaking": change.breaking, "used_by": change.used_by}
    optional |= {"explanation": change.explanation, "layer": change.layer or None}
    optional |= {"followed": change.followed}
    return data | {key: value for key, value in optional.items() if value is not None} | {"fails": change.fails}


def report_data(diff: Diff, with_pairing: bool = False) -> dict[str, Any]:
    positions = {change: at for at, change in enumerate(diff.changes)}
    groups = []
    for group in diff.groups:
        said = wording.describe(group, full=False)
        groups.append(
            {
                "category": group.category,
                "summary": said.summary,
                "fails": any(change.fails for change in (*group.changes, *group.effects)),
                "count": len(group.edits),
                "places": places.fold(said.places),
                "changes": [positions[change] for change in group.changes],
                "effects": [positions[change] for change in group.effects],
            }
            | ({"minor": group.minor} if group.minor else {})
            | ({"details": details} if (details := said.detail_texts) else {})
        )
    data = {
        "format_version": FORMAT_VERSION,
        "verdict": diff.verdict,
        "summary": headline(diff),
        "old": diff.labels[0],
        "new": diff.labels[1],
        "changes": [change_data(change) for change in diff.changes],
        "not_compared": [each._asdict() | {"fails": diff.policy.is_stopped_by(each)} for each in diff.not_compared],
        "groups": groups,
        "ignored": diff.ignored + diff.unexamined,
        "tolerated": diff.tolerated,
        "totals": _totals_data(*diff.totals),
    }
    if movement := movement_within_bounds(diff):
        data["within_bounds"] = movement._asdict()
    if diff.findings:
        data["findings"] = [finding_data(each) for each in diff.findings]
    if diff.followed and not diff.across:
        data["followed"] = [_followed_data(diff, step, links) for step, links in followed_by_step(diff).items()]
    if diff.across:
        data["across"] = across.data(diff.across)
    if diff.run:
        from protodump.reports.run_data import run_data

        data["run"] = run_data(diff, diff.run)
    if with_pairing:
        data["pairing"] = [
            {"graph": new.flow.path, "old": describe(old), "new": describe(new)}
            for old, new in diff.pairing.forward.items()
            if old.node is not None
        ]
    result: dict[str, Any] = portable(data)
    return result


def _totals_data(old: Totals, new: Totals) -> dict[str, Any]:
    return {"old": old._asdict(), "new": new._asdict()}


def _followed_data(diff: Diff, step: Step, links: list[Link[Any]]) -> dict[str, Any]:
    old, new = weight_counts(diff, links)
    return {"step": step.kind, "old": old, "new": new, "differing": sum(not diff.followed[each] for each in links)}


def _entry(diff: Diff, options: ReportOptions) -> Entry:
    return replace(bare_entry(diff), data=report_data(diff, options.pairing))


def _model_data(entry: Entry) -> dict[str, Any]:
    changes = []
    if entry.status in (Status.ADDED, Status.REMOVED):
        model = {"name": entry.path}
        old, new = (None, model) if entry.status == Status.ADDED else (model, None)
        target, fails = Target(Subject.MODEL, "", old, new, []), entry.verdict == Verdict.DIFFERENT
        changes = [change_data(Change(Category.STRUCTURE, Kind(entry.status), target, fails=fails))]
    parts = [each._asdict() | {"fails": fails} for each, fails in entry.not_compared.items()]
    own: dict[str, Any] = {
        "path": entry.path,
        "status": entry.status,
        "format_version": FORMAT_VERSION,
        "verdict": entry.verdict,
    }
    if entry.old_path:
        own["old_path"] = entry.old_path
    if entry.findings or entry.status == Status.CHECKED:
        own["findings"] = [finding_data(each) for each in entry.findings]
    data: dict[str, Any] = portable(own | {"summary": entry.headline, "changes": changes, "not_compared": parts})
    return data | ({"totals": _totals_data(*entry.totals)} if entry.totals else {}) | entry.data


def json_data(report: Report) -> dict[str, Any]:
    if not report.is_batch:
        return report.entries[0].data or _model_data(report.entries[0])
    overall = {"format_version": FORMAT_VERSION, "verdict": report.verdict, "summary": report.headline}
    notes = {"notes": report.notes} if report.notes else {}
    data: dict[str, Any] = portable(overall | notes)
    return data | {"models": [_model_data(entry) for entry in report.entries]}


FORMAT = ReportFormat(_entry, lambda report: json_text(json_data(report)))
