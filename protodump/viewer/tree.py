"""The tree of a scene: its layers, with repeats stacked and crowds folded."""

import re
from collections import Counter

from protodump.analysis.graph.layers import Path
from protodump.viewer.dataflow import Dataflow
from protodump.viewer.folds import Folds
from protodump.viewer.groups import GroupKind, Item, LayerGroup
from protodump.viewer.likeness import Likeness
from protodump.viewer.paths import DISPLACED, Paths
from protodump.viewer.scenes import Drawing, Scene
from protodump.viewer.stacks import stacked
from protodump.viewer.tangles import Cluster, Tangles


def tree_of(drawing: Drawing, scene: Scene, paths: Paths) -> LayerGroup:
    """A file of weights is not drawn. Its tree is only an outline, which needs no folds."""
    dataflow = Dataflow(scene)
    folds = Folds(scene, dataflow)
    likeness = Likeness(drawing)
    tangles = Tangles(dataflow, lambda box: paths.is_guessed(scene.boxes[box]))
    path_of = [paths.of(box) for box in scene.boxes]

    def clusters_of(members: list[int], path: Path) -> list[Cluster]:
        inner: dict[str, list[int]] = {}
        loose = []
        for box in members:
            if len(path_of[box]) > len(path) and path_of[box][: len(path)] == path:
                inner.setdefault(path_of[box][len(path)], []).append(box)
            else:
                loose.append(Cluster(None, [box]))
        return tangles.untangled(loose + [Cluster(step, inner[step]) for step in sorted(inner, key=natural)])

    def children_of(members: list[int], path: Path) -> list[Item]:
        clusters = clusters_of(members, path)
        pieces, seen = Counter(step for step, _ in clusters), Counter[str]()
        children: list[Item] = []
        for step, inner in clusters:
            if step is None:
                children += inner
                continue
            children.append(group := layer(inner, (*path, step)))
            if pieces[step] > 1:
                seen[step] += 1
                group.piece = seen[step], pieces[step]
        if not drawing.has_graph:
            return stacked(scene, likeness, children)
        children = stacked(scene, likeness, dataflow.ordered(children))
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


def natural(name: str) -> list[str]:
    """Sorts layer.2 before layer.10."""
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"([0-9]+)", name.removeprefix(DISPLACED))]
