"""A graph with its names resolved into edges, its constants folded into their users, in dataflow order.

This is where storage stops mattering: the order of nodes, a Constant node against an initializer,
`x` against `x:0`, and omitted trailing inputs all give the same Flow.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from protodump.model.graph import Attribute, AttributeKind, Function, Graph, Model, Node, Value
from protodump.model.tensor import Tensor
from protodump.model.types import ValueType

_MOST_WALKED = 5000

CONTROL = -1  # in place of a slot, for a control edge


class Edge(NamedTuple):
    source: Vertex
    port: int | str
    name: str

    @property
    def value_name(self) -> str:
        """The name under which the value's type is recorded."""
        outputs = self.source.outputs
        if isinstance(self.port, int):
            return outputs[self.port] if self.port < len(outputs) else self.name
        return outputs[0] if len(outputs) == 1 else self.name


class Constant:
    __slots__ = ("flow", "name", "node", "tensor", "uses", "value_name")

    def __init__(self, tensor: Tensor, flow: Flow, node: Node | None = None) -> None:
        self.tensor, self.flow, self.node = tensor, flow, node
        self.name = tensor.name
        self.value_name = node.outputs[0] if node else tensor.name
        self.uses: list[tuple[Vertex, int]] = []


Operand = Edge | Constant | None


class Vertex:
    """A node, an input, an output, or a free value: one that is used and defined nowhere."""

    __slots__ = ("controls", "flow", "index", "inputs", "kind", "node", "outputs", "subflows", "uses", "value")

    def __init__(self, kind: str, flow: Flow, node: Node | None = None, value: Value | None = None) -> None:
        self.kind, self.flow, self.node, self.value = kind, flow, node, value
        self.outputs: list[str] = node.outputs if node else []
        self.inputs: list[Operand] = []
        self.controls: tuple[Vertex, ...] = ()
        self.subflows: tuple[Flow, ...] = ()
        self.uses: list[tuple[Vertex, int]] = []  # users and their slots, in this graph or one inside it
        self.index = -1

    @property
    def op(self) -> str:
        return self.node.full_op if self.node else self.kind

    @property
    def name(self) -> str:
        """The node's name or, as many nodes have none, that of its first output."""
        if self.node is not None:
            return self.node.name or next((name for name in self.outputs if name), "")
        return self.value.name if self.value else ""

    @property
    def attributes(self) -> list[Attribute]:
        """Those that its node states. An input or an output has none."""
        return self.node.attributes if self.node else []

    def operand(self, slot: int) -> Operand:
        return self.inputs[slot] if slot < len(self.inputs) else None

    def stated(self, name: str, kind: AttributeKind | None = None) -> Any:
        """The value that its node gives an attribute. None if it gives none, or one of another kind than `kind`."""
        for attribute in self.attributes:
            if attribute.name == name and kind in (None, attribute.kind):
                return attribute.value
        return None

    def sources(self) -> list[Vertex]:
        """The vertices that it reads or waits for directly."""
        found = []
        for operand in self.inputs:
            if type(operand) is Edge:
                found.append(operand.source)
        return [*found, *self.controls] if self.controls else found


class Flow:
    def __init__(self, graph: Graph, holder: Vertex | None, label: str, function: Function | None) -> None:
        self.graph, self.holder, self.label, self.function = graph, holder, label, function
        self.vertices: list[Vertex] = []
        self.inputs: list[Vertex] = []
        self.outputs: list[Vertex] = []
        self.constants: list[Constant] = []
        self.captures: list[tuple[Vertex, Vertex, int]] = []  # outer source, inner user, the user's slot
        self.annotations = {value.name: value for value in graph.annotations}
        self.definitions: dict[str, Edge | Constant] = {}
        self.redefines = False  # a name is defined twice, so the order of nodes matters

    @property
    def path(self) -> str:
        if self.holder is None:
            return self.label
        outer, step = self.holder.flow.path, f"{self.holder.name}:{self.label}"
        return f"{outer} > {step}" if outer else step

    @property
    def is_main(self) -> bool:
        return self.holder is None and self.function is None

    def walk(self) -> Iterator[Flow]:
        yield self
        for vertex in self.vertices:
            for inner in vertex.subflows:
                yield from inner.walk()

    def find(self, name: str) -> Edge | Constant | None:
        """What a name means here, or in a graph around this one."""
        flow = self
        while (found := flow.definitions.get(name)) is None and flow.holder is not None:
            flow = flow.holder.flow
        return found

    def declared_types(self) -> dict[str, ValueType]:
        values = [*self.graph.outputs, *self.graph.inputs, *self.graph.annotations]
        return {value.binds or value.name: value.type for value in values if value.type is not None}


