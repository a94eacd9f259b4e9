"""One of the two models: its main graph by the names of its values, and the means to run it."""

import itertools
import os
from collections.abc import Iterable, Mapping
from typing import Any

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Edge, Vertex
from protodump.base import limits
from protodump.base.errors import Unreadable
from protodump.base.progress import progress
from protodump.run import session
from protodump.run.codings import codings_of
from protodump.run.runnable import Runnable, Subgraph
from protodump.run.runtime import RunFailed, Runtime
from protodump.run.values import RunValue, value_of


class Rejected(RunFailed):
    """The runtime has loaded the model, and could not run it on these inputs."""


class SideRun:
    def __init__(self, word: str, analysis: Analysis, runtime: Runtime, seconds: int | None) -> None:
        self.word, self.analysis, self._runtime = word, analysis, runtime
        self._size = analysis.original.file_bytes()
        self._seconds = seconds or limits.RUN_SECONDS + limits.RUN_SECONDS_A_GIB * self._size // limits.GIB
        self.nodes = [each for each in analysis.main.vertices if each.node]
        self.maker = {name: each for each in self.nodes for name in each.outputs if name}
        self.reads = {each: _names_read(each) for each in self.nodes}
        self.codings = codings_of(analysis)
        self.feeds: dict[str, Any] = {}
        self.values: dict[str, RunValue] = {}  # of the whole model, run on those
        self._runs = itertools.count()

    def sources(self, name: str) -> list[str]:
        """The values that this one is made from."""
        return self.reads[self.maker[name]] if name in self.maker else []

    def run(self, attempts: list[dict[str, Any]], seeds: Mapping[str, int]) -> int:
        """Returns which of the feeds it took."""
        progress.begin(f"Preparing the {self.word} model", self._size)
        name = f"{self.word}.weights"
        try:
            with open(self._runtime.path(name), "wb") as weights:
                self._runnable = Runnable(self.analysis.original, weights, name, seeds)
        except Unreadable as error:
            raise RunFailed(f"the {self.word} model cannot be run without its weights: {error}") from None
        except OSError as error:
            raise RunFailed(f"no room for a copy of the weights ({error.strerror}); set TMPDIR") from None
        progress.begin(f"Running the {self.word} model")
        attempt, values = self._execute(self._runnable.whole(), attempts, "all")
        self.feeds = attempts[attempt]
        self.values = {name: value_of(each) for name, each in self.feeds.items()} | values
        return attempt

    def run_part(self, wanted: Iterable[str], fed: Mapping[str, RunValue]) -> dict[str, RunValue]:
        """The values of the run before last are lost."""
        dtypes = {name: each.dtype for name, each in self.codings.items()}
        types = {name: each.type._replace(dtype=dtypes.get(name, each.type.dtype)) for name, each in fed.items()}
        part = self._runnable.part(wanted, types)
        feeds = {**fed, **self.feeds}
        return self._execute(part, [feeds], f"part{next(self._runs) % 2}")[1] if part.names else {}

    def _execute(self, part: Subgraph, attempts: list[dict[str, Any]], title: str) -> tuple[int, dict[str, RunValue]]:
        model, values = (self._runtime.path(f"{self.word}.{title}.{suffix}") for suffix in ("onnx", "values"))
        with open(model, "wb") as file:
            file.write(part.content)
        whole, attempts = self._runnable, [{n: each[n] for n in part.inputs & each.keys()} for each in attempts]
        outputs, blocked = (
            frozenset(own for own, name in part.names.items() if name in names)
            for names in (whole.outputs, whole.blocked)
        )
        codings = self.codings | {own: self.codings[name] for own, name in part.names.items() if name in self.codings}
        job = session.SessionTask(
            model, values, attempts, outputs, codings, blocked | whole.blocked, whole.block_probe()
        )
        outcome = self._runtime.call(session.execute, (job,), self._seconds, f"the {self.word} model")
        os.remove(model)
        if isinstance(outcome, session.Refused):
            # A part that cannot be loaded was cut where it should not have been.
            if outcome.was_loaded or self.values:
                raise Rejected(outcome.reason)
            raise RunFailed(f"ONNX Runtime cannot load the {self.word} model: {outcome.reason}")
        return outcome.attempt, {part.names[own]: value for own, value in outcome.values.items()}


def _names_read(vertex: Vertex) -> list[str]:
    captured = [user.inputs[slot] for inner in vertex.subflows for _, user, slot in inner.captures if slot >= 0]
    return list(dict.fromkeys(each.value_name for each in (*vertex.inputs, *captured) if isinstance(each, Edge)))
