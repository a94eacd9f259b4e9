"""An ONNX model, run by ONNX Runtime in the process for native runtimes."""

import itertools
import os
from collections.abc import Iterable, Mapping
from functools import cached_property

from protodump.analysis.graph.flow import Vertex
from protodump.base.errors import Unreadable
from protodump.base.progress import progress
from protodump.model.graph import Node
from protodump.run.runtimes import onnx_noise, onnx_session
from protodump.run.runtimes.failures import RunFailed
from protodump.run.runtimes.onnx_parts import Runnable, Subgraph
from protodump.run.runtimes.onnx_scales import rounding_of, scales_of
from protodump.run.runtimes.outcomes import Feed, NotLoaded, Ran, Refusal
from protodump.run.runtimes.process import seconds_for
from protodump.run.runtimes.runtime import RunRequest, Runtime
from protodump.run.values import ActivationScale, RunValue


class OnnxRuntime(Runtime):
    def __init__(self, request: RunRequest) -> None:
        super().__init__(request, request.own)
        self.scales = scales_of(self.analysis)
        self._size = self.analysis.original.file_bytes()
        self._parts = itertools.count()

    @cached_property
    def _runnable(self) -> Runnable:
        request, name = self.request, f"{self.word}.weights"
        progress.begin(f"Preparing the {self.word} model", self._size)
        old_seeds, new_seeds = onnx_noise.seeds_of(request.pairing, request.policy.seed)
        try:
            with open(request.process.path(name), "wb") as weights:
                return Runnable(self.analysis.original, weights, name, old_seeds if self.word == "old" else new_seeds)
        except Unreadable as error:
            raise RunFailed(f"the {self.word} model cannot be run without its weights: {error}") from None
        except OSError as error:
            raise RunFailed(f"no room for a copy of the weights ({error.strerror}); set TMPDIR") from None

    def outputs(self, trials: list[list[Feed]]) -> list[Ran | Refusal]:
        return self._run_whole(self._runnable.whole(()), trials, "outputs")

    def trace(self, choices: list[Feed]) -> Ran | Refusal:
        return self._run_whole(self._runnable.whole(self._runnable.varying), [choices], "all")[0]

    def trace_part(self, feed: Feed, wanted: Iterable[str], fed: Mapping[str, RunValue]) -> Ran | Refusal:
        dtypes = {name: scale.dtype for name, scale in self.scales.items()}
        types = {name: value.type._replace(dtype=dtypes.get(name, value.type.dtype)) for name, value in fed.items()}
        part = self._runnable.part(wanted, types)
        if not part.names:
            return Ran(0, {})
        outcomes = self._execute(part, [[Feed({**fed, **feed.values})]], f"part{next(self._parts) % 2}")
        # A part that cannot be loaded was cut where it should not have been.
        return Refusal(outcomes.reason) if isinstance(outcomes, NotLoaded) else outcomes[0]

    def trace_only(self, feed: Feed, wanted: Mapping[str, Node]) -> Ran | Refusal:
        return self._run_whole(self._runnable.whole(wanted), [[feed]], "all")[0]

    def rounding_of(self, vertex: Vertex) -> ActivationScale | None:
        return rounding_of(vertex) or super().rounding_of(vertex)

    def _run_whole(self, model: Subgraph, trials: list[list[Feed]], title: str) -> list[Ran | Refusal]:
        progress.begin(f"Running the {self.word} model")
        outcomes = self._execute(model, trials, title)
        if isinstance(outcomes, NotLoaded):
            raise RunFailed(f"ONNX Runtime cannot load the {self.word} model: {outcomes.reason}")
        return outcomes

    def _execute(self, part: Subgraph, trials: list[list[Feed]], title: str) -> list[Ran | Refusal] | NotLoaded:
        process, whole = self.request.process, self._runnable
        model, values = (process.path(f"{self.word}.{title}.{suffix}") for suffix in ("onnx", "values"))
        with open(model, "wb") as file:
            file.write(part.content)

        def taken(feed: Feed) -> Feed:
            return Feed({name: feed.values[name] for name in part.inputs & feed.values.keys()})

        job = onnx_session.SessionTask(
            model,
            values,
            [list(map(taken, choices)) for choices in trials],
            frozenset(own for own, name in part.names.items() if name in whole.outputs),
            self.scales | {own: self.scales[name] for own, name in part.names.items() if name in self.scales},
            whole.blocked | {own for own, name in part.names.items() if name in whole.blocked},
            whole.block_probe(),
            whole.draws,
        )
        seconds = seconds_for(self._size, self.request.policy.run_timeout) * len(trials)
        outcomes: list[Ran | Refusal] | NotLoaded
        outcomes = process.call(onnx_session.execute, (job,), seconds, f"the {self.word} model")
        os.remove(model)
        if isinstance(outcomes, NotLoaded):
            return outcomes
        return [_renamed(outcome, part.names) for outcome in outcomes]


def _renamed(outcome: Ran | Refusal, names: Mapping[str, str]) -> Ran | Refusal:
    if isinstance(outcome, Refusal):
        return outcome
    return Ran(outcome.choice, {names[own]: value for own, value in outcome.values.items()})
