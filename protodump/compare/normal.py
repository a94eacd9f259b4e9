"""One side of a comparison, normalised with the facts that its reader supplies."""

import math
import struct
from collections.abc import Hashable, Mapping
from typing import Any

from protodump.base.errors import Unreadable
from protodump.model import dtypes
from protodump.model.dialect import Role
from protodump.model.flow import Constant, Edge, Flow, Vertex, model_flows
from protodump.model.graph import RESTATED, Attribute, Graph, Model
from protodump.model.remainder import Bag, Ref
from protodump.model.tensor import SMALL_COUNT, Tensor

_SETTING_DTYPES = ("int32", "int64", "bool", "string")
_MAX_PASSING_STEPS = 16
# Protobuf lets a writer leave out a value that is zero.
_ZEROS: dict[str, Any] = {"float": 0.0, "int": 0, "string": b""}


class Side:
    def __init__(self, model: Model) -> None:
        self.model, self.dialect = model, model.dialect
        self.flows = model_flows(model)
        self.main = self.flows[0]
        self.functions = {flow.function.key: flow for flow in self.flows if flow.function}
        self._defaults: dict[tuple[str, str, Hashable], Mapping[str, Attribute]] = {}
        self._roles: dict[Constant, Role] = {}

    def all_flows(self) -> list[Flow]:
        return [inner for flow in self.flows for inner in flow.walk()]

    def holder_of(self, variable: Tensor | None) -> Vertex | None:
        """The node that stands for a variable in the graph."""
        found = self.main.definitions.get(variable.held_by) if variable else None
        return found.source if isinstance(found, Edge) else None

    def defaults(self, vertex: Vertex) -> Mapping[str, Attribute]:
        node = vertex.node
        assert node is not None
        key = (node.op, node.domain, vertex.flow.function)
        if key not in self._defaults:
            callee = self.functions[node.calls].function if node.calls in self.functions else None
            own = {each.name: each for each in callee.attributes} if callee else None
            self._defaults[key] = self.dialect.defaults(self.model, vertex.flow, node) if own is None else own
        return self._defaults[key]

    def is_default(self, vertex: Vertex, attribute: Attribute) -> bool:
        default = self.defaults(vertex).get(attribute.name)
        if default is not None:
            return attribute_key(default) == attribute_key(attribute)
        return self.dialect.is_implied(vertex, attribute)

    def role(self, constant: Constant) -> Role:
        if constant not in self._roles:
            direct = {self.dialect.role(vertex, slot) for vertex, slot in constant.uses}
            by_size = self.dialect.stored_role or _role_by_size(constant.tensor)
            role: Role = "setting" if "setting" in direct else "weight" if "weight" in direct else by_size
            if role == "weight" and constant.tensor.count <= SMALL_COUNT and self._reaches_setting(constant):
                role = "setting"
            self._roles[constant] = role
        return self._roles[constant]

    def _reaches_setting(self, constant: Constant) -> bool:
        uses = constant.uses
        for _ in range(_MAX_PASSING_STEPS):
            onward = dict.fromkeys(carrier for vertex, slot in uses for carrier in self._carriers(vertex, slot))
            uses = [use for vertex in onward for use in vertex.uses[:SMALL_COUNT]][:SMALL_COUNT]
            if not uses or any(self.dialect.role(vertex, slot) == "setting" for vertex, slot in uses):
                return bool(uses)
        return False

    def _carriers(self, vertex: Vertex, slot: int) -> list[Vertex]:
        """The vertices whose outputs carry this input on: into a function, out of a subgraph, or through a node."""
        if vertex.kind == "output":
            return [vertex.flow.holder] if vertex.flow.holder else []
        if vertex.node and vertex.node.calls in self.functions:
            return self.functions[vertex.node.calls].inputs[slot : slot + 1]
        return [vertex] if self.dialect.passes_on(vertex, slot) else []


def _role_by_size(tensor: Tensor) -> Role:
    if tensor.dtype in _SETTING_DTYPES:
        return "setting" if tensor.count <= SMALL_COUNT else "weight"
    return "setting" if not tensor.shape and dtypes.facts(tensor.dtype).kind == "float" else "weight"


def by_name(attributes: list[Attribute]) -> dict[str, Attribute]:
    """Without those that are compared elsewhere. A name that comes twice keeps both."""
    found: dict[str, Attribute] = {}
    for attribute in attributes:
        if attribute.category != RESTATED:
            name = attribute.name
            while name in found:
                name += " (again)"
            found[name] = attribute
    return found


def effective_value(attribute: Attribute) -> Any:
    if attribute.value is None:
        return [] if attribute.kind.endswith("s") else _ZEROS.get(attribute.kind)
    return attribute.value


def attribute_key(attribute: Attribute) -> Hashable:
    """Equal for equal values, bit by bit. Graphs and mentions are opaque: the pairing compares those."""
    value = effective_value(attribute)
    if attribute.kind in ("ints", "strings"):
        return attribute.kind, tuple(value)
    if attribute.kind == "floats":
        return attribute.kind, struct.pack(f"<{len(value)}d", *value)
    return attribute.kind, plain_key(value)


def plain_key(value: Any) -> Hashable:
    if isinstance(value, float):
        return value if value and not math.isnan(value) else struct.pack("<d", value)
    if isinstance(value, list):
        keys = [plain_key(item) for item in value]
        return tuple(sorted(keys, key=repr) if isinstance(value, Bag) else keys)
    if isinstance(value, dict):
        return tuple((key, plain_key(value[key])) for key in sorted(value))
    if isinstance(value, Tensor):
        try:
            return value.type, value.digest()
        except Unreadable:
            return value.type, None
    if isinstance(value, Ref | Graph):
        return type(value).__name__
    key: Hashable = value
    return key
