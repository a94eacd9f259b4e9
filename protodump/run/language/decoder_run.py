"""The run of two language models that take tensors: the usual trials, and then a text."""

from dataclasses import replace

import numpy as np

from protodump.base import extras
from protodump.compare.changes.not_compared import Lost, NotCompared
from protodump.compare.changes.run_results import CANNOT_RUN, Error, Run, RunVerdict, Trial
from protodump.compare.diff import Diff
from protodump.model.categories import Category
from protodump.model.text import count_of
from protodump.model.types import ValueType
from protodump.run.feeding.thresholds import longest_affordable
from protodump.run.language.decoders import Decoder
from protodump.run.language.feeding_text import TextFeeding, far_beyond
from protodump.run.runtimes.failures import Rejected, RunFailed
from protodump.run.runtimes.runtime import LOGITS
from protodump.run.steps import run_trials

# One token's logits may lie this many times as far off as all those of a trial.
_ONE_TOKEN, _PAST_THE_FIRST = 10, 8


def run_decoders(diff: Diff, old: Decoder, new: Decoder, is_asked: bool) -> tuple[Run, list[NotCompared]]:
    """`is_asked` says that an option needs the text, which is otherwise left out where it cannot be fed."""
    sides = old, new
    run, not_compared = _trials(diff, sides)
    if run.verdict == RunVerdict.FAILED:
        return run, not_compared
    text = TextFeeding(old, new, diff.policy)
    try:
        if not (is_asked or old.tokenizer or new.tokenizer):
            if any(side.has_tokenizer_files for side in sides):
                run.notes.append(f"No text was fed, since tokenizing {extras.TRANSFORMERS.advice}.")
            return run, not_compared
        text.predict(text.tokenize(), first=old, takes_turns=False)
        if run.verdict == RunVerdict.AGREE:
            run = _judged_by_text(diff, sides, run, text)
    except RunFailed as error:
        if isinstance(error, Rejected) and text.running is new and run.verdict == RunVerdict.AGREE:
            run = _differing(run, text.sequences[0].ids, CANNOT_RUN, str(error))
        elif is_asked:
            not_compared.append(Lost(text.running.word, "the text", str(error), Category.OUTPUTS))
        else:
            text.notes.append(f"The text could not be fed to the {text.running.word} model: {error}.")
    if run.language:
        text.result.layers, text.result.is_quantized = run.language.layers, True
    run.language, run.notes = text.result, run.notes + text.notes
    if text.result.differences:
        run.verdict = RunVerdict.DIFFER
    return run, not_compared


def _trials(diff: Diff, sides: tuple[Decoder, Decoder]) -> tuple[Run, list[NotCompared]]:
    return run_trials(diff, lambda side: sides[side].runtime, allows_quantizing=True)


def _judged_by_text(diff: Diff, sides: tuple[Decoder, Decoder], run: Run, text: TextFeeding) -> Run:
    seen = max([run.tolerance, *(trial.error.size for trial in run.trials if not trial.has_large_values)])
    ids = _suspect_ids(text, _ONE_TOKEN * seen)
    if ids:
        # The trials' own search says whether that is more than rounding, and where it comes from.
        traced = ids[-longest_affordable(diff) :]
        sample = sides[0].feed(traced).values | sides[1].feed(traced).values
        found, _ = _trials(replace(diff, policy=replace(diff.policy, inputs=(sample,))), sides)
        if found.verdict == RunVerdict.DIFFER:
            trials = _with_trial(run.trials, traced, found.worst.error, found.trials[0].reason)
            return replace(found, trials=trials, inputs={}, given=[])
        if (traced != ids or found.verdict == RunVerdict.FAILED) and not text.worst_error <= far_beyond(seen):
            return _differing(run, ids, text.error)
    asked = diff.policy.run_tolerance
    return _differing(run, text.sequences[0].ids, text.error) if asked is not None and text.error.size > asked else run


def _suspect_ids(text: TextFeeding, most: float) -> list[int]:
    """The text up to a little past the first token on which the logits lie further apart."""
    for sequence, found in text.compared:
        if len(places := np.flatnonzero(~(found.errors <= most))):
            return sequence.ids[: sequence.kept[places[0]] + _PAST_THE_FIRST]
    return []


def _differing(run: Run, ids: list[int], error: Error, reason: str = "") -> Run:
    """With no cause to name."""
    outputs = [output._replace(error=error, differs=True) for output in run.outputs if output.new.name == LOGITS]
    trials = _with_trial(run.trials, ids, error, reason)
    return replace(run, verdict=RunVerdict.DIFFER, outputs=outputs, trials=trials, is_amplified_rounding=False)


def _with_trial(trials: list[Trial], ids: list[int], error: Error, reason: str) -> list[Trial]:
    words, inputs = f"{count_of(len(ids), 'token')} of the text", {"input_ids": ValueType("int64", (1, len(ids)))}
    shown = Trial(words, inputs, RunVerdict.DIFFER, error, reason, has_large_values=False, is_shown=True)
    return [*(trial._replace(is_shown=False) for trial in trials), shown]
