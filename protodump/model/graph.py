"""Models, graphs and nodes, faithful to their files: same order, same constants, attributes as written.

Each part has a `remainder`, for fields that are not modelled, and `notes`, for those that cannot
change what the model computes. They are compared as `other` and as `metadata`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from protodump.base.words import Word
from protodump.model.categories import Category
from protodump.model.dialect import Dialect
from protodump.model.folder_files import FolderFile
from protodump.model.remainder import Remainder, refs
from protodump.model.tensor import Tensor
from protodump.model.tokenizer import Tokenizer
from protodump.model.types import ValueType
from protodump.model.used_bytes import UsedBytes


class AttributeKind(Word):
    """Each kind but the last two also comes as a list."""

    FLOAT, FLOATS = "float", "floats"  # of 32 bits
    DOUBLE, DOUBLES = "double", "doubles"
    INT, INTS = "int", "ints"
    BOOL, BOOLS = "bool", "bools"
    STRING, STRINGS = "string", "strings"  # as bytes
    SYMBOL, SYMBOLS = "symbol", "symbols"  # the name of an enum's member
    TENSOR, TENSORS = "tensor", "tensors"
    GRAPH, GRAPHS = "graph", "graphs"
    TYPE, TYPES = "type", "types"
    FUNCTION, FUNCTIONS = "function", "functions"
    REFERENCE = "reference"  # to a parameter of the function around it
    PLAIN = "plain"  # plain data, as in a remainder

    @cached_property
    def is_list(self) -> bool:
        return self.endswith("s")

    @cached_property
    def item(self) -> "AttributeKind":
        """The kind of a list's items, or else the kind itself."""
        return AttributeKind(self.removesuffix("s"))

    @property
    def as_list(self) -> "AttributeKind":
        return AttributeKind(self.item + "s")


_OF_GRAPHS = AttributeKind.GRAPH, AttributeKind.GRAPHS


@dataclass(slots=True, eq=False)
class Attribute:
    name: str
    kind: AttributeKind
    value: Any  # None where the file names a kind and gives no value
    category: Category = Category.ATTRIBUTE
    remainder: Remainder = field(default_factory=dict)
    notes: Remainder = field(default_factory=dict)
    is_restated: bool = False  # the reader has also given it as a constant or a type, and it is compared there

    def graphs(self) -> "list[tuple[str, Graph]]":
        if self.kind not in _OF_GRAPHS or self.value is None:
            return []
        if self.kind == AttributeKind.GRAPH:
            return [(self.name, self.value)]
        return [(f"{self.name}[{index}]", graph) for index, graph in enumerate(self.value)]


@dataclass(slots=True, eq=False)
class Value:
    """An input, an output, or the annotation of an inner value."""

    name: str
    type: ValueType | None = None
    binds: str | None = None  # the inner value that an input or output stands for, if not its namesake
    remainder: Remainder = field(default_factory=dict)
    notes: Remainder = field(default_factory=dict)
    signature: str = ""  # the entry point that it belongs to, where a model has several
    optional: bool = False  # an input that the model feeds itself if the caller does not


@dataclass(slots=True, eq=False)
class Node:
    name: str
    op: str
    inputs: list[str]  # an empty name is an omitted input
    outputs: list[str]
    attributes: list[Attribute] = field(default_factory=list)
    domain: str = ""
    controls: list[str] = field(default_factory=list)  # nodes that must run first
    aliases: dict[str, int | str] = field(default_factory=dict)  # other names of outputs, and their ports
    constant: Tensor | None = None  # its value, if the node only holds one
    calls: str | None = None  # the function that its op names
    remainder: Remainder = field(default_factory=dict)
    notes: Remainder = field(default_factory=dict)

    @property
    def full_op(self) -> str:
        op = f"{self.domain}::{self.op}" if self.domain and self.domain != "ai.onnx" else self.op
        # The key of a function also names its overload.
        return self.calls if self.calls and self.calls.startswith(f"{op}:") else op

    def callees(self) -> list[str]:
        """The keys of the functions that its op or its attributes name."""
        held = [each.value for each in self.attributes if each.kind.item == AttributeKind.FUNCTION]
        mentioned = [ref.name for value in held for _, ref in refs(value)]
        return [self.calls, *mentioned] if self.calls else mentioned


