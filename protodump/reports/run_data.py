"""The `run` of the JSON report."""

from typing import Any

from protodump.compare.changes.language_results import LanguageRun
from protodump.compare.changes.run_results import Cause, ComparedOutput, Error, Run, Trial
from protodump.compare.diff import Diff
from protodump.model.types import ValueType
from protodump.reports import causes
from protodump.reports.language_lines import difference_spans, ranked_layers
from protodump.reports.lines import plain
from protodump.reports.run_lines import sentence


def run_data(diff: Diff, run: Run) -> dict[str, Any]:
    positions = {change: at for at, change in enumerate(diff.changes)}
    rewrites = [
        {"place": each.place, "change": positions[each.edit.first], "relative_l2": each.error}
        for each in run.tried
        if each.edit.is_rewrite or each.error is None
    ]
    data = {
        "verdict": run.verdict,
        "summary": sentence(run),
        "inputs": _shapes(run.inputs),
        "trials": [_trial_data(trial) for trial in run.trials],
        "seed": diff.policy.seed,
        "tolerance": run.tolerance,
        "outputs": [_output_data(each) for each in run.outputs],
        "causes": [_cause_data(diff, each) | {"changes": [positions[c] for c in each.changes]} for each in run.causes],
        "others": rewrites,
    }
    optional: dict[str, Any] = {
        "reason": run.reason,
        "given": run.given,
        "amplified_rounding": run.is_amplified_rounding,
    }
    optional |= {"arithmetic": run.arithmetic, "left_out": run.left_out, "notes": run.notes}
    optional |= {"agrees_up_to": run.boundary and run.boundary.length}
    optional |= {"language": run.language and _language_data(run.language)}
    return data | {key: value for key, value in optional.items() if value}


def _language_data(language: LanguageRun) -> dict[str, Any]:
    data: dict[str, Any] = {
        "differences": [
            {"part": found.part, "summary": plain(difference_spans(found))} for found in language.differences
        ],
        "layers": [
            {"layer": layer.layer, "storage": layer.storage, "relative_l2": layer.error, "explained": layer.explained}
            for layer in ranked_layers(language)
        ],
    }
    if found := language.predictions:
        data |= {"tokens": found.tokens, "longest": language.longest, "kl_mean": found.kl_mean, "kl_p99": found.kl_p99}
        data["top1_agreement"] = found.top1_agreement
        data["perplexity"] = dict(zip(("old", "new"), found.perplexities, strict=True))
    return data


def _shapes(inputs: dict[str, ValueType]) -> dict[str, Any]:
    return {name: list((each.element or each).shape or ()) for name, each in inputs.items()}


def _trial_data(trial: Trial) -> dict[str, Any]:
    data = {"summary": trial.words, "inputs": _shapes(trial.inputs), "verdict": trial.verdict}
    return data | _error_data(trial.error) | ({"reason": trial.reason} if trial.reason else {})


def _error_data(error: Error) -> dict[str, Any]:
    optional = {"unequal": error.unequal, "mismatch": error.mismatch}
    data = {"relative_l2": error.relative_l2, "max_abs": error.max_abs}
    return data | {key: value for key, value in optional.items() if value is not None}


def _output_data(output: ComparedOutput) -> dict[str, Any]:
    stand_in = {"stand_in": _error_data(output.stand_in)} if output.stand_in else {}
    return {"name": output.new.name} | _error_data(output.error) | stand_in


def _cause_data(diff: Diff, cause: Cause) -> dict[str, Any]:
    optional: dict[str, Any] = {"source": cause.source._asdict()} if cause.source else {}
    if cause.explained is not None:
        optional["explained"] = cause.explained
    return (
        _error_data(cause.error)
        | optional
        | {
            "layer": cause.layer,
            "old": [each.name for each in cause.old],
            "new": [each.name for each in cause.new],
            "details": [plain(each) for each in causes.details(diff, cause)],
        }
    )
