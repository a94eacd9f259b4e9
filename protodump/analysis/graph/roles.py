"""Tell the constants that are settings from those that are learned. docs/changes.md gives the rules.

Reshape(x, [2, -1])          a setting, by the input that it feeds
Pow(x, Cast([2.0]))          a setting, by the input that it reaches
Add(x, 1e-5)                 a setting, by its size
Add(x, [0.3, -0.1, 0.8])     learned
"""

from collections.abc import Callable, Mapping

from protodump.analysis.graph.flow import Constant, Flow, Vertex
from protodump.analysis.graph.ops import Ops, Role
from protodump.analysis.graph.usage import Purpose
from protodump.model import dtypes
from protodump.model.tensor import SMALL_COUNT, Tensor

_SETTING_DTYPES = ("int32", "int64", "bool", "string")
_MAX_PASSING_STEPS = 16
# Every format calls them so, in its own letter case.
_ROOTS, _CHOICES = {"sqrt", "rsqrt"}, {"where", "select", "selectv2", "select_v2"}


class Roles:
    def __init__(self, ops: Ops, functions: Mapping[str, Flow]) -> None:
        self.ops, self._functions = ops, functions

    def is_setting(self, constant: Constant) -> bool:
        if constant.tensor.coding:
            return False
        by_use = {self.ops.role(vertex, slot) for vertex, slot in constant.uses}
        if Role.SETTING in by_use:
            return True
        if Role.LEARNED not in by_use and self.ops.model.dialect.has_settings and _has_size_of_setting(constant.tensor):
            return True
        if Role.LEARNED not in by_use and (self._is_epsilon(constant) or _is_fill(constant)):
            return True
        return constant.tensor.count <= SMALL_COUNT and self._reaches(constant, self._is_setting_input)

    def _is_epsilon(self, constant: Constant) -> bool:
        """One number, of any rank, that is only added to a computed value before its root is taken."""
        if constant.tensor.count != 1 or not constant.uses:
            return False
        for user, slot in constant.uses:
            is_added = self.ops.usage(user, slot, 1).purpose is Purpose.SHIFT and len(user.inputs) == 2
            onward = {root.op.lower() for root, _ in user.uses}
            if not (is_added and user.sources() and onward and onward <= _ROOTS):
                return False
        return True

    def is_exact(self, constant: Constant) -> bool:
        """Whether it is used as an index, a scale or quantized numbers, where no tolerance has a meaning."""
        return any(self.ops.is_exact(*use) for use in constant.uses) or self._reaches(constant, self.ops.is_exact)

    def is_initial_state(self, constant: Constant) -> bool:
        is_state = self.ops.is_initial_state
        return any(is_state(*use) for use in constant.uses) or self._reaches(constant, is_state)

    def _is_setting_input(self, vertex: Vertex, slot: int) -> bool:
        return self.ops.role(vertex, slot) is Role.SETTING

    def _reaches(self, constant: Constant, is_goal: Callable[[Vertex, int], bool]) -> bool:
        uses = constant.uses
        for _ in range(_MAX_PASSING_STEPS):
            onward = dict.fromkeys(carrier for vertex, slot in uses for carrier in self._carriers(vertex, slot))
            uses = [use for vertex in onward for use in vertex.uses[:SMALL_COUNT]][:SMALL_COUNT]
            if not uses or any(is_goal(*use) for use in uses):
                return bool(uses)
        return False

    def _carriers(self, vertex: Vertex, slot: int) -> list[Vertex]:
        """The vertices whose outputs carry this input on: into a function, out of a subgraph, or through a node."""
        if vertex.kind == "output":
            return [vertex.flow.holder] if vertex.flow.holder else []
        if vertex.node and vertex.node.calls and vertex.node.calls in self._functions:
            return self._functions[vertex.node.calls].inputs[slot : slot + 1]
        return [vertex] if self.ops.passes_on(vertex, slot) else []


def _is_fill(constant: Constant) -> bool:
    """One number, of any rank, that is only chosen by a condition, as the minus infinity of an attention's mask is."""
    users = {user.op.lower() for user, _ in constant.uses}
    return constant.tensor.count == 1 and bool(users) and users <= _CHOICES


def _has_size_of_setting(tensor: Tensor) -> bool:
    if tensor.dtype in _SETTING_DTYPES:
        return tensor.count <= SMALL_COUNT
    return not tensor.shape and dtypes.facts(tensor.dtype).kind == "float"
