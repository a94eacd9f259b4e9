"""New values that are an old one with its axes in another order. They are turned to lie as that one does."""

import itertools
from collections.abc import Callable, Container, Mapping
from dataclasses import replace

import numpy as np

from protodump.run.likeness import ROUGH, Shelves
from protodump.run.values import Order, RunValue, value_of

_HIGHEST_RANK, _FEWEST_VALUES = 5, 16
# Another order is believed if it brings a value this near to an old one, and this much nearer than its own does.
_NEAR, _BETTER = 0.4, 2


class Layouts:
    def __init__(
        self, old_values: Mapping[str, RunValue], shelves: Shelves, outputs: Mapping[str, Order | None]
    ) -> None:
        """The orders of `outputs` are settled already."""
        self._shelves = shelves
        self._old_shapes = {_squeezed(value.shape) for value in old_values.values()}
        self._settled = set(outputs)
        self._orders = {name: order for name, order in outputs.items() if order}

    def learn(self, values: Mapping[str, RunValue], passed_over: Container[str]) -> None:
        for name, value in values.items():
            is_open = name not in self._settled and name not in self._orders and name not in passed_over
            if is_open and (order := self._order_of(value)):
                self._orders[name] = order

    def _order_of(self, value: RunValue) -> Order | None:
        axes = [axis for axis, size in enumerate(value.shape) if size != 1]
        if not 1 < len(axes) <= _HIGHEST_RANK or value.count < _FEWEST_VALUES or not value.is_distinctive:
            return None
        own = self._shelves.nearest(value).distance
        if own <= ROUGH or value.kind != "tensor":
            return None
        orders = []
        for moved in itertools.islice(itertools.permutations(axes), 1, None):
            if tuple(value.shape[axis] for axis in moved) in self._old_shapes:
                places = dict(zip(axes, moved, strict=True))
                orders.append(tuple(places.get(axis, axis) for axis in range(len(value.shape))))
        if not orders:
            return None
        distances = [self._shelves.nearest(replace(value, sample=s)).distance for s in value.samples_in_orders(orders)]
        best = int(np.argmin(distances))
        return orders[best] if distances[best] < min(_NEAR, own / _BETTER) else None

    def turned(self, values: Mapping[str, RunValue], path: str) -> dict[str, RunValue]:
        """Large ones are kept in the file at `path`."""
        return self._transposed(values, path, lambda order: order)

    def turned_back(self, values: Mapping[str, RunValue], path: str) -> dict[str, RunValue]:
        return self._transposed(values, path, lambda order: tuple(np.argsort(order)))

    def _transposed(
        self, values: Mapping[str, RunValue], path: str, order_for: Callable[[Order], Order]
    ) -> dict[str, RunValue]:
        found = dict(values)
        with open(path, "wb") as file:
            for name in self._orders.keys() & values.keys():
                if len(values[name].shape) == len(self._orders[name]):
                    found[name] = value_of(values[name].whole().transpose(order_for(self._orders[name])), file)
        return found


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)
