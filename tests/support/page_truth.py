"""Hold a diff's page to its JSON report and to the two models. Each check reads the page only as its scripts do."""

import json
import re
from collections import Counter
from pathlib import Path

import onnx
import pytest

from protodump.analysis.graph.flow import Edge
from protodump.model.text import escape
from tests.support.page_laws import check_laws, data_of

OLD, NEW = 0, 1
SIDES = ("old", "new")
_COSMETIC = ("name", "metadata")
_LONGEST_NAME = 200

# For each item: its neighbours as the panel lists them, and its lines and labels with every layer open.
READ_BY_SCRIPTS = """(text) => {
  const { Model, descendantsOf, neighboursOf, setOpen } = modules["model.js"];
  const model = new Model(JSON.parse(text));
  const listed = (found) => [...found].map(([box, mark]) => [box.index, mark ?? null]);
  for (const group of model.groups) setOpen(group, true);
  return JSON.stringify(model.scenes.map((scene) => {
    modules["geometry.js"].layOut(scene.root, model);
    return scene.items.map((item) => ({
      sources: listed(neighboursOf(item).sources),
      users: listed(neighboursOf(item).users),
      lines: (item.links ?? []).map((link) => modules["links.js"].traceLink(link, item).line),
      labels: item.labels ?? [],
    }));
  }));
}"""


def on_side(fact, side):
    return fact if isinstance(fact, str) else fact[side]


def members(scene, number):
    item = scene["items"][number]
    if "children" not in item:
        return [number]
    return [box for child in item["children"] for box in members(scene, child)]


def is_on(item, side):
    return item.get("mark") != ("added", "removed")[side]


def _key(graph, thing):
    return escape(graph), escape(thing["name"] or next(filter(None, thing.get("outputs", ())), ""))[:_LONGEST_NAME]


