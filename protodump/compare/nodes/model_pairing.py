"""Pair two whole models: the main graphs, then the subgraphs and functions that paired nodes lead to.

    old: main calls f_12, which calls g_7        The two mains pair, and so do their calls. That pairs f_12
    new: main calls f_40, which calls g_31       with f_40, whose calls in turn pair g_7 with g_31.

Functions that no paired call leads to go by their bodies, then by their names.
"""

import re
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.attributes import attribute_key
from protodump.analysis.graph.flow import Constant, Flow, Vertex
from protodump.compare.nodes.fingerprints import Fingerprints
from protodump.compare.nodes.graph_pairing import pair_graphs
from protodump.compare.nodes.keys import shared_buckets, take_equals
from protodump.compare.nodes.net import Net, Nets
from protodump.compare.nodes.paired_nodes import NodePairing
from protodump.model.graph import AttributeKind, Node
from protodump.model.remainder import refs

FunctionKey = Callable[[Nets, Flow], Hashable]


def pair_nodes(old: Analysis, new: Analysis, read_large: bool) -> NodePairing:
    tensors = [[weight.tensor for weight in side.weights] for side in (old, new)]
    return _Pairer(NodePairing(old, new, fingerprints=Fingerprints(tensors, read_large))).run()


def _body_and_callees(nets: Nets, function: Flow) -> Hashable:
    return nets.of(function).summary


def _body_alone(nets: Nets, function: Flow) -> Hashable:
    return nets.own_key(function)


def _name(_: Nets, function: Flow) -> Hashable:
    return function.function and function.function.key


def _name_without_counters(_: Nets, function: Flow) -> Hashable:
    return re.sub(r"\d+", "", function.label)


