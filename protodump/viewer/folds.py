"""Fold runs of neighbours, so that no open group shows more boxes than a person can read."""

import itertools
import math
from collections.abc import Callable, Hashable

from protodump.viewer.dataflow import Dataflow
from protodump.viewer.groups import GroupKind, Item, LayerGroup
from protodump.viewer.scenes import Mark, Scene
from protodump.viewer.stacks import span_name

MOST_CHILDREN = 24
_FEW_CHILDREN, _MOST_PORTS = 8, 6
_LEAST_FOLDED = 3
_PART_SIZE, _MOST_PARTS = 14, 7


def _is_layer(item: Item) -> bool:
    return isinstance(item, LayerGroup) and item.kind != GroupKind.FOLD


class Folds:
    def __init__(self, scene: Scene, dataflow: Dataflow) -> None:
        self._scene, self._dataflow = scene, dataflow
        boxes = scene.boxes
        # The unchanged boxes that stay in view around a change.
        self._context = {
            end
            for arrow in scene.arrows
            if arrow.mark or boxes[arrow.source].mark or boxes[arrow.user].mark
            for end in (arrow.source, arrow.user)
        }

    def folded(self, children: list[Item]) -> list[Item]:
        """Layers and changes are what people look for, so the nodes around them are folded first."""
        boxes = self._scene.boxes
        ports = [[each for each in children if self._port(each) == side] for side in ("inputs", "outputs")]
        inner = [each for each in children if not self._port(each)]
        has_layers = any(map(_is_layer, inner))
        has_change = any(isinstance(each, int) and boxes[each].mark for each in inner)
        is_crowded = len(children) > _FEW_CHILDREN
        if is_crowded and (has_layers or has_change):
            context = self._context if has_change else set()
            inner = self._runs(inner, lambda box: not boxes[box].mark and box not in context and boxes[box].kind)
        if (is_crowded and has_layers) or len(inner) > MOST_CHILDREN:
            inner = self._runs(inner, lambda box: boxes[box].mark in (Mark.ADDED, Mark.REMOVED) and boxes[box].mark)
        if has_layers and sum(isinstance(each, int) for each in inner) > _FEW_CHILDREN:
            inner = self._together(inner)
        inputs, outputs = (self._folded_ports(each) for each in ports)
        return [*inputs, *self.in_parts(inner), *outputs]

    def _port(self, item: Item) -> str:
        box = self._scene.boxes[item] if isinstance(item, int) else None
        if box and box.is_source:
            return "inputs"
        return "outputs" if box and box.kind == "output" else ""

    def _folded_ports(self, ports: list[Item]) -> list[Item]:
        if len(ports) <= _MOST_PORTS:
            return ports
        return [LayerGroup(GroupKind.FOLD, self._scene, self.in_parts(ports), self._port(ports[0]))]

    def _runs(self, children: list[Item], key: Callable[[int], Hashable]) -> list[Item]:
        """Fold neighbouring boxes that have the same key, unless that is false."""
        found: list[Item] = []
        for shared, items in itertools.groupby(children, lambda each: isinstance(each, int) and key(each)):
            run = list(items)
            if shared and _LEAST_FOLDED <= len(run) < len(children):
                found.append(LayerGroup(GroupKind.FOLD, self._scene, self.in_parts(run)))
            else:
                found += run
        return found

    def _together(self, children: list[Item]) -> list[Item]:
        """Fold all that lies between two layers, whatever became of it."""
        found: list[Item] = []
        for is_layer, items in itertools.groupby(children, _is_layer):
            run = list(items)
            is_kept = is_layer or len(run) < _LEAST_FOLDED
            found += run if is_kept else [LayerGroup(GroupKind.FOLD, self._scene, self.in_parts(run))]
        return found

    def in_parts(self, children: list[Item], prefix: str = "part ") -> list[Item]:
        """Cut a long list into a few parts, and those again."""
        if len(children) <= MOST_CHILDREN:
            return children
        parts: list[Item] = []
        for number, (start, stop) in enumerate(itertools.pairwise(self._cuts(children)), 1):
            run, name = children[start:stop], f"{prefix}{number}"
            parts.append(
                LayerGroup(GroupKind.FOLD, self._scene, self.in_parts(run, f"{name}."), span_name(run) or name)
            )
        return parts

    def _cuts(self, children: list[Item]) -> list[int]:
        """Near even steps, at the places that the fewest values cross. Those tend to be where a block ends."""
        last_users: dict[int, int] = {}
        for source, user in self._dataflow.links(children):
            last_users[source] = max(user, last_users.get(source, source))
        steps = [0] * (len(children) + 1)
        for source, last_user in last_users.items():
            steps[source + 1] += 1
            steps[last_user + 1] -= 1
        crossing = list(itertools.accumulate(steps))
        count = min(_MOST_PARTS, math.ceil(len(children) / _PART_SIZE))
        reach = len(children) // count // 3

        def best_near(even: int) -> int:
            return min(range(even - reach, even + reach + 1), key=lambda at: (crossing[at], abs(at - even)))

        return [0, *(best_near(len(children) * each // count) for each in range(1, count)), len(children)]
