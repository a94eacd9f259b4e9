"""Disjoint sets."""

from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)


class Union(Generic[T]):
    def __init__(self) -> None:
        self._parent: dict[T, T] = {}

    def root(self, item: T) -> T:
        parent, top = self._parent, item
        while top in parent:
            top = parent[top]
        while item in parent:
            parent[item], item = top, parent[item]
        return top

    def join(self, one: T, other: T) -> None:
        one, other = self.root(one), self.root(other)
        if one != other:
            self._parent[one] = other
