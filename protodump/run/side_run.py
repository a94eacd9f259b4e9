"""One model on the inputs of one trial: its main graph by the names of its values, and those values."""

import itertools
from collections.abc import Iterable, Mapping

from protodump.analysis.graph.flow import Edge, Vertex
from protodump.model.widening import Array
from protodump.run.feeding.ports import value_name
from protodump.run.layouts import Layouts
from protodump.run.measuring import without_padding
from protodump.run.runtimes.outcomes import Feed, values_taken
from protodump.run.runtimes.runtime import Runtime
from protodump.run.values import RunValue, value_of

_REARRANGING = ("Transpose", "TRANSPOSE")


class SideRun:
    def __init__(self, runtime: Runtime, feed: Feed, traced: Mapping[str, RunValue], padding: Array | None) -> None:
        """It lasts until the runtime's next trace. `padding` has the positions whose outputs mean nothing."""
        self.runtime, self.word, self.analysis, self.scales = runtime, runtime.word, runtime.analysis, runtime.scales
        self.nodes = [each for each in self.analysis.main.vertices if each.node]
        self.maker = {name: each for each in self.nodes for name in each.outputs if name}
        self.reads = {each: _names_read(each) for each in self.nodes}
        self._feed, self._padding = feed, padding
        self._layouts: Layouts | None = None
        self.passed_over = set[str]()
        self._parts = itertools.count()
        self.values = {name: value_of(each) for name, each in feed.values.items()} | self._kept(traced)

    def sources(self, name: str) -> list[str]:
        """The values that this one is made from."""
        return self.reads[self.maker[name]] if name in self.maker else []

    def pass_over(self, names: set[str]) -> None:
        """Values that are not to be paired."""
        self.passed_over = names
        self.values = self._kept(self.values)

    def turn(self, layouts: Layouts) -> None:
        """From now on its values lie as the old model's do."""
        self._layouts = layouts
        self.values = self._turned(self.values, "all")

    def run_part(self, wanted: Iterable[str], fed: Mapping[str, RunValue]) -> dict[str, RunValue]:
        """The values of the run before last are lost."""
        if self._layouts:
            fed = self._layouts.turned_back(fed, self._path("fed"))
        values = values_taken(self.runtime.trace_part(self._feed, wanted, fed))
        return self._turned(self._kept(values), f"part{next(self._parts) % 2}")

    def _turned(self, values: dict[str, RunValue], title: str) -> dict[str, RunValue]:
        if self._layouts is None:
            return values
        # A transposition is like its input in some order, whether or not it is the right one.
        rearranged = {name for name in values if name in self.maker and self.maker[name].op in _REARRANGING}
        self._layouts.learn(values, rearranged)
        return self._layouts.turned(values, self._path(title))

    def _path(self, title: str) -> str:
        return self.runtime.request.process.path(f"{self.word}.{title}.turned")

    def _kept(self, values: Mapping[str, RunValue]) -> dict[str, RunValue]:
        outputs = {value_name(output) for output in self.analysis.main.outputs} & values.keys()
        kept = {name: value for name, value in values.items() if name not in self.passed_over}
        return kept | {name: without_padding(values[name], self._padding) for name in outputs}


def _names_read(vertex: Vertex) -> list[str]:
    captured = [user.inputs[slot] for inner in vertex.subflows for _, user, slot in inner.captures if slot >= 0]
    return list(dict.fromkeys(each.value_name for each in (*vertex.inputs, *captured) if isinstance(each, Edge)))
