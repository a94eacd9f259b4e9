"""Assemble the page: its data as JSON, and its script and style inline."""

import base64
import hashlib
import html
import itertools
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib import resources
from typing import Any

from protodump.analysis.analysis import Analysis
from protodump.analysis.value_types import value_types
from protodump.analysis.weights import Weight
from protodump.base.errors import ProtodumpError
from protodump.base.progress import progress
from protodump.compare.changes import Change, Edit, Kind, Subject
from protodump.compare.outputs import Run
from protodump.compare.result import Diff, Verdict
from protodump.model import places
from protodump.model.categories import COSMETIC, Category
from protodump.model.graph import Model
from protodump.model.tensor import Tensor
from protodump.model.text import escape, summary_of
from protodump.reports import across, causes, run, weights, wording
from protodump.reports.body import by_risk, change_spans, effects_mark, mark, title_of
from protodump.reports.footnotes import footnotes
from protodump.reports.headline import headline
from protodump.viewer import layout
from protodump.viewer.panels import Panels, words
from protodump.viewer.scenes import Box, Drawing, Scene

MOST_BOXES = 50_000
_SCRIPTS = ("elements.js", "folds.js", "canvas.js", "panel.js", "sidebar.js", "main.js")
# Rows kept open around a change, and the fewest that are worth folding.
_CONTEXT, _LEAST_FOLDED = 2, 4
_MOST_NOTES, _FEW_CAUSES = 12, 4

Json = dict[str, Any]
Place = tuple[int, int]


def model_page(model: Model) -> str:
    layout.require_engine()
    side = Analysis(model)
    page = _Page(Drawing(None, side, [], {}), read_weights=True)
    page.add_tensors([(None, each) for each in side.variables], {})
    return _document({"title": escape(model.label), "headline": summary_of(model), "scenes": page.scenes()})


def diff_page(diff: Diff, notes: Sequence[str] = ()) -> str:
    layout.require_engine()
    pairing = diff.pairing
    sides, flows = (pairing.old, pairing.new), pairing.flows
    if diff.across:
        # The graphs were not compared, so only the weights are drawn.
        old, new = (Analysis(replace(each.model, graph=None, functions=[])) for each in sides)
        sides, flows = (old, new), [(old.main, new.main)]
    page = _Page(Drawing(*sides, flows, pairing.forward), Category.WEIGHTS not in diff.policy.ignore)
    pairs = [
        *pairing.weights,
        *((old, None) for old in pairing.removed_weights),
        *((None, new) for new in pairing.added_weights),
    ]
    variables = [pair for pair in pairs if diff.across or any(each and each.constant is None for each in pair)]
    page.add_tensors(variables, {old.tensor: new.tensor for old, new in pairing.partners.items()})
    summary, steps = page.summarise(diff)
    data = {"title": escape(" → ".join(diff.labels)), "headline": headline(diff), "verdict": diff.verdict}
    return _document(data | {"summary": _remarks("Note", notes) + summary, "steps": steps, "scenes": page.scenes()})


def _remarks(section: str, texts: Iterable[str]) -> list[Json]:
    """Lines of the summary that lead to no box."""
    return [{"section": section, "text": escape(each), "steps": [], "count": 1, "notes": []} for each in texts]


def empty_page(notes: Sequence[str] = ()) -> str:
    scene: Json = {"title": "", "parent": None, "boxes": [], "arrows": [], "folds": []}
    data = {"title": "protodump", "headline": "Same: no model changed.", "verdict": "same"}
    return _document(data | {"summary": _remarks("Note", notes), "steps": [], "scenes": [scene]})


