"""Compare the weights of two formats that stand for each other. Importing this module imports NumPy."""

from collections import Counter
from functools import partial

from protodump.analysis.graph.step import MOVED, Step
from protodump.analysis.graph.weight import Weight
from protodump.analysis.weights.form import Form
from protodump.base.errors import Unreadable
from protodump.base.progress import progress
from protodump.compare.changes.difference import Target
from protodump.compare.changes.not_compared import NotCompared
from protodump.compare.differences.bounds import FROZEN, bound_of, within_bound
from protodump.compare.differences.findings import Findings, weight_target
from protodump.compare.differences.linked import compare_link, lined_up
from protodump.compare.differences.stored import first_difference
from protodump.compare.differences.tensors import compare_values
from protodump.compare.policy.rules import Policy
from protodump.compare.weights.links import Link
from protodump.compare.weights.moved_factors import following_factors
from protodump.compare.weights.pairing import Pairing
from protodump.model.categories import Category

_CAST = Step(MOVED.kind, "cast")


def compare_converted(
    pairing: Pairing, policy: Policy, links: list[Link[Form]], as_stored: list[tuple[Weight, Weight]]
) -> tuple[Findings, Counter[Step]]:
    """And how many agree, by what was done to them."""
    findings, agreeing = Findings(), Counter[Step]()
    progress.begin("Comparing weights", sum(link.old.weight.tensor.nominal_bytes for link in links))
    for link, with_factors in zip(links, following_factors(pairing, links), strict=True):
        done = progress.done
        old, new = link.old.weight, link.new.weight
        target = weight_target(old, new, pairing.weights[old, new])
        if with_factors is not link and bound_of(pairing, policy, target.weights, target.sites) != FROZEN:
            link = with_factors
        findings.take(compare_link(pairing, policy, target, link, lined_up(link)))
        if findings.followed.get(link):
            is_only_cast = link.step is MOVED and old.tensor.dtype != new.tensor.dtype
            agreeing[_CAST if is_only_cast else link.step] += 1
        progress.done = done + old.tensor.nominal_bytes
    for old, new in as_stored:
        target = weight_target(old, new, pairing.weights[old, new])
        bound = bound_of(pairing, policy, target.weights, target.sites)
        own = within_bound(pairing, policy, target, partial(_compare_as_stored, target, old, new), bound)
        if not (own.differences or own.not_compared or own.tolerated or own.unexamined):
            agreeing[MOVED] += 1
        findings.take(own)
    return findings, agreeing


def _compare_as_stored(target: Target, old: Weight, new: Weight, policy: Policy) -> Findings:
    if Category.WEIGHTS in policy.ignore:
        return Findings(unexamined=1)
    if _differs_from_digest(old, new):
        reason = "a snapshot has only its digest, and the other format may have rearranged it"
        return Findings(not_compared=[NotCompared("old" if old.tensor.has_only_digest else "new", old.name, reason)])
    return compare_values(target, old, new, policy)


def _differs_from_digest(old: Weight, new: Weight) -> bool:
    if not (old.tensor.has_only_digest or new.tensor.has_only_digest):
        return False
    try:
        return old.tensor.type != new.tensor.type or first_difference(old.tensor, new.tensor) is not None
    except Unreadable:
        return False
