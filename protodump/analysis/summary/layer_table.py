"""A model's layers with their sizes, cut to a short list in which repeats are one row."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Vertex
from protodump.analysis.graph.layers import Path, role_of
from protodump.analysis.summary.totals import parameters_in


@dataclass
class _Layer:
    """With those inside it."""

    parameters: int = 0
    multiply_adds: int = 0
    uncounted: int = 0  # nodes whose multiply-adds are not known
    inner: dict[str, "_Layer"] = field(default_factory=dict)


class Row(NamedTuple):
    paths: list[Path]  # several for repeats, which are counted together
    parameters: int
    multiply_adds: int
    uncounted: int
    is_rest: bool = False  # only what lies in none of the layers inside


class _Branch(NamedTuple):
    paths: list[Path]
    layers: list[_Layer]
    is_rest: bool = False

    def row(self) -> Row:
        sums = (
            sum(getattr(each, name) for each in self.layers) for name in ("parameters", "multiply_adds", "uncounted")
        )
        return Row(self.paths, next(sums), next(sums), next(sums), self.is_rest)


def layer_rows(side: Analysis, costs: Mapping[Vertex, int | None], most: float) -> list[Row]:
    """In the order of the dataflow. The largest layers are opened first, while there is room."""
    whole = _Branch([()], [_tree(side, costs)])
    if not whole.layers[0].inner:
        return []
    total, branches = whole.row(), _opened(whole)

    def share(branch: _Branch) -> float:
        row = branch.row()
        return max(row.parameters / (total.parameters or 1), row.multiply_adds / (total.multiply_adds or 1))

    waiting = [each for each in branches if each.layers[0].inner]
    inside: dict[int, list[_Branch]] = {}
    count = len(branches)
    while waiting:
        waiting.sort(key=share)
        branch = waiting.pop()
        parts = _opened(branch)
        if count + len(parts) - 1 <= most or len(parts) == 1:
            inside[id(branch)], count = parts, count + len(parts) - 1
            waiting += [each for each in parts if each.layers[0].inner]

    def rows(branch: _Branch) -> list[Row]:
        return [row for part in inside[id(branch)] for row in rows(part)] if id(branch) in inside else [branch.row()]

    return [row for branch in branches for row in rows(branch)]


def _tree(side: Analysis, costs: Mapping[Vertex, int | None]) -> _Layer:
    root = _Layer()
    weights = [(each, count) for each in side.weights if (count := parameters_in(side, each))]
    parts = [
        (min((user.index for user, _ in each.uses), default=0), side.layers.of_weight(each), count, 0, 0)
        for each, count in weights
    ]
    parts += [(v.index, side.layers.of_node(v), 0, cost or 0, cost is None) for v, cost in costs.items() if cost != 0]
    for _, path, parameters, multiply_adds, uncounted in sorted(parts, key=lambda part: part[0]):
        layers = [root]
        for step in path:
            layers.append(layers[-1].inner.setdefault(step, _Layer()))
        for layer in layers:
            layer.parameters += parameters
            layer.multiply_adds += multiply_adds
            layer.uncounted += uncounted
    return root


def _opened(branch: _Branch) -> list[_Branch]:
    """Numbered siblings of one size are repeats."""
    found: dict[object, _Branch] = {}
    rests = []
    for path, layer in zip(branch.paths, branch.layers, strict=True):
        rest = _Layer(layer.parameters, layer.multiply_adds, layer.uncounted)
        for step, inner in layer.inner.items():
            own = found.setdefault((role_of((step,)), inner.parameters, len(inner.inner)), _Branch([], []))
            own.paths.append((*path, step))
            own.layers.append(inner)
            rest.parameters -= inner.parameters
            rest.multiply_adds -= inner.multiply_adds
            rest.uncounted -= inner.uncounted
        rests.append(rest)
    has_rest = any(each != _Layer() for each in rests)
    return [*found.values(), *([_Branch(branch.paths, rests, True)] if has_rest else [])]
