"""Where two models part ways, when no static pairing says which of their nodes belong together.

A large error leaves nothing alike after it, so the region of its cause may reach as far as the outputs. The bug is at
the region's start: at the first node whose result ought to have a partner, and has none.
"""

import re
from collections.abc import Container, Mapping

from protodump.analysis.graph.flow import Constant, Vertex
from protodump.run.feeding.thresholds import op_word
from protodump.run.fusions import is_before_bias, is_before_norm, is_before_relu
from protodump.run.side_run import SideRun
from protodump.run.value_pairing import ValuePair
from protodump.run.values import RunValue

_FEW_NODES, _MOST_NODES = 4, 12
_NORM = re.compile("batch_?norm")
# In small letters, for every runtime. These only move or repeat values, which each side does in its own way.
_MOVING = {"permute", "t", "transpose"}
_REPEATING = {"broadcast_to", "expand", "repeat", "tile"}
_PASSING = {"_to_copy", "_unsafe_view", "alias", "cast", "clone", "dequantize", "dequantizelinear", "detach", "flatten"}
_PASSING |= {"identity", "lift_fresh", "reshape", "squeeze", "unsqueeze", "view"}


class _Side:
    def __init__(self, run: SideRun, values: Mapping[str, RunValue], met: set[str], telling: set[str]) -> None:
        """`met` values have an equal on the other side, and `telling` ones cannot have that by chance."""
        self.run, self.values, self.met = run, values, met
        self.cleared, pending = set[Vertex](), list(telling)
        while pending:
            if (vertex := run.maker.get(pending.pop())) and vertex not in self.cleared:
                self.cleared.add(vertex)
                if not run.analysis.ops.reads_only_shape(vertex):
                    pending += run.reads[vertex]
        self.varying = set[Vertex]()  # nodes that the values of the inputs reach
        for vertex in run.nodes:
            reads_input = any(name not in run.maker or run.maker[name] in self.varying for name in run.reads[vertex])
            if reads_input and not run.analysis.ops.reads_only_shape(vertex):
                self.varying.add(vertex)

    def result(self, vertex: Vertex) -> RunValue | None:
        return next((self.values[name] for name in vertex.outputs if name in self.values), None)

    def open_nodes(self, region: set[Vertex]) -> list[Vertex]:
        """In the order in which they ran: those of which nothing speaks well."""
        return [
            vertex
            for vertex in self.run.runtime.in_running_order(region)
            if vertex not in self.cleared and vertex not in self.run.analysis.shape_plumbing and self.result(vertex)
        ]

    def is_telling(self, vertex: Vertex) -> bool:
        """Masks and sizes are worked out in many ways, so that one has no partner says little."""
        result, inputs = self.result(vertex), map(self.run.values.get, self.run.reads[vertex])
        if result is None or not self.met.isdisjoint(vertex.outputs):
            return False
        return result.is_distinctive or any(value and value.is_float and value.is_distinctive for value in inputs)