@dataclass(slots=True, eq=False)
class Graph:
    name: str = ""
    nodes: list[Node] = field(default_factory=list)
    inputs: list[Value] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    annotations: list[Value] = field(default_factory=list)
    initializers: list[Tensor] = field(default_factory=list)
    remainder: Remainder = field(default_factory=dict)
    notes: Remainder = field(default_factory=dict)

    def walk(self) -> "Iterator[Graph]":
        yield self
        for node in self.nodes:
            for attribute in node.attributes:
                for _, graph in attribute.graphs():
                    yield from graph.walk()


@dataclass(slots=True, eq=False)
class Function:
    key: str  # how calls name it; `body.name` is the short name
    body: Graph
    attributes: list[Attribute] = field(default_factory=list)
    opsets: list[tuple[str, int]] = field(default_factory=list)


@dataclass(slots=True, eq=False, repr=False)
class Model:
    format: str
    dialect: Dialect
    graph: Graph | None = None
    functions: list[Function] = field(default_factory=list)
    variables: list[Tensor] = field(default_factory=list)  # weights that are known by name alone
    opsets: list[tuple[str, int]] = field(default_factory=list)
    versions: dict[str, int] = field(default_factory=dict)
    op_defaults: dict[str, list[Attribute]] = field(default_factory=dict)  # where the file declares them
    # Parts that could not even be listed, and why. Keys of the remainder that start with a part's name are its own.
    unread: dict[str, str] = field(default_factory=dict)
    remainder: Remainder = field(default_factory=dict)
    notes: Remainder = field(default_factory=dict)
    used_bytes: list[UsedBytes] = field(default_factory=list)  # what these leave is compared with the remainder
    tokenizers: dict[str, Tokenizer] = field(default_factory=dict)  # by subfolder, which is "" for the model's own
    files: dict[str, FolderFile] | None = None  # the rest of its folder, by path. None if it was not read as one
    is_only_folder: bool = False  # it has no weights: those that the folder holds are models of their own

    # About the reading, not the model: none of these is compared.
    label: str = ""
    warnings: list[str] = field(default_factory=list)
    side_files: set[str] = field(default_factory=set)  # relative to the model's folder
    document: Any = None  # the parsed message, for the printer of protobuf text
    source: Any = None  # where it was read from
    file_bytes: Callable[[], int] = int  # with the side files that can be found
    snapshot_of: str = ""  # the original's format, for a snapshot
    reading: int = 3  # see readings.py. Only a snapshot has an earlier one
    # A reading's number, and how to see a model as it was read before that one, with the parts that this leaves out.
    earlier_readings: "list[tuple[int, Callable[[Model], tuple[Model, list[str]]]]]" = field(default_factory=list)

    def __repr__(self) -> str:
        return f"<protodump.Model {self.label!r}: {self.format}, {sum(1 for _ in self.nodes())} nodes>"

    @property
    def config(self) -> dict[str, Any]:
        """Its folder's config.json, or what a checkpoint holds under that name. Empty if it has none."""
        config = self.remainder.get("config")
        return config if isinstance(config, dict) else {}

    def graphs(self) -> Iterator[Graph]:
        if self.graph is not None:
            yield from self.graph.walk()
        for function in self.functions:
            yield from function.body.walk()

    def nodes(self) -> Iterator[Node]:
        for graph in self.graphs():
            yield from graph.nodes

    def tensors(self) -> Iterator[tuple[str, Tensor]]:
        """Every variable, initializer and constant, under the name by which the model uses it."""
        for tensor in self.variables:
            yield tensor.name, tensor
        for graph in self.graphs():
            for tensor in graph.initializers:
                yield tensor.name, tensor
            for node in graph.nodes:
                if node.constant is not None:
                    yield node.constant.name, node.constant
