"""The trials of two models that take tensors, step by step. docs/running.md gives the method."""

from collections.abc import Callable

from protodump.compare.changes.not_compared import Lost, NotCompared
from protodump.compare.changes.run_results import CANNOT_RUN, Run, RunVerdict, Trial
from protodump.compare.diff import Diff
from protodump.compare.policy.rules import RUN_TOLERANCE
from protodump.model.categories import Category
from protodump.model.text import first_few
from protodump.run.examining import Examination, SaysNothing, examine_rejection
from protodump.run.feeding.inputs import Inputs, TrialInputs
from protodump.run.feeding.ports import value_name
from protodump.run.output_pairing import PairedOutputs, pair_outputs
from protodump.run.runtimes.failures import RunFailed
from protodump.run.runtimes.outcomes import Refusal
from protodump.run.runtimes.runtime import Runtime
from protodump.run.side_run import SideRun
from protodump.run.tolerance import RunTolerance, is_calibrated, tolerance_of
from protodump.run.trying import Attempt, Trier, magnitude

# Rounding that a model amplifies in one trial explains this many times as much in another.
_AS_AMPLIFIED = 3
_MOST_NAMED = 3


def run_trials(
    diff: Diff, start: Callable[[int], Runtime], allows_quantizing: bool = False
) -> tuple[Run, list[NotCompared]]:
    """`start` gives the old model's runtime for 0, and the new one's for 1."""
    runtimes = []
    for side, word in enumerate(("old", "new")):
        try:
            runtimes.append(start(side))
        except RunFailed as error:
            return Run(RunVerdict.FAILED, reason=str(error)), [Lost(word, "outputs", str(error), Category.OUTPUTS)]
    steps = _Steps(diff, runtimes[0], runtimes[1], allows_quantizing)
    return steps.carry_out(), steps.not_compared


