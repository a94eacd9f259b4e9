"""The inner values of a language model with one row for each token, which is how any two runtimes' values line up."""

import re
from collections.abc import Iterable, Mapping
from typing import IO, NamedTuple

import numpy as np
import xxhash

from protodump.analysis.graph.flow import Vertex
from protodump.compare.changes.run_results import SourceLine
from protodump.model.graph import Node
from protodump.model.widening import Array
from protodump.run.values import RunValue, value_of

_PRODUCT = re.compile(r"(?i)(add)?mm\Z|linear\Z|gemm|matmul|mul_mat\Z")


class TokenValues(NamedTuple):
    """This passes between processes."""

    values: dict[str, RunValue]  # in the order in which they were made. Of equal ones, only the first
    factors: dict[str, str]  # for each product with a weight, the value that was multiplied
    logits: str = ""
    arithmetic: str = ""  # the narrow dtype that some of them had, if any


class Origin(NamedTuple):
    vertex: Vertex
    layer: str
    source: SourceLine | None = None


class TokenTrace(NamedTuple):
    found: TokenValues
    origins: dict[str, Origin]  # by the name of a value


def token_axis(shape: tuple[int, ...], tokens: int) -> int | None:
    """Traces have a prime number of tokens, which no other axis is likely to have."""
    return shape.index(tokens) if shape.count(tokens) == 1 else None


def by_token(values: Array, tokens: int) -> Array | None:
    axis = token_axis(values.shape, tokens)
    if axis is None or not values.size:
        return None
    return np.array(np.moveaxis(values, axis, 0), np.float32, order="C").reshape(tokens, -1)


class TokenRecorder:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._values: dict[str, RunValue] = {}
        self._factors: dict[str, str] = {}
        self._by_contents: dict[object, str] = {}
        self._first_equal: dict[str, str] = {}

    def add(self, node: Node, name: str, rows: Array) -> None:
        first = self._first_equal[name] = self._by_contents.setdefault(xxhash.xxh3_128_digest(rows.data), name)
        if first == name:
            self._values[name] = value_of(rows, self._file)
            read = [self._first_equal[source] for source in node.inputs if source in self._first_equal]
            if len(read) == 1 and _PRODUCT.search(node.op):
                self._factors[name] = read[0]

    def add_all(self, nodes: Iterable[Node], values: Mapping[str, RunValue], tokens: int) -> None:
        for node in nodes:
            for name in filter(values.__contains__, node.outputs):
                value = values[name]
                has_rows = value.is_float and token_axis(value.shape, tokens) is not None
                if has_rows and (rows := by_token(value.whole(), tokens)) is not None:
                    self.add(node, name, rows)

    def result(self, logits: str = "", arithmetic: str = "") -> TokenValues:
        return TokenValues(self._values, self._factors, self._first_equal.get(logits, ""), arithmetic)
