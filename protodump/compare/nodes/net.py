"""A Flow boiled down to integers, which is all that the matcher sees.

                                     op     label   content
Conv(x, w) strides=1                 11     21      31
Conv(x, w retrained) strides=1       11     21      32
Conv(x, w) strides=2                 11     22      33
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cached_property

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.attributes import attribute_key, plain_key
from protodump.analysis.graph.flow import Constant, Edge, Flow, Vertex
from protodump.compare.nodes import colours
from protodump.compare.nodes.fingerprints import Fingerprints, stable_hash
from protodump.model.categories import Category
from protodump.model.graph import Attribute, AttributeKind
from protodump.model.remainder import Ref, refs
from protodump.model.tensor import Tensor

# An edge as one end sees it: a tag for its slot and port, and the index of the other end.
Wire = tuple[int, int]
CONTROL_TAG, _CALLEE_TAG = -3, -4


class _Index(dict[Vertex, int]):
    """It holds only the vertices from outside the graph. The graph's own know their places."""

    def __missing__(self, vertex: Vertex) -> int:
        return vertex.index


class Net:
    """Each vertex has three keys, each finer than the last: `op`, `label` and `content`.

    The label adds attributes, settings and the types of weights; the content adds the weights' values.
    """

    def __init__(self, own: list[Vertex], others: list[Vertex]) -> None:
        self.vertices = [*own, *others]
        self.size = len(self.vertices)
        self.index = _Index((vertex, len(own) + at) for at, vertex in enumerate(others))
        self.names = [vertex.name for vertex in self.vertices]
        self.op: list[int] = []
        self.attributes: list[int] = []
        self.constants: list[tuple[Wire, ...]] = []  # slot and fingerprint
        self.label: list[int] = []
        self.content: list[int] = []
        self.hint = [0] * self.size  # whatever else tells twins apart
        self.weights: dict[int, Tensor] = {}  # the largest weight of each vertex that has a known one
        self.variables: dict[int, tuple[str, int]] = {}  # the name and fingerprint of the one that a vertex stands for
        self.ins: list[list[Wire]] = []
        # For each vertex, the list of just a plain wire to it. Most vertices have such lists, and so share them.
        self.only_to: list[list[Wire]] = [[(0, at)] for at in range(self.size)]

    @cached_property
    def outs(self) -> list[list[Wire]]:
        none: list[Wire] = []
        outs = [none] * self.size
        for only_to_user, links in zip(self.only_to, self.ins, strict=True):
            user = only_to_user[0][1]
            for tag, source in links:
                if outs[source] is none:
                    outs[source] = [(tag, user)] if tag else only_to_user
                elif len(outs[source]) == 1:
                    outs[source] = [*outs[source], (tag, user)]
                else:
                    outs[source].append((tag, user))
        return outs

    @cached_property
    def components(self) -> Sequence[int]:
        return colours.strong_components(self.ins)

    @cached_property
    def order(self) -> Sequence[int]:
        components = self.components
        return components if isinstance(components, range) else sorted(range(self.size), key=components.__getitem__)

    def upstream(self, seeds: list[int]) -> list[int]:
        return colours.sweep(seeds, self.ins, self.order, self.components)

    def downstream(self, seeds: list[int]) -> list[int]:
        return colours.sweep(seeds, self.outs, self.order[::-1], self.components)

    @cached_property
    def summary(self) -> int:
        """A key for the whole graph that no name affects."""
        return hash(tuple(sorted(self.upstream(self.content))))