class _Steps:
    def __init__(self, diff: Diff, old: Runtime, new: Runtime, allows_quantizing: bool) -> None:
        self._diff, self._old, self._new, self._allows_quantizing = diff, old, new, allows_quantizing
        asked = diff.policy.run_tolerance
        self._tolerance = RunTolerance(RUN_TOLERANCE if asked is None else asked, RUN_TOLERANCE)
        self._outputs = PairedOutputs([], [], [])
        self._attempts: list[Attempt] = []
        self._shown: TrialInputs | None = None  # the trial that the report is about
        self._blamed = "new"  # if the run fails
        self.not_compared: list[NotCompared] = []

    def carry_out(self) -> Run:
        inputs = None
        try:
            inputs = Inputs(self._diff, self._old, self._new)
            run = self._run(inputs)
        except RunFailed as error:
            run = Run(RunVerdict.FAILED, reason=str(error))
            side = "old" if isinstance(error, SaysNothing) else self._blamed
            self.not_compared.append(Lost(side, "outputs", run.reason, Category.OUTPUTS))
        self.not_compared += self._outputs.not_compared
        if shown := self._shown:
            run.inputs, run.flags, run.given, run.path = shown.types, shown.flags, shown.given, shown.path
        run.trials = [_trial_of(attempt, attempt.inputs is shown) for attempt in self._attempts]
        run.tolerance, run.arithmetic = self._tolerance.outputs, self._tolerance.arithmetic
        if run.verdict == RunVerdict.DIFFER:
            run.outputs = [output._replace(differs=output.judged_error.size > run.tolerance) for output in run.outputs]
        run.left_out, run.notes = self._outputs.left_out, self._old.notes + self._new.notes
        if inputs:
            run.notes, run.warnings = run.notes + inputs.notes, inputs.warnings
        return run

    def _run(self, inputs: Inputs) -> Run:
        if inputs.only_new and self._old.is_code:
            names = first_few(inputs.only_new, _MOST_NAMED)
            raise RunFailed(f"the new model needs {names}, which the module is not given; add that to its samples")
        choices, *other_samples = inputs.first_trials()
        self._shown = choices[0]
        first, old, new = self._traced(choices, inputs)
        self._shown = first
        if isinstance(new, Refusal):
            # Inputs that only the new model has may have been made badly, which would prove nothing.
            if inputs.only_new or (self._new.is_code and not first.given):
                reason = f"inputs that the old one takes ({new.reason}); {inputs.advice}"
                raise RunFailed(f"the new model rejects {reason}")
            self._attempts = [Attempt(first, CANNOT_RUN, True, new.reason)]
            return self._examined(first, old, new)

        self._tolerance = tolerance_of(self._diff.policy.run_tolerance, old, new, self._allows_quantizing)
        self._outputs = pair_outputs(old, new, inputs.are_turned)
        if not self._outputs.pairs:
            raise RunFailed("the models have no output that can be compared")
        run = self._examined(first, old, new)
        self._attempts = [Attempt(first, run.worst.judged_error, run.verdict == RunVerdict.DIFFER)]

        usual = {output.old.name: magnitude(old.values[value_name(output.old)]) for output in run.outputs}
        trier = Trier(self._old, self._new, self._outputs.pairs, self._tolerance, usual)
        takes_large_values = not (is_calibrated(old) or is_calibrated(new))
        self._attempts += trier.attempts(other_samples + inputs.further_trials(first, takes_large_values))
        for sample, reason in trier.refused:
            reason = f"the old model rejects it ({reason})"
            self.not_compared.append(Lost("old", sample.path or sample.plan.words, reason, Category.OUTPUTS))
        if run.verdict == RunVerdict.AGREE:
            run = self._with_suspects(run, self._attempts[1:], inputs)
        if run.verdict == RunVerdict.AGREE and _has_untried(run) and takes_large_values:
            extremes = trier.attempts(inputs.extreme_trials(first))
            self._attempts += extremes
            run = self._with_suspects(run, extremes, inputs)
        if run.verdict == RunVerdict.AGREE:
            run = self._with_untried_edits(run, inputs)
        if run.verdict == RunVerdict.DIFFER:
            run.boundary = trier.boundary(inputs, first, self._attempts)
        return run

    def _traced(self, choices: list[TrialInputs], inputs: Inputs) -> tuple[TrialInputs, SideRun, SideRun | Refusal]:
        self._blamed = "old"
        before = self._old.trace([choice.old for choice in choices])
        if isinstance(before, Refusal):
            raise RunFailed(f"the old model rejects its inputs ({before.reason}); {inputs.advice}")
        taken, self._blamed = choices[before.choice], "new"
        old = SideRun(self._old, taken.old, before.values, taken.left_padding)
        after = self._new.trace([taken.new])
        if isinstance(after, Refusal):
            return taken, old, after
        return taken, old, SideRun(self._new, taken.new, after.values, taken.left_padding)

    def _examined(self, trial: TrialInputs, old: SideRun, new: SideRun | Refusal) -> Run:
        tolerance = self._tolerance if trial.plan.factor == 1 else self._tolerance.for_large_values()
        if isinstance(new, Refusal):
            return examine_rejection(self._diff, old, self._new, trial, new.reason, tolerance.step)
        return Examination(self._diff, old, new, self._outputs.pairs, tolerance).result()

    def _looked_into(self, attempt: Attempt, inputs: Inputs) -> Run | None:
        """This has the last word on whether the trial differs."""
        try:
            found = self._examined(*self._traced([attempt.inputs], inputs))
        except SaysNothing:
            attempt.differs = False
            return None
        attempt.differs = found.verdict == RunVerdict.DIFFER
        if attempt.differs:
            attempt.error, self._shown = found.worst.judged_error, attempt.inputs
        return found

    def _with_suspects(self, run: Run, attempts: list[Attempt], inputs: Inputs) -> Run:
        """The plainest trial that really differs or, if none does, the run as it is."""
        explained = _AS_AMPLIFIED * run.worst.error.size if run.is_amplified_rounding else 0.0
        for attempt in sorted(attempts, key=_plainest):
            if attempt.differs and attempt.error.size <= explained:
                attempt.differs = False
            elif attempt.differs and (found := self._looked_into(attempt, inputs)):
                if attempt.differs:
                    return found
                if found.is_amplified_rounding and not attempt.has_large_values:
                    explained = max(explained, _AS_AMPLIFIED * attempt.error.size)
        return run

    def _with_untried_edits(self, run: Run, inputs: Inputs) -> Run:
        """Another trial may take the branch, or reach the bound, that the first did not."""
        for attempt in self._attempts[1:]:
            if _has_untried(run) and (found := self._looked_into(attempt, inputs)):
                if attempt.differs:
                    return found
                reached = {each.edit: each for each in found.tried if each.error is not None}
                run.tried = [reached.get(each.edit, each) if each.error is None else each for each in run.tried]
        return run


def _has_untried(run: Run) -> bool:
    return any(tried.error is None for tried in run.tried)


def _plainest(attempt: Attempt) -> tuple[bool, bool, bool, bool, int]:
    """A sample is best known to its user, and values tell more than a failure does, unless they are very few."""
    trial = attempt.inputs
    return not trial.given, bool(attempt.reason), attempt.has_large_values, trial.plan.is_least, trial.value_count


def _trial_of(attempt: Attempt, is_shown: bool) -> Trial:
    verdict = RunVerdict.DIFFER if attempt.differs else RunVerdict.AGREE
    inputs = attempt.inputs
    return Trial(
        inputs.plan.words, inputs.types, verdict, attempt.error, attempt.reason, attempt.has_large_values, is_shown
    )
