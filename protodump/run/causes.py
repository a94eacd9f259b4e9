"""From the values that went astray to the nodes that made them, and to what the static diff knows of those."""

from collections.abc import Container, Iterator, Mapping

from protodump.analysis.graph.flow import Vertex
from protodump.analysis.graph.layers import Path, text_of
from protodump.compare.changes.change import Change, Edit
from protodump.compare.changes.run_results import CANNOT_RUN, Cause
from protodump.compare.diff import Diff
from protodump.compare.grouping.naming import layer_of, parameters_of
from protodump.model.types import ValueType
from protodump.run.baked import baked_numbers
from protodump.run.calibration import quantizing_of
from protodump.run.edits import edits_of, in_main_graph, vertices_of
from protodump.run.frontier import Frontier
from protodump.run.hints import Hint
from protodump.run.likeness import ROUGH
from protodump.run.search import SearchResult
from protodump.run.side_run import SideRun
from protodump.run.tolerance import has_quantized_weights, is_calibrated
from protodump.run.value_pairing import ValuePair

# Rounding adds up along a model, so values further on agree less well than one step does.
_ALONG_A_MODEL = 10


class Causes:
    def __init__(
        self,
        diff: Diff,
        old: SideRun,
        new: SideRun,
        found: SearchResult,
        hints: dict[str, Hint],
        judges_quantizing: bool = False,
    ) -> None:
        self._diff, self._old, self._new, self._found, self._hints = diff, old, new, found, hints
        self._edits: dict[Vertex, dict[Edit, None]] = {}
        self._changes: dict[Vertex, list[Change]] = {}
        self._has_quantized_weights = judges_quantizing and (has_quantized_weights(old) or has_quantized_weights(new))
        self._partners = {twin for pair in found.pairs.values() if pair.is_sure for twin in pair.twins}

    def _place_edits(self, diff: Diff) -> None:
        for edit in edits_of(diff):
            for change in edit.changes:
                for vertex in (outer for own in vertices_of(change) for outer in in_main_graph(diff.pairing, own)):
                    if edit.is_rewrite:
                        self._edits.setdefault(vertex, {})[edit] = None
                    else:
                        self._changes.setdefault(vertex, []).append(change)

    def worst_first(self, cleared: Container[Vertex], whole_run: Mapping[str, ValuePair], step: float) -> list[Cause]:
        """`cleared` nodes have a say in a value which agrees. `whole_run` has the pairs from before any was fed."""
        pairs = self._found.pairs
        astray = sorted(self._found.astray, key=lambda name: -pairs[name].error.size)
        if not astray:
            return []
        self._place_edits(self._diff)
        frontier = None
        if not self._diff.pairing.forward:
            frontier = Frontier(self._old, self._new, whole_run, _ALONG_A_MODEL * step, self._found.values)
            # A likeness that was never put to the test, by feeding it, may be chance.
            tested = {*self._found.cuts, *astray}
            trusted = [
                pair for name, pair in pairs.items() if name in tested or pair.error.size <= _ALONG_A_MODEL * step
            ]
            self._partners = {twin for pair in trusted if pair.is_sure for twin in pair.twins}
            astray = [name for name in astray if not self._is_echo(name, whole_run)] or astray
        found: dict[object, Cause] = {}
        for name in astray:
            cause = self._cause(name, cleared, frontier)
            # The outputs of one node are one cause, and so are values that go astray from one place.
            key: object = tuple(cause.old or cause.new) if frontier else self._new.maker.get(name)
            if cause.source:
                key = cause.source, cause.layer
            found.setdefault(key or name, cause)
        return list(found.values())

    def _is_echo(self, name: str, whole_run: Mapping[str, ValuePair]) -> bool:
        """After a large error, values are alike only by chance. With no graph to go by, such a pair accuses nobody."""
        # Under quantization errors add up, and each layer's own is still worth knowing.
        if self._has_quantized_weights:
            return False
        if self._found.pairs[name].error.size <= ROUGH and (is_calibrated(self._old) or is_calibrated(self._new)):
            return False
        ends = [end for end in _region(self._new, name, self._found.pairs)[1] if self._found.pairs[end].is_sure]
        return any(end not in whole_run or whole_run[end].error.size > ROUGH for end in ends)

    def of_failure(self, failing: Vertex, step: float) -> Cause:
        """The node that cannot run or, if the graphs show a value that was wrong before it, what made that."""
        old, new, pairs = self._old, self._new, self._found.pairs
        self._place_edits(self._diff)
        upstream = {
            name for source in new.reads[failing] for node in _region(new, source, ())[0] for name in node.outputs
        }
        firm = [name for name in upstream & pairs.keys() & self._hints.keys() if pairs[name].is_sure]
        wrong = [name for name in firm if pairs[name].error.size > _ALONG_A_MODEL * step]
        if wrong:
            return self._cause(min(wrong, key=lambda name: (new.maker[name].index, name)), (), None)
        if self._diff.pairing.forward:
            olds = list(filter(None, [self._diff.pairing.backward.get(failing)]))
        else:
            olds = Frontier(old, new, pairs, _ALONG_A_MODEL * step, new.values).behind_failure(failing)
        return self._described(Cause(CANNOT_RUN, (ValueType(), ValueType()), olds, [failing]), [], None)

    def _cause(self, name: str, cleared: Container[Vertex], frontier: Frontier | None) -> Cause:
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
        nodes = self._kept(old, olds, cleared), self._kept(new, news, cleared)
        if frontier:
            narrowed = frontier.narrowed(olds, news)
            nodes = narrowed[0] or nodes[0], narrowed[1] or nodes[1]
        cause = Cause(pair.error, (values[0].type, values[1].type), *nodes)
        if cause.new and cause.new[-1] is new.maker.get(name):
            cause.quantizing = quantizing_of(new, cause.new, values[0])
        outputs = [vertex for vertex in new.analysis.main.outputs if vertex.name == name]
        return self._described(cause, outputs, old.maker.get(pair.old))

    def _described(self, cause: Cause, outputs: list[Vertex], partners_maker: Vertex | None) -> Cause:
        nodes = (*cause.new, *cause.old, *outputs)
        cause.changes = list(dict.fromkeys(change for each in nodes for change in self._changes.get(each, ())))
        cause.edits = list(dict.fromkeys(edit for each in nodes for edit in self._edits.get(each, ())))
        _name(cause, self._old, self._new, partners_maker)
        if self._old.runtime.is_code != self._new.runtime.is_code:
            cause.baked = baked_numbers(cause, self._old, self._new)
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
            is_folded = not side.passed_over.isdisjoint(vertex.outputs)
            if is_end or is_folded or vertex not in cleared or any(each.is_distinctive for each in values):
                needed.update(side.reads[vertex])
                is_plumbing = vertex in side.analysis.shape_plumbing and vertex not in self._changes
                if is_end or not is_plumbing:
                    kept.append(vertex)
        return kept[::-1]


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
        if nodes and side.runtime.is_code:
            cause.source = side.runtime.source_of(nodes[0])
            cause.layer = cause.short_layer = side.runtime.module_of(nodes[0]) or ""
            return
    for side, nodes in choices:
        if path := _layer(side, nodes):
            cause.layer, cause.short_layer = text_of(path), side.analysis.layers.short(path)
            return


def _layer(side: SideRun, nodes: list[Vertex]) -> Path:
    computing = [each for each in nodes if each not in side.analysis.plumbing] or nodes
    weighted = [each for each in computing if parameters_of(side.analysis, each)]
    return layer_of(side.analysis, weighted or computing) or (side.analysis.layers.of_node(nodes[-1]) if nodes else ())
