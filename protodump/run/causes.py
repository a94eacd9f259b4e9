"""From the values that went astray to the nodes that made them, and to what the static diff knows of those."""

from collections.abc import Container, Iterator

import numpy as np

from protodump.analysis.graph.flow import Constant, Vertex
from protodump.analysis.graph.layers import Path, text_of
from protodump.compare.changes.change import Change, Edit
from protodump.compare.changes.run_results import Cause, Quantizing
from protodump.compare.diff import Diff
from protodump.compare.grouping.naming import layer_of, parameters_of
from protodump.model.text import small_values
from protodump.run.edits import edits_of, in_main_graph, vertices_of
from protodump.run.hints import Hint
from protodump.run.search import SearchResult
from protodump.run.side_run import SideRun
from protodump.run.values import RunValue


class Causes:
    def __init__(self, diff: Diff, old: SideRun, new: SideRun, found: SearchResult, hints: dict[str, Hint]) -> None:
        self._diff, self._old, self._new, self._found, self._hints = diff, old, new, found, hints
        self._edits: dict[Vertex, dict[Edit, None]] = {}
        self._changes: dict[Vertex, list[Change]] = {}
        self._partners = {twin for pair in found.pairs.values() if pair.is_sure for twin in pair.twins}
        if found.astray:
            self._place_edits(diff)

    def _place_edits(self, diff: Diff) -> None:
        for edit in edits_of(diff):
            for change in edit.changes:
                for vertex in (outer for own in vertices_of(change) for outer in in_main_graph(diff.pairing, own)):
                    if edit.is_rewrite:
                        self._edits.setdefault(vertex, {})[edit] = None
                    else:
                        self._changes.setdefault(vertex, []).append(change)

    def worst_first(self, cleared: Container[Vertex]) -> list[Cause]:
        """`cleared` are the nodes that have a say in a value which agrees."""
        found: dict[object, Cause] = {}
        for name in sorted(self._found.astray, key=lambda each: -self._found.pairs[each].error.size):
            # The outputs of one node are one cause.
            if (key := self._new.maker.get(name, name)) not in found:
                found[key] = self._cause(name, cleared)
        return list(found.values())

    def _cause(self, name: str, cleared: Container[Vertex]) -> Cause:
        old, new, pairs = self._old, self._new, self._found.pairs
        pair = pairs[name]
        news, ends = _region(new, name, pairs)
        starts = {twin for each in ends for twin in pairs[each].twins}
        olds = set[Vertex]() if pair.old in starts else _region(old, pair.old, _Beside(self._partners, pair.twins))[0]
        edits = {change for each in olds for change in self._changes.get(each, ())}
        for end in ends:
            for passed in self._passed_on(end):
                if self._stops_short(passed, edits):
                    news.add(new.maker[passed])
                    olds.update(filter(None, [old.maker.get(pairs[passed].old)]))
        values = old.values[pair.old], self._found.values[name]
        cause = Cause(
            pair.error, (values[0].type, values[1].type), self._kept(old, olds, cleared), self._kept(new, news, cleared)
        )
        nodes = (*cause.new, *cause.old, *(each for each in new.analysis.main.outputs if each.name == name))
        cause.changes = list(dict.fromkeys(change for each in nodes for change in self._changes.get(each, ())))
        cause.edits = list(dict.fromkeys(edit for each in nodes for edit in self._edits.get(each, ())))
        cause.quantizing = _quantizing(new, cause.new, *values)
        _name(cause, old, new, old.maker.get(pair.old))
        return cause

    def _passed_on(self, name: str) -> Iterator[str]:
        """A value, and those before it that hold the same."""
        pairs, pending = self._found.pairs, [name]
        for value in pending:
            if value in self._new.maker:
                yield value
                same = (n for n in self._new.sources(value) if n in pairs and pairs[n].old in pairs[name].twins)
                pending += [n for n in same if n not in pending]

    def _stops_short(self, name: str, changes: set[Change]) -> bool:
        """Whether it is right for an earlier place than its user needs, as when a fusion loses a scale or a bias."""
        hint, maker = self._hints.get(name), self._new.maker[name]
        if not self._found.pairs[name].is_sure:
            return False
        is_new = maker not in self._diff.pairing.backward
        is_missed = is_new and hint is not None and self._partners.isdisjoint(hint.names)
        return is_missed or not changes.isdisjoint(self._changes.get(maker, ()))

    def _kept(self, side: SideRun, nodes: set[Vertex], cleared: Container[Vertex]) -> list[Vertex]:
        """Without unchanged shape plumbing, and without a mask or a table that serves other layers well."""
        kept: list[Vertex] = []
        needed, read = set[str](), {name for each in nodes for name in side.reads[each]}
        for vertex in sorted(nodes, key=lambda each: -each.index):
            values = [side.values[name] for name in needed.intersection(vertex.outputs) if name in side.values]
            is_end = read.isdisjoint(vertex.outputs)
            if is_end or vertex not in cleared or any(each.is_distinctive for each in values):
                needed.update(side.reads[vertex])
                is_plumbing = vertex in side.analysis.shape_plumbing and vertex not in self._changes
                if is_end or not is_plumbing:
                    kept.append(vertex)
        return kept[::-1]


def _quantizing(side: SideRun, nodes: list[Vertex], old: RunValue, new: RunValue) -> Quantizing | None:
    """Of the region's result, if its last node but one, or itself, rounds that with a stored scale."""
    for vertex in nodes[-2:]:
        operand = vertex.operand(1)
        if (
            vertex.op.rpartition(":")[2] == "QuantizeLinear"
            and isinstance(operand, Constant)
            and old.count
            and new.count
        ):
            scale = small_values(operand.tensor, 1)
            reach = [max(float(np.abs(chunk.astype(float)).max()) for chunk in each.chunks()) for each in (old, new)]
            if not scale:
                return None
            return Quantizing(scale[0] if isinstance(scale, list) else scale, *reach)
    return None


class _Beside:
    """Some values, without a few."""

    def __init__(self, names: set[str], left_out: list[str]) -> None:
        self._names, self._left_out = names, set(left_out)

    def __contains__(self, name: object) -> bool:
        return name in self._names and name not in self._left_out


def _region(side: SideRun, name: str, paired: Container[str]) -> tuple[set[Vertex], set[str]]:
    """The nodes that make a value from the paired ones before it, and those values."""
    nodes, ends, pending = set[Vertex](), set[str](), [side.maker[name]] if name in side.maker else []
    while pending:
        if (vertex := pending.pop()) not in nodes:
            nodes.add(vertex)
            ends.update(each for each in side.reads[vertex] if each in paired)
            pending += [side.maker[each] for each in side.reads[vertex] if each in side.maker and each not in paired]
    return nodes, ends


def _name(cause: Cause, old: SideRun, new: SideRun, partners_maker: Vertex | None) -> None:
    """Its layer is that of the old nodes, which people are the likelier to have named."""
    choices = [(old, cause.old or list(filter(None, [partners_maker]))), (new, cause.new)]
    for side, nodes in choices:
        if path := _layer(side, nodes):
            cause.layer, cause.short_layer = text_of(path), side.analysis.layers.short(path)
            return


def _layer(side: SideRun, nodes: list[Vertex]) -> Path:
    computing = [each for each in nodes if each not in side.analysis.plumbing] or nodes
    weighted = [each for each in computing if parameters_of(side.analysis, each)]
    return layer_of(side.analysis, weighted or computing) or (side.analysis.layers.of_node(nodes[-1]) if nodes else ())
