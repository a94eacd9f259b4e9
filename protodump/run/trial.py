"""The run, step by step. docs/running.md gives the method."""

from dataclasses import replace

from protodump.compare.changes.change import Change, Edit, Group
from protodump.compare.changes.difference import Aspect, Difference, Kind
from protodump.compare.changes.not_compared import Lost, NotCompared
from protodump.compare.changes.run_results import ComparedOutput, Error, Run, RunVerdict
from protodump.compare.diff import Diff
from protodump.compare.differences.findings import vertex_target
from protodump.compare.policy.rules import RUN_TOLERANCE
from protodump.model.categories import Category
from protodump.run import noise
from protodump.run.causes import Causes
from protodump.run.coverage import errors_by_node, hidden_nodes, tried_edits
from protodump.run.hints import hints_of
from protodump.run.inputs import Inputs
from protodump.run.judges import hides, joined_parts, stand_ins
from protodump.run.measuring import error_of, has_numbers
from protodump.run.ports import output_ports
from protodump.run.runtime import RunFailed, Runtime
from protodump.run.search import Search, SearchResult
from protodump.run.side_run import Rejected, SideRun
from protodump.run.value_pairing import ValuePair, ValuePairer

# What one step may err by, from float32's rounding alone.
_ROUNDING = 2e-6
# With more changed weights than this, errors are everywhere.
_FEW_WEIGHTS = 8
# A part of an output is drowned if its own error is this many times that of the whole.
_DROWNED = 10


def with_run(diff: Diff, runtime: Runtime) -> Diff:
    trial = _Trial(diff, runtime, flag=True)
    run = trial.carry_out()
    untried = {each.edit for each in run.tried if each.error is None}
    if run.verdict == RunVerdict.AGREE and untried and run.flags.keys() - set(run.given):
        # A flag may choose between two branches, of which each has edits.
        other = _Trial(diff, runtime, flag=False).carry_out()
        tried = {each.edit: each for each in other.tried if each.edit in untried}
        run = (
            other
            if other.verdict == RunVerdict.DIFFER
            else replace(run, tried=[tried.get(e.edit, e) for e in run.tried])
        )
    changes = []
    if run.verdict == RunVerdict.DIFFER:
        for output in run.outputs:
            if output.judged_error.size > diff.policy.run_tolerance:
                target, (before, after) = vertex_target(output.old, output.new), map(str, output.types)
                difference = Difference(Category.OUTPUTS, Kind.CHANGED, target, Aspect.VALUE, before, after)
                changes.append(Change.of(difference, fails=diff.policy.fails(difference)))
    groups = [Group(Category.OUTPUTS, [Edit([change]) for change in changes])] if changes else []
    return replace(
        diff,
        run=run,
        changes=changes + diff.changes,
        groups=groups + diff.groups,
        not_compared=trial.not_compared + diff.not_compared,
        warnings=diff.warnings + run.warnings,
    )


