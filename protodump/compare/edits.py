"""Gather changes into edits: what one person did in one place."""

from protodump.analysis.totals import parameters_in
from protodump.analysis.weights import Weight
from protodump.compare.changes import Change, Edit, Site, Subject
from protodump.compare.minor_edits import minor_sort
from protodump.compare.naming import name_rewrite, nodes_of
from protodump.compare.pairing.result import Pairing
from protodump.compare.rewrite_settings import settings_of
from protodump.compare.rewrites import Rewrite
from protodump.model.categories import COSMETIC, Category


def gather_edits(rewrites: list[Rewrite], changes: list[Change]) -> list[Edit]:
    """Of all the changes but inner shapes, which may turn out to be effects."""
    edits = [Edit(list(each.changes), is_rewrite=any(c.is_added_or_removed for c in each.changes)) for each in rewrites]
    in_rewrite = {change for rewrite in rewrites for change in rewrite.changes}
    # An added or removed weight joins the first rewrite that uses it.
    edit_of: dict[Weight | None, Edit] = {}
    for rewrite, edit in zip(reversed(rewrites), reversed(edits), strict=True):
        if edit.is_rewrite:
            edit_of |= dict.fromkeys((*rewrite.old_weights, *rewrite.new_weights), edit)
    # There can be a rename for every node, and they are only counted.
    cosmetic: dict[Category, list[Change]] = {category: [] for category in Category if category in COSMETIC}
    learned: dict[Site, Edit] = {}  # the learned attributes of one node change together
    for change in changes:
        if change.category in cosmetic:
            cosmetic[change.category].append(change)
        elif change.is_added_or_removed and (weight := change.weights[0] or change.weights[1]) in edit_of:
            edit_of[weight].changes.append(change)
        elif change.category == Category.WEIGHTS and change.subject == Subject.NODE:
            learned.setdefault(change.sites[0], Edit([])).changes.append(change)
        elif change not in in_rewrite and not change.is_inner_shape:
            edits.append(Edit([change]))
    return edits + list(learned.values()) + [Edit(each) for each in cosmetic.values() if each]


def describe_edits(pairing: Pairing, edits: list[Edit], may_infer: bool) -> None:
    """Say of each where it is, how much it may matter, and what settings it brings."""
    folded = pairing.followed.nodes
    for edit in (each for each in edits if each.first.category not in COSMETIC):
        edit.minor = minor_sort(pairing, edit, may_infer)
        if edit.is_rewrite:
            name_rewrite(pairing, edit)
            _count_parameters(pairing, edit)
            olds, news = nodes_of(edit.changes)
            edit.is_fold = bool(olds) and not news and folded.issuperset(olds)
            if not (edit.minor or edit.is_whole_layer):
                edit.settings = settings_of(pairing, edit)


def _count_parameters(pairing: Pairing, edit: Edit) -> None:
    weights = [
        (change.kind, side, weight)
        for change in edit.changes
        for side, weight in zip((pairing.old, pairing.new), change.weights, strict=True)
        if weight and side.is_parameter(weight)
    ]
    for kind, side, weight in weights:
        edit.parameters[kind] += parameters_in(side, weight)
    edit.has_idle_parameters = bool(weights) and all(side.does_nothing(weight) for _, side, weight in weights)
