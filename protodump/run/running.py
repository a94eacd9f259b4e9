"""A comparison, with a run where the policy asks for one. This much is light enough to import always."""

from dataclasses import replace

from protodump.base import extras
from protodump.base.errors import ProtodumpError
from protodump.compare.changes.not_compared import NotCompared
from protodump.compare.comparison import compare
from protodump.compare.diff import Diff, Verdict
from protodump.compare.policy.rules import Policy
from protodump.model.categories import Category
from protodump.model.graph import Model


def compare_and_run(old: Model, new: Model, policy: Policy, even_if_same: bool = True, has_moved: bool = False) -> Diff:
    """And check the new model, where the policy has rules."""
    found = _compare_and_run(old, new, policy, even_if_same)
    if not policy.check:
        return found
    from protodump.compare.checking import with_check

    return with_check(found, has_moved)


def _compare_and_run(old: Model, new: Model, policy: Policy, even_if_same: bool) -> Diff:
    if not policy.runs:
        return compare(old, new, policy)
    found = None if even_if_same else compare(old, new, policy)
    if found and found.verdict == Verdict.SAME:
        return found
    _require_runnable(old, new)
    from protodump.run.runtime import Runtime

    # The runtime takes as long to start as the graphs do to compare.
    with Runtime() as runtime:
        found = found or compare(old, new, policy)
        from protodump.run.trial import with_run

        return with_run(found, runtime)


def compare_without_running(old: Model, new: Model, policy: Policy) -> Diff:
    """For git's hooks."""
    found = compare(old, new, policy)
    if not policy.runs or found.verdict == Verdict.SAME:
        return found
    reason = "git's hooks never run a model; use `protodump git diff`"
    return replace(found, not_compared=[*found.not_compared, NotCompared("new", "outputs", reason, Category.OUTPUTS)])


def _require_runnable(*models: Model) -> None:
    for model in models:
        if model.snapshot_of:
            raise ProtodumpError(f"{model.label} is a snapshot, which has no weights to run; give the model itself")
        if model.format != "onnx" or model.graph is None:
            raise ProtodumpError(
                f"{model.label} cannot be run: its format is {model.format}, and only ONNX models can be;"
                " leave out --run, or add --ignore outputs"
            )
    if not extras.RUN.is_installed:
        raise ProtodumpError(f"running {extras.RUN.advice}")
