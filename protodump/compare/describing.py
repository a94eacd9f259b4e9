"""Learn what people want to know of each difference, and put the changes together."""

from collections.abc import Callable

from protodump.compare.changes.change import NOWHERE, Change, Edit
from protodump.compare.changes.difference import Difference
from protodump.compare.differences.non_finite import new_non_finite
from protodump.compare.explaining.explanations import explanations_of
from protodump.compare.grouping.edits import Gathered, edit_of
from protodump.compare.grouping.effects import with_effects
from protodump.compare.grouping.naming import by_whole_layers, place_of_rewrite, places_of, within_rewrite
from protodump.compare.policy.rules import Policy
from protodump.compare.weights.pairing import Pairing
from protodump.model.categories import COSMETIC, Category


def described(
    pairing: Pairing,
    policy: Policy,
    differences: list[Difference],
    gathered: list[Gathered],
    fails: Callable[[Difference], bool],
) -> list[Edit]:
    """The edits, with the changes of inner shapes as their effects."""
    # There can be a rename for every node, and only a pattern asks where those are.
    notable = [difference for difference in differences if difference.category not in COSMETIC]
    places = places_of(pairing, differences if policy.has_patterns else notable)
    if pairing.old.dialect.is_weight_file and pairing.old.dialect.name == pairing.new.dialect.name:
        places |= by_whole_layers(pairing, places)
    rewrites = [place_of_rewrite(pairing, edit.differences) if edit.is_rewrite else None for edit in gathered]
    for edit, rewrite in zip(gathered, rewrites, strict=True):
        if rewrite:
            places |= within_rewrite(rewrite, edit.differences, places)
    explanations = explanations_of(pairing, notable, places)
    non_finite = new_non_finite(notable, may_read=Category.WEIGHTS not in policy.ignore)

    def change_of(difference: Difference) -> Change:
        is_failing = fails(difference)
        if isinstance(difference, Change) and not (is_failing or difference in places):
            return difference
        return Change.of(
            difference,
            place=places.get(difference, NOWHERE),
            explanation=explanations.get(difference),
            non_finite=non_finite.get(difference),
            fails=is_failing,
        )

    may_infer = Category.SHAPE not in policy.ignore
    edits = [
        edit_of(pairing, list(map(change_of, edit.differences)), rewrite, may_infer)
        for edit, rewrite in zip(gathered, rewrites, strict=True)
    ]
    return with_effects(pairing, edits, [change_of(difference) for difference in notable if difference.is_inner_shape])