class _Pairer:
    def __init__(self, pairing: NodePairing) -> None:
        self._pairing = pairing
        self._old, self._new = pairing.old, pairing.new
        self._old_nets, self._new_nets = Nets(self._old, pairing.fingerprints), Nets(self._new, pairing.fingerprints)
        self._unpaired_old, self._unpaired_new = dict(self._old.functions), dict(self._new.functions)
        self._waiting_graphs = deque([(self._old.main, self._new.main)])
        self._waiting_callees: deque[tuple[str, str]] = deque()  # of paired calls, with differing bodies

    def run(self) -> NodePairing:
        """From the strongest evidence to the weakest."""
        self._pair_unique_functions(_body_and_callees)
        self._note_mentions(self._old.model.remainder, self._new.model.remainder)
        self._pair_waiting_graphs()
        # A chosen name is stronger evidence than a call site. A generated one, with a counter in it, is weaker.
        if self._old.dialect.named_functions:
            self._pair_unique_functions(_name)
        self._follow_calls()
        for key in (_body_and_callees, _body_alone, _name, _name_without_counters):
            self._pair_unique_functions(key)
            self._follow_calls()
        for key in (_body_and_callees, _name_without_counters):
            self._pair_twin_functions(key)
        self._part_calls_of_other_functions()
        self._part_strangers()
        return self._pairing

    def _follow_calls(self) -> None:
        self._pair_waiting_graphs()
        while self._waiting_callees:
            self._pair_functions(*self._waiting_callees.popleft())
            self._pair_waiting_graphs()

    def _unpaired_by(self, key: FunctionKey) -> list[tuple[list[str], list[str]]]:
        """The unpaired functions of each key that both sides hold."""
        olds, news = sorted(self._unpaired_old), sorted(self._unpaired_new)
        old_keys = [key(self._old_nets, self._unpaired_old[each]) for each in olds]
        new_keys = [key(self._new_nets, self._unpaired_new[each]) for each in news]
        buckets = shared_buckets(range(len(olds)), range(len(news)), old_keys, new_keys)
        return [([olds[a] for a in old_places], [news[b] for b in new_places]) for old_places, new_places in buckets]

    def _pair_unique_functions(self, key: FunctionKey) -> None:
        for olds, news in self._unpaired_by(key):
            if len(olds) == len(news) == 1:
                self._pair_functions(olds[0], news[0])

    def _pair_twin_functions(self, key: FunctionKey) -> None:
        """Nothing tells these apart, so they pair in order."""
        for olds, news in self._unpaired_by(key):
            for old_key, new_key in zip(olds, news, strict=False):
                self._pair_functions(old_key, new_key)
                self._pair_waiting_graphs()

    def _pair_functions(self, old_key: str, new_key: str) -> None:
        if old_key in self._unpaired_old and new_key in self._unpaired_new:
            old, new = self._unpaired_old.pop(old_key), self._unpaired_new.pop(new_key)
            self._pairing.functions[old_key] = new_key
            self._waiting_graphs.append((old, new))
            self._note_mentions(old.graph.remainder, new.graph.remainder)

    def _note_call(self, old_key: str, new_key: str) -> None:
        old, new = self._unpaired_old.get(old_key), self._unpaired_new.get(new_key)
        if old and new and self._old_nets.own_key(old) == self._new_nets.own_key(new):
            self._pair_functions(old_key, new_key)
        elif old and new:
            self._waiting_callees.append((old_key, new_key))

    def _note_mentions(self, old: Any, new: Any) -> None:
        """A function that is mentioned in the same place on both sides is as good as called there."""
        mentioned = dict(refs(new))
        for path, ref in refs(old):
            if ref.kind == "function" and path in mentioned:
                self._note_call(ref.name, mentioned[path].name)

    def _pair_waiting_graphs(self) -> None:
        while self._waiting_graphs:
            self._pair_graph(*self._waiting_graphs.popleft())

    def _pair_graph(self, old_flow: Flow, new_flow: Flow) -> None:
        pairing = self._pairing
        old_net, new_net = self._old_nets.of(old_flow), self._new_nets.of(new_flow)
        pairing.flows.append((old_flow, new_flow))
        anchors = [*self._outer_anchors(old_flow, old_net, new_net), *self._port_anchors(old_flow, new_flow)]
        for a, b in pair_graphs(old_net, new_net, [(old_net.index[old], new_net.index[new]) for old, new in anchors]):
            old, new = old_net.vertices[a], new_net.vertices[b]
            is_outer = a >= len(old_flow.vertices) or b >= len(new_flow.vertices)
            if is_outer or not self._may_pair(old, new):
                continue
            pairing.forward[old], pairing.backward[new] = new, old
            if old.subflows:
                inner = {flow.label: flow for flow in new.subflows}
                self._waiting_graphs += [(flow, inner[flow.label]) for flow in old.subflows if flow.label in inner]
            if self._unpaired_old and old.node and new.node:
                self._note_call(old.node.calls or "", new.node.calls or "")
                self._note_mentions(_function_attributes(old.node), _function_attributes(new.node))

    def _may_pair(self, old: Vertex, new: Vertex) -> bool:
        # Hashes may collide, and "same" must not rest on them.
        before, after = old.node, new.node
        if before and after:
            if before.calls or after.calls:
                return bool(before.calls and after.calls)
            return (before.op == after.op and before.domain == after.domain) or old.op == new.op
        if old.kind == "free" and self._old.dialect.named_free_values:
            return new.kind == "free" and old.name == new.name
        return old.kind == new.kind

    def _outer_anchors(self, old_flow: Flow, old_net: Net, new_net: Net) -> Iterator[tuple[Vertex, Vertex]]:
        """The outer values and shared functions that both graphs use, which are paired already."""
        for outer in old_net.vertices[len(old_flow.vertices) :]:
            partner = self._pairing.forward.get(outer)
            if outer.kind == "function" and outer.flow.function:
                partner = self._new_nets.stand_ins.get(self._pairing.functions.get(outer.flow.function.key, ""))
            if partner is not None and partner in new_net.index:
                yield outer, partner

    def _port_anchors(self, old_flow: Flow, new_flow: Flow) -> Iterator[tuple[Vertex, Vertex]]:
        """Inputs and outputs pair as callers find them: by name, then by position."""
        by_name = old_flow.is_main and self._old.dialect.named_interface
        by_position = not old_flow.is_main or self._old.dialect.ordered_interface
        for olds, news in ((old_flow.inputs, new_flow.inputs), (old_flow.outputs, new_flow.outputs)):
            namesakes = take_equals(list(olds), list(news), lambda port: port.name) if by_name else []
            yield from namesakes
            if by_position and len(olds) == len(news):
                taken = {port for pair in namesakes for port in pair}
                yield from (pair for pair in zip(olds, news, strict=True) if taken.isdisjoint(pair))

    def _part_calls_of_other_functions(self) -> None:
        """A call of another function is another op."""
        pairing = self._pairing
        if self._old.functions:
            for old, new in list(pairing.forward.items()):
                callee = old.node and old.node.calls
                if callee and new.node and not self._is_same_callee(callee, new.node.calls or ""):
                    del pairing.forward[old], pairing.backward[new]

    def _part_strangers(self) -> None:
        """Two nodes that share only their op, and neither their attributes nor a neighbour, are not one node."""
        forward, backward = self._pairing.forward, self._pairing.backward
        gone = [vertex for flow, _ in self._pairing.flows for vertex in flow.vertices if vertex not in forward]
        for old in dict.fromkeys(each for vertex in gone for each in _neighbours(vertex)):
            new = forward.get(old)
            if new and old.node and new.node and not old.subflows and self._are_strangers(old, new):
                del forward[old], backward[new]

    def _are_strangers(self, old: Vertex, new: Vertex) -> bool:
        assert old.node is not None and new.node is not None
        keys = [{each.name: attribute_key(each) for each in node.attributes} for node in (old.node, new.node)]
        if all(keys[1].get(name, key) == key for name, key in keys[0].items()) or old.name == new.name:
            return False
        if any(isinstance(each, Constant) for each in (*old.inputs, *new.inputs)):
            return False
        return set(_neighbours(new)).isdisjoint(map(self._pairing.forward.get, _neighbours(old)))

    def _is_same_callee(self, old_key: str, new_key: str) -> bool:
        if self._pairing.functions.get(old_key) != new_key:
            return False
        functions = [side.functions[key].function for side, key in ((self._old, old_key), (self._new, new_key))]
        return old_key == new_key or not any(each and self._old.ops.may_be_kernel(each) for each in functions)


def _neighbours(vertex: Vertex) -> list[Vertex]:
    return [*vertex.sources(), *(user for user, _ in vertex.uses)]


def _function_attributes(node: Node) -> dict[str, Any]:
    return {each.name: each.value for each in node.attributes if each.kind.item == AttributeKind.FUNCTION}
