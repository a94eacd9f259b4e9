"""What running both models showed: a sentence for the verdict, and the first lines of the report."""

from protodump.compare.changes.difference import Aspect
from protodump.compare.changes.run_results import Cause, ComparedOutput, Error, Mismatch, Run, RunVerdict, Trial, Tried
from protodump.compare.diff import Diff
from protodump.model import places
from protodump.model.text import and_more, count_of, first_few
from protodump.reports import causes
from protodump.reports.causes import amount
from protodump.reports.detail import Detail
from protodump.reports.language_lines import (
    difference_lines,
    fed_note,
    predictions_sentence,
    ranking_lines,
    tokens_sentence,
)
from protodump.reports.lines import Line, Span, cells, shortened, wrap
from protodump.reports.values import listed
from protodump.reports.weights import bar, is_expected

_DETAILED, _MOST_DETAILS, _MOST_NAMED = 4, 3, 4
_STANDS_OUT = 4  # times the median
_FIGURE = 8


def sentence(run: Run) -> str:
    """Outputs differ by 1.3%, from one cause."""
    if run.verdict == RunVerdict.FAILED:
        return "The run failed."
    if run.language is None:
        return _of_outputs(run)
    predictions = run.language.predictions
    said = [tokens_sentence(run.language), predictions_sentence(predictions) if predictions else "", _of_outputs(run)]
    return " ".join(filter(None, said))


def _of_outputs(run: Run) -> str:
    output, worst = run.worst, run.worst.judged_error
    if not any(own.differs for own in run.outputs):
        return _agreement(run)
    if worst.mismatch == Mismatch.REJECTED:
        if run.language and not run.inputs and not run.trials:
            return "The new model cannot run."
        return f"The new model cannot run{_with_what(run) or ' on inputs that the old one takes'}."
    if run.causes and run.causes[0].explained is not None:
        if worst.size <= run.causes[0].explained:
            return f"Outputs differ only {_extent(worst)} on this text, but one layer errs by more than its rounding."
        return f"Outputs differ {_extent(worst)}, which rounding does not explain."
    count = {0: "", 1: ", from one cause"}.get(len(run.causes), f", from {len(run.causes):,} causes")
    if output.is_joined:
        what = "Parts of the outputs"
    elif output.stand_in:
        what = "The values before the outputs"
    else:
        what = "Outputs"
    return f"{what} differ {_extent(worst)}{_with_what(run)}{count}."


def _agreement(run: Run) -> str:
    errors = [trial.error for trial in run.trials if not trial.has_large_values]
    worst = max(errors, key=lambda error: error.size)
    if run.language and run.language.is_quantized and not run.causes:
        return f"Outputs differ {_extent(worst)}, which rounding explains."
    if worst.size > run.tolerance:
        return f"Outputs agree but for rounding, which the model amplifies until they differ {_extent(worst)}."
    explained = f", which {run.arithmetic} explains" if run.arithmetic and worst.size else ""
    return f"Outputs agree {'to ' + amount(worst.size) if worst.size else 'exactly'}{explained}."


def _with_what(run: Run) -> str:
    """Nothing for the first trial."""
    return next((f" with {trial.words}" for trial in run.trials[1:] if trial.is_shown), "")


def _extent(error: Error) -> str:
    if error.mismatch:
        return "in shape" if error.mismatch == Mismatch.SHAPE else "by NaN or infinity"
    return f"in {error.unequal:,} of {count_of(error.total, 'value')}" if error.unequal else f"by {amount(error.size)}"


def output_text(output: ComparedOutput) -> str:
    """logits by 1.3%, at most 0.03"""
    error, name = output.error, output.new.name
    if output.stand_in:
        return f"{name} {_extent(output.stand_in)} {'in one part' if output.is_joined else 'before it is squashed'}"
    if error.mismatch == Mismatch.SHAPE and output.types[0] != output.types[1]:
        return f"{name} in shape, {output.types[0]} → {output.types[1]}"
    return f"{name} {_extent(error)}" + ("" if error.mismatch or error.unequal else f", at most {error.max_abs:.2g}")


