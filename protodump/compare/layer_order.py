"""Between two formats, find weights that run out of the order of their numbered layers.

    checkpoint:  blocks.0.fc  blocks.1.fc  blocks.2.fc
    network:     x → 30 (blocks.0's values) → 31 (blocks.2's) → 32 (blocks.1's)

Where a converter keeps no names, weights are paired by their values, and so a swap would pass. A model may also run
its layers in an order of its own, which its checkpoint does not say. So this is not compared, and not a change.
"""

import re
from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Vertex
from protodump.analysis.graph.layers import text_of
from protodump.analysis.graph.weight import Weight
from protodump.compare.changes.not_compared import NotCompared, Unpaired
from protodump.compare.diff import Diff
from protodump.compare.policy.names import layer_names

_INDEX = re.compile(r"(?:\A|(?<=[./]))[0-9]{1,6}(?=[./]|\Z)")
_NUMBER = re.compile(r"[0-9]{1,6}")


class _Placed(NamedTuple):
    source: Weight
    numbers: list[int]  # of its layers
    user: Vertex  # of its partner


def with_layer_order(diff: Diff) -> Diff:
    pairs, old, new = list(diff.pairing.weights), diff.pairing.old, diff.pairing.new
    found = [*_out_of_order(diff, "new", old, new, pairs)]
    found = found or [*_out_of_order(diff, "old", new, old, [(after, before) for before, after in pairs])]
    return replace(diff, not_compared=diff.not_compared + found) if found else diff


def _out_of_order(
    diff: Diff, word: str, named: Analysis, other: Analysis, pairs: list[tuple[Weight, Weight]]
) -> Iterator[NotCompared]:
    for placed in _like_weights(named, other, pairs):
        placed.sort(key=lambda weight: weight.user.index)
        for first, second in pairwise(placed):
            if first.numbers > second.numbers and _feeds(first.user, second.user):
                names = [*_names(named, first.source), *_names(named, second.source)]
                if not diff.policy.skips_tensor(names, []):
                    reason = (
                        f"it runs before {second.source.name}, so the two may have traded places;"
                        " if the model runs them in this order, name one in --ignore-tensor"
                    )
                    yield Unpaired(word, first.source.name, reason)


def _names(side: Analysis, weight: Weight) -> list[str]:
    return [weight.name, *layer_names(side.layers.of_weight(weight))]


def _like_weights(named: Analysis, other: Analysis, pairs: list[tuple[Weight, Weight]]) -> list[list[_Placed]]:
    """Those that could take each other's places, and whose partners' layers do not say which they are."""
    groups: dict[Hashable, list[_Placed]] = {}
    is_vouched_for: dict[Hashable, bool] = {}
    for source, partner in pairs:
        layer, user = text_of(named.layers.of_weight(source)), _only_user(other, partner)
        numbers = [int(index) for index in _INDEX.findall(layer)]
        # Biases and norms often hold equal values, and so pair in any order.
        if not numbers or user is None or sum(size > 1 for size in source.real_shape) < 2:
            continue
        key = _INDEX.sub("*", layer), source.real_shape, user.flow
        groups.setdefault(key, []).append(_Placed(source, numbers, user))
        agrees = _NUMBER.findall(layer) == _NUMBER.findall(text_of(other.layers.of_weight(partner)))
        is_vouched_for[key] = is_vouched_for.get(key, True) and agrees
    return [_in_own_order(named, placed) for key, placed in groups.items() if not is_vouched_for[key]]


def _in_own_order(named: Analysis, placed: list[_Placed]) -> list[_Placed]:
    """A source that has a graph says in which order its layers run."""
    found = []
    for weight in placed:
        user = _only_user(named, weight.source)
        if user is None:
            return placed
        found.append(weight._replace(numbers=[user.index]))
    return found


def _only_user(side: Analysis, weight: Weight) -> Vertex | None:
    """Past the nodes that only cast or rearrange it."""
    users = {user for user, _ in weight.uses}
    seen: set[Vertex] = set()
    while len(users) == 1 and users.isdisjoint(seen):
        (user,) = users
        if user not in side.plumbing:
            return user
        seen.add(user)
        users = {onward for onward, _ in user.uses}
    return None


def _feeds(first: Vertex, second: Vertex) -> bool:
    found, pending = {first}, [first]
    while pending:
        users = {user for user, _ in pending.pop().uses if user.flow is first.flow and user.index <= second.index}
        pending += users - found
        found |= users
    return first is not second and second in found