class Nets:
    """Builds the Nets of one side."""

    def __init__(self, side: Analysis, fingerprints: Fingerprints) -> None:
        self._side, self._fingerprints = side, fingerprints
        self._nets: dict[Flow, Net] = {}
        self._hashes: dict[Hashable, int] = {}
        self._attribute_hashes: dict[tuple[str, Attribute], int] = {}
        self._labels: dict[int, int] = {}  # one object for each number, which most nodes share with many
        self._callee_keys: dict[str, int] = {}
        self.stand_ins: dict[str, Vertex] = {}
        # Two rounds, so that a call is known by its callee's body without recursion along the calls.
        if side.functions:
            self._callee_keys = {key: self.of(flow).summary for key, flow in side.functions.items()}
            self._nets.clear()
        # Calls of functions with equal bodies look alike. An edge from a stand-in says which share a callee.
        counts = Counter(self._callee_keys.values())
        self.stand_ins = {
            key: Vertex("function", side.functions[key]) for key, body in self._callee_keys.items() if counts[body] > 1
        }

    def of(self, flow: Flow) -> Net:
        if flow not in self._nets:
            self._nets[flow] = self._build(flow)
        return self._nets[flow]

    def own_key(self, flow: Flow) -> int:
        """A key for a function that its callees do not affect."""
        assert flow.function is not None
        return self._callee_keys[flow.function.key]

    def _hash(self, key: Hashable) -> int:
        if key not in self._hashes:
            self._hashes[key] = stable_hash(key)
        return self._hashes[key]

    def _build(self, flow: Flow) -> Net:
        outer = list(dict.fromkeys(source for source, _, _ in flow.captures))
        outer.sort(key=lambda vertex: (vertex.flow.path, vertex.index))
        callees = [v.node.calls for v in flow.vertices if v.node and v.node.calls] if self.stand_ins else []
        net = Net(
            flow.vertices, [*outer, *dict.fromkeys(self.stand_ins[key] for key in callees if key in self.stand_ins)]
        )
        positions = {port: at for ports in (flow.inputs, flow.outputs) for at, port in enumerate(ports)}
        for index, vertex in enumerate(net.vertices):
            if index >= len(flow.vertices):
                self._append(net, self._hash("outer"), 0, [], [])
            elif vertex.node is None:
                key = self._hash(self._port_key(vertex, positions))
                self._append(net, self._hash((vertex.kind,)), key, *self._operands(net, vertex))
            else:
                self._append_node(net, index, vertex)
        self._add_hints(net, flow)
        if flow.is_main:
            for variable in self._side.variables:
                for holder, _ in variable.uses:
                    net.variables[holder.index] = variable.name, self._fingerprints.of(variable.tensor)
        return net

    def _port_key(self, vertex: Vertex, positions: dict[Vertex, int]) -> Hashable:
        dialect = self._side.dialect
        if vertex.kind == "free":
            return vertex.name if dialect.named_free_values else ""
        if not vertex.flow.is_main:
            return positions[vertex]
        return vertex.name if dialect.named_interface else ""

    def _append_node(self, net: Net, index: int, vertex: Vertex) -> None:
        node = vertex.node
        assert node is not None
        if len(vertex.inputs) == 1 and not (node.attributes or node.calls or node.domain or vertex.controls):
            # The plainest node, the quick way.
            only = vertex.inputs[0]
            if type(only) is Edge and only.port == 0 and only.source.flow is vertex.flow:
                self._append(net, self._hash(node.op), 0, net.only_to[only.source.index], [])
                return
        op = self._hash(("call",) if node.calls else node.full_op)
        attributes = self._callee_keys.get(node.calls, 0) if node.calls else 0
        for attribute in node.attributes:
            if attribute.category == Category.ATTRIBUTE and not attribute.is_restated:
                attributes += self._attribute_hash(vertex, attribute)
        links, constants = self._operands(net, vertex)
        if node.calls in self.stand_ins:
            links.append((_CALLEE_TAG, net.index[self.stand_ins[node.calls]]))
        inner_key = 0
        for inner in vertex.subflows:
            inner_key = hash((inner_key, self.of(inner).summary))
            tag = self._hash(inner.label)
            links += sorted({(tag, net.index[source]) for source, _, _ in inner.captures})
        self._append(net, op, attributes, links, constants)
        if inner_key:
            net.content[index] = hash((net.content[index], inner_key))
            net.constants[index] += ((-1, inner_key),)

    def _attribute_hash(self, vertex: Vertex, attribute: Attribute) -> int:
        key = (vertex.op, attribute)
        if key in self._attribute_hashes:
            return self._attribute_hashes[key]
        found = 0
        if not self._side.is_default(vertex, attribute):
            found = self._hash((attribute.name, attribute_key(attribute)))
        if attribute.kind.item == AttributeKind.FUNCTION:
            found += hash(tuple(self._callee_keys.get(ref.name, 0) for _, ref in refs(attribute.value)))
        # Whether a list is implied can depend on the node's inputs.
        if attribute.kind != AttributeKind.INTS:
            self._attribute_hashes[key] = found
        return found

    def _operands(self, net: Net, vertex: Vertex) -> tuple[list[Wire], list[tuple[int, Constant]]]:
        links, constants = [], []
        for slot, operand in enumerate(vertex.inputs):
            if type(operand) is Edge:
                tag = slot if operand.port == 0 else self._hash((slot, operand.port))
                links.append((tag, net.index[operand.source]))
            elif isinstance(operand, Constant):
                constants.append((slot, operand))
        if vertex.controls:
            links += sorted((CONTROL_TAG, net.index[source]) for source in vertex.controls)
        return links, constants

    def _append(self, net: Net, op: int, attributes: int, links: list[Wire], held: list[tuple[int, Constant]]) -> None:
        label = content = self._labels.setdefault(label := hash((op, attributes)), label)
        keys = []
        for slot, constant in held:
            tensor, index, fingerprints = constant.tensor, len(net.op), self._fingerprints
            key, is_weight = fingerprints.of(tensor), not self._side.constants[constant].is_setting
            keys.append((slot, key))
            label = hash((label, slot, fingerprints.of_type(tensor) if is_weight else key))
            content = hash((content, slot, key))
            is_largest = is_weight and (index not in net.weights or tensor.count > net.weights[index].count)
            if is_largest and fingerprints.is_known(tensor):
                net.weights[index] = tensor
        net.op.append(op)
        net.attributes.append(attributes)
        net.constants.append(tuple(keys))
        net.label.append(label)
        net.content.append(content)
        net.ins.append(links)

    def _add_hints(self, net: Net, flow: Flow) -> None:
        mentioned: list[tuple[Hashable, Ref]] = list(refs(flow.graph.remainder))
        if flow.is_main:
            mentioned += refs(self._side.model.remainder)
        for path, ref in mentioned:
            found = flow.definitions.get(ref.name)
            if isinstance(found, Edge):
                net.hint[found.source.index] += self._hash(path)
        for name, value in flow.annotations.items():
            found = flow.definitions.get(name)
            if isinstance(found, Edge) and value.type is not None:
                net.hint[found.source.index] += self._hash((found.port, value.type))
        for index, vertex in enumerate(flow.vertices):
            if vertex.node is not None and vertex.node.remainder:
                net.hint[index] += self._hash(plain_key(vertex.node.remainder))
            for inner in vertex.subflows:
                # Twins may differ only in what a subgraph does with them.
                inner_net = self.of(inner)
                fates = inner_net.downstream(inner_net.content) if inner.captures else []
                for source in {source for source, _, _ in inner.captures}:
                    net.hint[net.index[source]] += hash((fates[inner_net.index[source]], self._hash(inner.label)))
