"""A TFLite model, run by LiteRT in the process for native runtimes. Of several signatures, only the first is run."""

import itertools
from collections.abc import Iterable, Mapping
from functools import cached_property

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Vertex
from protodump.base.progress import progress
from protodump.readers.tflite.formats import SCALE, ZERO_POINT
from protodump.run.runtimes import tflite_session
from protodump.run.runtimes.failures import RunFailed
from protodump.run.runtimes.outcomes import Feed, NotLoaded, Ran, Refusal
from protodump.run.runtimes.process import seconds_for
from protodump.run.runtimes.runtime import RunRequest, Runtime
from protodump.run.runtimes.tflite_session import Place, TfliteTask
from protodump.run.values import ActivationScale, RunValue

_SCALED = ("int8", "uint8", "int16")


class TfliteRuntime(Runtime):
    def __init__(self, request: RunRequest) -> None:
        super().__init__(request, request.own)
        main = self.analysis.main
        self.scales = _scales_of(self.analysis)
        # Nodes and ports are listed as the file lists them.
        self._numbers = {node: at for at, node in enumerate(main.graph.nodes)}
        self._places = {
            name: Place("operator", self._numbers[vertex.node], port)
            for vertex in main.vertices
            if vertex.node and not _is_from_constants(vertex)
            for port, name in enumerate(vertex.outputs)
            if name
        }
        self._outputs = {value.name: Place("output", at) for at, value in enumerate(main.graph.outputs)}
        self._parts = itertools.count()

    @cached_property
    def _path(self) -> str:
        """A copy, since the model may have come from a revision or a pipe."""
        path, blob = self.request.process.path(f"{self.word}.tflite"), self.analysis.original.source.blob
        try:
            with open(path, "wb") as file:
                file.writelines(blob.chunks())
        except OSError as error:
            raise RunFailed(f"no room for a copy of the model ({error.strerror}); set TMPDIR") from None
        return path

    def outputs(self, trials: list[list[Feed]]) -> list[Ran | Refusal]:
        bound = {value.name: value.binds or value.name for value in self.analysis.main.graph.outputs}
        scales = {name: self.scales[inner] for name, inner in bound.items() if inner in self.scales}
        return self._run_whole(self._task(trials, self._outputs, "outputs")._replace(scales=self.scales | scales))

    def trace(self, choices: list[Feed]) -> Ran | Refusal:
        outputs = {value.binds or value.name: self._outputs[value.name] for value in self.analysis.main.graph.outputs}
        return self._run_whole(self._task([choices], outputs | self._places, "all"))[0]

    def trace_part(self, feed: Feed, wanted: Iterable[str], fed: Mapping[str, RunValue]) -> Ran | Refusal:
        last = max((self._places[name].number for name in wanted if name in self._places), default=None)
        if last is None:
            return Ran(0, {})
        places = {name: place for name, place in self._places.items() if place.number <= last}
        task = self._task([[feed]], places, f"part{next(self._parts) % 2}")
        outcomes = self._execute(task._replace(last=last, fed={name: fed[name] for name in fed.keys() & places.keys()}))
        return Refusal(outcomes.reason) if isinstance(outcomes, NotLoaded) else outcomes[0]

    def _task(self, trials: list[list[Feed]], wanted: dict[str, Place], title: str) -> TfliteTask:
        values = self.request.process.path(f"{self.word}.{title}.values")
        inputs = [value.name for value in self.analysis.main.graph.inputs]
        return TfliteTask(self._path, values, inputs, trials, wanted, self.scales, None, {})

    def _run_whole(self, task: TfliteTask) -> list[Ran | Refusal]:
        progress.begin(f"Running the {self.word} model")
        outcomes = self._execute(task)
        if isinstance(outcomes, NotLoaded):
            raise RunFailed(f"LiteRT cannot load the {self.word} model: {outcomes.reason}")
        return outcomes

    def _execute(self, task: TfliteTask) -> list[Ran | Refusal] | NotLoaded:
        seconds = seconds_for(self.analysis.original.file_bytes(), self.request.policy.run_timeout) * len(task.trials)
        call = self.request.process.call
        outcomes: list[Ran | Refusal] | NotLoaded = call(
            tflite_session.execute, (task,), seconds, f"the {self.word} model"
        )
        return outcomes

    @property
    def has_channels_last(self) -> bool:
        return True

    def in_running_order(self, nodes: Iterable[Vertex]) -> list[Vertex]:
        return sorted(nodes, key=lambda vertex: self._numbers[vertex.node] if vertex.node else -1)


def _is_from_constants(vertex: Vertex) -> bool:
    """Such a node unpacks a weight."""
    return vertex.op in ("DENSIFY", "DEQUANTIZE") and all(map(_is_from_constants, vertex.sources()))


def _scales_of(side: Analysis) -> dict[str, ActivationScale]:
    types, found = side.main.declared_types(), {}
    for value in side.main.graph.inputs:
        traits = dict(value.type.traits) if value.type else {}
        if value.type and value.type.dtype in _SCALED and "scale" in traits and "," not in traits["scale"]:
            found[value.name] = ActivationScale(
                float(traits["scale"]), int(traits.get("zero_point", 0)), value.type.dtype
            )
    for node in side.main.graph.nodes:
        stated = {attribute.name: attribute.value for attribute in node.attributes}
        for port, name in enumerate(node.outputs):
            place, dtype = f"[{port}]" if port else "", types[name].dtype if name in types else None
            scale, zero_point = stated.get(SCALE + place), stated.get(ZERO_POINT + place)
            if dtype in _SCALED and isinstance(scale, float):
                found[name] = ActivationScale(scale, zero_point if isinstance(zero_point, int) else 0, dtype)
    return {name: scale for name, scale in found.items() if 0 < scale.scale < 1e30}
