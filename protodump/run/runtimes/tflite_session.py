"""What happens in the runtime's process: one TFLite model is loaded, run and let go. No delegate is used."""

import copy
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from protodump.model.widening import Array
from protodump.run.runtimes.failures import Rejected
from protodump.run.runtimes.outcomes import Feed, NotLoaded, Ran, Refusal, first_taken, in_one_line
from protodump.run.values import ActivationScale, RunValue, value_of


class Place(NamedTuple):
    """Of a tensor in the first subgraph."""

    among: str  # output or operator
    number: int
    port: int = 0


class TfliteTask(NamedTuple):
    model: str  # paths
    values: str
    inputs: list[str]
    trials: list[list[Feed]]
    wanted: dict[str, Place]
    scales: dict[str, ActivationScale]
    last: int | None  # the last operator to run, if not all are
    fed: dict[str, RunValue]  # some of the wanted, which their readers get from outside


def load() -> None:
    import ai_edge_litert.interpreter  # noqa: F401


def execute(job: TfliteTask) -> list[Ran | Refusal] | NotLoaded:
    try:
        session = _Session(job)
        # At the sizes that the file states, so this fails only for an op that is missing or a model that is broken.
        if job.last is None:
            session.interpreter().allocate_tensors()
    except Exception as error:
        return NotLoaded(in_one_line(str(error)))
    with open(job.values, "wb") as file:
        return [first_taken(choices, lambda feed: session.run(feed, file)) for choices in job.trials]


class _Session:
    def __init__(self, job: TfliteTask) -> None:
        from ai_edge_litert.schema_py_generated import ModelT

        self._job, self._content = job, Path(job.model).read_bytes()
        model = ModelT.InitFromPackedBuf(self._content, 0)
        graph = model.subgraphs[0]
        self._inputs = dict(zip(job.inputs, map(int, graph.inputs), strict=False))
        self._wanted = {}
        for name, place in job.wanted.items():
            listed = graph.outputs if place.among == "output" else graph.operators
            if place.number < len(listed):
                found = listed[place.number]
                self._wanted[name] = int(found if place.among == "output" else found.outputs[place.port])
        if job.last is not None:
            self._cut(graph, job.last)
            self._content = _packed(model, self._content)

    def _cut(self, graph: Any, last: int) -> None:
        """Each fed tensor gets a twin among the inputs, which its readers read in its place."""
        graph.operators, twins = graph.operators[: last + 1], {}
        for name in self._job.fed.keys() & self._wanted.keys():
            twin = copy.copy(graph.tensors[self._wanted[name]])
            twin.shape, twin.shapeSignature, twin.buffer = list(self._job.fed[name].shape), None, 0
            twins[self._wanted[name]] = self._inputs[name] = len(graph.tensors)
            graph.tensors.append(twin)
        for operator in graph.operators:
            operator.inputs = [twins.get(index, index) for index in operator.inputs]
        graph.inputs, graph.outputs = list(self._inputs.values()), list(self._wanted.values())

    def interpreter(self) -> Any:
        from ai_edge_litert.interpreter import Interpreter, OpResolverType

        return Interpreter(
            model_content=self._content,
            experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
            experimental_preserve_all_tensors=any(place.among == "operator" for place in self._job.wanted.values()),
        )

    def run(self, feed: Feed, file: IO[bytes]) -> dict[str, RunValue]:
        given = feed.values | {name: value.whole() for name, value in self._job.fed.items()}
        try:
            # A new one each time, since a model may keep state.
            interpreter = self.interpreter()
            for name, index in self._inputs.items():
                interpreter.resize_tensor_input(index, given[name].shape, strict=True)
            interpreter.allocate_tensors()
            for name, index in self._inputs.items():
                interpreter.set_tensor(index, self._stored(name, given[name]))
            interpreter.invoke()
        except (RuntimeError, ValueError) as error:
            raise Rejected(in_one_line(str(error))) from None
        found = {}
        for name, index in self._wanted.items():
            try:
                values = np.asarray(interpreter.get_tensor(index))
            except ValueError:
                continue  # It is a resource, or has no values.
            found[name] = value_of(self._job.scales[name].real(values) if name in self._job.scales else values, file)
        return found

    def _stored(self, name: str, values: Array) -> Array:
        if values.dtype == object:
            return np.char.encode(values.astype(str))
        return (
            self._job.scales[name].stored(values) if name in self._job.scales and values.dtype.kind == "f" else values
        )


def _packed(model: Any, content: bytes) -> bytes:
    import flatbuffers

    model.signatureDefs = None
    for buffer in model.buffers:
        # Data that lies behind the tables would be lost with its offset.
        if buffer.offset > 1:
            buffer.data = np.frombuffer(content, np.uint8, buffer.size, buffer.offset)
            buffer.offset = buffer.size = 0
    builder = flatbuffers.Builder(len(content))
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
