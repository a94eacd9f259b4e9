"""WeightPair the weights of two formats that have no forms to link: by their digests, or by their names."""

from collections.abc import Hashable

from protodump.analysis.graph.weight import Weight
from protodump.base.errors import Unreadable
from protodump.compare.nodes.keys import take_equals
from protodump.compare.weights.across_formats.inventory import Inventory

WeightPair = tuple[Weight, Weight]


def pairs_as_stored(old: Inventory, new: Inventory, by_name: list[WeightPair], linked: set[Weight]) -> list[WeightPair]:
    found, taken = [], set(linked)
    for pair in (*_by_digests(old, new, linked), *by_name):
        if taken.isdisjoint(pair) and (_is_resized(*pair) or not (old.forms[pair[0]] and new.forms[pair[1]])):
            taken.update(pair)
            found.append(pair)
    return found


def _is_resized(old: Weight, new: Weight) -> bool:
    """Along its first axis, as a padded vocabulary is."""
    return len(old.real_shape) == len(new.real_shape) > 0 and old.real_shape[1:] == new.real_shape[1:]


def _by_digests(old: Inventory, new: Inventory, linked: set[Weight]) -> list[WeightPair]:
    """A snapshot has only these, and text and unknown types have no numbers."""
    olds, news = ([weight for weight in side.weights if weight not in linked] for side in (old, new))
    forms = old.forms | new.forms
    types = {weight.tensor.type for weight in olds + news if not forms[weight]}

    def key(weight: Weight) -> Hashable:
        try:
            return (weight.tensor.type, weight.tensor.digest()) if weight.tensor.type in types else None
        except Unreadable:
            return None

    return take_equals(olds, news, key)
