"""What a box says on its face, and in the side panel.

A row of the panel is a label and some facts, such as a name, a type and statistics. Each fact is compared alone, and
is painted as a change only if it is one. What was renamed or ignored is shown beside its old value, in plain colours.
"""

from typing import NamedTuple

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import CONTROL, Constant, Edge, Operand, Vertex
from protodump.analysis.summary.value_types import Types, contradicts, map_dims
from protodump.base.progress import progress
from protodump.compare.changes.change import Change
from protodump.compare.changes.difference import Aspect, Subject
from protodump.compare.deltas import Measured
from protodump.model import dtypes
from protodump.model.categories import COSMETIC, Category
from protodump.model.graph import Node
from protodump.model.tensor import Tensor
from protodump.model.text import and_more, attribute_text, escape, small_values, value_text
from protodump.model.types import ValueType, shape_text
from protodump.reports.lines import Span
from protodump.reports.values import transition
from protodump.viewer.scenes import Drawing, Mark, SceneBox
from protodump.viewer.tensors import TensorSampler
from protodump.viewer.weight_rows import heat_of

_LONGEST_VALUE, _LONGEST_LINE = 600, 200
_MOST_ROWS = 200
_NOT_SET = "(not set)"


class Differing(NamedTuple):
    old: str
    new: str
    is_change: bool


Fact = str | Differing
FactRow = list[Fact]  # a label, then facts


def words(spans: list[Span]) -> str:
    return escape("".join(span.text for span in spans))


def fact(old: str | None, new: str | None, is_change: bool = False) -> Fact:
    """None is for a side that is absent, or of which nothing is known."""
    if old is None or new is None or old == new:
        return escape(new or old or "")[:_LONGEST_VALUE]
    return Differing(escape(old)[:_LONGEST_VALUE], escape(new)[:_LONGEST_VALUE], is_change)


