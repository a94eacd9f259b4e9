"""The tree of a scene: its layers, with repeats stacked and crowds folded."""

import re

from protodump.analysis.graph.layers import Path
from protodump.viewer.dataflow import Dataflow
from protodump.viewer.folds import Folds
from protodump.viewer.groups import GroupKind, Item, LayerGroup
from protodump.viewer.paths import DISPLACED, Paths
from protodump.viewer.scenes import Scene
from protodump.viewer.stacks import stacked


def tree_of(scene: Scene, paths: Paths, is_drawn: bool) -> LayerGroup:
    """A file of weights is not drawn. Its tree is only an outline, which needs no folds."""
    dataflow = Dataflow(scene)
    folds = Folds(scene, dataflow)
    path_of = [paths.of(box) for box in scene.boxes]

    def children_of(members: list[int], path: Path) -> list[Item]:
        inner: dict[str, list[int]] = {}
        children: list[Item] = []
        for box in members:
            if len(path_of[box]) > len(path):
                inner.setdefault(path_of[box][len(path)], []).append(box)
            else:
                children.append(box)
        children += [layer(inner[step], (*path, step)) for step in sorted(inner, key=_natural)]
        if not is_drawn:
            return stacked(scene, children)
        children = stacked(scene, dataflow.ordered(children))
        for child in children:
            if isinstance(child, LayerGroup) and child.kind == GroupKind.STACK:
                child.children = folds.in_parts(child.children)
        return folds.folded(children)

    def layer(members: list[int], path: Path) -> LayerGroup:
        children, name = children_of(members, path), path[-1].removeprefix(DISPLACED)
        only = children[0]
        # A layer that holds nothing but another is not worth a click.
        if (
            len(children) == 1
            and isinstance(only, LayerGroup)
            and only.kind == GroupKind.LAYER
            and not name[-1:].isdigit()
        ):
            return LayerGroup(GroupKind.LAYER, scene, only.children, f"{name}/{only.name}", only.path)
        return LayerGroup(GroupKind.LAYER, scene, children, name, path)

    return LayerGroup(GroupKind.ROOT, scene, children_of(list(range(len(scene.boxes))), ()))


def _natural(name: str) -> list[str]:
    """Sorts layer.2 before layer.10."""
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"([0-9]+)", name.removeprefix(DISPLACED))]
