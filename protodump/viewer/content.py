"""All that the page knows of one model or one diff, as JSON."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.layers import text_of
from protodump.analysis.summary.totals import totals_of
from protodump.analysis.summary.value_types import value_types
from protodump.base.errors import ProtodumpError
from protodump.base.json_text import Json
from protodump.base.progress import progress
from protodump.compare.diff import Diff
from protodump.model.categories import Category
from protodump.model.graph import Model
from protodump.model.text import and_more, escape, summary_of
from protodump.reports.body import change_spans
from protodump.reports.headline import headline
from protodump.viewer import layout
from protodump.viewer.borders import Borders
from protodump.viewer.groups import GroupKind, LayerGroup
from protodump.viewer.levels import Level, levels_of
from protodump.viewer.marks import Marks
from protodump.viewer.page_data import given, heat_data
from protodump.viewer.panels import Panels, words
from protodump.viewer.paths import DISPLACED, Paths
from protodump.viewer.run_view import run_view
from protodump.viewer.scenes import Drawing, Scene, SceneBox
from protodump.viewer.side_by_side import side_by_side
from protodump.viewer.summary import Summary
from protodump.viewer.table import WeightTable
from protodump.viewer.tensors import TensorSampler
from protodump.viewer.tree import tree_of
from protodump.viewer.weight_map import weight_map
from protodump.viewer.weight_rows import NOTHING_REPORTED, WeightRow, diff_rows, model_rows, place_rows

MOST_BOXES = 50_000
_MOST_NOTES, _MOST_OPS = 12, 3
# A line gets a label if all the values that it stands for have one shape, such as an old one and its replacement.
_MOST_ORIGINS = 3


def model_content(model: Model) -> Json:
    side = Analysis(model)
    content = _Content(Drawing(None, side, [], {}), model_rows(side), (None, side), None)
    return {"names": [escape(model.label)], "headline": summary_of(model)} | content.data()


def diff_content(diff: Diff, notes: Sequence[str] = ()) -> Json:
    pairing = diff.pairing
    if diff.run and not pairing.forward and pairing.new.model.graph:
        # The graphs were not compared, but the causes lie in the new one.
        drawing = Drawing(None, pairing.new, [], {})
    elif diff.across or not pairing.flows:
        # The graphs were not compared, so only the weights are shown.
        old, new = (Analysis(replace(each.model, graph=None, functions=[])) for each in (pairing.old, pairing.new))
        drawing = Drawing(old, new, [(old.main, new.main)], {})
    else:
        drawing = Drawing(pairing.old, pairing.new, pairing.flows, pairing.forward)
    rows = diff_rows(diff)
    content = _Content(drawing, rows, (pairing.old, pairing.new), diff)
    marks = Marks(diff, drawing, rows)
    marks.apply()
    summary = Summary(diff, drawing, marks, content.table)
    summary.fill(notes)
    is_all_seen = not (diff.ignored or diff.unexamined or diff.tolerated or diff.not_compared or diff.across)
    views: Json = {}
    if (diff.across or not drawing.has_graph) and not diff.has_module:
        views |= {"map": weight_map(diff, content.table), "sideBySide": side_by_side(diff)}
    if diff.run:
        views["run"] = run_view(diff, diff.run, drawing, summary.steps_of_causes)
    return views | {
        "names": [escape(each) for each in diff.labels],
        "headline": headline(diff),
        "verdict": diff.verdict,
        "summary": summary.entries,
        "steps": summary.steps,
        "unmarked": "unchanged" if is_all_seen else NOTHING_REPORTED,
        "isOneSided": drawing.old is None,
        "heatOf": "local error" if marks.has_causes else "weight error",
        **content.data(),
    }


class _Content:
    def __init__(
        self, drawing: Drawing, rows: list[WeightRow], sides: tuple[Analysis | None, Analysis], diff: Diff | None
    ) -> None:
        self._drawing, self._sides = drawing, sides
        place_rows(drawing, rows, sides)
        if (count := sum(len(scene.boxes) for scene in drawing.scenes)) > MOST_BOXES:
            raise ProtodumpError(
                f"{drawing.new.model.label} has {count:,} nodes to draw, and a page takes {MOST_BOXES:,};"
                " use `dump --style listing`, or the text report"
            )
        # A tensor that no node uses has no other place to be seen in.
        self.table = [row for row in rows if row.is_listed or drawing.box(row.places[0]).kind == "tensor"]
        self._tabled_changes = {change for row in self.table for change in row.changes}
        groups = diff.groups if diff else []
        self._paths = Paths(drawing, sides, (edit for group in groups for edit in group.edits))
        progress.begin("Inferring shapes")
        types = value_types([side for side in (drawing.old, drawing.new) if side])
        sampler = TensorSampler(may_read=not (diff and Category.WEIGHTS in diff.policy.ignore))
        self._panels = Panels(drawing, types, sampler, diff.changes if diff else [])
        self._weights = WeightTable(sides[1], diff, self._panels, sampler)

    def data(self) -> Json:
        drawing = self._drawing
        progress.begin("Laying out")
        roots = [tree_of(drawing, scene, self._paths) for scene in drawing.scenes]
        levels = [list(levels_of(root)) for root in roots]
        flat = [level for own in levels for level in own] if drawing.has_graph else []
        layouts = dict(
            zip((each.group for each in flat), layout.lay_out([each.problem() for each in flat]), strict=True)
        )
        progress.begin("Describing nodes", sum(len(scene.boxes) for scene in drawing.scenes) + len(self.table))
        rows = self._weights.data(self.table)
        sides = [side for side in self._sides if side]
        return {
            "hasGraph": drawing.has_graph,
            "totals": [totals_of(side)._asdict() for side in sides],
            "ops": _op_counts(sides) if drawing.has_graph else [],
            "sections": [self._sections(scene, own) for scene, own in zip(drawing.scenes, levels, strict=True)],
            "weights": rows,
            "scenes": [self._scene(scene, own, layouts) for scene, own in zip(drawing.scenes, levels, strict=True)],
        }

    def _sections(self, scene: Scene, levels: list[Level]) -> list[Json]:
        """What the panel says of each item."""
        borders = Borders(self._drawing, self._panels)
        return [*map(self._panels.sections, scene.boxes), *(borders.sections(level.group) for level in levels)]

    def _scene(self, scene: Scene, levels: list[Level], layouts: dict[LayerGroup, layout.Layout]) -> Json:
        """Its items are its boxes and then its groups, the root first."""
        numbers = {level.group: at for at, level in enumerate(levels, len(scene.boxes))}
        groups = []
        for level in levels:
            children = [numbers[each] if isinstance(each, LayerGroup) else each for each in level.group.children]
            placed = _level(level, layouts[level.group]) if level.group in layouts else {}
            groups.append(self._group(level.group) | {"children": children} | placed)
        old_title = scene.old.path if scene.old and scene.old.path != scene.flow.path else ""
        return {
            "title": escape(scene.flow.path) or "main graph",
            "label": escape(scene.flow.label.removeprefix("function:")),
            "items": [*map(self._box, scene.boxes), *groups],
            "root": len(scene.boxes),
            "arrows": [[each.source, each.user, *filter(None, [each.mark])] for each in scene.arrows],
        } | given(was=escape(old_title), callers=scene.callers, isChanged=scene.is_changed)

    def _box(self, box: SceneBox) -> Json:
        changes = [each for each in box.changes if not (each.is_added_or_removed or each in self._tabled_changes)]
        notes = box.notes + [words(change_spans(each, full=False)) for each in changes]
        if len(notes) > _MOST_NOTES:
            notes[_MOST_NOTES:] = [and_more(len(notes) - _MOST_NOTES)]
        old_op = box.old.node.op if box.old and box.old.node and box.kind == "node" else box.op
        return {"kind": box.kind, "face": self._panels.face(box)} | given(
            mark=box.mark,
            heat=heat_data(box.heat),
            edge=self._panels.edge_label(box),
            enters=self._drawing.scenes_in(box),
            notes=notes,
            oldOp=escape(old_op) if old_op != box.op else "",
        )

    def _group(self, group: LayerGroup) -> Json:
        old_path = self._paths.old_names.get(group.path, group.path) if group.kind == GroupKind.LAYER else ()
        nodes = [box for box in group.boxes if box.op]
        return {"kind": group.kind, "name": escape(group.name), "size": len(group.members)} | given(
            path=escape(text_of(group.path).replace(DISPLACED, "")),
            was=escape(text_of(old_path)) if old_path != group.path else "",
            repeats=group.repeats,
            piece=group.piece,
            nodes=[sum(box.old is not None for box in nodes), sum(box.new is not None for box in nodes)],
            parameters=group.parameters,
            ops=self._main_ops(nodes) if group.kind == GroupKind.FOLD or len(nodes) == 1 else "",
            mark=group.mark,
            marks=dict(group.marks),
            heat=heat_data(group.heat),
        )

    def _main_ops(self, nodes: list[SceneBox]) -> str:
        """Those with the most parameters, and then the commonest of those that compute."""
        plumbing = [side.plumbing for side in self._sides if side]
        ranks: dict[str, list[int]] = {}
        for box in nodes:
            rank = ranks.setdefault(box.op, [0, 0, 0])
            rank[0] += max(box.parameters)
            rank[1] += not any(box.old in each or box.new in each for each in plumbing)
            rank[2] += 1
        ops = sorted(ranks, key=ranks.__getitem__, reverse=True)
        if len(ops) > _MOST_OPS:
            ops[_MOST_OPS:] = ["…"]
        return escape(", ".join(ops))


def _level(level: Level, placed: layout.Layout) -> Json:
    links = [
        {"route": route}
        | given(style=bundle.style)
        | {name: door for name, door in (("exit", bundle.exit), ("entry", bundle.entry)) if door}
        | given(origins=bundle.exit is not None and len(bundle.origins) <= _MOST_ORIGINS and sorted(bundle.origins))
        for bundle, route in zip(level.bundles, placed.routes, strict=True)
    ]
    return {"rows": placed.rows, "links": links}


def _op_counts(sides: list[Analysis]) -> list[Json]:
    """They add up to the model's nodes, so they include the constants that are drawn inside their users."""
    counts = [Counter(node.op for node in side.original.nodes()) for side in sides]
    drawn = {vertex.node.op for side in sides for flow in side.all_flows for vertex in flow.vertices if vertex.node}
    commonest = [op for op, _ in sum(counts, Counter()).most_common()]
    return [
        {"op": escape(op), "counts": [each[op] for each in counts], "isDrawn": op in drawn}
        for op in sorted(commonest, key=lambda op: counts[0][op] == counts[-1][op])
    ]