class Panels:
    def __init__(self, drawing: Drawing, types: Types, reader: TensorSampler, changes: list[Change]) -> None:
        self._drawing, self._types, self._reader = drawing, types, reader
        renames = (each for each in changes if each.field is Aspect.DIMENSION)
        self._new_dims = {str(each.before): str(each.after) for each in renames}
        real = (each for each in changes if each.category not in COSMETIC and not each.is_added_or_removed)
        self._changed_tensors = {weight.tensor for change in real for weight in change.weights if weight}

    def _type_of(self, vertex: Vertex | None, name: str | None = None) -> ValueType | None:
        if vertex is None:
            return None
        if vertex.value is not None and vertex.value.type is not None:
            return vertex.value.type
        return self._types[vertex.flow].get(name or next(iter(vertex.outputs), vertex.name))

    def _contradict(self, old: ValueType | None, new: ValueType | None) -> bool:
        return contradicts(map_dims(old, lambda dim: self._new_dims.get(dim, dim)), new)

    def type_fact(self, old: ValueType | None, new: ValueType | None) -> Fact:
        return fact(str(old) if old else None, str(new) if new else None, self._contradict(old, new))

    def edge_label(self, box: SceneBox) -> str:
        """The shape of what leaves the box; on both sides, if they differ."""
        before, after = self._type_leaving(box.old), self._type_leaving(box.new)
        shown = after if box.new else before
        if box.kind != "node" or shown is None:
            return ""
        if not (before and after and self._contradict(before, after)):
            return escape(_shape_of(shown))
        if before.dtype == after.dtype:
            return escape(f"{_shape_of(before)} → {_shape_of(after)}")
        has_same_shape = not self._contradict(before._replace(dtype=after.dtype), after)
        return escape(f"{before.dtype if has_same_shape else before} → {after}")

    def _type_leaving(self, vertex: Vertex | None) -> ValueType | None:
        """None if the outputs that are read differ, since one label stands for them all."""
        if vertex is None:
            return None
        types = {self.operand_type(user.operand(slot)) for user, slot in vertex.uses if slot != CONTROL}
        return types.pop() if len(types) == 1 else None

    def face(self, box: SceneBox) -> list[str]:
        """A title, a name or a type, and what changed or else the constants that it holds."""
        vertex, weight = box.new or box.old, box.weights[1] or box.weights[0]
        if vertex is None:
            assert weight is not None
            lines = [weight.name, str(weight.tensor.type), ""]
        elif box.kind == "node":
            held = [each.tensor for each in vertex.inputs if isinstance(each, Constant)]
            lines = [box.op, vertex.name, " · ".join(map(_brief, held))]
        else:
            lines = [vertex.name, str(self._type_of(vertex) or {"free": "undefined"}.get(box.kind, box.kind)), ""]
        if box.mark == Mark.CHANGED and box.changes:
            lines[2] = _in_short(box.changes[0])
        elif box.mark == Mark.CHANGED and any(
            self._drawing.scenes[at].is_changed for at in self._drawing.scenes_in(box)
        ):
            lines[2] = "changed inside"
        elif box.mark == Mark.UNSEEN:
            lines[2] = "not compared"
        return [escape(line)[:_LONGEST_LINE] for line in lines]

    def sections(self, box: SceneBox) -> dict[str, list[FactRow]]:
        old, new = box.old, box.new
        progress.advance()
        if (either := new or old) is None:
            return {}
        nodes = old.node if old else None, new.node if new else None
        about: list[FactRow] = [["name", fact(old.name if old else None, new.name if new else None)]]
        if any(nodes):
            is_renamed_function = all(each and each.calls for each in nodes)
            about.append(["op", fact(old.op if old else None, new.op if new else None, not is_renamed_function)])
        elif its_type := self.type_fact(self._type_of(old), self._type_of(new)):
            about.append(["type", its_type])
        found = {
            # The page takes a name and an op from the face, if that says all.
            "": [] if about == [["name", either.name[:_LONGEST_LINE]], ["op", box.op]] else about,
            "Attributes": _named_rows(
                _attributes(self._drawing.old, old), _attributes(self._drawing.new, new), box.changes
            ),
            "Inputs": self._input_rows(box),
            "Outputs": self._output_rows(old, new) if any(nodes) else [],
            "Other": _named_rows(_other_fields(nodes[0]), _other_fields(nodes[1]), box.changes),
        }
        return {title: _capped(rows) for title, rows in found.items() if rows}

    def _input_rows(self, box: SceneBox) -> list[FactRow]:
        old, new = box.old, box.new
        rewired = {slot for change in box.changes for slot in change.rewiring.slots}
        rows: list[FactRow] = []
        for slot in range(max(len(each.inputs) for each in (old, new) if each)):
            before, after = (each.operand(slot) if each else None for each in (old, new))
            if old and new and (slot in rewired or not self._are_partners(before, after)):
                rows.append([str(slot), *self._rewired_facts(before, after)])
            else:
                rows.append([str(slot), *self._operand_facts(before, after)])
        if any(each and each.controls for each in (old, new)):
            awaited = (
                ", ".join(one.name for one in each.controls) or _NOT_SET if each else None for each in (old, new)
            )
            is_change = any(each.field is Aspect.CONTROL_INPUTS for each in box.changes)
            rows.append(["after", fact(next(awaited), next(awaited), is_change)])
        return rows

    def _are_partners(self, old: Operand, new: Operand) -> bool:
        if isinstance(old, Edge) and isinstance(new, Edge):
            return self._drawing.forward.get(old.source) is new.source
        return type(old) is type(new)

    def _operand_facts(self, old: Operand, new: Operand) -> list[Fact]:
        if old is None and new is None:
            return ["(omitted)"]
        if isinstance(old, Edge) or isinstance(new, Edge):
            types = map(self.operand_type, (old, new))
            return [fact(old.name if old else None, new.name if new else None), self.type_fact(*types)]
        return [
            fact(old.name if old else None, new.name if new else None),
            *self.tensor_facts(old.tensor if old else None, new.tensor if new else None),
        ]

    def _rewired_facts(self, old: Operand, new: Operand) -> list[Fact]:
        names = [each.name if each else "(omitted)" for each in (old, new)]
        if names[0] == names[1]:
            names = [f"{name}, from {_origin(each)}" for name, each in zip(names, (old, new), strict=True)]
        values = [self._reader.describe(each.tensor).text for each in (old, new) if isinstance(each, Constant)]
        return [
            fact(names[0], names[1], is_change=True),
            self.type_fact(self.operand_type(old), self.operand_type(new)),
            *([fact(values[0], values[-1], is_change=True)] if values else []),
        ]

    def operand_type(self, operand: Operand) -> ValueType | None:
        if isinstance(operand, Edge):
            return self._type_of(operand.source, operand.value_name)
        return operand.tensor.type if operand else None

    def tensor_facts(self, old: Tensor | None, new: Tensor | None) -> list[Fact]:
        is_change = old in self._changed_tensors or new in self._changed_tensors
        before, after = (self._reader.describe(each).text or None if each else None for each in (old, new))
        types = fact(str(old.type) if old else None, str(new.type) if new else None, is_change)
        return [types, fact(before, after, is_change)]

    def _output_rows(self, old: Vertex | None, new: Vertex | None) -> list[FactRow]:
        rows: list[FactRow] = []
        for port in range(max(len(each.outputs) for each in (old, new) if each)):
            names = [_output_name(each, port) if each else None for each in (old, new)]
            types = [self._type_of(each, name) if name else None for each, name in zip((old, new), names, strict=True)]
            before, after = ("(omitted)" if name == "" else name for name in names)
            rows.append([str(port), fact(before, after, "" in names), self.type_fact(*types)])
        return rows


