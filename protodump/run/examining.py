"""One trial in depth: with every inner value, so that outputs which hide are seen through and causes are found."""

from dataclasses import replace

from protodump.compare.changes.language_results import LanguageRun
from protodump.compare.changes.run_results import CANNOT_RUN, ComparedOutput, Error, Run, RunVerdict
from protodump.compare.diff import Diff
from protodump.compare.policy.rules import RUN_TOLERANCE
from protodump.model.categories import Category
from protodump.model.types import ValueType
from protodump.run.causes import Causes
from protodump.run.coverage import errors_by_node, hidden_nodes, tried_edits
from protodump.run.depths import errors_by_depth
from protodump.run.feeding.inputs import TrialInputs
from protodump.run.feeding.ports import value_name
from protodump.run.hints import folded_values, hints_of
from protodump.run.judges import hides, joined_parts, stand_ins
from protodump.run.layouts import Layouts
from protodump.run.likeness import Shelves
from protodump.run.measuring import error_of, has_numbers
from protodump.run.output_pairing import OutputPair, outputs_by_name
from protodump.run.quantizing_cost import cost_of_quantizing
from protodump.run.runtimes.failures import Rejected, RunFailed
from protodump.run.runtimes.runtime import Runtime
from protodump.run.search import Search, SearchResult
from protodump.run.side_run import SideRun
from protodump.run.tolerance import RunTolerance
from protodump.run.value_pairing import ValuePair, ValuePairer
from protodump.run.values import value_of

# What one step may err by, from float32's rounding alone.
_ROUNDING = 2e-6
# With more changed weights than this, errors are everywhere.
_FEW_WEIGHTS = 8
# A part of an output is drowned if its own error is this many times that of the whole.
_DROWNED = 10


class SaysNothing(RunFailed):
    """The old model's outputs are empty, or no numbers."""


