"""A PyTorch module, run in this process, since that is where it lives."""

import contextlib
import itertools
import re
import sys
from collections.abc import Iterable, Mapping
from typing import IO, Any

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Vertex
from protodump.base.progress import progress
from protodump.compare.changes.run_results import SourceLine
from protodump.model.graph import Graph, Model, Node, Value
from protodump.run.modules import MODULE_DIALECT, error_text
from protodump.run.runtimes.failures import Rejected
from protodump.run.runtimes.outcomes import Feed, Ran, Refusal, first_taken
from protodump.run.runtimes.pytorch_arguments import Arguments, named_results, run_value
from protodump.run.runtimes.pytorch_recording import Recorder
from protodump.run.runtimes.pytorch_state import ModuleState
from protodump.run.runtimes.runtime import RunRequest, Runtime
from protodump.run.values import RunValue

_NAMES_A_LENGTH = re.compile("window|chunk|block_size|max_(seq|len|pos)")


class TorchRuntime(Runtime):
    def __init__(self, request: RunRequest) -> None:
        self._module = self._load(request)
        self._arguments = self._arguments_for(request)
        super().__init__(request, _analysis(Graph(inputs=self._arguments.inputs)))
        self.samples = self._arguments.samples
        self._state = self._saved_state()
        self._recorder: Recorder | None = None  # of the last trace
        self._parts = itertools.count()
        if training := [name for name, module in self._module.named_modules() if module.training]:
            what = "The module" if self._module.training else f"Its submodule {training[0]}"
            self.notes.append(f"{what} was left in training mode. It was run in eval mode, which exports should have.")

    def _load(self, request: RunRequest) -> Any:
        return request.own.original.document.module

    def _arguments_for(self, request: RunRequest) -> Arguments:
        return Arguments(self._module, request)

    def _saved_state(self) -> ModuleState:
        return ModuleState(self._module, saves_parameters=True)

    def outputs(self, trials: list[list[Feed]]) -> list[Ran | Refusal]:
        progress.begin(f"Running the {self.word} model")

        def run(feed: Feed) -> dict[str, RunValue]:
            return {name: run_value(tensor, file) for name, tensor in self._call(feed, None).items()}

        with self._file("outputs") as file:
            return [first_taken(choices, run) for choices in trials]

    def trace(self, choices: list[Feed]) -> Ran | Refusal:
        progress.begin(f"Running the {self.word} model")

        def run(feed: Feed) -> dict[str, RunValue]:
            self._recorder = recorder = Recorder(self._module, file, {})
            outputs: list[Value] = []
            try:
                outputs = self._recorded(feed, recorder)
            finally:
                self.analysis = _analysis(Graph("", recorder.nodes, self._arguments.inputs, outputs))
            return recorder.values

        with self._file("all") as file:
            return first_taken(choices, run)

    def trace_part(self, feed: Feed, wanted: Iterable[str], fed: Mapping[str, RunValue]) -> Ran | Refusal:
        def run(feed: Feed) -> dict[str, RunValue]:
            recorder = Recorder(self._module, file, fed)
            self._recorded(feed, recorder)
            return recorder.values

        with self._file(f"part{next(self._parts) % 2}") as file:
            return first_taken([feed], run)

    def trace_only(self, feed: Feed, wanted: Mapping[str, Node]) -> Ran | Refusal:
        earlier = {node.notes["turn"]: node for node in wanted.values()}

        def run(feed: Feed) -> dict[str, RunValue]:
            recorder = Recorder(self._module, file, {}, only=earlier)
            self._call(feed, recorder, self._for_few_outputs([0]))
            return {
                name: recorder.values[own]
                for node in recorder.nodes
                if node.notes["turn"] in earlier
                for own, name in zip(node.outputs, earlier[node.notes["turn"]].outputs, strict=False)
                if own in recorder.values
            }

        with self._file("all") as file:
            return first_taken([feed], run)

    def _for_few_outputs(self, kept: list[int]) -> dict[str, Any]:
        """The keywords, if there are any, that make it give the outputs of these positions alone."""
        return {}

    def trace_to_failure(self, feed: Feed) -> tuple[Vertex | None, dict[str, RunValue]]:
        self.trace([feed])
        assert self._recorder is not None
        last = self._recorder.nodes[-1] if self._recorder.nodes else None
        failing = next((vertex for vertex in self.analysis.main.vertices if last and vertex.node is last), None)
        return failing, self._recorder.values

    def _recorded(self, feed: Feed, recorder: Recorder) -> list[Value]:
        results = self._call(feed, recorder)
        return [Value(name, binds=recorder.name_of_result(tensor)) for name, tensor in results.items()]

    def _call(self, feed: Feed, recorder: Recorder | None, extra: dict[str, Any] | None = None) -> dict[str, Any]:
        tensors = self._arguments.tensors(feed)
        arguments, keywords = self._arguments.call(feed, tensors)
        recording = recorder.recording(tensors) if recorder else contextlib.nullcontext()
        # What the module prints must not end up in a report.
        with self._state.borrowed(self.request.policy.seed), contextlib.redirect_stdout(sys.stderr):
            try:
                with recording:
                    results = named_results(self._module(*arguments, **keywords, **(extra or {})))
            except Exception as error:
                raise Rejected(error_text(error)) from None
            # A result may be a buffer, which is about to be put back.
            buffers = set(map(id, self._module.buffers()))
            return {name: tensor.clone() if id(tensor) in buffers else tensor for name, tensor in results.items()}

    def _file(self, title: str) -> IO[bytes]:
        return open(self.request.process.path(f"{self.word}.{title}.values"), "wb")

    @property
    def is_code(self) -> bool:
        return True

    def can_feed(self, name: str) -> bool:
        """Writing into a view would change the tensor that it shows."""
        return self._recorder is not None and name not in self._recorder.views

    def source_of(self, vertex: Vertex) -> SourceLine | None:
        source: SourceLine | None = vertex.node.notes["source"] if vertex.node else None
        return source

    def module_of(self, vertex: Vertex) -> str | None:
        return str(vertex.node.notes["module"]) if vertex.node else None

    def in_running_order(self, nodes: Iterable[Vertex]) -> list[Vertex]:
        return sorted(nodes, key=lambda vertex: vertex.node.notes["number"] if vertex.node else -1)

    def lengths_in_code(self) -> set[int]:
        numbers: list[object] = []
        for module in self._module.modules():
            if not type(module).__module__.startswith("torch."):
                code = getattr(getattr(type(module), "forward", None), "__code__", None)
                if code:
                    numbers += code.co_consts
                numbers += [value for name, value in vars(module).items() if _NAMES_A_LENGTH.search(name)]
        return {number for number in numbers if type(number) is int}

    def table_rows(self, name: str) -> int | None:
        return self._recorder.table_rows.get(name) if self._recorder else None


def _analysis(graph: Graph) -> Analysis:
    return Analysis(Model("module", MODULE_DIALECT, graph))
