"""The run of two language models, of which at least one is a GGUF file: text, predictions, and then each node."""

import numpy as np

from protodump.analysis.analysis import Analysis
from protodump.base.progress import progress
from protodump.compare.changes.not_compared import Lost, NotCompared
from protodump.compare.changes.run_results import CANNOT_RUN, Cause, ComparedOutput, Error, Run, RunVerdict, Trial
from protodump.compare.diff import Diff
from protodump.model.categories import Category
from protodump.model.graph import Graph, Model, Value
from protodump.model.text import count_of
from protodump.model.types import ValueType
from protodump.run.language.blaming import Blame
from protodump.run.language.feeding_text import TextFeeding, far_beyond
from protodump.run.language.sequences import prime_at_most
from protodump.run.language.uncleared import uncleared_changes
from protodump.run.roundings import ROUNDING_MARGIN, narrowest_of
from protodump.run.runtimes.failures import Rejected, RunFailed
from protodump.run.runtimes.gguf import GgufRuntime
from protodump.run.runtimes.language_runtime import LanguageRuntime

_TRACED = 37  # tokens
_FLOAT32 = 1e-4  # what a whole model makes of its rounding
# Errors that grow this much along a sequence suggest a window or a rope scaling.
_GROWTH, _FEW = 4, 32
_STANDS_OUT = 10  # times the median


class GgufRun:
    def __init__(self, diff: Diff, old: LanguageRuntime, new: LanguageRuntime) -> None:
        self._diff, self._old, self._new = diff, old, new
        self._leader, follower = (old, new) if isinstance(new, GgufRuntime) else (new, old)
        assert isinstance(follower, GgufRuntime)
        self._follower, self._text = follower, TextFeeding(old, new, diff.policy)
        self._not_compared: list[NotCompared] = []

    def carry_out(self) -> tuple[Run, list[NotCompared]]:
        try:
            run = self._run()
        except RunFailed as error:
            run = self._failed(error)
        run.language, run.notes = self._text.result, self._text.notes
        given = {"--inputs": self._diff.policy.inputs, "--dim": self._diff.policy.dims}
        run.warnings = [f"{flag} does nothing for a GGUF file, which is fed text" for flag in given if given[flag]]
        if run.language.differences and run.verdict == RunVerdict.AGREE:
            run.verdict = RunVerdict.DIFFER
        return run, self._not_compared

    def _failed(self, error: RunFailed) -> Run:
        side, reason = self._text.running, str(error)
        if isinstance(error, Rejected):
            reason = f"{side.refusal} ({reason})"
            if side is self._new:
                cause = Cause(
                    CANNOT_RUN, (ValueType(), ValueType()), [], [], short_layer="the new model", rejection=reason
                )
                return Run(RunVerdict.DIFFER, outputs=[self._output(CANNOT_RUN, differs=True)], causes=[cause])
        self._not_compared.append(Lost(side.word, "outputs", reason, Category.OUTPUTS))
        return Run(RunVerdict.FAILED, reason=reason)

    def _run(self) -> Run:
        text, asked = self._text, self._diff.policy.run_tolerance
        # The leader comes second, and so is still loaded when it is traced.
        text.predict(text.tokenize(), first=self._follower, takes_turns=True)
        error = text.error
        roundings = [*self._old.roundings.values(), *self._new.roundings.values()]
        text.result.is_quantized = any(rounding.is_quantized for rounding in roundings)
        run = Run(RunVerdict.AGREE)
        run.arithmetic = "" if text.result.is_quantized else narrowest_of({rounding.storage for rounding in roundings})
        explained = [_FLOAT32, *(ROUNDING_MARGIN * rounding.error for rounding in roundings)]
        run.tolerance = max(explained) if asked is None else asked
        blame = self._follow(run, error)
        # Where a router's choice is close, rounding sends a token to another expert.
        is_far = not (text.result.is_quantized or blame.has_router) and text.worst_error > far_beyond(run.tolerance)
        differs = bool(run.causes or error.mismatch or is_far) if asked is None else error.size > asked
        run.verdict = RunVerdict.DIFFER if differs else RunVerdict.AGREE
        run.outputs = [self._output(error, differs)]
        run.is_amplified_rounding = asked is None and not differs and error.size > run.tolerance
        inputs = {"input_ids": ValueType("int64", (1, text.result.longest))}
        run.trials = [Trial(count_of(text.result.longest, "token"), inputs, run.verdict, error, "", False, True)]
        self._note_unreached_windows()
        if asked is None and not differs:
            self._not_compared += uncleared_changes(self._diff, text.result.is_quantized)
        return run

    def _follow(self, run: Run, error: Error) -> Blame:
        progress.begin("Following each layer")
        text = self._text
        text.running = self._leader
        trace = self._leader.trace(ids := self._telling_ids())
        self._leader.release()
        text.running = self._follower
        blame = Blame(self._diff, self._leader, trace, self._follower, ids)
        text.result.layers = blame.layers()
        cause = blame.cause(error)
        if cause and (blame.is_certain or text.result.is_quantized or error.size > run.tolerance):
            run.causes = [cause]
        elif self._may_differ_at_length(run.tolerance):
            progress.begin("Following attention on a long sequence")
            ids = text.compared[0].sequence.ids
            if found := blame.long_cause(ids[: prime_at_most(len(ids))], error):
                run.causes, run.boundary = [found[0]], found[1]
        return blame

    def _telling_ids(self) -> list[int]:
        """Those before the token that the models differ on most, since a fault may touch only a few tokens."""
        sequence, found = max(self._text.compared, key=lambda compared: np.nan_to_num(compared.found.errors).max())
        opening, count = self._text.opening, prime_at_most(min(_TRACED, self._text.result.longest))
        end = sequence.kept[int(np.nan_to_num(found.errors).argmax())] + 1
        start = max(len(opening), end - count + len(opening))
        ids = opening + sequence.ids[start:] + self._text.compared[0].sequence.ids
        return ids[:count]

    def _may_differ_at_length(self, tolerance: float) -> bool:
        sequence, found = self._text.compared[0]
        if len(sequence.ids) <= _TRACED:
            return False
        early, late = np.median(found.errors[:_FEW]), np.median(found.errors[-_FEW:])
        has_grown = late > max(_GROWTH * early, _FLOAT32)
        stands_out = found.errors.max() > max(_STANDS_OUT * np.median(found.errors), tolerance)
        has_positions = "position_embd.weight" in self._follower.roundings
        return bool(has_grown or stands_out or has_positions) or any(
            window < len(sequence.ids) for window in self._text.windows
        )

    def _note_unreached_windows(self) -> None:
        limit = min(filter(None, (self._old.context, self._new.context)), default=np.inf)
        for window in sorted(self._text.windows):
            if self._text.result.longest <= window < limit:
                what = f"sequences of over {window:,} tokens"
                if self._old.windows == self._new.windows:
                    self._text.notes.append(f"Both models switch behaviour on {what}, which were not tried.")
                else:
                    reason = "only one of the models acts otherwise on them, and they are too long to try"
                    self._not_compared.append(NotCompared("new", what, reason, Category.OUTPUTS))

    def _output(self, error: Error, differs: bool) -> ComparedOutput:
        graph = Graph(inputs=[Value("logits")], outputs=[Value("logits")])
        old, new = (Analysis(Model("", side.model.dialect, graph)).main.outputs[0] for side in (self._old, self._new))
        count = len(self._text.all.kl) if self._text.compared else 0
        before, after = (ValueType("float32", (count, size)) for size in self._text.vocabulary_sizes)
        return ComparedOutput(old, new, (before, after), error, differs=differs)
