"""Put a diff on the drawing: which boxes changed, how much, and which hold a change further inside."""

import math

from protodump.compare.changes.change import Change, Edit
from protodump.compare.changes.difference import Kind, Subject
from protodump.compare.changes.run_results import Cause
from protodump.compare.diff import Diff
from protodump.model.categories import COSMETIC, Category
from protodump.reports import causes
from protodump.viewer.scenes import Drawing, Heat, Mark, Spot
from protodump.viewer.weight_rows import WeightRow


class Marks:
    def __init__(self, diff: Diff, drawing: Drawing, rows: list[WeightRow]) -> None:
        self._diff, self._drawing, self._rows = diff, drawing, rows
        self._row_of = {change: row for row in rows for change in row.changes}
        self._causes = diff.run.causes if diff.run else []
        self.has_causes = any(map(self.places_of_cause, self._causes))

    def places_of_cause(self, cause: Cause) -> list[Spot]:
        nodes = [*filter(None, [causes.main_node(cause)]), *cause.new, *cause.old]
        # A module is not drawn.
        place_of = self._drawing.place_of
        return list(dict.fromkeys(place_of[each] for each in nodes if each in place_of))

    def places_of_edit(self, edit: Edit) -> list[Spot]:
        return list(dict.fromkeys(place for change in _own_changes(edit) for place in self._places(change)))

    def _places(self, change: Change) -> list[Spot]:
        place_of = self._drawing.place_of
        sides = [new for _, new in change.sites], [old for old, _ in change.sites]
        nodes = [node for side in sides for node in side if node and node in place_of]
        if not nodes and change in self._row_of:
            return self._row_of[change].places
        return list(dict.fromkeys(place_of[each] for each in nodes))

    def apply(self) -> None:
        self._mark_rows()
        for group in self._diff.groups:
            if group.category not in COSMETIC and group.category != Category.OUTPUTS:
                for change in (change for edit in group.edits for change in _own_changes(edit)):
                    for box in map(self._drawing.box, self._places(change)):
                        box.changes.append(change)
                        box.mark = Mark.CHANGED if box.mark in (None, Mark.UNSEEN) else box.mark
        for cause in self._causes:
            self._mark_cause(cause)
        self._mark_callers()

    def _mark_rows(self) -> None:
        for row in self._rows:
            for box in map(self._drawing.box, row.places):
                if box.kind == "tensor" or row.mark == Mark.UNSEEN:
                    box.mark = box.mark or row.mark
                # Two kinds of error on one scale would mislead, and a run's says more.
                if (heat := row.heat) and not self.has_causes:
                    box.heat = max(heat, box.heat or heat)

    def _mark_cause(self, cause: Cause) -> None:
        heat = Heat(math.inf if cause.error.mismatch else cause.error.size, causes.figure(cause.error))
        boxes = [self._drawing.box(place) for place in self.places_of_cause(cause)]
        for box in boxes:
            box.mark = box.mark or Mark.CHANGED
            box.notes.append(f"Part of a cause. Fed the same values, its result differs: {heat.figure}")
        if boxes:
            boxes[0].heat = max(heat, boxes[0].heat or heat)

    def _mark_callers(self) -> None:
        """A node changes with the subgraphs that it holds and the functions that it calls, however deep."""
        drawing = self._drawing
        changed_paths = {each.graph for each in self._diff.changes if each.category not in COSMETIC}
        for scene in drawing.scenes:
            is_named = any(flow and flow.path in changed_paths for flow in (scene.old, scene.new))
            scene.is_changed = is_named or any(box.mark not in (None, Mark.UNSEEN) for box in scene.boxes)
        waiting = {scene for scene in drawing.scenes if scene.is_changed or any(box.mark for box in scene.boxes)}
        while waiting:
            scene = waiting.pop()
            heats = [box.heat for box in scene.boxes if box.heat]
            for place in scene.callers:
                box, outer = drawing.box(place), drawing.scenes[place[0]]
                before = box.mark, box.heat, outer.is_changed
                if box.mark in (None, Mark.UNSEEN):
                    box.mark = Mark.CHANGED if scene.is_changed else Mark.UNSEEN
                box.heat = max(filter(None, [box.heat, *heats]), default=None)
                outer.is_changed |= scene.is_changed
                if (box.mark, box.heat, outer.is_changed) != before:
                    waiting.add(outer)


def _own_changes(edit: Edit) -> list[Change]:
    """A node that a rewrite only rewired is context, not a change of its own."""
    if not edit.is_rewrite:
        return edit.changes
    return [each for each in edit.changes if each.subject == Subject.NODE and each.kind != Kind.REWIRED]