def run_lines(diff: Diff, mark: list[Span], width: int, detail: Detail) -> list[Line]:
    run, full = diff.run, detail.is_full
    assert run is not None
    lines = difference_lines(run.language, mark, width) if run.language else []
    if len(run.causes) > _DETAILED and not full:
        lines += [[Span("Causes", "bold"), *mark, Span(", by the error that each layer adds itself")]]
        lines += _ranking(diff, run.causes, width, detail.rows)
    elif run.causes:
        lines += [[Span("Cause" if len(run.causes) == 1 else "Causes", "bold"), *mark]]
        lines += [line for each in run.causes for line in _detailed(diff, each, width, full)]
    elif run.language and run.language.is_quantized and run.language.layers:
        lines += ranking_lines(run.language, width, detail)
    lines += [line for note in notes(diff, full) for line in wrap([Span(note, "dim")], width, "", "  ")]
    if full:
        for text in (*map(_trial, run.trials), *map(_tried, run.tried)):
            lines += wrap([Span(text, "dim")], width, "  ", "    ")
    return lines


def _detailed(diff: Diff, cause: Cause, width: int, full: bool) -> list[Line]:
    indent = " " * (_FIGURE + 4)
    title = [Span(causes.place(cause), "cyan")]
    if cause.old or cause.new:
        title += [Span(": "), *causes.title(cause)]
    lines = wrap(title, width, indent, indent + "  ")
    lines[0][0] = Span(f"  {causes.figure(cause.error):>{_FIGURE}}  ", "bold")
    return lines + _details(diff, cause, indent, width, full)


def _details(diff: Diff, cause: Cause, indent: str, width: int, full: bool) -> list[Line]:
    details = causes.details(diff, cause)
    if len(details) > _MOST_DETAILS and not full:
        details[_MOST_DETAILS - 1 :] = [[Span(and_more(len(details) - _MOST_DETAILS + 1, "change"), "dim")]]
    return [line for each in details for line in wrap(each, width, indent, indent + "  ")]