class Examination:
    def __init__(
        self, diff: Diff, old: SideRun, new: SideRun, pairs: list[OutputPair], tolerance: RunTolerance
    ) -> None:
        self._diff, self._old, self._new, self._tolerance = diff, old, new, tolerance
        olds, news = outputs_by_name(old), outputs_by_name(new)
        kept = [pair for pair in pairs if pair.old in olds and pair.new in news]
        self._vertices = [(olds[pair.old], news[pair.new]) for pair in kept]
        self._names = {value_name(after): value_name(before) for before, after in self._vertices}
        for side, folded in zip((old, new), folded_values(diff.pairing), strict=True):
            side.pass_over(folded)
        shelves, self._hints = Shelves(old.values), hints_of(diff.pairing)
        new.turn(Layouts(old.values, shelves, {value_name(news[pair.new]): pair.order for pair in kept}))
        self._pairer = ValuePairer(old, new, shelves, self._hints, self._names)
        self._blind: list[str] = []  # outputs that hide, and that nothing can stand in for

    def result(self) -> Run:
        sides, tolerance = (self._old, self._new), self._tolerance
        pairs = self._pairer.pairs(self._new.values, set(), {})
        outputs, judges = self._judged_outputs(pairs)
        differ = any(output.judged_error.size > tolerance.outputs for output in outputs)
        if not differ:
            self._require_numbers(outputs)
        found = self._search(judges) if differ else SearchResult([], pairs, self._new.values, {})
        telling = [name for name in judges if name not in self._blind]
        errors = errors_by_node(sides, found.pairs, telling, tolerance.step if differ else tolerance.outputs)
        causes = Causes(self._diff, *sides, found, self._hints, tolerance.allows_quantizing).worst_first(
            errors, pairs, tolerance.step
        )
        hidden = hidden_nodes(self._old, self._new, self._names, telling)
        tried = tried_edits(self._diff, sides, pairs, errors, causes, hidden, tolerance.outputs)
        costs = {cause: cost_of_quantizing(cause, *sides) for cause in causes} if tolerance.allows_quantizing else {}
        in_order = sorted(costs, key=lambda cause: cause.new[-1].index if cause.new else 0)
        layers = list(filter(None, map(costs.get, in_order)))
        causes = [cause for cause in causes if not costs.get(cause)]
        is_rounding = differ and not (causes or found.reason) and tolerance.outputs >= RUN_TOLERANCE
        return Run(
            RunVerdict.DIFFER if differ and not is_rounding else RunVerdict.AGREE,
            outputs=outputs,
            causes=causes,
            by_depth=errors_by_depth(self._new, pairs),
            tried=tried,
            reason=found.reason,
            is_amplified_rounding=is_rounding,
            language=LanguageRun(layers=layers, is_quantized=True) if layers else None,
        )

    def _judged_outputs(self, pairs: dict[str, ValuePair]) -> tuple[list[ComparedOutput], list[str]]:
        """And the new values that ought to agree."""
        old, new, most = self._old, self._new, self._tolerance.outputs
        outputs, judges = [], []
        for vertices in self._vertices:
            old_name, name = map(value_name, vertices)
            before, after = old.values[old_name], new.values[name]
            error = error_of(before, after, is_output=True)
            is_hiding = hides(old, new, (old_name, name), error)
            others = stand_ins(old, new, name, pairs) if is_hiding else []
            if not is_hiding and error.size <= most:
                parts = joined_parts(old, new, name, pairs)
                if any(pairs[part].error.size > max(most, _DROWNED * error.size) for part in parts):
                    others = parts
            if is_hiding and not others:
                self._blind.append(name)
            stand_in = max((pairs[other].error for other in others), key=_size, default=None)
            is_joined = bool(others) and not is_hiding
            outputs.append(ComparedOutput(*vertices, (before.type, after.type), error, stand_in, is_joined))
            judges += others or [name]
        return outputs, judges

    def _require_numbers(self, outputs: list[ComparedOutput]) -> None:
        """Nothing, or NaN, on both sides is no agreement."""
        values = [self._old.values[value_name(output.old)] for output in outputs]
        if not any(value.count or output.stand_in for value, output in zip(values, outputs, strict=True)):
            raise SaysNothing("every output is empty on these inputs; give others with --dim or --inputs FILE.npz")
        for value, output in zip(values, outputs, strict=True):
            if not has_numbers(value):
                advice = "give real ones with --inputs FILE.npz"
                raise SaysNothing(f"{output.old.name} is all NaN or infinite on these inputs; {advice}")

    def _search(self, judges: list[str]) -> SearchResult:
        step, is_narrow = self._tolerance.step, bool(self._tolerance.arithmetic)
        changed_weights = sum(change.category == Category.WEIGHTS for change in self._diff.changes)
        is_careful = changed_weights <= _FEW_WEIGHTS and not is_narrow and not (self._old.scales or self._new.scales)
        found = Search(self._old, self._new, self._pairer, judges, step).run(is_careful)
        if is_narrow:
            return self._without_rounded_inputs(found)
        # Two runtimes round too differently for a finer search to mean anything.
        is_one_runtime = type(self._old.runtime) is type(self._new.runtime)
        if found.astray or found.reason or not is_one_runtime or not _ROUNDING < step <= RUN_TOLERANCE:
            return found
        # Several errors, each within the tolerance, may add up.
        return Search(self._old, self._new, self._pairer, judges, _ROUNDING).run(is_careful=False)

    def _without_rounded_inputs(self, found: SearchResult) -> SearchResult:
        """A softmax or a subtraction amplifies the rounding of what it is fed. Fed the same, the old one does too."""
        old, fed = self._old, {}
        for name, partner in found.cuts.items():
            if name in found.pairs and found.pairs[name].error.mismatch is None:
                rounded = old.values[partner].in_place_of(found.values[name]).whole()
                for twin in found.pairs[name].twins:
                    if twin in old.maker and old.runtime.can_feed(twin):
                        fed[twin] = value_of(rounded).in_place_of(old.values[twin])
        wanted = {name: found.pairs[name].old for name in found.astray}
        try:
            again = old.run_part(wanted.values(), fed) if wanted and fed else {}
        except Rejected:
            return found
        explained = {
            name
            for name, partner in wanted.items()
            if partner in again and error_of(again[partner], found.values[name]).size <= self._tolerance.step
        }
        return found._replace(astray=[name for name in found.astray if name not in explained])


def examine_rejection(diff: Diff, old: SideRun, runtime: Runtime, inputs: TrialInputs, reason: str, step: float) -> Run:
    """Of a trial that the old model takes and the new one does not."""
    failing, values = runtime.trace_to_failure(inputs.new)
    new = SideRun(runtime, inputs.new, values, None)
    shelves, hints = Shelves(old.values), hints_of(diff.pairing)
    new.turn(Layouts(old.values, shelves, {}))
    pairs = ValuePairer(old, new, shelves, hints, {}).pairs(new.values, set(), {})
    causes = Causes(diff, old, new, SearchResult([], pairs, new.values, {}), hints)
    news = outputs_by_name(new)
    outputs = [
        ComparedOutput(vertex, news.get(vertex.name, vertex), (value.type, ValueType()), CANNOT_RUN)
        for vertex in old.analysis.main.outputs
        if (value := old.values.get(value_name(vertex)))
    ]
    found = [replace(causes.of_failure(failing, step), rejection=reason)] if failing else []
    return Run(RunVerdict.DIFFER, outputs=outputs, causes=found)


def _size(error: Error) -> float:
    return error.size
