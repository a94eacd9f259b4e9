"""Trials of which only the outputs are fetched, and the length from which those differ."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from protodump.compare.changes.run_results import CANNOT_RUN, Boundary, Error, Mismatch
from protodump.run.feeding import plans
from protodump.run.feeding.inputs import Inputs, TrialInputs
from protodump.run.measuring import error_of, has_numbers, without_padding
from protodump.run.output_pairing import OutputPair, turned
from protodump.run.runtimes.outcomes import Ran, Refusal
from protodump.run.runtimes.runtime import Runtime
from protodump.run.tolerance import RunTolerance
from protodump.run.values import RunValue

_FEW_VALUES, _LENGTHS_A_ROUND = 64, 5


@dataclass(eq=False)
class Attempt:
    """A trial, and what is known of it so far."""

    inputs: TrialInputs
    error: Error  # of the output that lies furthest off
    differs: bool
    reason: str = ""  # why the new model rejects it

    @property
    def has_large_values(self) -> bool:
        return self.inputs.plan.factor != 1


class Trier:
    def __init__(
        self, old: Runtime, new: Runtime, pairs: list[OutputPair], tolerance: RunTolerance, usual: Mapping[str, float]
    ) -> None:
        """`usual` has the size of each old output's values in the first trial."""
        self._old, self._new, self._pairs, self._tolerance, self._usual = old, new, pairs, tolerance, usual
        self.refused: list[tuple[TrialInputs, str]] = []  # samples that the old model rejects, and why

    def attempts(self, trials: list[list[TrialInputs]]) -> list[Attempt]:
        """Made inputs that the old model rejects, or a module does, are no trial."""
        if not trials:
            return []
        taken = []
        outcomes = self._old.outputs([[inputs.old for inputs in choices] for choices in trials])
        for choices, outcome in zip(trials, outcomes, strict=True):
            if isinstance(outcome, Ran):
                taken.append((choices[outcome.choice], outcome.values))
            elif choices[0].given:
                self.refused.append((choices[0], outcome.reason))
        found = []
        outcomes = self._new.outputs([[inputs.new] for inputs, _ in taken]) if taken else []
        for (inputs, old_values), outcome in zip(taken, outcomes, strict=True):
            if attempt := self._judged(inputs, old_values, outcome):
                found.append(attempt)
        return found

    def _judged(self, inputs: TrialInputs, old_values: dict[str, RunValue], new: Ran | Refusal) -> Attempt | None:
        if isinstance(new, Refusal):
            is_no_trial = self._new.is_code and not self._old.is_code and not inputs.given
            return None if is_no_trial else Attempt(inputs, CANNOT_RUN, True, new.reason)
        pairs = [pair for pair in self._pairs if pair.old in old_values]
        if not pairs or not all(has_numbers(old_values[pair.old]) for pair in pairs):
            return None
        errors = [self._error(pair, old_values[pair.old], new.values.get(pair.new), inputs) for pair in pairs]
        worst = max(errors, key=lambda error: error.size)
        if inputs.plan.factor == 1:
            return Attempt(inputs, worst, worst.size > self._tolerance.outputs)
        # No model is meant to stay finite whatever it is fed, and a narrow one least of all.
        may_overflow = self._tolerance.arithmetic or inputs.plan.factor > plans.LARGE
        if worst.mismatch == Mismatch.NON_FINITE and may_overflow:
            return None
        return Attempt(inputs, worst, worst.size > self._tolerance.for_large_values().outputs)

    def _error(self, pair: OutputPair, old: RunValue, new: RunValue | None, inputs: TrialInputs) -> Error:
        if new is None:
            return Error(math.inf, math.inf, math.inf, mismatch=Mismatch.SHAPE)
        old, new = (without_padding(value, inputs.left_padding) for value in (old, turned(new, pair.order)))
        error = error_of(old, new, is_output=True)
        own, usual = magnitude(old), self._usual.get(pair.old, 0)
        if old.is_float and old.count < _FEW_VALUES and own < usual and not error.mismatch:
            # A few values may all lie near zero by chance, and their relative error is then no guide.
            return error._replace(size=min(error.size, error.max_abs / usual))
        return error

    def boundary(self, inputs: Inputs, first: TrialInputs, attempts: list[Attempt]) -> Boundary | None:
        """Where only long inputs differ: the length from which they do."""
        differing = [attempt.inputs for attempt in attempts if attempt.differs]
        meanings = {trial.plan.length for trial in differing if not trial.given}
        if len(meanings) != 1 or (meaning := meanings.pop()) is None:
            return None
        high = min(trial.sizes[meaning] for trial in differing)
        low = max((attempt.inputs.sizes[meaning] for attempt in attempts if not attempt.differs), default=high)
        if low >= high:
            return None
        while high - low > 1:
            sizes = sorted({round(size) for size in np.linspace(low, high, _LENGTHS_A_ROUND + 2)} - {low, high})
            made = [inputs.varied(first, plans.at_length(meaning, size, is_alone=True)) for size in sizes]
            found = {each.inputs.sizes[meaning]: each.differs for each in self.attempts([[m] for m in made if m])}
            if len(found) < len(sizes):
                return None
            high = min((size for size, differs in found.items() if differs), default=high)
            low = max((size for size in found if size < high), default=low)
        return Boundary(low, plans.UNITS[meaning])


def magnitude(value: RunValue) -> float:
    return float(np.sqrt(np.mean(np.square(value.sample)))) if len(value.sample) else 0.0
