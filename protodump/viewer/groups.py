"""A part of a scene that opens and closes as one box, and the sums that it shows while closed."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from enum import auto
from functools import cached_property

from protodump.analysis.graph.layers import Path
from protodump.base.words import Word
from protodump.viewer.scenes import Heat, Mark, Scene, SceneBox


class GroupKind(Word):
    ROOT = auto()
    LAYER = auto()
    STACK = auto()  # repeats of a layer
    FOLD = auto()  # neighbours that share no name, put together so that what is around them stays legible


@dataclass(eq=False)
class LayerGroup:
    kind: GroupKind
    scene: Scene
    children: list[Item]  # in dataflow order
    name: str = ""
    path: Path = ()  # of a layer
    repeats: int = 0  # of a stack
    piece: tuple[int, int] | None = None  # of a layer that is drawn in pieces: which, and of how many

    @cached_property
    def members(self) -> list[int]:
        """Its boxes at any depth."""
        return [box for child in self.children for box in members_of(child)]

    @cached_property
    def boxes(self) -> list[SceneBox]:
        return [self.scene.boxes[each] for each in self.members]

    @cached_property
    def marks(self) -> Counter[Mark]:
        return Counter(box.mark for box in self.boxes if box.mark)

    @property
    def mark(self) -> Mark | None:
        for whole in (Mark.ADDED, Mark.REMOVED):
            if self.marks[whole] == len(self.members) > 0:
                return whole
        if not self.marks:
            return None
        return Mark.UNSEEN if set(self.marks) == {Mark.UNSEEN} else Mark.CHANGED

    @cached_property
    def heat(self) -> Heat | None:
        """The worst, since an average would hide one bad weight in a large layer."""
        return max((box.heat for box in self.boxes if box.heat), default=None)

    @cached_property
    def parameters(self) -> tuple[int, int]:
        return sum(box.parameters[0] for box in self.boxes), sum(box.parameters[1] for box in self.boxes)


Item = int | LayerGroup  # a box is its number in the scene


def members_of(item: Item) -> list[int]:
    return item.members if isinstance(item, LayerGroup) else [item]


def owners(children: list[Item]) -> dict[int, int]:
    """For each box, the position of the child that holds it."""
    return {box: at for at, child in enumerate(children) for box in members_of(child)}
