"""What the page shows of a run: its trials, its causes, and how the error grows from the inputs to the outputs."""

from protodump.base.json_text import Json
from protodump.compare.changes.run_results import Cause, Error, Run, Trial
from protodump.compare.diff import Diff
from protodump.model.text import escape
from protodump.reports import causes
from protodump.viewer.language_view import language_view
from protodump.viewer.page_data import given, size_data
from protodump.viewer.panels import words
from protodump.viewer.scenes import Drawing

_MOST_NOTES = 12


def run_view(diff: Diff, run: Run, drawing: Drawing, steps: dict[Cause, list[int]]) -> Json:
    """`steps` has the number that each cause has among the page's changes, if it is drawn."""
    return {
        "tolerance": [run.tolerance, causes.amount(run.tolerance)],
        "trials": [_trial(trial) for trial in run.trials],
        "causes": [_cause(diff, cause) | given(steps=steps.get(cause)) for cause in run.causes],
        "depths": _depths(run, drawing),
    } | given(reason=escape(run.reason), language=run.language and language_view(run.language, run))


def source_data(cause: Cause) -> list[str] | None:
    source = cause.source
    return [escape(f"{source.file}:{source.line}"), escape(source.code)] if source else None


def _heat(error: Error) -> tuple[float | None, str]:
    return None if error.mismatch else size_data(error.size), causes.figure(error)


def _trial(trial: Trial) -> Json:
    return {
        "words": escape(trial.words),
        "inputs": [escape(f"{name} {value_type}") for name, value_type in trial.inputs.items()],
        "verdict": trial.verdict,
        "heat": _heat(trial.error),
    } | given(reason=escape(trial.reason), isShown=trial.is_shown, hasLargeValues=trial.has_large_values)


def notes_of_cause(diff: Diff, cause: Cause) -> list[str]:
    """Without its source line, which is set apart."""
    notes = causes.details(diff, cause)[:_MOST_NOTES]
    if not cause.source:
        notes.insert(0, causes.title(cause))
    return list(filter(None, map(words, notes)))


def _cause(diff: Diff, cause: Cause) -> Json:
    place, notes = escape(causes.place(cause)), notes_of_cause(diff, cause)
    return {"place": place, "heat": _heat(cause.error), "notes": notes} | given(source=source_data(cause))


def _depths(run: Run, drawing: Drawing) -> list[Json]:
    blamed = {node for cause in run.causes for node in cause.new[-1:]}
    return [
        {"name": escape(reached.node.name or reached.node.op), "heat": _heat(reached.error)}
        | given(layer=escape(reached.layer), box=drawing.place_of.get(reached.node), isCause=reached.node in blamed)
        for reached in run.by_depth
    ]
