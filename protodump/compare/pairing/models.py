"""Pair two whole models: the main graphs, then the subgraphs and functions that paired nodes lead to."""

import re
from collections import deque
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

from protodump.compare.normal import Side
from protodump.compare.pairing.fingerprints import Fingerprints
from protodump.compare.pairing.graphs import pair_graphs
from protodump.compare.pairing.matching import Pair, shared_buckets, unique_pairs
from protodump.compare.pairing.net import Net, Nets
from protodump.model.flow import Constant, Flow, Vertex
from protodump.model.remainder import refs
from protodump.model.tensor import Tensor


class Pairing:
    def __init__(self, old: Side, new: Side, read_large: bool) -> None:
        self.old, self.new = old, new
        self.forward: dict[Vertex, Vertex] = {}
        self.backward: dict[Vertex, Vertex] = {}
        self.flows: list[tuple[Flow, Flow]] = []
        self.functions: dict[str, str] = {}  # by key, old to new
        self.constants: dict[Constant, Constant] = {}  # filled as their users are compared
        self.variables: list[tuple[Tensor | None, Tensor | None]] = []
        by_digest = old.model.from_snapshot or new.model.from_snapshot
        self.fingerprints = Fingerprints([_tensors(old), _tensors(new)], read_large, by_digest)

    @cached_property
    def _untouched(self) -> set[tuple[str, int]]:
        ours, theirs = (
            {(c.name, self.fingerprints.of(c.tensor)) for flow in side.all_flows() for c in flow.constants}
            for side in (self.old, self.new)
        )
        return ours & theirs

    def are_other_weights(self, old: Constant, new: Constant) -> bool:
        """Whether two differing weights each live on, name and all. A node that trades them was rewired."""
        keys = [(each.name, self.fingerprints.of(each.tensor)) for each in (old, new)]
        if old.name == new.name or keys[0][1] == keys[1][1] or not self.fingerprints.is_known(old.tensor):
            return False
        return self._untouched.issuperset(keys) and self.old.role(old) == self.new.role(new) == "weight"


def _tensors(side: Side) -> list[Tensor]:
    return [*side.model.variables, *(each.tensor for flow in side.all_flows() for each in flow.constants)]


def pair_models(old: Side, new: Side, read_large: bool) -> Pairing:
    pairing = Pairing(old, new, read_large)
    _Pairer(pairing).run()
    return pairing


