"""Gather changes into edits: what one person did in one place."""

from protodump.analysis.weights import Weight
from protodump.compare.changes import Change, Edit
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
    for change in changes:
        if change.category in cosmetic:
            cosmetic[change.category].append(change)
        elif change.is_added_or_removed and (weight := change.weights[0] or change.weights[1]) in edit_of:
            edit_of[weight].changes.append(change)
        elif change not in in_rewrite and not change.is_inner_shape:
            edits.append(Edit([change]))
    return edits + [Edit(each) for each in cosmetic.values() if each]
