"""A copy of a node, with the means to restate it in another opset's terms."""

from dataclasses import replace
from typing import Any, NamedTuple

from protodump.analysis.graph.attributes import effective_value
from protodump.model.blob import Missing
from protodump.model.graph import Attribute, AttributeKind, Graph, Node
from protodump.model.tensor import Tensor, tensor_of
from protodump.model.types import ValueType
from protodump.readers.onnx.ranks import Ranks

_KINDS = {int: AttributeKind.INT, float: AttributeKind.FLOAT, bytes: AttributeKind.STRING, str: AttributeKind.SYMBOL}


class Draft:
    def __init__(self, node: Node, graph: Graph, ranks: Ranks, other: "OtherModel") -> None:
        self.node = replace(node, inputs=list(node.inputs), attributes=list(node.attributes))
        self.written_op = node.op
        self.other, self._graph, self._ranks = other, graph, ranks
        self.constants: dict[str, Tensor] = {}  # new ones, which its inputs name
        self.helpers: list[Node] = []  # new nodes around it

    def get(self, name: str, default: Any = None) -> Any:
        return next((effective_value(each) for each in self.node.attributes if each.name == name), default)

    def is_stated(self, name: str) -> bool:
        return any(each.name == name for each in self.node.attributes)

    def drop(self, *names: str) -> None:
        self.node.attributes = [each for each in self.node.attributes if each.name not in names]

    def set(self, name: str, value: Any) -> None:
        """A string is a remark of our own, and bytes are one of ONNX's strings."""
        self.drop(name)
        kind = _KINDS[type(value[0])].as_list if isinstance(value, list) else _KINDS[type(value)]
        self.node.attributes.append(Attribute(name, kind, value))

    def set_unknown(self, name: str, reason: str) -> None:
        """For a value that is decided only when the model runs. It is reported as not compared."""
        self.drop(name)
        unknown = Tensor(f"{name} of {self.node.name or self.node.op}", "unknown", (), Missing(reason))
        self.node.attributes.append(Attribute(name, AttributeKind.TENSOR, unknown))

    def set_default(self, name: str, value: Any) -> None:
        if not self.is_stated(name):
            self.set(name, value)

    def rename_value(self, name: str, spellings: dict[bytes, bytes]) -> None:
        if isinstance(value := self.get(name), bytes) and value in spellings:
            self.set(name, spellings[value])

    def has_input(self, slot: int) -> bool:
        return any(self.node.inputs[slot : slot + 1])

    def type_at(self, slot: int) -> ValueType:
        if (constant := self.constant_at(slot)) or not self.has_input(slot):
            return constant.type if constant else ValueType()
        return self._ranks.type_of(self._graph, self.node.inputs[slot])

    def constant_at(self, slot: int) -> Tensor | None:
        name = self.node.inputs[slot] if self.has_input(slot) else ""
        return self.constants.get(name) or self._ranks.constant(self._graph, name)

    def name_for(self, part: str) -> str:
        return f"{next(filter(None, self.node.outputs), self.node.name)} ({part})"

    def feed(self, slot: int, part: str, dtype: str, value: Any, shape: tuple[int, ...] | None = None) -> None:
        """Give an input a constant: a number, or a list of them."""
        values = value if isinstance(value, list) else [value]
        name = self.name_for(part)
        self.constants[name] = tensor_of(name, dtype, shape or ((len(values),) if values is value else ()), values)
        self.node.inputs += [""] * (slot + 1 - len(self.node.inputs))
        self.node.inputs[slot] = name

    def feed_default(self, slot: int, part: str, dtype: str, value: Any) -> None:
        if not self.has_input(slot):
            self.feed(slot, part, dtype, value)

    def move_to_input(self, name: str, slot: int, dtype: str = "int64", as_list: bool = False) -> None:
        kinds = (AttributeKind.INT,) if dtype == "int64" else (AttributeKind.FLOAT,)
        stated = [each for each in self.node.attributes if each.name == name]
        if len(stated) == 1 and stated[0].kind.item in kinds and not (stated[0].remainder or self.has_input(slot)):
            value = effective_value(stated[0])
            try:
                self.feed(slot, name, dtype, [value] if as_list and not isinstance(value, list) else value)
            except OverflowError:
                return
            self.drop(name)

    def float_dtype(self) -> str:
        """That of its first input, which a number that becomes an input has to share."""
        dtype = self.type_at(0).dtype
        return dtype if dtype in ("float16", "float64") else "float32"


class OtherModel(NamedTuple):
    """How the model on the other side was converted, where there is more than one right way."""

    flattens_before: frozenset[str]  # the ops that it feeds through a Flatten
    has_group_scales: bool  # some GroupNormalization in it has one scale for each group