class _Page:
    def __init__(self, drawing: Drawing, read_weights: bool) -> None:
        self._drawing = drawing
        if (count := sum(len(scene.boxes) for scene in drawing.scenes)) > MOST_BOXES:
            raise ProtodumpError(
                f"{drawing.new.model.label} has {count:,} nodes to draw, and a page takes {MOST_BOXES:,};"
                " use `dump --style listing`, or the text report"
            )
        progress.begin("Inferring shapes")
        self._panels = Panels(drawing, value_types([side for side in (drawing.old, drawing.new) if side]), read_weights)
        self._changes: dict[Box, list[Change]] = {}
        self._variables: dict[Box, list[str]] = {}
        self._cause_notes: dict[Box, str] = {}

    def _box(self, place: Place) -> Box:
        return self._drawing.scenes[place[0]].boxes[place[1]]

    def add_tensors(self, variables: list[tuple[Weight | None, Weight | None]], partners: dict[Tensor, Tensor]) -> None:
        """Tensors that no node uses get boxes of their own."""
        drawing = self._drawing
        for pair in variables:
            old, new = (each.tensor if each else None for each in pair)
            holder = next((user for each in pair[::-1] if each for user, _ in each.uses), None)
            if holder in drawing.place_of:
                self._variables[self._box(drawing.place_of[holder])] = self._panels.variable_row(old, new)
            else:
                drawing.add_tensor(0, old, new)
        originals = {new: old for old, new in partners.items()}
        for at, scene in enumerate(drawing.scenes):
            for constant in scene.new.constants if scene.new else ():
                if not constant.uses:
                    drawing.add_tensor(at, originals.get(constant.tensor), constant.tensor)
            for constant in scene.old.constants if scene.old else ():
                if not constant.uses and constant.tensor not in partners:
                    drawing.add_tensor(at, constant.tensor, None)

    def _places(self, change: Change) -> list[Place]:
        things = [*(new or old for old, new in change.sites), *(each.tensor for each in change.weights if each)]
        return list(dict.fromkeys(self._drawing.place_of[each] for each in things if each in self._drawing.place_of))

    def _mark(self, edit: Edit) -> list[Place]:
        """The boxes of one edit. A node that a rewrite only rewired is context, not a change of its own."""
        found: list[Place] = []
        for change in edit.changes:
            if not edit.is_rewrite or (change.subject == Subject.NODE and change.kind != Kind.REWIRED):
                for place in self._places(change):
                    box = self._box(place)
                    box.status = box.status or "changed"
                    self._changes.setdefault(box, []).append(change)
                    found.append(place)
        return list(dict.fromkeys(found))

    def _causes(self, diff: Diff, found: Run, steps: list[Json]) -> list[Json]:
        """Adds a step for each. A few get an entry each, and many share one."""
        marks = words(mark([each for each in diff.groups if each.category == Category.OUTPUTS]))
        entries = []
        for cause in found.causes:
            nodes = [*filter(None, [causes.main_node(cause)]), *cause.new, *cause.old]
            boxes = list(dict.fromkeys(self._drawing.place_of[each] for each in nodes))
            figure, label = causes.figure(cause.error), escape(causes.place(cause))
            for box in map(self._box, boxes):
                box.status = box.status or "changed"
                self._cause_notes.setdefault(box, f"Part of a cause. Fed the same values, its result differs: {figure}")
            notes = [words(each) for each in (causes.title(cause), *causes.details(diff, cause)[:_MOST_NOTES])]
            entry = {"section": f"Causes{marks}", "text": f"{figure} at {label}", "count": 1, "notes": notes}
            entries.append(entry | {"steps": [len(steps)] if boxes else []})
            steps += [{"label": label, "boxes": boxes}] if boxes else []
            if boxes and len(found.causes) > _FEW_CAUSES:
                steps[-1]["figure"] = figure
        if len(entries) <= _FEW_CAUSES:
            return entries
        text = "the error that each adds itself"
        return [entries[0] | {"text": text, "notes": [], "steps": list(range(len(steps)))}]

    def summarise(self, diff: Diff) -> tuple[list[Json], list[Json]]:
        """The terminal's groups, and a step for each of their edits."""
        summary: list[Json] = []
        steps: list[Json] = []
        order = by_risk(diff)
        if diff.run:
            summary += self._causes(diff, diff.run, steps) + _remarks("Run", run.notes(diff, full=False))
        groups = [each for each in diff.groups if each.category != Category.OUTPUTS]
        for group in sorted(groups, key=lambda each: (order.index(each.category), each.minor or "")):
            said, edits = wording.describe(group, full=False), group.edits
            section = title_of(group.category) + (f": {group.minor}" if group.minor else "")
            section += words(mark([group])) if diff.verdict != Verdict.SAME else ""
            entry: Json = {"section": section, "text": words(said.title), "steps": []}
            effects = wording.effects(group)
            notes = [
                *map(escape, said.detail_texts),
                *(["↳ " + words(effects + effects_mark(group))] if effects else []),
            ]
            are_tensors = (group.category, group.first.subject) == (Category.WEIGHTS, Subject.TENSOR)
            if are_tensors:
                ranks = {change: at for at, change in enumerate(weights.ranked(group.changes))}
                edits = sorted(edits, key=lambda edit: ranks[edit.changes[0]])
            elif said.places:
                notes.insert(0, escape("at " + ", ".join(places.fold(said.places)[:4])))
            for at, edit in enumerate(edits if group.category not in COSMETIC else ()):
                if marked := self._mark(edit):
                    first = edit.changes[0]
                    step = {
                        "label": escape(said.places[at] if len(said.places) == len(edits) else first.name),
                        "boxes": marked,
                    }
                    if are_tensors:
                        step |= {
                            "label": escape(weights.name_of(first)),
                            "figure": weights.figure(first).strip() or "unrelated" * bool(first.explanation),
                        }
                    entry["steps"].append(len(steps))
                    steps.append(step)
            summary.append(entry | {"count": 1 if said.has_count else len(edits), "notes": notes})
        for fails, title in ((True, "Not compared (fails)"), (False, "Not compared (allowed)")):
            parts = [each for each in diff.not_compared if diff.policy.is_stopped_by(each) == fails]
            summary += _remarks(title, dict.fromkeys(each.reason for each in parts))
        if diff.across:
            summary += _remarks(words(across.left_over_title(diff.across)), across.left_over_texts(diff.across, False))
        summary += _remarks("Note", footnotes(diff))
        return summary, steps

    def scenes(self) -> list[Json]:
        scenes = self._drawing.scenes
        progress.begin("Laying out")
        layouts = layout.lay_out([(len(each.boxes), [arrow[:2] for arrow in each.arrows]) for each in scenes])
        progress.begin("Describing nodes", sum(len(scene.boxes) for scene in scenes))
        return [self._scene(scene, placed) for scene, placed in zip(scenes, layouts, strict=True)]

    def _scene(self, scene: Scene, placed: layout.Layout) -> Json:
        drawing, flow = self._drawing, scene.flow
        boxes = [
            self._box_data(box) | {"x": x, "row": row}
            for box, x, row in zip(scene.boxes, placed.x, placed.row, strict=True)
        ]
        arrows = [[*arrow, placed.bends.get(arrow[:2])] for arrow in scene.arrows]
        marked = {row for box, row in zip(scene.boxes, placed.row, strict=True) if box.status}
        marked |= {placed.row[arrow.user] for arrow in scene.arrows if arrow.status}
        return {
            "title": escape(flow.path) or "main graph",
            "parent": drawing.scene_of[flow.holder.flow] if flow.holder else None if flow.is_main else 0,
            "boxes": boxes,
            "arrows": arrows,
            "folds": _folds(marked, max(placed.row, default=0)) if marked else [],
        }

    def _box_data(self, box: Box) -> Json:
        drawing, changes = self._drawing, self._changes.get(box, [])
        rows = self._panels.rows(box) + ([self._variables[box]] if box in self._variables else [])
        notes: list[Json] = [{"text": self._cause_notes[box]}] if box in self._cause_notes else []
        for change in changes[:_MOST_NOTES]:
            if (change.category, change.subject) == (Category.WEIGHTS, Subject.TENSOR):
                text = f"{escape(weights.name_of(change))}: {words(weights.movement(change))}"
                notes.append({"text": text, "plot": self._panels.plot(change)})
            elif not change.is_added_or_removed:
                notes.append({"text": words(change_spans(change, full=False))})
        optional = {
            "status": box.status,
            "edge": self._panels.edge_label(box),
            "enters": [[escape(label), scene] for scene, label in drawing.entries(box).items()],
            "notes": notes,
        }
        progress.advance()
        return {"kind": box.kind, "face": self._panels.face(box, changes), "rows": rows} | {
            k: v for k, v in optional.items() if v
        }


def _folds(marked: set[int], last_row: int) -> list[tuple[int, int]]:
    """Runs of rows far from any change. Folding whole rows lets the page open one without a new layout."""
    bounds = [-1 - _CONTEXT, *sorted(marked), last_row + 1 + _CONTEXT]
    runs = [(above + _CONTEXT + 1, below - _CONTEXT - 1) for above, below in itertools.pairwise(bounds)]
    return [(first, last) for first, last in runs if last - first + 1 >= _LEAST_FOLDED]


def _document(data: Json) -> str:
    def asset(name: str) -> str:
        return (resources.files(__package__) / "assets" / name).read_text(encoding="utf-8")

    script = '"use strict";\n' + "\n".join(map(asset, _SCRIPTS))
    parts = {
        "title": html.escape(data["title"]),
        "style": asset("viewer.css"),
        # With no "<" in it, no name can end the element that holds it.
        "data": json.dumps(data, separators=(",", ":"), ensure_ascii=False, allow_nan=False).replace("<", "\\u003c"),
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    return re.sub(r"\{\{(\w+)\}\}", lambda match: parts[match[1]], asset("page.html"))
