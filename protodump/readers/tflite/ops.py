"""Facts about TFLite's operators. They need no schema, so a snapshot can be compared without the extra."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from protodump.analysis.graph.flow import Constant, Flow, Vertex
from protodump.analysis.graph.ops import Ops, Role, Shapes
from protodump.analysis.graph.usage import Linear, Purpose, Usage
from protodump.model.graph import Attribute, Node, Value
from protodump.readers.tflite.formats import SCALE, ZERO_POINT

if TYPE_CHECKING:
    from protodump.analysis.values.views import Values

_FACTOR, _SHIFT = Usage(Purpose.FACTOR), Usage(Purpose.SHIFT)
_KERNEL, _TABLE = Usage(Purpose.FACTOR, 0, -1), Usage(None, -1, -2)
_USAGES: dict[str, dict[int, Usage]] = {
    "ADD": {0: _SHIFT, 1: _SHIFT},
    "BATCH_MATMUL": {0: Usage(Purpose.FACTOR, -2, -1), 1: Usage(Purpose.FACTOR, -1, -2)},
    "CONV_2D": {1: _KERNEL, 2: _SHIFT},
    "CONV_3D": {1: Usage(Purpose.FACTOR, -1, -2), 2: _SHIFT},
    "DEPTHWISE_CONV_2D": {1: Usage(Purpose.FACTOR, -1, 0), 2: _SHIFT},
    "DIV": {1: Usage(Purpose.DIVISOR)},
    "EMBEDDING_LOOKUP": {1: _TABLE},
    "FULLY_CONNECTED": {1: _KERNEL, 2: _SHIFT},
    "GATHER": {0: _TABLE},
    "MUL": {0: _FACTOR, 1: _FACTOR},
    "SUB": {1: Usage(Purpose.MEAN)},
    "TRANSPOSE_CONV": {1: _KERNEL._replace(spreads=True), 3: _SHIFT},
}
_SETTING_SLOTS = {"FILL": (0, 1), "ONE_HOT": (1, 2, 3), "PADV2": (1, 2), "POW": (1,), "RANGE": (0, 1, 2)}
_SETTING_SLOTS |= {"NON_MAX_SUPPRESSION_V4": (2, 3, 4), "NON_MAX_SUPPRESSION_V5": (2, 3, 4, 5), "SPLIT_V": (1, 2)}
_STATE_SLOTS = {
    "BIDIRECTIONAL_SEQUENCE_LSTM": (35, 36, 37, 38),
    "LSTM": (18, 19),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (18, 19),
}
_CASTING = ("CAST", "DENSIFY", "DEQUANTIZE")
_PASSING = (*_CASTING, "EXPAND_DIMS", "RESHAPE", "SQUEEZE")
_ARRANGING = {*_PASSING, "CONCATENATION", "GATHER", "MUL", "PACK", "RANGE", "REDUCE_PROD", "SHAPE", "STRIDED_SLICE"}
_ELEMENTWISE = ("ADD", "DIV", "MUL", "SUB")


class TfliteOps(Ops):
    def defaults(self, flow: Flow, node: Node) -> Mapping[str, Attribute]:
        return {each.name: each for each in self.model.op_defaults.get(node.op, ())}

    def is_implied(self, vertex: Vertex, attribute: Attribute) -> bool:
        """That an activation gained or lost its scale shows in its type, and needs no line for each node."""
        return attribute.name.startswith((SCALE, ZERO_POINT)) and vertex.op != "QUANTIZE"

    def role(self, vertex: Vertex, slot: int) -> Role | None:
        if slot in _SETTING_SLOTS.get(vertex.op, ()):
            return Role.SETTING
        # Converters give a scalar the rank of what it is applied to.
        operand = vertex.operand(slot)
        is_scalar = isinstance(operand, Constant) and operand.tensor.count == 1
        return Role.SETTING if is_scalar and vertex.op in ("MAXIMUM", "MINIMUM", "SELECT", "SELECT_V2") else None

    def passes_on(self, vertex: Vertex, slot: int) -> bool:
        return slot == 0 and vertex.op in _PASSING

    def reads_only_shape(self, vertex: Vertex) -> bool:
        return vertex.op in ("RANK", "SHAPE")

    def usage(self, vertex: Vertex, slot: int, rank: int) -> Usage:
        found = _USAGES.get(vertex.op, {}).get(slot, Usage())
        is_turned = vertex.stated("adj_y" if slot else "adj_x") or (found == _TABLE and vertex.stated("axis"))
        return found.for_rank(rank, bool(is_turned))

    def linear(self, vertex: Vertex) -> Linear | None:
        if vertex.stated("fused_activation_function"):
            return None
        if vertex.op in _ELEMENTWISE:
            return Linear(broadcasts=True)
        is_product = vertex.op in ("BATCH_MATMUL", "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
        return Linear(-1, pads=vertex.stated("padding") == "SAME") if is_product else None

    def computed(self, vertex: Vertex, operands: "list[Values | None]") -> "list[Values] | None":
        from protodump.analysis.values import arranging

        given = [each for each in operands if each]
        if len(given) == 1 and vertex.op in ("DENSIFY", "DEQUANTIZE"):
            return [arranging.cast(given[0], "float32")] if given[0].dtype == "float16" else given
        steps = {"EXPAND_DIMS": arranging.unsqueezed, "RESHAPE": arranging.reshaped, "TRANSPOSE": arranging.transposed}
        if len(given) == 2 and vertex.op in steps:
            return [steps[vertex.op](given[0], arranging.integers(given[1]))]
        return None

    def multiply_adds(self, vertex: Vertex, shapes: Shapes) -> int | None:
        from protodump.readers.tflite import costs

        return costs.multiply_adds(vertex, shapes)

    def is_initial_state(self, vertex: Vertex, slot: int) -> bool:
        return vertex.op == "WHILE" or slot in _STATE_SLOTS.get(vertex.op, ())

    def name_without_signature(self, port: Value) -> str | None:
        return str(port.notes.get("tensor name", port.binds or port.name))

    def takes_in_earlier_norms(self) -> bool:
        return True

    def only_arranges(self, vertex: Vertex) -> bool:
        return vertex.op in _ARRANGING

    def only_casts(self, vertex: Vertex) -> bool:
        return vertex.op in _CASTING

    def is_commutative(self, vertex: Vertex) -> bool:
        return vertex.op in ("ADD", "MAXIMUM", "MINIMUM", "MUL")

    def is_learned(self, vertex: Vertex, old: Attribute | None, new: Attribute | None) -> bool:
        """Calibration sets the scale of an activation, as it does that of a weight.

        A list of scales stays an attribute, since a tolerance would take it for real values.
        """
        return bool(old and new and old.name.startswith((SCALE, ZERO_POINT)) and not old.kind.is_list)