def model_flows(model: Model, weights_are_listed: bool) -> list[Flow]:
    """The main graph's flow, then each function's."""
    main = _build(Flow(model.graph or Graph(), None, "", None), weights_are_listed)
    return [main, *(_build(Flow(f.body, None, f"function:{f.body.name}", f)) for f in model.functions)]


def _build(flow: Flow, weights_are_listed: bool = False) -> Flow:
    for node, made in zip(flow.graph.nodes, _define(flow, weights_are_listed), strict=True):
        if type(made) is Vertex and not _connect_plain(flow, made, node):
            _connect(flow, made, node)
        if flow.redefines:
            flow.definitions.update(_results(node, made))
    for vertex in flow.inputs:
        assert vertex.value is not None
        if not vertex.outputs:
            _attach(vertex, [_resolve(flow, vertex.value.binds or vertex.value.name)])
    for value in flow.graph.outputs:
        vertex = Vertex("output", flow, value=value)
        _attach(vertex, [_resolve(flow, value.binds or value.name)])
        flow.outputs.append(vertex)
        flow.vertices.append(vertex)
    _sort(flow)
    return flow


def _results(node: Node, made: Vertex | Constant) -> list[tuple[str, Edge | Constant]]:
    if isinstance(made, Constant):
        return [(name, made) for name in (node.outputs[0], *node.aliases)]
    ports: list[tuple[int | str, str]] = [(port, name) for port, name in enumerate(node.outputs) if name]
    return [(name, Edge(made, port, name)) for port, name in (*ports, *((p, n) for n, p in node.aliases.items()))]


def _define(flow: Flow, weights_are_listed: bool) -> list[Vertex | Constant]:
    """Returns what each node became."""
    graph, definitions = flow.graph, flow.definitions
    for tensor in graph.initializers:
        flow.constants.append(Constant(tensor, flow))
        flow.redefines |= tensor.name in definitions
        definitions[tensor.name] = flow.constants[-1]
    for value in graph.inputs:
        if weights_are_listed and isinstance(definitions.get(value.name), Constant):
            flow.annotations[value.name] = value
            continue
        vertex = Vertex("input", flow, value=value)
        flow.inputs.append(vertex)
        flow.vertices.append(vertex)
        # An input that binds a node's output, or has a default, only points at that.
        if value.binds is None and value.name not in definitions:
            vertex.outputs = [value.name]
            definitions[value.name] = Edge(vertex, 0, value.name)
    awaited = {name for node in graph.nodes for name in node.controls}
    became: list[Vertex | Constant] = []
    for node in graph.nodes:
        made: Vertex | Constant
        # A constant that takes part in control edges has to stay a node.
        if node.constant is not None and not node.controls and node.name not in awaited:
            flow.constants.append(made := Constant(node.constant, flow, node))
        else:
            flow.vertices.append(made := Vertex("node", flow, node))
            # The usual node, the quick way.
            if len(node.outputs) == 1 and not node.aliases and (name := node.outputs[0]) and name not in definitions:
                definitions[name] = Edge(made, 0, name)
                became.append(made)
                continue
        became.append(made)
        for name, result in _results(node, made):
            if definitions.setdefault(name, result) is not result:
                flow.redefines = True
    return became


def _connect_plain(flow: Flow, vertex: Vertex, node: Node) -> bool:
    """The quick way, if the node only reads one value of its own graph."""
    if len(node.inputs) != 1 or node.attributes or node.controls or node.constant is not None:
        return False
    edge = flow.definitions.get(node.inputs[0])
    if type(edge) is not Edge or not edge.name:
        return False
    vertex.inputs = [edge]
    edge.source.uses.append((vertex, 0))
    return True


