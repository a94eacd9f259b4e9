"""A comparison, with a run where the policy asks for one. This much is light enough to import always."""

from dataclasses import replace

from protodump.analysis.analysis import Analysis
from protodump.base.errors import ProtodumpError
from protodump.compare.changes.not_compared import Lost, NotCompared
from protodump.compare.comparison import compare
from protodump.compare.diff import Diff, Verdict
from protodump.compare.policy.rules import Policy
from protodump.compare.weights.pairing import Pairing
from protodump.model.categories import Category
from protodump.model.graph import Model
from protodump.run.runtimes.kinds import kind_of


def compare_and_run(old: Model, new: Model, policy: Policy, even_if_same: bool = True, has_moved: bool = False) -> Diff:
    """And check the new model, where the policy has rules."""
    if policy.adapter and policy.runs:
        raise ProtodumpError("a model cannot be run with --adapter; compare the weights, or run two merged models")
    old = _adapted(old, new, policy)
    found = _compare_and_run(old, new, policy, even_if_same)
    if not policy.check:
        return found
    from protodump.compare.checking import with_check

    return with_check(found, has_moved)


def _compare_and_run(old: Model, new: Model, policy: Policy, even_if_same: bool) -> Diff:
    has_code = old.dialect.is_code or new.dialect.is_code
    if has_code and not policy.runs:
        raise ProtodumpError("a module can only be run, and the policy ignores outputs; take that out of --ignore")
    if not policy.runs:
        return compare(old, new, policy)
    found = None if even_if_same else compare(old, new, policy)
    if found and found.verdict == Verdict.SAME:
        return found
    kinds = [kind_of(model) for model in (old, new)]
    from protodump.run.runtimes.process import RunProcess

    # A runtime takes as long to start as the graphs do to compare.
    with RunProcess([kind.loader for kind in dict.fromkeys(kinds) if kind.loader]) as process:
        found = found or (_with_nothing_compared if has_code else compare)(old, new, policy)
        from protodump.run.evidence import with_run
        from protodump.run.runtimes.runtime import RunRequest

        return with_run(found, [RunRequest(word, found.pairing, policy, process) for word in ("old", "new")])


def _with_nothing_compared(old: Model, new: Model, policy: Policy) -> Diff:
    """A module has no graph until it runs, and what an export does to its weights is judged by the outputs."""
    pairing = Pairing(Analysis(old), Analysis(new), weights={}, removed_weights=[], added_weights=[])
    reason = "only a module's outputs can be compared; add outputs to --fail-on"
    not_compared: list[NotCompared] = []
    if policy.can_fail and Category.OUTPUTS not in policy.fail_on:
        not_compared.append(Lost("new", "all but the outputs", reason, Category.STRUCTURE))
    return Diff([], not_compared, [], policy, pairing)


def compare_without_running(old: Model, new: Model, policy: Policy) -> Diff:
    """For git's hooks."""
    found = compare(_adapted(old, new, policy), new, policy)
    if not policy.runs or found.verdict == Verdict.SAME:
        return found
    reason = "git's hooks never run a model; use `protodump git diff`"
    return replace(found, not_compared=[*found.not_compared, NotCompared("new", "outputs", reason, Category.OUTPUTS)])


def _adapted(old: Model, new: Model, policy: Policy) -> Model:
    if policy.adapter is None or old.is_only_folder:
        return old
    from protodump.readers.adapters.applying import with_adapter

    return with_adapter(old, policy.adapter, new)
