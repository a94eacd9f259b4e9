"""The comparison of two formats, step by step. docs/checkpoints.md gives the rules."""

from dataclasses import replace

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.weight import Weight
from protodump.base.errors import ProtodumpError
from protodump.base.progress import progress
from protodump.compare.changes.difference import Aspect, Difference, Kind, Unquoted
from protodump.compare.changes.not_compared import Lost, NotCompared, Unpaired
from protodump.compare.describing import described
from protodump.compare.diff import Across, Diff, LeftOver
from protodump.compare.differences.converted import compare_converted
from protodump.compare.differences.findings import Findings, lone_target
from protodump.compare.differences.left_over import Left
from protodump.compare.differences.prescribed import compare_prescribed
from protodump.compare.grouping.edits import Gathered
from protodump.compare.judging import judge
from protodump.compare.nodes.paired_nodes import Sides
from protodump.compare.policy.rules import Policy
from protodump.compare.weights.across_formats.as_stored import pairs_as_stored
from protodump.compare.weights.across_formats.by_recipe import by_recipe
from protodump.compare.weights.across_formats.format_search import FormatSearch, namesakes
from protodump.compare.weights.across_formats.inventory import Inventory
from protodump.compare.weights.pairing import Pairing, User
from protodump.model.categories import Category
from protodump.model.graph import Model

_LEAST_PAIRED = 0.5


def compare_across(old: Model, new: Model, policy: Policy) -> Diff:
    models = Sides(Analysis(old), Analysis(new))
    weights = [_weights(models.old), _weights(models.new)]
    _refuse_nothing(old, new, weights)
    progress.begin("Pairing weights")
    is_ignored = Category.WEIGHTS in policy.ignore and not policy.has_bounds
    sides = (
        Inventory("old", models.old, [] if is_ignored else weights[0], models.new),
        Inventory("new", models.new, [] if is_ignored else weights[1], models.old),
    )
    recipe = None if is_ignored else by_recipe(*sides)
    if recipe:
        links, as_stored, taken = recipe.links(), recipe.as_stored, recipe.found.placed
    else:
        by_name = namesakes(*sides)
        links = FormatSearch(*sides, by_name).run()
        linked = {weight for link in links for form in (link.old, link.new) for weight in form.weights}
        as_stored = pairs_as_stored(*sides, by_name, linked)
        taken = linked.union(*as_stored)
    left = [Left(models, policy, side, taken) for side in sides]
    pairs = [*((link.old.weight, link.new.weight) for link in links), *as_stored, *(recipe.misfits if recipe else ())]
    pairing = Pairing(
        models.old,
        models.new,
        weights={pair: _users(*pair) for pair in pairs},
        removed_weights=left[0].weights,
        added_weights=left[1].weights,
    )

    findings, agreeing = compare_converted(pairing, policy, links, as_stored)
    if recipe:
        findings += compare_prescribed(pairing, recipe)
    findings.unexamined += len(weights[0]) if is_ignored else sum(len(own.skipped) for own in left)
    found = Across(agreeing, left[0].judged(left[1]) + left[1].judged(left[0]))
    shares = [sum(each.share for each in found.left_over if each.side == side.word) for side in sides]
    is_whole = not any(side.unreadable or side.analysis.model.unread for side in sides)
    has_digests = bool(old.snapshot_of or new.snapshot_of)
    found.are_unrelated = max(shares) > 1 - _LEAST_PAIRED and is_whole and not has_digests
    findings += _unseen(pairing, policy, found.left_over)
    if found.are_unrelated:
        findings += _as_changes(pairing)

    def fails(difference: Difference) -> bool:
        """Weights are all that two formats share, so one that is missing fails as a changed one does."""
        return policy.fails(difference) or (difference.is_added_or_removed and Category.WEIGHTS in policy.fail_on)

    gathered = [Gathered([difference]) for difference in findings.differences]
    edits = described(pairing, policy, findings.differences, gathered, fails)
    return replace(judge(pairing, policy, findings, edits, []), across=found)


def _users(old: Weight, new: Weight) -> list[User]:
    return [*((user, None, slot) for user, slot in old.uses), *((None, user, slot) for user, slot in new.uses)]


def _weights(side: Analysis) -> list[Weight]:
    """An exporter may leave constants behind that nothing reads."""
    has_users = any(each.uses for each in side.constants.values())
    return [
        each for each in side.weights if side.is_parameter(each) and (each.uses or not (has_users and each.constant))
    ]


def _refuse_nothing(old: Model, new: Model, weights: list[list[Weight]]) -> None:
    for model, own in zip((old, new), weights, strict=True):
        if not (own or model.unread):
            raise ProtodumpError(
                f"{old.label} is from {old.dialect.name} and {new.label} from {new.dialect.name}, so only their weights"
                f" can be compared, and {model.label} has none; compare their `protodump info`"
            )


def _unseen(pairing: Pairing, policy: Policy, left_over: list[LeftOver]) -> Findings:
    parts: list[NotCompared] = [Unpaired(each.side, each.name, each.reason) for each in left_over if not each.passes]
    for word, side in (("old", pairing.old), ("new", pairing.new)):
        parts += [Lost(word, name, reason) for name, reason in side.model.unread.items()]
    if policy.can_fail and not policy.has_bounds and Category.WEIGHTS not in policy.fail_on - policy.ignore:
        reason = "the policy fails only on what two formats cannot be compared by; add weights to --fail-on"
        parts.append(Lost("new", "all but the weights", reason, Category.STRUCTURE))
    return Findings(not_compared=parts)


def _as_changes(pairing: Pairing) -> Findings:
    findings = Findings()
    for weight in pairing.removed_weights:
        findings.add(
            Category.STRUCTURE, Kind.REMOVED, lone_target(weight, True), Aspect.TYPE, Unquoted(weight.tensor.type)
        )
    for weight in pairing.added_weights:
        findings.add(
            Category.STRUCTURE, Kind.ADDED, lone_target(weight, False), Aspect.TYPE, None, Unquoted(weight.tensor.type)
        )
    return findings
