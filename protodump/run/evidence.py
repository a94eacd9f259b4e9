"""Run both models in the way that suits them, and add what that shows to their diff."""

from collections.abc import Sequence
from dataclasses import replace

from protodump.analysis.rules.findings import Finding, Rule
from protodump.base.errors import ProtodumpError
from protodump.base.registry import imported
from protodump.compare.changes.change import Change, Edit, Group
from protodump.compare.changes.difference import Aspect, Difference, Kind
from protodump.compare.changes.not_compared import Needed, NoRecipe, NotCompared
from protodump.compare.changes.run_results import Run, RunVerdict
from protodump.compare.diff import Diff
from protodump.compare.differences.findings import model_target, vertex_target
from protodump.model.categories import Category
from protodump.run.runtimes.kinds import kind_of
from protodump.run.runtimes.language_models import is_known_decoder, takes_tokens
from protodump.run.runtimes.runtime import RunRequest
from protodump.run.steps import run_trials

_UNREACHED = "no trial reached this edit; give inputs that do with --inputs"


def with_run(diff: Diff, requests: Sequence[RunRequest]) -> Diff:
    """`requests` are for the old model's runtime, and the new one's."""
    run, not_compared = _carried_out(diff, requests)
    changes = [Change.of(difference, fails=diff.policy.fails(difference)) for difference in _differences(run)]
    groups = [Group(Category.OUTPUTS, [Edit([change]) for change in changes])] if changes else []
    unreached = [
        NotCompared("new", tried.place, _UNREACHED, Category.OUTPUTS) for tried in run.tried if tried.error is None
    ]
    not_compared += [*dict.fromkeys(unreached), *_unmeasured(diff, run), *_still_unseen(diff, run)]
    return replace(
        diff,
        run=run,
        changes=changes + diff.changes,
        groups=groups + diff.groups,
        not_compared=not_compared,
        warnings=diff.warnings + run.warnings,
        findings=diff.findings + _broken_bounds(run),
    )


def _carried_out(diff: Diff, requests: Sequence[RunRequest]) -> tuple[Run, list[NotCompared]]:
    policy, sides = diff.policy, [request.own for request in requests]
    kinds = [kind_of(side.original) for side in sides]
    takes_text = all(map(takes_tokens, sides))
    if not all(kind.runtime for kind in kinds):
        if not takes_text:
            label = next(side.model.label for side in sides if not takes_tokens(side))
            raise ProtodumpError(
                f"{label} cannot be run against a GGUF file; that needs a transformers folder, another GGUF file, or"
                " an ONNX decoder that takes input_ids of any length and gives logits"
            )
        from protodump.run.language.gguf_run import GgufRun

        old, new = (imported(kind.for_text)(request) for kind, request in zip(kinds, requests, strict=True))
        return GgufRun(diff, old, new).carry_out()
    is_asked = policy.text is not None or policy.max_kl is not None
    if takes_text and (is_asked or (not policy.inputs and any(map(is_known_decoder, sides)))):
        from protodump.run.language.decoder_run import run_decoders

        old, new = (imported(kind.for_text)(request) for kind, request in zip(kinds, requests, strict=True))
        return run_decoders(diff, old, new, is_asked)
    return run_trials(diff, lambda side: imported(kinds[side].runtime)(requests[side]))


def _differences(run: Run) -> list[Difference]:
    if run.verdict != RunVerdict.DIFFER:
        return []
    found = []
    for output in run.outputs:
        if output.differs:
            target, (before, after) = vertex_target(output.old, output.new), map(str, output.types)
            found.append(Difference(Category.OUTPUTS, Kind.CHANGED, target, Aspect.VALUE, before, after))
    if run.language:
        for text in run.language.differences:
            old, new = (side if isinstance(side, str) else [token for token, _ in side] for side in text.sides)
            found.append(Difference(Category.OUTPUTS, Kind.CHANGED, model_target(), text.part, old, new))
    return found


def _broken_bounds(run: Run) -> list[Finding]:
    language = run.language
    if not (language and language.predictions and language.is_over_max_kl):
        return []
    return [
        Finding(
            Rule.MAX_KL, f"has a mean KL of {language.predictions.kl_mean:.3g}, over the max-kl of {language.max_kl:g}"
        )
    ]


def _unmeasured(diff: Diff, run: Run) -> list[NotCompared]:
    """What --max-kl or --text asked for in vain."""
    if run.language and run.language.predictions:
        return []
    reason = "they could not be compared" if run.language else "these are not both language models"
    if diff.policy.max_kl is not None:
        return [Needed("new", "the predictions that max-kl bounds", reason, Category.OUTPUTS)]
    if diff.policy.text is not None and not run.language:
        return [NotCompared("new", "the predictions on the text", reason, Category.OUTPUTS)]
    return []


def _still_unseen(diff: Diff, run: Run) -> list[NotCompared]:
    """A run that has followed every layer stands in for a recipe, unless single weights have bounds."""
    if run.verdict == RunVerdict.FAILED or diff.policy.has_bounds:
        return diff.not_compared
    left = [part for part in diff.not_compared if not isinstance(part, NoRecipe)]
    if len(left) < len(diff.not_compared):
        run.notes.append(
            "No recipe says how such a model is converted, so its weights were judged only by this run."
            " It may have missed a single row or expert."
        )
    return left