class PageTruth:
    def __init__(self, diff):
        self.report, self.data = diff.to_dict(pairing=True), data_of(diff.report("html"))
        self.changes = [change for change in self.report["changes"] if change["category"] not in _COSMETIC]
        self.sides = diff._found.pairing.old, diff._found.pairing.new
        self.scenes = self.data["scenes"]

    def check(self, scripts):
        """`scripts` is a browser's page that holds the modules."""
        check_laws(self.data)
        self.check_header()
        self.check_weights()
        self.check_counts()
        if not self.data["hasGraph"]:
            return
        read = json.loads(scripts.evaluate(READ_BY_SCRIPTS, json.dumps(self.data)))
        self.check_marks()
        self.check_stacks()
        self.check_lines(read)
        for side in self.drawn_sides:
            self.check_neighbours(read, side)
            self.check_shapes(side)

    @property
    def drawn_sides(self):
        return (NEW,) if self.data["isOneSided"] else (OLD, NEW)

    def title(self, at, side):
        scene = self.scenes[at]
        title = scene.get("was", scene["title"]) if side == OLD else scene["title"]
        return "" if title == "main graph" else title

    def name(self, at, number, side):
        about = dict(row[:2] for row in self.data["sections"][at][number].get("", ()))
        item = self.scenes[at]["items"][number]
        return on_side(about.get("name", item["face"][item["kind"] == "node"]), side)[:_LONGEST_NAME]

    def boxes(self, side, kinds=("node",)):
        """Each with its graph and name."""
        return [
            ((self.title(at, side), self.name(at, number, side)), item)
            for at, scene in enumerate(self.scenes)
            for number, item in enumerate(scene["items"])
            if item["kind"] in kinds and is_on(item, side)
        ]

    def check_header(self):
        report, data = self.report, self.data
        assert (data["verdict"], data["headline"]) == (report["verdict"], report["summary"])
        assert data["totals"] == [report["totals"][side] for side in SIDES]
        for group in report["groups"]:
            if group["category"] != "outputs":
                assert any(entry["text"].endswith(escape(group["summary"])) for entry in data["summary"]), group

    def check_counts(self):
        for side in self.drawn_sides:
            totals = self.report["totals"][SIDES[side]]
            roots = [scene["items"][scene["root"]] for scene in self.scenes]
            if not any(vertex.node and vertex.node.domain for vertex in self.sides[side].all_vertices()):
                # Other ops may keep parameters in their attributes.
                assert sum(root["parameters"][side] for root in roots) == totals["parameters"]
            if self.data["hasGraph"]:
                assert sum(op["counts"][side] for op in self.data["ops"]) == totals["nodes"]
        for scene in self.scenes:
            for number, group in enumerate(scene["items"][scene["root"] :], scene["root"]):
                boxes = [scene["items"][box] for box in members(scene, number)]
                assert group.get("marks", {}) == Counter(box["mark"] for box in boxes if "mark" in box)
                for side in self.drawn_sides:
                    assert group["nodes"][side] == sum(box["kind"] == "node" and is_on(box, side) for box in boxes)

    def check_weights(self):
        rows = self.data["weights"]
        for change in self.changes:
            if (change["category"], change["subject"]) != ("weights", "tensor"):
                continue
            names = {side: escape(change[SIDES[side]]["name"]) for side in (OLD, NEW) if change[SIDES[side]]}
            own = [row for row in rows if all(on_side(row["name"], side) == name for side, name in names.items())]
            assert any("mark" in row for row in own), change
            error = change.get("delta", {}).get("relative_l2")
            sizes = [row["heat"][0] for row in own if "heat" in row and "%" in row["heat"][1]]
            if isinstance(error, float) and sizes:
                assert max(sizes) >= error or pytest.approx(error, rel=1e-3) in sizes, change
        for row in rows:
            for side in (OLD, NEW):
                if not isinstance(row["name"], str):
                    stored = [weight for weight in self.sides[side].weights if escape(weight.name) == row["name"][side]]
                    assert on_side(row["type"], side) in [escape(str(weight.tensor.type)) for weight in stored]

    def check_marks(self):
        if self.data["isOneSided"]:
            return
        paired = self.report["pairing"]
        nodes = {side: self.boxes(side) for side in (OLD, NEW)}
        for side, mark in ((OLD, "removed"), (NEW, "added")):
            marked = Counter(key for key, item in nodes[side] if item.get("mark") == mark)
            assert len(nodes[side]) - marked.total() == len(paired)
            own = [change for change in self.changes if (change["subject"], change["kind"]) == ("node", mark)]
            reported = Counter(_key(change["graph"], change[SIDES[side]])[1] for change in own)
            drawn = {name for (_, name), _ in nodes[side]}
            assert {name for name in reported if name in drawn} <= {name for _, name in marked}
            # A subgraph or a function that came or went is one change.
            if not self.report["ignored"]:
                assert {name for graph, name in marked if not graph} <= set(reported)

        ports = self.boxes(NEW, ("input", "output"))
        changed = {name for (_, name), item in nodes[NEW] + ports if item.get("mark") == "changed"}
        for change in self.changes:
            is_setting = change["kind"] == "changed" and change["category"] in ("attribute", "interface")
            if is_setting and change["subject"] in ("node", "input", "output") and not self._is_effect(change):
                assert _key("", change["new"])[1] in changed, change
        mentioned = json.dumps([self.changes, self.report.get("run")], ensure_ascii=False)
        for at, scene in enumerate(self.scenes):
            for number, item in enumerate(scene["items"][: scene["root"]]):
                if item.get("mark") == "changed" and "enters" not in item and item["kind"] != "tensor":
                    held = [row for row in self.data["weights"] if [at, number] in row["boxes"] and "mark" in row]
                    assert held or any(self.name(at, number, side) in mentioned for side in (OLD, NEW)), item

    def _is_effect(self, change):
        effects = {at for group in self.report["groups"] for at in group["effects"]}
        return self.report["changes"].index(change) in effects

    def check_stacks(self):
        """Shapes may be worked out in one repeat for all, so the ops that do that are not counted."""
        plumbing = {vertex.node.op for side in self.sides for vertex in side.shape_plumbing}
        for scene in self.scenes:
            for stack in scene["items"]:
                if stack["kind"] == "stack" and len(stack["children"]) == stack["repeats"]:
                    repeats = [[scene["items"][box] for box in members(scene, child)] for child in stack["children"]]
                    ops = [
                        sorted(
                            box["face"][0] for box in boxes if box["kind"] == "node" and box["face"][0] not in plumbing
                        )
                        for boxes in repeats
                    ]
                    assert all(own == ops[0] for own in ops), stack["name"]

    def check_lines(self, read):
        for item in (item for items in read for item in items):
            assert not any("NaN" in line or "undefined" in line for line in item["lines"])
            for label in item["labels"]:
                assert not label["differs"] or "→" in label["text"] or label["text"] == "changed"

    def check_neighbours(self, read, side):
        absent = ("added", "removed")[side]
        flows = {escape(flow.path): flow for flow in self.sides[side].all_flows}
        for at, (scene, items) in enumerate(zip(self.scenes, read, strict=True)):
            boxes = [number for number in range(scene["root"]) if is_on(scene["items"][number], side)]
            links = {(source, user) for user in boxes for source, mark in items[user]["sources"] if mark != absent}
            assert links == {
                (source, user) for source in boxes for user, mark in items[source]["users"] if mark != absent
            }
            if links:
                shown = {(self.name(at, source, side), self.name(at, user, side)) for source, user in links}
                assert shown == _edges(flows[self.title(at, side)])
            for number in range(scene["root"] + 1, len(items)):
                inside = set(members(scene, number))
                sources, users = (
                    {box for box, mark in items[number][title] if mark != absent} for title in ("sources", "users")
                )
                assert sources == {source for source, user in links if user in inside} - inside
                assert users == {user for source, user in links if source in inside} - inside

    def check_shapes(self, side):
        """Against ONNX's own inference. Where only one model knows a type, the panel shows that one."""
        known = _inferred_shapes(self.report[SIDES[side]])
        scene = self.scenes[0]
        for item, sections in zip(scene["items"], self.data["sections"][0], strict=True):
            rows = sections.get("Inputs", []) + sections.get("Outputs", []) if is_on(item, side) else []
            for label, *facts in rows:
                if len(facts) < 2 or label == SIDES[1 - side]:
                    continue
                name, shown = facts[1::-1] if "children" in item else facts[:2]
                _assert_same_sizes(on_side(shown, side), known.get(on_side(name, side)))
            if "edge" in item and len(sections["Outputs"]) == 1 and is_on(item, side):
                shapes = item["edge"].split(" → ")
                _assert_same_sizes(shapes[-side], known.get(on_side(sections["Outputs"][0][1], side)))


