"""Hold one model to the policy's rules."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.weight import Weight
from protodump.analysis.rules import budgets, folders, graphs, weights
from protodump.analysis.rules.findings import Finding, Unchecked
from protodump.compare.changes.not_compared import Needed, NotCompared
from protodump.compare.diff import Diff, Verdict, verdict_of
from protodump.compare.policy.names import layer_names
from protodump.compare.policy.rules import Policy


class Checked(NamedTuple):
    findings: list[Finding]
    not_checked: list[NotCompared]

    @property
    def verdict(self) -> Verdict:
        return verdict_of(bool(self.findings), bool(self.not_checked), Verdict.PASSED)


def check(side: Analysis, policy: Policy, most_bytes: float = math.inf) -> Checked:
    """`most_bytes` of weights are read."""
    results = list(_results(side, policy, most_bytes))
    unchecked = dict.fromkeys(each for each in results if isinstance(each, Unchecked))
    return Checked(
        [each for each in results if isinstance(each, Finding)], [Needed("new", *each) for each in unchecked]
    )


def _results(side: Analysis, policy: Policy, most_bytes: float) -> Iterator[Finding | Unchecked]:
    def is_skipped(weight: Weight) -> bool:
        names = [weight.name, *layer_names(side.layers.of_weight(weight))]
        return policy.skips_tensor(names, [])

    kept = [each for each in side.weights if not (policy.ignore_tensors and is_skipped(each))]
    yield from weights.absent_weights(side, kept)
    yield from folders.damaged_files(side)
    yield from weights.non_finite_weights(side, kept, most_bytes)
    of_nodes = (weights.non_finite_attributes, graphs.dangling_inputs, graphs.bad_wiring, graphs.unknown_ops)
    for rule in of_nodes:
        for result in rule(side):
            layers = layer_names(tuple(result.layer.split("/"))) if isinstance(result, Finding) else []
            if not (policy.ignore_nodes and policy.skips_node([result.name, *layers])):
                yield result
    if policy.max_size is not None:
        yield from budgets.over_size(side, policy.max_size)
    if policy.max_parameters is not None:
        yield from budgets.over_parameters(side, policy.max_parameters)
    if policy.max_opset is not None:
        yield from budgets.over_opset(side, policy.max_opset)
    if policy.allow_ops is not None:
        yield from budgets.unlisted_ops(side, policy.allow_ops)
    if policy.deny_ops:
        yield from budgets.denied_ops(side, policy.deny_ops)


def with_check(diff: Diff, has_moved: bool) -> Diff:
    """A model that did not change is not judged anew. At another path, it may be under other rules."""
    old, new = diff.pairing.old.original, diff.pairing.new.original
    is_resized = old.file_bytes() != new.file_bytes() and not (old.snapshot_of or new.snapshot_of)
    if diff.verdict == Verdict.SAME and not (diff.changes or is_resized or has_moved):
        return diff
    # The comparison may have restated its nodes in the terms of the other side's opset.
    side = diff.pairing.new
    found = check(side if side.model is side.original else Analysis(side.original), diff.policy)
    return replace(diff, findings=diff.findings + found.findings, not_compared=diff.not_compared + found.not_checked)
