"""The run of two language models that take tensors: the usual trials, and then a text."""

from dataclasses import replace

import numpy as np

from protodump.base import extras
from protodump.compare.changes.not_compared import Lost, NotCompared
from protodump.compare.changes.run_results import Run, RunVerdict
from protodump.compare.diff import Diff
from protodump.model.categories import Category
from protodump.run.language.decoders import Decoder
from protodump.run.language.feeding_text import TextFeeding
from protodump.run.runtimes.failures import Rejected, RunFailed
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
        suspect = _suspect_ids(text, run)
    except RunFailed as error:
        suspect = text.sequences[0].ids if isinstance(error, Rejected) and text.running is new else None
        if is_asked:
            not_compared.append(Lost(text.running.word, "the text", str(error), Category.OUTPUTS))
        else:
            text.notes.append(f"The text could not be fed to the {text.running.word} model: {error}.")
    if suspect and run.verdict == RunVerdict.AGREE:
        run = _with_sample(diff, sides, run, suspect)
    if run.language:
        text.result.layers, text.result.is_quantized = run.language.layers, True
    run.language, run.notes = text.result, run.notes + text.notes
    if text.result.differences:
        run.verdict = RunVerdict.DIFFER
    return run, not_compared


def _trials(diff: Diff, sides: tuple[Decoder, Decoder]) -> tuple[Run, list[NotCompared]]:
    return run_trials(diff, lambda side: sides[side].runtime, allows_quantizing=True)


def _suspect_ids(text: TextFeeding, run: Run) -> list[int] | None:
    """The text up to a little past the first token on which the logits lie too far apart."""
    seen = [trial.error.size for trial in run.trials if not trial.has_large_values]
    most = _ONE_TOKEN * max([run.tolerance, *seen])
    for sequence, found in text.compared:
        if len(places := np.flatnonzero(~(found.errors <= most))):
            return sequence.ids[: sequence.kept[places[0]] + _PAST_THE_FIRST]
    return None


def _with_sample(diff: Diff, sides: tuple[Decoder, Decoder], run: Run, ids: list[int]) -> Run:
    """The trials' own search says whether that is more than rounding, and where it comes from."""
    sample = sides[0].feed(ids).values | sides[1].feed(ids).values
    found, _ = _trials(replace(diff, policy=replace(diff.policy, inputs=(sample,))), sides)
    if found.verdict != RunVerdict.DIFFER:
        return run
    trial = found.trials[0]._replace(words=f"{len(ids):,} tokens of the text")
    found.trials = [*(earlier._replace(is_shown=False) for earlier in run.trials), trial]
    found.inputs, found.given = {}, []
    return found