class Frontier:
    def __init__(
        self, old: SideRun, new: SideRun, pairs: Mapping[str, ValuePair], most: float, fed: Mapping[str, RunValue]
    ) -> None:
        """`pairs` are those of the whole run, and agree up to `most`. `fed` are the new values after the search."""
        self._pairs = {name: pair for name, pair in pairs.items() if pair.error.size <= most}
        telling = {name for name, pair in self._pairs.items() if pair.is_sure and new.values[name].is_distinctive}
        self._old = _Side(old, old.values, self._twins(self._pairs), self._twins(telling))
        self._new = _Side(new, fed, set(self._pairs), telling)
        # A module's lines are the answer, so its nodes are chosen first.
        self._is_new_leading = new.runtime.is_code and not old.runtime.is_code

    def _twins(self, names: Container[str]) -> set[str]:
        return {twin for name, pair in self._pairs.items() if name in names for twin in pair.twins}

    def narrowed(self, olds: set[Vertex], news: set[Vertex]) -> tuple[list[Vertex], list[Vertex]]:
        """Of a cause's regions, the nodes at which they start to differ."""
        if self._is_new_leading:
            new_nodes, old_nodes = self._narrowed(self._new, news, self._old, olds)
            return old_nodes, new_nodes
        return self._narrowed(self._old, olds, self._new, news)

    def _narrowed(
        self, side: _Side, region: set[Vertex], other: _Side, other_region: set[Vertex]
    ) -> tuple[list[Vertex], list[Vertex]]:
        nodes, others = side.open_nodes(region), other.open_nodes(other_region)
        if lacking := self._lacking_bias(side, others, other):
            return lacking
        unmet = (vertex for vertex in nodes if _should_have_partner(vertex, side, others, other))
        start = next((vertex for vertex in unmet if not self._is_inside_fusion(vertex, side, others, other)), None)
        if start is None:
            return nodes[-_FEW_NODES:], others[-_FEW_NODES:]
        line = side.run.runtime.source_of(start)
        layer, later = side.run.runtime.module_of(start), nodes[nodes.index(start) :]
        if line:
            runtime = side.run.runtime
            own = [
                vertex for vertex in later if (runtime.source_of(vertex), runtime.module_of(vertex)) == (line, layer)
            ]
        else:
            # A product goes with its bias and its activation, but not with the next product.
            is_one_layer = len(later) <= _FEW_NODES and not any(map(_has_matrix, later[1:]))
            own = later if is_one_layer else [start]
        # Where the region ends with these, all of the other side's region stands for them.
        is_whole = all(vertex in own or op_word(vertex) in _PASSING for vertex in later)
        if not is_whole or len(others) > _MOST_NODES:
            others = self._counterparts(start, side, others, other)
        return own[:_FEW_NODES], others

    def _lacking_bias(
        self, side: _Side, others: list[Vertex], other: _Side
    ) -> tuple[list[Vertex], list[Vertex]] | None:
        """A layer whose whole result equals the other side's bare product, to which that side then adds a bias."""
        for node in others[:_FEW_NODES]:
            for name in other.met.intersection(other.run.reads[node]) & other.run.maker.keys():
                product, width = other.run.maker[name], other.values[name].shape[-1:]
                has_bias = any(isinstance(each, Constant) and each.tensor.shape == width for each in node.inputs)
                if has_bias and op_word(product) == "matmul":
                    makers = [side.run.maker.get(twin) for twin in self._equals_of({name}, other)]
                    if layers := [maker for maker in makers if maker and op_word(maker) == "addmm"]:
                        return layers[:1], [product, node]
        return None

    def _is_inside_fusion(self, vertex: Vertex, side: _Side, others: list[Vertex], other: _Side) -> bool:
        """Whether the other side has its result on the way through one node, so that the bug lies further on."""
        result = side.result(vertex)
        if result is None or not result.is_float or not others:
            return False
        counterpart = self._counterparts(vertex, side, others, other)[-1]
        for node in (counterpart, *(user for user, _ in counterpart.uses)):
            operands = [other.values[name] for name in other.run.reads.get(node, ()) if name in other.values]
            if is_before_bias(result, operands, node):
                return True
        fused = other.result(counterpart)
        has_norm = any(_NORM.search(op_word(user)) for user, _ in vertex.uses)
        return fused is not None and (is_before_norm if has_norm else is_before_relu)(result, fused)

    def _counterparts(self, start: Vertex, side: _Side, others: list[Vertex], other: _Side) -> list[Vertex]:
        """The other side's nodes that read what this one does, as far as the first that computes."""
        read = self._equals_of(_nearest_met(start, side), side)
        found = [vertex for vertex in others if not read.isdisjoint(other.run.reads[vertex])][:1]
        found = found or [vertex for vertex in others if other.is_telling(vertex)][:1] or others[:1]
        while len(found) < _FEW_NODES and op_word(found[-1]) in _MOVING | _REPEATING | _PASSING:
            users = [user for user, _ in found[-1].uses if user in others]
            if not users:
                break
            found.append(users[0])
        return found

    def _equals_of(self, names: set[str], side: _Side) -> set[str]:
        if side is self._new:
            return self._twins(names)
        return {name for name, pair in self._pairs.items() if not names.isdisjoint(pair.twins)}

    def behind_failure(self, failing: Vertex) -> list[Vertex]:
        """The old node that does what a new one cannot: it reads the same, and no new value is its result."""
        old, new = self._old, self._new
        shapes = {(twin, new.run.values[name].shape) for name, pair in self._pairs.items() for twin in pair.twins}
        unmet = [
            vertex
            for vertex in old.run.runtime.in_running_order(set(old.run.nodes))
            if (result := old.result(vertex)) and not any((name, result.shape) in shapes for name in vertex.outputs)
        ]
        read = self._twins(_nearest_met(failing, new))
        readers = [vertex for vertex in unmet if not read.isdisjoint(old.run.reads[vertex])]
        if op_word(failing) in _MOVING | _REPEATING | _PASSING:
            alike = [vertex for vertex in readers if op_word(vertex) in _MOVING | _REPEATING | _PASSING]
        else:
            alike = [vertex for vertex in readers if vertex not in old.cleared and old.is_telling(vertex)]
        open_nodes = [vertex for vertex in unmet if vertex not in old.cleared and vertex in old.varying]
        return (alike or readers or [vertex for vertex in open_nodes if old.is_telling(vertex)])[:1]


def _should_have_partner(vertex: Vertex, side: _Side, others: list[Vertex], other: _Side) -> bool:
    result = side.result(vertex)
    if result is None or not side.is_telling(vertex) or op_word(vertex) in _PASSING | _REPEATING:
        return False
    rivals = [(node, value) for node in others if other.is_telling(node) and (value := other.result(node))]
    if op_word(vertex) in _MOVING:
        # Only where the other side moves the same values, and ends with them in other places.
        inputs = [side.run.values[name] for name in side.run.reads[vertex] if name in side.met]
        moves = [
            value
            for node, value in rivals
            if op_word(node) in _MOVING and not other.met.isdisjoint(other.run.reads[node])
        ]
        return bool(inputs) and any(value.shape == result.shape for value in moves)
    if vertex in side.varying:
        return True
    # What no input reaches, an exporter may have worked out beforehand.
    return any(node not in other.varying and value.count == result.count for node, value in rivals)


def _has_matrix(vertex: Vertex) -> bool:
    return any(isinstance(operand, Constant) and len(operand.tensor.shape) > 1 for operand in vertex.inputs)


def _nearest_met(vertex: Vertex, side: _Side) -> set[str]:
    """The last values before it that have a partner and say something."""
    found, pending = set[str](), list(side.run.reads[vertex])
    for name in pending:
        if name in side.met and side.run.values[name].is_distinctive:
            found.add(name)
        elif name in side.run.maker and side.run.maker[name] in side.varying:
            pending += [source for source in side.run.sources(name) if source not in pending]
    return found
