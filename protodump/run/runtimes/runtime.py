"""What a runtime does for one side. All else in `run` is written against this, and knows no format."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Vertex
from protodump.compare.changes.run_results import SourceLine
from protodump.compare.policy.rules import Policy
from protodump.compare.weights.pairing import Pairing
from protodump.model.graph import Node
from protodump.run.runtimes.failures import RunFailed
from protodump.run.runtimes.outcomes import Feed, Ran, Refusal, values_taken
from protodump.run.runtimes.process import RunProcess
from protodump.run.values import ActivationScale, RunValue, stored_rows

LOGITS = "logits"


class RunRequest(NamedTuple):
    word: str  # old or new
    pairing: Pairing
    policy: Policy
    process: RunProcess

    @property
    def own(self) -> Analysis:
        return self.pairing.old if self.word == "old" else self.pairing.new

    @property
    def other(self) -> Analysis:
        return self.pairing.new if self.word == "old" else self.pairing.old


class Runtime(ABC):
    """Where a method takes `choices`, they are feeds to try in turn until the model takes one."""

    def __init__(self, request: RunRequest, analysis: Analysis) -> None:
        self.request, self.word = request, request.word
        # Its main graph describes the inputs. That of a module has nodes only after a trace, and each trace its own.
        self.analysis = analysis
        self.scales: dict[str, ActivationScale] = {}  # of the integers that are given and taken as real numbers
        self.samples: list[dict[str, Any]] = []  # inputs that came with the model, by name
        self.notes: list[str] = []  # for the report

    @abstractmethod
    def outputs(self, trials: list[list[Feed]]) -> list[Ran | Refusal]:
        """Only the outputs, for the choices of each trial. The values of the call before are lost."""

    @abstractmethod
    def trace(self, choices: list[Feed]) -> Ran | Refusal:
        """The outputs and every inner value. Those of the trace before are lost."""

    @abstractmethod
    def trace_part(self, feed: Feed, wanted: Iterable[str], fed: Mapping[str, RunValue]) -> Ran | Refusal:
        """At least the wanted values. Whoever reads a fed value gets that, and its node still makes its own.

        The values of the call before last are lost.
        """

    def trace_only(self, feed: Feed, wanted: Mapping[str, Node]) -> Ran | Refusal:
        """For a feed whose other values would take too much room. `wanted` has names and nodes of a trace."""
        return self.trace_part(feed, wanted, {})

    def logits(self, feed: Feed, kept: list[int], path: str) -> RunValue:
        """Of a language model, at some positions of one sequence. Raises Rejected."""
        whole = values_taken(self.outputs([[feed]])[0])[LOGITS]
        if math.prod(whole.shape[:-1]) != feed.values["input_ids"].size:
            raise RunFailed(f"the {self.word} model's logits do not have one row for each token")
        return stored_rows((whole.rows(at, at + 1) for at in kept), path)

    def can_feed(self, name: str) -> bool:
        return True

    def trace_to_failure(self, feed: Feed) -> tuple[Vertex | None, dict[str, RunValue]]:
        """For a feed that it rejects: the first node that cannot run, and the values before that."""
        nodes = self.in_running_order(vertex for vertex in self.analysis.main.vertices if vertex.node)

        def first(count: int) -> Ran | Refusal:
            return self.trace_part(feed, [name for vertex in nodes[:count] for name in vertex.outputs], {})

        running, failing = 0, len(nodes)
        while failing - running > 1:
            middle = (running + failing) // 2
            if isinstance(first(middle), Ran):
                running = middle
            else:
                failing = middle
        before = first(running)
        return nodes[running] if nodes else None, before.values if isinstance(before, Ran) else {}

    @property
    def is_code(self) -> bool:
        """Then its nodes have lines of source, and it may take and give more than its exports do."""
        return False

    @property
    def has_channels_last(self) -> bool:
        """Whether converters move the channels of its inputs and outputs to the end."""
        return False

    def rounding_of(self, vertex: Vertex) -> ActivationScale | None:
        """The calibrated scale to which a node rounds its result."""
        return next((self.scales[name] for name in vertex.outputs if name in self.scales), None)

    def source_of(self, vertex: Vertex) -> SourceLine | None:
        return None

    def module_of(self, vertex: Vertex) -> str | None:
        """The path of the module that ran a node, where the side is code."""
        return None

    def in_running_order(self, nodes: Iterable[Vertex]) -> list[Vertex]:
        return sorted(nodes, key=lambda vertex: vertex.index)

    def lengths_in_code(self) -> set[int]:
        """Those at which it may act otherwise, and which its graph does not show."""
        return set()

    def table_rows(self, name: str) -> int | None:
        """Of the table that an input indexes, where its graph does not show that."""
        return None
