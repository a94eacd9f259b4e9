"""Apply the policy to all that was found."""

import math

from protodump.analysis.graph.flow import Vertex
from protodump.analysis.graph.layers import is_generated
from protodump.analysis.rules.findings import Finding, Rule
from protodump.compare.changes.change import Change, Edit
from protodump.compare.changes.difference import Kind
from protodump.compare.changes.not_compared import Lost, Needed, NotCompared
from protodump.compare.deltas import NumbersMoved
from protodump.compare.diff import Diff
from protodump.compare.differences.findings import Findings, UnknownAttribute
from protodump.compare.grouping import effects, groups
from protodump.compare.policy.names import node_names
from protodump.compare.policy.rules import Policy
from protodump.compare.weights.pairing import Pairing
from protodump.model.categories import COSMETIC, Category


def judge(
    pairing: Pairing,
    policy: Policy,
    findings: Findings,
    edits: list[Edit],
    unknown_shapes: list[tuple[Vertex, NotCompared]],
) -> Diff:
    unskipped = policy.without_skipped(pairing, edits)
    kept = groups.fold(pairing, policy.without_ignored(unskipped))
    changes = [change for group in kept for edit in group.edits for change in (*edit.changes, *edit.effects)]
    # Lost data is also listed as plainly not compared, and the entry that says more has to stay.
    all_not_compared = list(
        dict.fromkeys(sorted(findings.not_compared, key=lambda each: not isinstance(each, Lost | Needed)))
    )
    not_compared = [each for each in all_not_compared if each.category not in policy.ignore or isinstance(each, Needed)]
    not_compared = [
        part
        for part in not_compared
        if not (isinstance(part, UnknownAttribute) and policy.skips(pairing, Change.of(part.difference)))
    ]
    ignored_parts = len(all_not_compared) - len(not_compared)
    # Many ops have no inference. That is worth saying only where the check would otherwise pass on it.
    if unknown_shapes and Category.SHAPE in policy.fail_on and not any(change.fails for change in changes):
        affected = effects.affected(pairing, [edit.changes for edit in unskipped])
        not_compared += [
            each
            for vertex, each in unknown_shapes
            if vertex in affected and not policy.skips_node(node_names(pairing, [(None, vertex)]))
        ]
    found, left = (sum(change.category not in COSMETIC for change in each) for each in (findings.differences, changes))
    past_bounds = [change for edit in edits for change in edit.changes if change.broken_bound]
    return Diff(
        changes,
        not_compared,
        kept,
        policy,
        pairing,
        ignored=found - left,
        unexamined=findings.unexamined + ignored_parts,
        tolerated=findings.tolerated,
        within_bounds=findings.within_bounds,
        within_tolerance=findings.within_tolerance,
        past_bounds=past_bounds,
        equal_weights=findings.equal_weights,
        weights_compared=findings.weights_compared,
        followed=findings.followed,
        warnings=[*pairing.old.model.warnings, *pairing.new.model.warnings],
        findings=broken_bounds(past_bounds),
    )


def broken_bounds(changes: list[Change]) -> list[Finding]:
    """One for each weight, though both its shape and its values may have changed."""
    found: dict[object, Finding] = {}
    for change in changes:
        bound = change.broken_bound
        assert bound is not None
        moved = change.delta.relative_l2 if isinstance(change.delta, NumbersMoved) else None
        # How far indices or a counter moved says nothing.
        moved = None if all(each and each.tensor.dtype == "int64" for each in change.weights) else moved
        if bound.relative_l2 is None:
            rule, message = Rule.FROZEN, f"is frozen, and {'was removed' if change.kind == Kind.REMOVED else 'changed'}"
        elif bound.allows_rounding:
            rule, message = Rule.MAX_ERROR, "moved further than rounding explains"
        else:
            rule, message = Rule.MAX_ERROR, f"is over the max-error of {100 * bound.relative_l2:.6g}%"
        if type(change.before) is type(change.after) is float:
            moved = abs(change.after / change.before - 1) if change.before else math.inf
        detail = "it has a new NaN or infinity" if change.non_finite else ""
        if not (detail or moved is not None or rule == Rule.FROZEN):
            detail = "its error cannot be measured"
        name = str((change.old or change.thing)["name"]) or change.name
        name = change.name if is_generated(name) and not is_generated(change.name) else name
        if bound.folded:
            message = f"is frozen, and was folded into {change.place.label or name}, which changed"
            name, moved = bound.folded.name, None
        found[change.graph, name, change.layer] = Finding(rule, message, name, change.layer, detail, moved)
    return list(found.values())
