"""Pair things that have equal keys."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

NONE = -1  # in place of an index
Pair = tuple[int, int]
T = TypeVar("T")


def unique_pairs(
    olds: Iterable[int], news: Iterable[int], old_keys: Sequence[Hashable], new_keys: Sequence[Hashable]
) -> list[Pair]:
    """Those whose key is held by one vertex on each side."""
    old_holders, new_holders = _sole_holders(olds, old_keys), _sole_holders(news, new_keys)
    return [(a, new_holders[key]) for key, a in old_holders.items() if a != NONE and new_holders.get(key, NONE) != NONE]


def _sole_holders(vertices: Iterable[int], keys: Sequence[Hashable]) -> dict[Hashable, int]:
    holders: dict[Hashable, int] = {}
    for vertex in vertices:
        key = keys[vertex]
        holders[key] = NONE if key in holders else vertex
    return holders


def shared_buckets(
    olds: Iterable[int], news: Iterable[int], old_keys: Sequence[Hashable], new_keys: Sequence[Hashable]
) -> list[tuple[list[int], list[int]]]:
    """The vertices of each key that both sides hold."""
    buckets: dict[Hashable, tuple[list[int], list[int]]] = {}
    for a in olds:
        buckets.setdefault(old_keys[a], ([], []))[0].append(a)
    for b in news:
        if new_keys[b] in buckets:
            buckets[new_keys[b]][1].append(b)
    return [bucket for bucket in buckets.values() if bucket[1]]


def take_equals(olds: list[T], news: list[T], key: Callable[[T], Hashable]) -> list[tuple[T, T]]:
    """Pair in order those with equal keys, and take them off both lists. A key of None pairs nothing."""
    if not olds or not news:
        return []
    keys = [key(each) for each in olds], [key(each) for each in news]
    buckets = shared_buckets([a for a, each in enumerate(keys[0]) if each is not None], range(len(news)), *keys)
    places = [pair for rows, columns in buckets for pair in zip(rows, columns, strict=False)]
    pairs = [(olds[a], news[b]) for a, b in places]
    for items, taken in ((olds, {a for a, _ in places}), (news, {b for _, b in places})):
        items[:] = [item for index, item in enumerate(items) if index not in taken]
    return pairs
