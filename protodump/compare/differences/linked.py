"""Compare two forms that a search has linked, under the bound of each weight that went into them."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from protodump.analysis.graph.weight import Weight
from protodump.base.errors import Unreadable
from protodump.compare.changes.difference import Bound, Target
from protodump.compare.changes.not_compared import Needed, NotCompared
from protodump.compare.differences.bounds import FROZEN, bound_of, within_bound
from protodump.compare.differences.findings import Findings, lone_target
from protodump.compare.differences.numbers import LinedUp, compare_numbers
from protodump.compare.differences.stored import unread
from protodump.compare.nodes.paired_nodes import Sides
from protodump.compare.policy.rules import Policy
from protodump.compare.weights.links import Link
from protodump.model.categories import Category

if TYPE_CHECKING:
    from protodump.analysis.weights.form import Form

_UNKNOWN_SCALE = "it is stored as integers whose scale is not known"
_HIDDEN = "it is frozen, but it was folded into a weight that changed, so it cannot be checked by itself"


def lined_up(link: Link[Form]) -> LinedUp:
    forms = link.old, link.new
    # A fill is named after its shape.
    old, new = (form.values.dtype if form.weight.is_setting else form.weight.tensor.dtype for form in forms)
    has_numbers = link.old.has_numbers and link.new.has_numbers
    return LinedUp((link.old_values, link.new_values) if has_numbers else None, (old, new), link=link)


def compare_link(sides: Sides, policy: Policy, target: Target, link: Link[Form], pair: LinedUp) -> Findings:
    compare = partial(_compare, target, link, pair)
    bound = bound_of(sides, policy, target.weights, target.sites)
    taken_in = _bounds_of_taken_in(sides, policy, link) if policy.has_bounds and bound != FROZEN else {}
    if frozen := [weight for weight, own in taken_in.items() if own == FROZEN]:
        found = within_bound(sides, policy, target, compare, FROZEN)
        if not found.differences or _only_channels_changed(link):
            return _blamed_on(frozen[0], found)
        unseen = [Needed("old", weight.name, _HIDDEN) for weight in frozen]
        return within_bound(sides, policy, target, compare, bound) + Findings(not_compared=[*unseen])
    strictest = min(taken_in.values(), key=lambda own: own.relative_l2 or 0.0, default=None)
    return within_bound(sides, policy, target, compare, bound or strictest)


def _bounds_of_taken_in(sides: Sides, policy: Policy, link: Link[Form]) -> dict[Weight, Bound]:
    """Such as the scale of a norm that was folded into a kernel."""
    found = {}
    for side, form in ((sides.old, link.old), (sides.new, link.new)):
        for weight in filter(side.is_parameter, form.taken_in):
            target = lone_target(weight, is_old=side is sides.old)
            if bound := bound_of(sides, policy, target.weights, target.sites):
                found[weight] = bound
    return found


def _only_channels_changed(link: Link[Form]) -> bool:
    """Whether the change is one that a list by channel could have made."""
    from protodump.compare.weights.channels import is_scaled_by_channel

    try:
        return link.old.has_numbers and link.new.has_numbers and is_scaled_by_channel(link.old_values, link.new_values)
    except Unreadable:
        return False


def _blamed_on(weight: Weight, found: Findings) -> Findings:
    bound = FROZEN._replace(folded=weight)
    return replace(found, differences=[replace(difference, broken_bound=bound) for difference in found.differences])


def _compare(target: Target, link: Link[Form], pair: LinedUp, policy: Policy) -> Findings:
    if Category.WEIGHTS in policy.ignore:
        return Findings(unexamined=1)
    old, new = link.old.weight, link.new.weight
    # A tolerance is in real units, or does not apply.
    tolerance = policy.tolerance if old.has_real_units() and new.has_real_units() else None
    try:
        return compare_numbers(target, pair, tolerance) or Findings(not_compared=_without_numbers(link))
    except Unreadable as error:
        return Findings(not_compared=unread(old.tensor, new.tensor, Category.WEIGHTS, error))


def _without_numbers(link: Link[Form]) -> list[NotCompared]:
    found = []
    for side, form in (("old", link.old), ("new", link.new)):
        for weight in form.weights:
            if not weight.has_numbers():
                cause = "only its digest is kept" if weight.tensor.has_only_digest else "it holds no numbers"
                found.append(NotCompared(side, weight.name, f"it was {link.step.kind} in a rewrite, and {cause}"))
    return found or [NotCompared("new", link.new.weight.name, _UNKNOWN_SCALE)]
