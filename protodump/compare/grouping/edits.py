"""Gather differences into edits: what one person did in one place."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from protodump.analysis.graph.weight import Weight
from protodump.analysis.summary.totals import parameters_in
from protodump.compare.changes.change import Change, Edit
from protodump.compare.changes.difference import Difference, Kind, Site, Subject
from protodump.compare.grouping.minor_edits import minor_sort
from protodump.compare.grouping.naming import RewritePlace, nodes_of
from protodump.compare.grouping.rewrite_settings import settings_of
from protodump.compare.grouping.rewrites import Rewrite
from protodump.compare.weights.pairing import Pairing
from protodump.model.categories import COSMETIC, Category


class Gathered(NamedTuple):
    """The differences of one edit."""

    differences: list[Difference]
    is_rewrite: bool = False


def gather_edits(rewrites: list[Rewrite], differences: list[Difference]) -> list[Gathered]:
    """Of all but inner shapes, which may turn out to be effects."""
    edits = [
        Gathered(list(rewrite.differences), any(part.is_added_or_removed for part in rewrite.differences))
        for rewrite in rewrites
    ]
    in_rewrite = {difference for rewrite in rewrites for difference in rewrite.differences}
    # An added or removed weight joins the first rewrite that uses it.
    edit_of: dict[Weight | None, Gathered] = {}
    for rewrite, edit in zip(reversed(rewrites), reversed(edits), strict=True):
        if edit.is_rewrite:
            edit_of |= dict.fromkeys((*rewrite.old_weights, *rewrite.new_weights), edit)
    # There can be a rename for every node, and they are only counted.
    cosmetic: dict[Category, list[Difference]] = {category: [] for category in Category if category in COSMETIC}
    learned: dict[Site, list[Difference]] = {}  # the learned attributes of one node change together
    for difference in differences:
        if difference.category in cosmetic:
            cosmetic[difference.category].append(difference)
        elif difference.is_added_or_removed and (weight := difference.weights[0] or difference.weights[1]) in edit_of:
            edit_of[weight].differences.append(difference)
        elif difference.category == Category.WEIGHTS and difference.subject == Subject.NODE:
            learned.setdefault(difference.sites[0], []).append(difference)
        elif difference not in in_rewrite and not difference.is_inner_shape:
            edits.append(Gathered([difference]))
    return edits + [Gathered(together) for together in (*learned.values(), *cosmetic.values()) if together]


def edit_of(pairing: Pairing, changes: list[Change], rewrite: RewritePlace | None, may_infer: bool) -> Edit:
    """With where it is, how much it may matter, and what settings it brings."""
    edit = Edit(changes, is_rewrite=rewrite is not None)
    if edit.first.category in COSMETIC:
        return edit
    minor = minor_sort(pairing, edit, may_infer)
    if rewrite is None:
        return replace(edit, minor=minor)
    olds, news = nodes_of(changes)
    parameters = [
        (change.kind, side, weight)
        for change in changes
        for side, weight in zip((pairing.old, pairing.new), change.weights, strict=True)
        if weight and side.is_parameter(weight)
    ]
    counts = Counter[Kind]()
    for kind, side, weight in parameters:
        counts[kind] += parameters_in(side, weight)
    return replace(
        edit,
        minor=minor,
        layer=rewrite.short,
        is_whole_layer=rewrite.is_whole_layer,
        is_fold=bool(olds) and not news and pairing.followed.nodes.issuperset(olds),
        parameters=counts,
        has_idle_parameters=bool(parameters) and all(side.does_nothing(weight) for _, side, weight in parameters),
        settings={} if minor or rewrite.is_whole_layer else settings_of(pairing, edit),
    )