def _ranking(diff: Diff, found: list[Cause], width: int, rows: int) -> list[Line]:
    import statistics

    worst: dict[str, Cause] = {}
    for cause in found:
        worst.setdefault(causes.place(cause), cause)
    shown, rest = list(worst.values())[:rows], list(worst.values())[rows:]
    most = max((each.error.size for each in found if not each.error.mismatch), default=1.0)
    usual = statistics.median(each.error.size for each in found)
    names = [shortened(causes.place(each), max(20, width // 2)) for each in shown]
    lines: list[Line] = []
    for at, (cause, name) in enumerate(zip(shown, names, strict=True)):
        line = [Span(f"  {causes.figure(cause.error):>{_FIGURE}} "), bar(cause.error.size, most), Span(" ")]
        margin = sum(cells(each.text) for each in line)
        room = width - margin - max(map(cells, names)) - 2
        what = cause.source.code if cause.source else causes.new_ops(cause)
        what = shortened(what, room) if room > 2 * _FIGURE else ""
        lines.append([*line, Span(name, "bold"), Span(" " * (max(map(cells, names)) - cells(name) + 2) + what, "dim")])
        is_surprise = not at and not all(map(is_expected, cause.changes))
        is_miscalibrated = cause.quantizing and causes.calibration_fault(cause.quantizing)
        if is_surprise or (at < _MOST_DETAILS and (is_miscalibrated or cause.error.size > _STANDS_OUT * usual)):
            lines += _details(diff, cause, " " * margin, width, full=False)
    if rest:
        lines.append([Span(f"  {and_more(len(rest))}, each by at most {causes.figure(rest[0].error)}", "dim")])
    return lines


def notes(diff: Diff, full: bool) -> list[str]:
    run = diff.run
    assert run is not None
    found = [_where(run, full), _agreeing(run), _outputs(run, full), _hidden(run, full), *run.notes]
    if run.left_out:
        found.append(f"The export does not give the module's {_some(places.fold(run.left_out), full)}.")
    if run.verdict == RunVerdict.DIFFER and run.reason:
        found.append(f"The search ended early, so there may be more causes: {run.reason}.")
    is_converted = any(each.field is Aspect.DTYPE for cause in run.causes for each in cause.changes)
    is_converted |= any(cause.quantizing for cause in run.causes)
    if len(run.causes) > _DETAILED and is_converted and diff.policy.run_tolerance is None:
        found.append("If errors of this size are expected, as after quantizing, allow them with --run-tolerance.")
    found += [
        _fed(diff, run, full),
        _other_trials(run),
        fed_note(run.language, bool(run.inputs)) if run.language else "",
    ]
    return list(filter(None, found))


def _some(texts: list[str], full: bool) -> str:
    if full or len(texts) <= _MOST_NAMED:
        return listed(texts)
    return first_few(texts, _MOST_NAMED)


def _agreeing(run: Run) -> str:
    """The 7 other rewrites agree to 2e-7."""
    errors = [each.error for each in run.tried if each.edit.is_rewrite and each.error is not None]
    if not errors:
        return ""
    other = "other " if run.causes else ""
    how = f"to {amount(max(errors))}" if any(errors) else "exactly"
    when = " when fed the same values" if run.is_amplified_rounding else ""
    if len(errors) == 1:
        return f"The {other}rewrite agrees {how}{when}."
    return f"The {len(errors):,} {other}rewrites agree {how}{when}."


def _tried(tried: Tried) -> str:
    return f"{tried.place}: {'not tried' if tried.error is None else 'agrees to ' + amount(tried.error)}"


def _where(run: Run, full: bool) -> str:
    """They agree up to 128 tokens, and differ from 129."""
    if run.boundary:
        length, unit = run.boundary
        return f"They agree up to {count_of(length, unit)}, and differ from {length + 1:,}."
    agreeing, differing = (
        [trial.words for trial in run.trials if trial.verdict == verdict]
        for verdict in (RunVerdict.AGREE, RunVerdict.DIFFER)
    )
    if not (agreeing and differing):
        return ""
    return f"They agree with {_some(agreeing, full)}. They differ with {_some(differing, full)}."


def _other_trials(run: Run) -> str:
    others = [trial.words for trial in run.trials if not trial.is_shown]
    if not others or len({trial.verdict for trial in run.trials}) > 1:
        return ""
    return f"They also {run.trials[0].verdict} with {listed(others)}."


def _trial(trial: Trial) -> str:
    how = "cannot run" if trial.reason else f"{trial.verdict}, {causes.figure(trial.error)}"
    return f"{trial.words}: {how}"


def _outputs(run: Run, full: bool) -> str:
    """Of one output, the verdict has said all but its shapes."""
    differing = [each for each in run.outputs if each.differs]
    if run.verdict != RunVerdict.DIFFER or run.worst.error.mismatch == Mismatch.REJECTED:
        return ""
    if not differing or (len(run.outputs) == 1 and not differing[0].error.mismatch):
        return ""
    texts = [output_text(each) for each in sorted(differing, key=lambda each: -each.judged_error.size)]
    verb = "differ" if len(texts) > 1 else "differs"
    if len(texts) > _MOST_DETAILS and not full:
        texts[_MOST_DETAILS:] = [and_more(len(texts) - _MOST_DETAILS)]
    return f"{len(differing):,} of {count_of(len(run.outputs), 'output')} {verb}: {'; '.join(texts)}."


def _hidden(run: Run, full: bool) -> str:
    names = [each.new.name for each in run.outputs if each.stand_in and not each.is_joined]
    verb = "vary" if len(names) > 1 else "varies"
    return (
        f"Since {_some(names, full)} barely {verb} on these inputs, the last values that do vary were compared."
        if names
        else ""
    )


def _fed(diff: Diff, run: Run, full: bool) -> str:
    """Fed ids, mask: int64[2,11], made with seed 0."""
    if not run.inputs:
        return ""
    by_type: dict[str, list[str]] = {}
    for name, value_type in run.inputs.items():
        by_type.setdefault(str(run.flags[name]).lower() if name in run.flags else str(value_type), []).append(name)
    texts = [f"{_some(places.fold(names), full)} as {value_type}" for value_type, names in by_type.items()]
    if len(texts) > _MOST_NAMED and not full:
        texts[_MOST_NAMED:] = ["and more"]
    given = f"from {run.path}" if run.path else "as given"
    made = f"made with seed {diff.policy.seed}"
    if len(run.given) == len(run.inputs):
        origin = given
    elif run.given:
        origin = f"{_some(run.given, full)} {given}, the rest {made}"
    else:
        origin = made
    return f"Fed {'; '.join(texts)} ({origin})."