class _Trial:
    def __init__(self, diff: Diff, runtime: Runtime, flag: bool) -> None:
        self._diff, self._tolerance, seconds = diff, diff.policy.run_tolerance, diff.policy.run_timeout
        self._old = SideRun("old", diff.pairing.old, runtime, seconds)
        self._new = SideRun("new", diff.pairing.new, runtime, seconds)
        self._run, self._flag = Run(RunVerdict.FAILED), flag
        self._blind: list[str] = []  # outputs that hide, and that nothing can stand in for
        self.not_compared: list[NotCompared] = []

    def carry_out(self) -> Run:
        run = self._run
        if not self._run_both():
            return run
        run.outputs = self._outputs()
        if not run.outputs:
            self._fail(self._new, "the models have no output that can be compared")
            return run
        names = {each.new.name: each.old.name for each in run.outputs}
        sides, hints = (self._old, self._new), hints_of(self._diff.pairing)
        matcher = ValuePairer(*sides, hints, names)
        pairs = matcher.pairs(self._new.values, set(), {})
        judges = self._judges(pairs)
        differ = any(each.judged_error.size > self._tolerance for each in run.outputs)
        if not differ and not self._have_numbers():
            return run
        found = self._search(matcher, judges) if differ else SearchResult([], pairs, self._new.values)
        telling = [each for each in judges if each not in self._blind]
        errors = errors_by_node(
            sides, found.pairs, telling, min(self._tolerance, RUN_TOLERANCE) if differ else self._tolerance
        )
        run.causes, run.reason = Causes(self._diff, *sides, found, hints).worst_first(errors), found.reason
        run.tried = tried_edits(self._diff, sides, errors, run.causes, hidden_nodes(self._new, names, telling))
        run.is_amplified_rounding = differ and not (run.causes or found.reason) and self._tolerance >= RUN_TOLERANCE
        run.verdict = RunVerdict.DIFFER if differ and not run.is_amplified_rounding else RunVerdict.AGREE
        return run

    def _fail(self, side: SideRun, reason: str) -> None:
        self._run.reason = reason
        self.not_compared.append(Lost(side.word, "outputs", reason, Category.OUTPUTS))

    def _run_both(self) -> bool:
        run, side = self._run, self._new
        old_seeds, new_seeds = noise.seeds_of(self._diff.pairing, self._diff.policy.seed)
        try:
            inputs = Inputs(self._diff)
            run.given, run.warnings = inputs.given, inputs.warnings
            attempts = inputs.attempts(self._flag)
            run.inputs, side = attempts[0].types, self._old
            taken = attempts[side.run([each.old for each in attempts], old_seeds)]
            run.inputs, run.flags, side = taken.types, taken.flags, self._new
            side.run([taken.new], new_seeds)
        except Rejected as error:
            which = "inputs that the old one takes" if side is self._new else "its inputs"
            self._fail(side, f"the {side.word} model rejects {which} ({error}); {inputs.advice}")
        except RunFailed as error:
            self._fail(side, str(error))
        return not run.reason

    def _outputs(self) -> list[ComparedOutput]:
        found = []
        for port in output_ports(self._diff.pairing):
            if port.old is None:
                continue
            old, new = self._old.values.get(port.old.name), port.new and self._new.values.get(port.new.name)
            if port.new and old and new:
                found.append(
                    ComparedOutput(port.old, port.new, (old.type, new.type), error_of(old, new, is_output=True))
                )
            else:
                reason = (
                    "its type cannot be fetched from the runtime" if port.new else "the new model lacks this output"
                )
                self.not_compared.append(NotCompared("old", port.name, reason, Category.OUTPUTS))
        return found

    def _judges(self, pairs: dict[str, ValuePair]) -> list[str]:
        judges, outputs = [], self._run.outputs
        for at, output in enumerate(outputs):
            is_hiding = hides(self._old, self._new, (output.old.name, output.new.name), output.error)
            others = stand_ins(self._old, self._new, output.new.name, pairs) if is_hiding else []
            if not is_hiding and output.error.size <= self._tolerance:
                parts = joined_parts(self._old, self._new, output.new.name, pairs)
                least = max(self._tolerance, _DROWNED * output.error.size)
                others = parts if any(pairs[name].error.size > least for name in parts) else []
            if is_hiding and not others:
                self._blind.append(output.new.name)
            stand_in = max((pairs[name].error for name in others), key=_size, default=None)
            outputs[at] = output._replace(is_joined=bool(others) and not is_hiding, stand_in=stand_in)
            judges += others or [output.new.name]
        return judges

    def _have_numbers(self) -> bool:
        """Nothing, or NaN, on both sides is no agreement."""
        if not any(self._old.values[each.old.name].count or each.stand_in for each in self._run.outputs):
            self._fail(self._old, "every output is empty on these inputs; give others with --dim or --inputs FILE.npz")
            return False
        spoiled = [each.old.name for each in self._run.outputs if not has_numbers(self._old.values[each.old.name])]
        if spoiled:
            self._fail(
                self._old, f"{spoiled[0]} is all NaN or infinite on these inputs; give real ones with --inputs FILE.npz"
            )
        return not spoiled

    def _search(self, matcher: ValuePairer, judges: list[str]) -> SearchResult:
        threshold = min(self._tolerance, RUN_TOLERANCE)
        is_careful = sum(each.category == Category.WEIGHTS for each in self._diff.changes) <= _FEW_WEIGHTS
        found = Search(self._old, self._new, matcher, judges, threshold).run(is_careful)
        if found.astray or found.reason or threshold <= _ROUNDING:
            return found
        # Several errors, each within the tolerance, may add up.
        return Search(self._old, self._new, matcher, judges, _ROUNDING).run(is_careful=False)


def _size(error: Error) -> float:
    return error.size