def _output_name(vertex: Vertex, port: int) -> str:
    return vertex.outputs[port] if port < len(vertex.outputs) else ""


def _shape_of(value_type: ValueType) -> str:
    if value_type.element:
        return str(value_type)
    return "" if value_type.shape is None else shape_text(value_type.shape)


def _attributes(side: Analysis | None, vertex: Vertex | None) -> dict[str, str] | None:
    if side is None or vertex is None or vertex.node is None:
        return None
    texts = {}
    for attribute in vertex.node.attributes:
        if side.ops.names_dtype(vertex, attribute):
            texts[attribute.name] = dtypes.from_number(attribute.value)
        elif not (attribute.is_restated or attribute.graphs()):
            texts[attribute.name] = attribute_text(attribute)
    return texts


def _other_fields(node: Node | None) -> dict[str, str] | None:
    return {key: value_text(each) for key, each in (node.remainder | node.notes).items()} if node else None


def _named_rows(old: dict[str, str] | None, new: dict[str, str] | None, changes: list[Change]) -> list[FactRow]:
    """A default that only one side spells out is no change, so it is the diff that says which are."""
    fields = [str(each.field) for each in changes if each.subject == Subject.NODE]
    rows: list[FactRow] = []
    for name in (new or {}) | (old or {}):
        before, after = (None if side is None else side.get(name, _NOT_SET) for side in (old, new))
        is_change = any(each == name or each.startswith((f"{name}.", f"{name}[", f"{name} ")) for each in fields)
        rows.append([escape(name), fact(before, after, is_change)])
    return rows


def _capped(rows: list[FactRow]) -> list[FactRow]:
    """Past the limit, only the rows that differ stay."""
    kept = [row for at, row in enumerate(rows) if at < _MOST_ROWS or any(isinstance(each, Differing) for each in row)]
    kept = [[row[0], *filter(None, row[1:])] for row in kept]
    return kept if len(kept) == len(rows) else [*kept, ["", and_more(len(rows) - len(kept))]]


def _origin(operand: Operand) -> str:
    return operand.source.op if isinstance(operand, Edge) else "a constant"


def _in_short(change: Change) -> str:
    if change.category == Category.WEIGHTS and isinstance(change.delta, Measured):
        heat = heat_of(change)
        return f"weights: {heat.figure}" if heat else "weights"
    what = f"{change.field} " if change.subject == Subject.NODE else ""
    return what + words(transition(change.before, change.after))


def _brief(tensor: Tensor) -> str:
    values = small_values(tensor, 4) if not tensor.shape or tensor.dtype.startswith("int") else None
    return "⟨" + "×".join(map(str, tensor.shape)) + "⟩" if values is None else value_text(values)
