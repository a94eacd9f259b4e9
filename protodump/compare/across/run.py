"""The comparison of two formats, step by step. docs/checkpoints.md gives the rules."""

from dataclasses import replace

from protodump.analysis.analysis import Analysis
from protodump.analysis.weights import Weight
from protodump.base.errors import ProtodumpError
from protodump.base.progress import progress
from protodump.compare.across.differences import Comparer
from protodump.compare.across.left_over import Left
from protodump.compare.across.matching import Matcher, namesakes
from protodump.compare.across.pieces import Side
from protodump.compare.changes import Aspect, Edit, Kind, Lost, NotCompared, Unpaired, Unquoted
from protodump.compare.differences.findings import Findings, lone_target
from protodump.compare.explaining.run import explain
from protodump.compare.judging import judge
from protodump.compare.pairing.fingerprints import Fingerprints
from protodump.compare.pairing.links import Followed
from protodump.compare.pairing.result import NodePairing, Pairing
from protodump.compare.policy.rules import Policy
from protodump.compare.result import Diff, LeftOver
from protodump.model.categories import Category
from protodump.model.graph import Model

_LEAST_PAIRED = 0.5


def compare_across(old: Model, new: Model, policy: Policy) -> Diff:
    nodes = NodePairing(Analysis(old), Analysis(new), Fingerprints([[], []], read_large=False))
    pairing = Pairing(nodes, {}, Followed(), [], [])
    weights = [_weights(each) for each in (nodes.old, nodes.new)]
    _refuse_nothing(old, new, weights)
    progress.begin("Pairing weights")
    is_ignored = Category.WEIGHTS in policy.ignore and not policy.has_bounds
    sides = (
        Side("old", nodes.old, [] if is_ignored else weights[0], new),
        Side("new", nodes.new, [] if is_ignored else weights[1], old),
    )
    by_name = namesakes(*sides)
    comparer = Comparer(pairing, policy, *sides)
    comparer.compare(Matcher(*sides, by_name).run(), by_name)
    findings, found = comparer.findings, comparer.found
    findings.unexamined += len(weights[0]) * is_ignored

    left = [Left(pairing, policy, side, comparer.taken) for side in sides]
    pairing.removed_weights, pairing.added_weights = left[0].weights, left[1].weights
    findings.unexamined += sum(len(each.skipped) for each in left)
    found.left_over = left[0].judged(left[1]) + left[1].judged(left[0])
    shares = [sum(each.share for each in found.left_over if each.side == side.word) for side in sides]
    is_whole = not any(side.unreadable or side.analysis.model.unread for side in sides)
    has_digests = bool(old.snapshot_of or new.snapshot_of)
    found.are_unrelated = max(shares) > 1 - _LEAST_PAIRED and is_whole and not has_digests
    findings += _unseen(pairing, policy, found.left_over)
    if found.are_unrelated:
        findings += _as_changes(pairing)

    explain(pairing, findings.changes)
    diff = judge(pairing, policy, findings, [Edit([each]) for each in findings.changes], [])
    for change in (each for each in diff.changes if each.category == Category.STRUCTURE):
        change.fails |= Category.WEIGHTS in policy.fail_on
    return replace(diff, across=found)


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