class _Pairer:
    def __init__(self, pairing: Pairing) -> None:
        self._pairing = pairing
        self._old, self._new = pairing.old, pairing.new
        self._nets = Nets(self._old, pairing.fingerprints), Nets(self._new, pairing.fingerprints)
        self._free = dict(self._old.functions), dict(self._new.functions)
        self._pending = deque([(self._old.main, self._new.main)])
        self._call_sites: deque[tuple[str, str]] = deque()  # callees of paired calls, with differing bodies

    def run(self) -> None:
        def body(side: int, flow: Flow) -> Hashable:
            return self._nets[side].of(flow).summary

        def own_body(side: int, flow: Flow) -> Hashable:
            return self._nets[side].own_key(flow)

        def name(_: int, flow: Flow) -> Hashable:
            return flow.function and flow.function.key

        def stem(_: int, flow: Flow) -> Hashable:
            return re.sub(r"\d+", "", flow.label)

        self._pair_functions_by(body)
        self._note_mentions(self._old.model.remainder, self._new.model.remainder)
        self._drain()
        # Where generated names hold a counter, an equal name is weaker evidence than a call site.
        if self._old.dialect.named_functions:
            self._pair_functions_by(name)
        for key in (None, body, own_body, name, stem):
            if key is not None:
                self._pair_functions_by(key)
            self._drain()
            while self._call_sites:
                self._pair_functions(*self._call_sites.popleft())
                self._drain()
        # Equal functions that nothing tells apart.
        for key in (body, stem):
            olds, news = sorted(self._free[0]), sorted(self._free[1])
            keys = [[key(side, self._free[side][k]) for k in names] for side, names in enumerate((olds, news))]
            for ours, theirs in shared_buckets(range(len(olds)), range(len(news)), keys[0], keys[1]):
                for a, b in zip(ours, theirs, strict=False):
                    self._pair_functions(olds[a], news[b])
                    self._drain()
        self._part_calls_of_other_functions()

    def _pair_functions_by(self, key: Callable[[int, Flow], Hashable]) -> None:
        olds, news = sorted(self._free[0]), sorted(self._free[1])
        keys = [[key(side, self._free[side][k]) for k in names] for side, names in enumerate((olds, news))]
        for a, b in unique_pairs(range(len(olds)), range(len(news)), keys[0], keys[1]):
            self._pair_functions(olds[a], news[b])

    def _pair_functions(self, old_key: str, new_key: str) -> None:
        if old_key in self._free[0] and new_key in self._free[1]:
            ours, theirs = self._free[0].pop(old_key), self._free[1].pop(new_key)
            self._pairing.functions[old_key] = new_key
            self._pending.append((ours, theirs))
            self._note_mentions(ours.graph.remainder, theirs.graph.remainder)

    def _note_call(self, old_key: str, new_key: str) -> None:
        if old_key in self._free[0] and new_key in self._free[1]:
            if self._nets[0].own_key(self._free[0][old_key]) == self._nets[1].own_key(self._free[1][new_key]):
                self._pair_functions(old_key, new_key)
            else:
                self._call_sites.append((old_key, new_key))

    def _note_mentions(self, ours: Any, theirs: Any) -> None:
        mentioned = dict(refs(theirs))
        for path, ref in refs(ours):
            if ref.kind == "function" and path in mentioned:
                self._note_call(ref.name, mentioned[path].name)

    def _drain(self) -> None:
        while self._pending:
            self._pair_flows(*self._pending.popleft())

    def _pair_flows(self, ours: Flow, theirs: Flow) -> None:
        pairing = self._pairing
        old, new = self._nets[0].of(ours), self._nets[1].of(theirs)
        pairing.flows.append((ours, theirs))
        for a, b in pair_graphs(old, new, self._anchors(ours, theirs, old, new)):
            before, after = old.vertices[a], new.vertices[b]
            if a >= len(ours.vertices) or b >= len(theirs.vertices) or not self._may_pair(before, after):
                continue
            pairing.forward[before], pairing.backward[after] = after, before
            if before.subflows:
                inner = {flow.label: flow for flow in after.subflows}
                self._pending += [(flow, inner[flow.label]) for flow in before.subflows if flow.label in inner]
            if self._free[0] and before.node and after.node:
                self._note_call(before.node.calls or "", after.node.calls or "")
                self._note_mentions(_function_attributes(before), _function_attributes(after))

    def _may_pair(self, before: Vertex, after: Vertex) -> bool:
        # Hashes may collide, and "same" must not rest on them.
        if before.node and after.node:
            return bool(before.node.calls) == bool(after.node.calls) and (
                bool(before.node.calls) or before.op == after.op
            )
        if before.kind == "free" and self._old.dialect.named_free_values:
            return after.kind == "free" and before.name == after.name
        return before.kind == after.kind

    def _anchors(self, ours: Flow, theirs: Flow, old: Net, new: Net) -> list[Pair]:
        pairs = []
        for source in old.vertices[len(ours.vertices) :]:
            if (partner := self._pairing.forward.get(source)) in new.index:
                pairs.append((source, partner))
            elif source.kind == "function" and source.flow.function:
                partner = self._nets[1].stand_ins.get(self._pairing.functions.get(source.flow.function.key, ""))
                pairs += [(source, partner)] if partner in new.index else []
        for before, after in ((ours.inputs, theirs.inputs), (ours.outputs, theirs.outputs)):
            by_position = not ours.is_main or self._old.dialect.ordered_interface
            named: list[Pair] = []
            if ours.is_main and self._old.dialect.named_interface:
                names = [each.name for each in before], [each.name for each in after]
                for olds, news in shared_buckets(range(len(before)), range(len(after)), *names):
                    named += zip(olds, news, strict=False)
            pairs += [(before[a], after[b]) for a, b in named]
            if by_position and len(before) == len(after):
                taken = {position for pair in named for position in pair}
                pairs += [(before[at], after[at]) for at in range(len(before)) if at not in taken]
        return [(old.index[before], new.index[after]) for before, after in pairs if after is not None]

    def _part_calls_of_other_functions(self) -> None:
        """A call of another function is another op."""
        pairing = self._pairing
        for before, after in list(pairing.forward.items()) if self._old.functions else ():
            calls = before.node and before.node.calls
            if calls and after.node and pairing.functions.get(calls) != after.node.calls:
                del pairing.forward[before], pairing.backward[after]


def _function_attributes(vertex: Vertex) -> dict[str, Any]:
    attributes = vertex.node.attributes if vertex.node else []
    return {each.name: each.value for each in attributes if each.kind.startswith("function")}
