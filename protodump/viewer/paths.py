"""The layer of each box. In a diff, both models' layers go into one tree, under their new names.

old   layers.0  layers.1  layers.2         The old layers.2 is paired with the new layers.1, so its nodes go there.
new   layers.0            layers.1         The old layers.1 then needs a place of its own, though its name is taken.
"""

from collections import Counter
from collections.abc import Iterable

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Constant, Vertex
from protodump.analysis.graph.layers import Path, repeat_of, role_of, shared_path
from protodump.analysis.graph.weight import Weight
from protodump.compare.changes.change import Edit
from protodump.compare.changes.difference import Kind, Subject
from protodump.viewer.scenes import Drawing, SceneBox
from protodump.viewer.weight_rows import is_new_side_source

# Starts the name of an old layer whose name another has taken.
DISPLACED = "\0"


class Paths:
    def __init__(self, drawing: Drawing, sides: tuple[Analysis | None, Analysis], edits: Iterable[Edit]) -> None:
        self._old, self._new = sides
        boxes = [box for scene in drawing.scenes for box in scene.boxes if box.kind in ("node", "tensor")]
        self._own = {box: self._own_paths(box) for box in boxes}
        self._new_names = _pair_layers(Counter((old, new) for old, new in self._own.values() if old and new))
        self.old_names = {new: old for old, new in self._new_names.items()}
        self._paths = {box: self._merged(box) for box in boxes}
        for edit in edits:
            removed, added = _boxes_of(drawing, edit, Kind.REMOVED), _boxes_of(drawing, edit, Kind.ADDED)
            if removed or added:
                self._gather(removed, added, edit.is_whole_layer)
        for box in boxes:
            if not self.of(box) and (vertex := box.new or box.old) and _reads_only_constants(vertex):
                # One that only prepares a weight goes with the weight's users.
                users = (drawing.box(drawing.place_of[user]) for user, _ in vertex.uses)
                self._paths[box] = shared_path(map(self.of, users))

    def of(self, box: SceneBox) -> Path:
        return self._paths.get(box, ())

    def is_guessed(self, box: SceneBox) -> bool:
        """Whether its layer is only that of its neighbours or of its old partner, if it has one at all."""
        side, vertex = (self._new, box.new) if box.new else (self._old, box.old)
        if side is None or vertex is None or box.kind != "node":
            return False
        is_named_by_weight = any(box.parameters) and bool(self.of(box))
        return not (side.layers.is_stated(vertex) or is_named_by_weight)

    def _own_paths(self, box: SceneBox) -> tuple[Path, Path]:
        old = _path_in(self._old, box.old, box.weights[0])
        new = _path_in(self._new, box.new, box.weights[1])
        # Between formats, it is the checkpoint that has the names that people wrote.
        is_across = self._old and self._old.dialect.name != self._new.dialect.name
        if old and new and self._old and is_across and not is_new_side_source(self._old, self._new):
            return old, old
        return old, new

    def _merged(self, box: SceneBox) -> Path:
        old, new = self._own[box]
        if box.old and box.new and self._old and self._old.layers.is_stated(box.old):
            return new if self._new.layers.is_stated(box.new) else self._renamed(old)
        return new or self._renamed(old)

    def _renamed(self, old: Path) -> Path:
        if not old or old in self._new_names:
            return self._new_names.get(old, ())
        outer = self._renamed(old[:-1])
        is_taken = (*outer, old[-1]) in self.old_names
        return (*outer, DISPLACED + old[-1] if is_taken else old[-1])

    def _gather(self, removed: list[SceneBox], added: list[SceneBox], is_whole_layer: bool) -> None:
        """The nodes of one edit belong together, wherever their names or their pairing would put them."""
        if is_whole_layer:
            # Alike nodes at its edge may have been paired with those of the next layer.
            paths = {box: self.of(box) for box in (*removed, *added)}
            counts = Counter(path[:depth] for path in paths.values() for depth in range(len(path) + 1))
            holders = (path for path, count in counts.items() if 2 * count > len(paths) and _is_numbered(path))
            layer = max(holders, key=len, default=())
            self._paths.update({box: layer + path[len(layer) :] for box, path in paths.items()})
        # A fused node goes where the nodes that it replaced were.
        shared = shared_path(filter(None, map(self.of, removed)))
        for box in added:
            if box.new and not self._new.layers.is_stated(box.new) and self.of(box)[: len(shared)] != shared:
                self._paths[box] = shared


def _reads_only_constants(vertex: Vertex) -> bool:
    return bool(vertex.inputs) and all(isinstance(operand, Constant) for operand in vertex.inputs)


def _is_numbered(path: Path) -> bool:
    return bool(repeat_of(path[-1:]))


def _boxes_of(drawing: Drawing, edit: Edit, kind: Kind) -> list[SceneBox]:
    sites = (site for each in edit.changes if (each.subject, each.kind) == (Subject.NODE, kind) for site in each.sites)
    nodes = (old if kind == Kind.REMOVED else new for old, new in sites)
    return [drawing.box(drawing.place_of[node]) for node in nodes if node and node in drawing.place_of]


def _path_in(side: Analysis | None, vertex: Vertex | None, weight: Weight | None) -> Path:
    if side and vertex:
        return side.layers.of_node(vertex)
    return side.layers.of_weight(weight) if side and weight else ()


def _pair_layers(pairs: Counter[tuple[Path, Path]]) -> dict[Path, Path]:
    """For each old layer, the new one that holds the most of its paired boxes."""
    votes: dict[Path, Counter[Path]] = {}
    for (old, new), count in pairs.items():
        # Paths line up at their ends, since a wrapper may have come or gone. One that was only cut short does not.
        shift = 0 if new == old[: len(new)] or old == new[: len(old)] else len(new) - len(old)
        for depth in range(1, len(old) + 1):
            if 0 <= depth + shift <= len(new):
                votes.setdefault(old[:depth], Counter())[new[: depth + shift]] += count
    choices = {old: counts.most_common(1)[0] for old, counts in votes.items()}
    # Of the repeats that choose one new layer, only the one with the most votes is that layer.
    winners = {(role_of(old), new): old for old, (new, _) in sorted(choices.items(), key=lambda each: each[1][1])}
    found: dict[Path, Path] = {}
    for old, (new, _) in sorted(choices.items()):
        is_in_loser = old[:-1] in choices and old[:-1] not in found
        if not is_in_loser and (not _is_numbered(new) or winners[role_of(old), new] == old):
            found[old] = new
    return found
