"""The boxes and arrows of each graph. Two paired graphs are merged into one scene."""

from dataclasses import dataclass, field
from typing import NamedTuple

from protodump.analysis.analysis import Analysis
from protodump.analysis.flow import Edge, Flow, Vertex
from protodump.model.tensor import Tensor


@dataclass(eq=False)
class Box:
    kind: str  # node, input, output, free, outer or tensor
    old: Vertex | None = None
    new: Vertex | None = None
    tensors: tuple[Tensor | None, Tensor | None] = (None, None)  # for one that no node uses
    status: str = ""  # added, removed or changed


class Arrow(NamedTuple):
    source: int
    user: int
    status: str
    is_control: bool


@dataclass(eq=False)
class Scene:
    old: Flow | None
    new: Flow | None
    boxes: list[Box] = field(default_factory=list)
    arrows: list[Arrow] = field(default_factory=list)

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
        self.old, self.new, self._forward = old, new, forward
        self._backward = {after: before for before, after in forward.items()}
        paired = {flow for pair in flows for flow in pair}
        self.scenes = [Scene(before, after) for before, after in flows]
        self.scenes += [Scene(None, flow) for flow in new.all_flows() if flow not in paired]
        self.scenes += [Scene(flow, None) for flow in (old.all_flows() if old else ()) if flow not in paired]
        self.scene_of = {flow: at for at, scene in enumerate(self.scenes) for flow in (scene.old, scene.new) if flow}
        self.place_of: dict[Vertex | Tensor, tuple[int, int]] = {}
        for at, scene in enumerate(self.scenes):
            self._fill(at, scene)

    def _status(self, old: object, new: object) -> str:
        return "" if self.old is None or (old and new) else "added" if new else "removed"

    def _fill(self, at: int, scene: Scene) -> None:
        index: dict[Vertex, int] = {}

        def box_of(vertex: Vertex, is_old: bool) -> int:
            if vertex not in index:
                old, new = (vertex, self._forward.get(vertex)) if is_old else (self._backward.get(vertex), vertex)
                is_own = vertex.flow in (scene.old, scene.new)
                index.update({each: len(scene.boxes) for each in (old, new) if each})
                if is_own:
                    self.place_of.update({each: (at, len(scene.boxes)) for each in (old, new) if each})
                scene.boxes.append(Box(vertex.kind if is_own else "outer", old, new, status=self._status(old, new)))
            return index[vertex]

        links: list[dict[tuple[int, int, bool], None]] = [{}, {}]
        for side, flow in ((1, scene.new), (0, scene.old)):
            for vertex in flow.vertices if flow else ():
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
            scene.arrows.append(Arrow(link[0], link[1], self._status(link in links[0], link in links[1]), link[2]))

    def add_tensor(self, scene: int, old: Tensor | None, new: Tensor | None) -> None:
        boxes = self.scenes[scene].boxes
        self.place_of.update({each: (scene, len(boxes)) for each in (old, new) if each})
        boxes.append(Box("tensor", tensors=(old, new), status=self._status(old, new)))

    def entries(self, box: Box) -> dict[int, str]:
        """The scenes that can be entered from a box, with their labels."""
        found: dict[int, str] = {}
        for side, vertex in ((self.new, box.new), (self.old, box.old)):
            if side and vertex and vertex.node and box.kind == "node":
                for flow in (*vertex.subflows, *side.callees(vertex)):
                    found.setdefault(self.scene_of[flow], flow.label.removeprefix("function:"))
        return found
