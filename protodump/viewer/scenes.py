"""The boxes and arrows of each graph. Two paired graphs are merged into one scene."""

from dataclasses import dataclass, field
from enum import auto
from typing import NamedTuple

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Edge, Flow, Vertex
from protodump.analysis.graph.weight import Weight
from protodump.base.words import Word
from protodump.compare.changes.change import Change
from protodump.model.text import escape
from protodump.viewer.loops import loop_numbers

Spot = tuple[int, int]  # a scene, and a box in it
WeightPair = tuple[Weight | None, Weight | None]


class Mark(Word):
    ADDED = auto()
    REMOVED = auto()
    CHANGED = auto()
    UNSEEN = auto()  # it holds a weight that was not compared


class Heat(NamedTuple):
    """A relative error, and how reports write it."""

    size: float
    figure: str


@dataclass(eq=False)
class SceneBox:
    kind: str  # node, input, output, free, outer or tensor
    old: Vertex | None = None
    new: Vertex | None = None
    weights: WeightPair = (None, None)  # for a tensor that no node uses
    mark: Mark | None = None
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    heat: Heat | None = None
    parameters: list[int] = field(default_factory=lambda: [0, 0])  # old and new

    @property
    def op(self) -> str:
        vertex = self.new or self.old
        return vertex.node.op if vertex and vertex.node and self.kind == "node" else ""

    @property
    def is_source(self) -> bool:
        """Whether its value comes from outside the graph."""
        return self.kind in ("input", "free", "outer")


class Arrow(NamedTuple):
    source: int
    user: int
    mark: Mark | None
    is_control: bool


@dataclass(eq=False)
class Scene:
    old: Flow | None
    new: Flow | None
    boxes: list[SceneBox] = field(default_factory=list)
    arrows: list[Arrow] = field(default_factory=list)
    drawn_arrows: list[Arrow] = field(default_factory=list)  # all but those that `_crossed` finds
    callers: list[Spot] = field(default_factory=list)  # the boxes that hold it or call it
    is_changed: bool = False

    @property
    def flow(self) -> Flow:
        either = self.new or self.old
        assert either is not None
        return either


class Drawing:
    """A single model is drawn as the new side alone."""

    def __init__(
        self, old: Analysis | None, new: Analysis, flows: list[tuple[Flow, Flow]], forward: dict[Vertex, Vertex]
    ) -> None:
        self.old, self.new, self.forward = old, new, forward
        self._backward = {after: before for before, after in forward.items()}
        paired = {flow for pair in flows for flow in pair}
        self.scenes = [Scene(before, after) for before, after in flows]
        self.scenes += [Scene(None, flow) for flow in new.all_flows if flow not in paired]
        if old:
            self.scenes += [Scene(flow, None) for flow in old.all_flows if flow not in paired]
        self.scene_of = {flow: at for at, scene in enumerate(self.scenes) for flow in (scene.old, scene.new) if flow}
        self.place_of: dict[Vertex, Spot] = {}
        for at, scene in enumerate(self.scenes):
            self._fill(at, scene)
        self.has_graph = any(scene.boxes for scene in self.scenes)
        for at, scene in enumerate(self.scenes):
            for index, box in enumerate(scene.boxes):
                for inner in self.scenes_in(box):
                    self.scenes[inner].callers.append((at, index))

    def box(self, place: Spot) -> SceneBox:
        return self.scenes[place[0]].boxes[place[1]]

    def _mark(self, old: object, new: object) -> Mark | None:
        if self.old is None or (old and new):
            return None
        return Mark.ADDED if new else Mark.REMOVED

    def _fill(self, at: int, scene: Scene) -> None:
        index: dict[Vertex, int] = {}

        def box_of(vertex: Vertex, is_old: bool) -> int:
            if vertex not in index:
                old, new = (vertex, self.forward.get(vertex)) if is_old else (self._backward.get(vertex), vertex)
                is_own = vertex.flow in (scene.old, scene.new)
                index.update({each: len(scene.boxes) for each in (old, new) if each})
                if is_own:
                    self.place_of.update({each: (at, len(scene.boxes)) for each in (old, new) if each})
                scene.boxes.append(SceneBox(vertex.kind if is_own else "outer", old, new, mark=self._mark(old, new)))
            return index[vertex]

        links: list[dict[tuple[int, int, bool], None]] = [{}, {}]
        for side, flow in ((1, scene.new), (0, scene.old)):
            if not flow:
                continue
            for vertex in flow.vertices:
                user = box_of(vertex, not side)
                read = [each.source for each in vertex.inputs if isinstance(each, Edge)]
                read += [source for inner in vertex.subflows for source, _, _ in inner.captures]
                for source, is_control in (
                    *((each, False) for each in read),
                    *((each, True) for each in vertex.controls),
                ):
                    # An input that binds a node feeds it, so that arrow is drawn the other way.
                    ends = (
                        (user, box_of(source, not side)) if vertex.kind == "input" else (box_of(source, not side), user)
                    )
                    links[side][*ends, is_control] = None
        for link in links[1] | links[0]:
            scene.arrows.append(Arrow(link[0], link[1], self._mark(link in links[0], link in links[1]), link[2]))
        crossed = _crossed(scene)
        scene.drawn_arrows = [arrow for arrow in scene.arrows if arrow not in crossed]
        for arrow in crossed:
            former = scene.boxes[arrow.source].old
            assert former is not None
            scene.boxes[arrow.user].notes.append(
                escape(f"In the old model it read {former.name}, which lies below it here. That line is not drawn.")
            )

    def add_tensor(self, weights: WeightPair) -> Spot:
        """A box for a tensor that no drawn node uses."""
        at = next((self.scene_of[each.flow] for each in weights[::-1] if each and each.flow in self.scene_of), 0)
        boxes = self.scenes[at].boxes
        boxes.append(SceneBox("tensor", weights=weights))
        return at, len(boxes) - 1

    def scenes_in(self, box: SceneBox) -> list[int]:
        """Those of its subgraphs, and of the functions that it calls."""
        found: list[int] = []
        for side, vertex in ((self.new, box.new), (self.old, box.old)):
            if side and vertex and vertex.node and box.kind == "node":
                found += [self.scene_of[flow] for flow in (*vertex.subflows, *side.callees(vertex))]
        return list(dict.fromkeys(found))


def _crossed(scene: Scene) -> dict[Arrow, None]:
    """Where nodes traded places, some old arrows run against the new order. They close a loop that no model has."""
    boxes = scene.boxes
    if not any(arrow.mark == Mark.REMOVED for arrow in scene.arrows):
        return {}
    merged = loop_numbers(len(boxes), (arrow[:2] for arrow in scene.arrows))
    old_only = loop_numbers(len(boxes), (arrow[:2] for arrow in scene.arrows if arrow.mark != Mark.ADDED))
    suspects = [
        arrow
        for arrow in scene.arrows
        if arrow.mark == Mark.REMOVED
        and merged[arrow.source] == merged[arrow.user]
        and old_only[arrow.source] != old_only[arrow.user]
    ]
    # A removed box lies as deep as the deepest of its sources.
    depths = [box.new.index if box.new else -1 for box in boxes]
    for arrow in sorted(suspects, key=lambda arrow: old_only[arrow.user]):
        if boxes[arrow.user].new is None:
            depths[arrow.user] = max(depths[arrow.user], depths[arrow.source])
    return dict.fromkeys(arrow for arrow in suspects if depths[arrow.source] > depths[arrow.user])