def _connect(flow: Flow, vertex: Vertex, node: Node) -> None:
    operands: list[Operand] = [None] * len(node.inputs)
    for slot, name in enumerate(node.inputs):
        operands[slot] = (name and flow.definitions.get(name)) or _resolve(flow, name)
    while operands and operands[-1] is None:
        operands.pop()
    if node.constant is not None:
        flow.constants.append(Constant(node.constant, flow))
        operands.append(flow.constants[-1])
    _attach(vertex, operands)
    if node.controls:
        awaited = (_resolve(flow, name) for name in sorted(set(node.controls)))
        vertex.controls = tuple(edge.source for edge in awaited if isinstance(edge, Edge))
        for source in vertex.controls:
            source.uses.append((vertex, CONTROL))
    for attribute in node.attributes:
        if attribute.kind.item == AttributeKind.GRAPH:
            inner = [_build(Flow(graph, vertex, label, flow.function)) for label, graph in attribute.graphs()]
            vertex.subflows = tuple(sorted((*vertex.subflows, *inner), key=lambda each: each.label))


def _resolve(flow: Flow, name: str) -> Operand:
    if not name:
        return None
    while (found := flow.definitions.get(name)) is None:
        if flow.holder is None:
            vertex = Vertex("free", flow, value=Value(name))
            vertex.outputs = [name]
            flow.vertices.append(vertex)
            flow.definitions[name] = Edge(vertex, 0, name)
        else:
            flow = flow.holder.flow
    return found


def _attach(vertex: Vertex, operands: list[Operand]) -> None:
    vertex.inputs = operands
    for slot, operand in enumerate(operands):
        if isinstance(operand, Constant):
            operand.uses.append((vertex, slot))
        elif operand is not None:
            operand.source.uses.append((vertex, slot))
            scope = vertex.flow
            while scope is not operand.source.flow and scope.holder is not None:
                scope.captures.append((operand.source, vertex, slot))
                scope = scope.holder.flow


def prerequisites(vertex: Vertex) -> list[Vertex]:
    """The vertices of its own graph that must come first, those that its subgraphs read included."""
    needed = vertex.sources()
    for inner in vertex.subflows:
        needed += sorted({source for source, _, _ in inner.captures}, key=_name_order)
    return needed if vertex.flow.holder is None else [each for each in needed if each.flow is vertex.flow]


def _name_order(vertex: Vertex) -> tuple[str, list[str], str]:
    return vertex.name, vertex.outputs, vertex.op


def _sort(flow: Flow) -> None:
    """Depth first from the outputs, so that the order depends on the edges and not on the file."""
    ordered: list[Vertex] = []
    seen: set[Vertex] = set()

    def visit(root: Vertex) -> None:
        if root in seen:
            return
        seen.add(root)
        # A vertex with one source has nothing to come back to, and needs no iterator.
        path: list[Vertex] = [root]
        rests: list[Iterator[Vertex] | None] = [iter(prerequisites(root))]
        while path:
            source = next((each for each in rest if each not in seen), None) if (rest := rests[-1]) else None
            if source is None:
                ordered.append(path.pop())
                rests.pop()
            while source is not None and source not in seen:
                seen.add(source)
                path.append(source)
                needed = prerequisites(source)
                rests.append(iter(needed) if len(needed) > 1 else None)
                source = needed[0] if len(needed) == 1 else None

    for root in (*flow.inputs, *flow.outputs):
        visit(root)
    # Dead ends first; whatever is left after them lies on a cycle.
    unreached = [vertex for vertex in flow.vertices if vertex not in seen]
    for root in sorted(unreached, key=lambda vertex: (bool(vertex.uses), _name_order(vertex))):
        visit(root)
    for index, vertex in enumerate(ordered):
        vertex.index = index
    flow.vertices = ordered


def feeds(first: Vertex, then: Vertex) -> bool:
    """Whether a way leads from one to the other within their graph. A very long one is not found."""
    seen, pending = set[Vertex](), [then]
    while pending and len(seen) < _MOST_WALKED:
        fresh = {source for source in pending.pop().sources() if source.index >= first.index} - seen
        if first in fresh:
            return True
        seen |= fresh
        pending += sorted(fresh, key=lambda source: -source.index)
    return False
