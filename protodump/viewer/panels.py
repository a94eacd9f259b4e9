"""What a box says on its face, and in the side panel: rows of a label and a value for each side."""

from typing import Any

from protodump.analysis.flow import Constant, Edge, Operand, Vertex
from protodump.analysis.value_types import Types, contradicts
from protodump.base.errors import Unreadable
from protodump.base.limits import GIB
from protodump.compare.changes import Change, Subject
from protodump.compare.deltas import Measured, NumbersMoved, is_dequantized
from protodump.model.tensor import Tensor
from protodump.model.text import attribute_text, escape, small_values, value_text
from protodump.model.types import ValueType, shape_text
from protodump.reports import weights
from protodump.reports.values import transition
from protodump.viewer.scenes import Box, Drawing

Rows = dict[tuple[str, str], str]  # by section and label

_INLINE = 8
_LONGEST_VALUE = 600
_MOST_ROWS = 200
# Statistics and plots read every value, so a huge model gets them only for its first tensors.
_MOST_BYTES_READ = 2 * GIB


def words(spans: list[Any]) -> str:
    return escape("".join(span.text for span in spans))


class Panels:
    def __init__(self, drawing: Drawing, types: Types, read_weights: bool) -> None:
        self._drawing, self._types = drawing, types
        self._budget = _MOST_BYTES_READ if read_weights else 0
        self._tensors: dict[Tensor, str] = {}

    def type_of(self, vertex: Vertex | None, name: str | None = None) -> ValueType | None:
        if vertex is None:
            return None
        if vertex.value is not None and vertex.value.type is not None:
            return vertex.value.type
        return self._types[vertex.flow].get(name or next(iter(vertex.outputs), vertex.name))

    def edge_label(self, box: Box) -> str:
        """The shape of what leaves the box; on both sides, if they differ."""
        before, after = self.type_of(box.old), self.type_of(box.new)
        either = after or before
        if either is None or box.kind == "output":
            return ""
        if before and after and before.dtype and after.dtype and before.dtype != after.dtype:
            return escape(f"{before.dtype} → {after}")
        before = before if contradicts(before, after) or after is None else None
        shapes = [str(t) if t.element else "" if t.shape is None else shape_text(t.shape) for t in (before, after) if t]
        return escape(" → ".join(dict.fromkeys(filter(None, shapes))))

    def face(self, box: Box, changes: list[Change]) -> list[str]:
        """A title, a name, and what changed or else the constants that it holds."""
        vertex, tensor = box.new or box.old, box.tensors[1] or box.tensors[0]
        if vertex is None:
            assert tensor is not None
            lines = ["tensor", tensor.name, str(tensor.type)]
        elif box.kind == "node":
            held = [each.tensor for each in vertex.inputs if isinstance(each, Constant)]
            lines = [vertex.node.op if vertex.node else "", vertex.name, " ".join(map(_brief, held))]
        else:
            lines = [vertex.name, box.kind if box.kind != "free" else "undefined", str(self.type_of(vertex) or "")]
        if changes and box.status == "changed":
            first = changes[0]
            moved = isinstance(first.delta, Measured)
            what = f"{first.field} " if first.subject == Subject.NODE else ""
            lines[2] = (
                f"weights: {weights.figure(first).strip() or 'unrelated'}"
                if moved
                else what + words(transition(first.before, first.after))
            )
        return [escape(line)[:200] for line in lines]

    def rows(self, box: Box) -> list[list[str]]:
        """Section, label, and one value, or the old and the new where they differ."""
        sides = [self._rows(vertex, tensor) for vertex, tensor in zip((box.old, box.new), box.tensors, strict=True)]
        keys = sorted(sides[1] | sides[0], key=lambda key: key[0])[:_MOST_ROWS]
        present = [side for side in sides if side]
        return [[key[0][1:], escape(key[1]), *dict.fromkeys(side.get(key, "") for side in present)] for key in keys]

    def _rows(self, vertex: Vertex | None, tensor: Tensor | None) -> Rows:
        if vertex is None:
            return {("0", "tensor"): self._tensor(tensor.name, tensor)} if tensor else {}
        rows: Rows = {("0", "name"): escape(vertex.name)}
        node = vertex.node
        if node is None:
            rows["0", "type"] = escape(str(self.type_of(vertex) or ""))
        else:
            rows["0", "op"] = escape(vertex.op)
            for each in node.attributes:
                if not each.is_restated and not each.graphs():
                    rows["1Attributes", each.name] = attribute_text(each)[:_LONGEST_VALUE]
            for port, name in enumerate(node.outputs):
                rows["3Outputs", str(port)] = escape(name) + self._suffix(self.type_of(vertex, name) if name else None)
            for key, value in (node.remainder | node.notes).items():
                rows["4Other", key] = value_text(value)[:_LONGEST_VALUE]
        for slot, operand in enumerate(vertex.inputs):
            rows["2Inputs", str(slot)] = self._operand(operand)
        if vertex.controls:
            rows["2Inputs", "after"] = escape(", ".join(each.name for each in vertex.controls))[:_LONGEST_VALUE]
        return rows

    def variable_row(self, old: Tensor | None, new: Tensor | None) -> list[str]:
        return ["Variable", "value", *dict.fromkeys(self._tensor(each.name, each) for each in (old, new) if each)]

    def _suffix(self, value_type: ValueType | None) -> str:
        return f"\n{escape(str(value_type))}" if value_type else ""

    def _operand(self, operand: Operand) -> str:
        if isinstance(operand, Edge):
            return escape(operand.name) + self._suffix(self.type_of(operand.source, operand.value_name))
        return self._tensor(operand.name, operand.tensor) if operand else "(omitted)"

    def _spend(self, size: int) -> bool:
        if size > self._budget:
            return False
        self._budget -= size
        return True

    def _tensor(self, name: str, tensor: Tensor) -> str:
        if tensor not in self._tensors:
            values = small_values(tensor, _INLINE)
            described = self._statistics(tensor) if values is None else value_text(values)[:_LONGEST_VALUE]
            self._tensors[tensor] = f"{escape(str(tensor.type))}\n{described}".strip()
        return f"{escape(name)}\n{self._tensors[tensor]}"

    def _statistics(self, tensor: Tensor) -> str:
        try:
            if not tensor.real.is_numeric() or not self._spend(tensor.nominal_bytes):
                return ""
            from protodump.analysis.statistics import statistics

            found = statistics(tensor.real)
        except Unreadable as error:
            return escape(f"not read: {error}")
        figures = {"min": found.minimum, "max": found.maximum, "mean": found.mean, "std": found.deviation}
        counts = {"zeros": found.zeros, "NaN": found.nans, "Inf": found.infinities}
        parts = [f"{name} {figure:.4g}" for name, figure in figures.items() if figure is not None]
        return ", ".join(parts + [f"{count:,} {name}" for name, count in counts.items() if count])

    def plot(self, change: Change) -> dict[str, Any] | None:
        (old, new), delta = change.weights, change.delta
        if not (isinstance(delta, NumbersMoved) and old and new and old.tensor.count):
            return None
        if not self._spend(old.tensor.nominal_bytes):
            return None
        from protodump.viewer.plots import plot_data

        if change.values:
            return plot_data(*change.values, aligned=True)
        before, after = (each.real_values() if is_dequantized(delta) else each.stored_values() for each in (old, new))
        return plot_data(before, after, aligned=False) if before.count == after.count else None


def _brief(tensor: Tensor) -> str:
    values = small_values(tensor, 4) if not tensor.shape or tensor.dtype.startswith("int") else None
    return "⟨" + "×".join(map(str, tensor.shape)) + "⟩" if values is None else value_text(values)