def _edges(flow):
    found = set()
    for vertex in flow.vertices:
        sources = [operand.source for operand in vertex.inputs if isinstance(operand, Edge)] + [*vertex.controls]
        sources += [source for inner in vertex.subflows for source, _, _ in inner.captures]
        for source in sources:
            ends = (vertex, source) if vertex.kind == "input" else (source, vertex)
            found.add(tuple(escape(end.name)[:_LONGEST_NAME] for end in ends))
    return found


def _inferred_shapes(path):
    if not (path.endswith(".onnx") and Path(path).is_file()):
        return {}
    try:
        graph = onnx.shape_inference.infer_shapes(onnx.load(path, load_external_data=False)).graph
    except onnx.shape_inference.InferenceError:
        return {}
    values = [
        value for value in (*graph.input, *graph.value_info, *graph.output) if value.type.tensor_type.HasField("shape")
    ]
    shapes = {value.name: [dim.dim_value or None for dim in value.type.tensor_type.shape.dim] for value in values}
    return shapes | {tensor.name: list(tensor.dims) for tensor in graph.initializer}


def _assert_same_sizes(shown, shape):
    written = re.fullmatch(r"\w*\[([^\].]*)\]", shown)
    if written and shape is not None:
        dims = re.split(r",(?! )", written[1]) if written[1] else []
        assert len(dims) == len(shape), (shown, shape)
        assert all(
            size is None or not dim.isdigit() or int(dim) == size for dim, size in zip(dims, shape, strict=True)
        ), (shown, shape)
