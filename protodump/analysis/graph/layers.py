"""The layers that people know, from whatever names a file offers.

/m/encoder/layer.1/output/dense/MatMul        a node's name
m.encoder.layer.1.output.dense.bias           a weight's name        all lie in encoder/layer.1/output/dense,
node_MatMul_168, which feeds that bias        a neighbour            or layer.1/output/dense for short
"""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache, cached_property, lru_cache

from protodump.analysis.graph.flow import Constant, Flow, Operand, Vertex
from protodump.analysis.graph.ops import Ops
from protodump.analysis.graph.weight import Weight

Path = tuple[str, ...]

_MOST_PARTS = 32
_REPEAT = re.compile(r"(.*[._])([0-9]{1,6})\Z")
# Exporters number what nobody named: onnx::MatMul_667, val_95, /embeddings/Constant_7_output_0.
# TFLite's converter joins the names of all that it fused, and calls a constant after the op that held it.
_GENERATED = re.compile(
    r"::|_output_[0-9]|\Anode_|\A[0-9]+\Z|\A[^./]*[_@][0-9]+(_[^./]*)?\Z|\A[^./]*\.[0-9]+\Z"
    r"|;|\A(arith\.constant|std\.constant|tfl\.pseudo_)"
)
_MOST_STEPS, _LONGEST_NAME = 16, 1000


def text_of(path: Path) -> str:
    return "/".join(path)


def is_generated(name: str) -> bool:
    return not name or _GENERATED.search(name) is not None


def role_of(path: Path) -> Path:
    """Equal for the same layer in each repeat."""
    return tuple(_REPEAT.sub(r"\1*", step) for step in path)


def repeat_of(path: Path) -> Path:
    """The first numbered layer on the way to this one, if there is one."""
    return next((path[: at + 1] for at, step in enumerate(path) if _REPEAT.match(step)), ())


def shared_path(paths: Iterable[Path]) -> Path:
    ordered = sorted(paths) or [()]
    first, last = ordered[0], ordered[-1]
    return first[: next((at for at, step in enumerate(first) if step != last[at]), len(first))]


def _dotted(name: str) -> Path:
    """A number stays with the list that it indexes."""
    return tuple(re.findall(r"[^./]+(?:\.[0-9]+(?![^./]))*", name[:_LONGEST_NAME]))[:_MOST_STEPS]


@lru_cache(1024)
def _scope(name: str) -> Path:
    steps = [step for step in name[:_LONGEST_NAME].split("/") if step][:_MOST_STEPS]
    # PyTorch names a list and then its entry: /blocks/blocks.0/conv1.
    return tuple(step for step, inner in zip(steps, [*steps[1:], ""], strict=False) if not inner.startswith(f"{step}."))


def _holder(tensor_name: str) -> Path:
    """TensorFlow 2 keeps a variable at layer/kernel/.ATTRIBUTES/VARIABLE_VALUE."""
    return () if is_generated(tensor_name) else _dotted(tensor_name.partition("/.")[0])[:-1]


class Layers:
    def __init__(self, flows: list[Flow], ops: Ops) -> None:
        vertices = [vertex for flow in flows for vertex in flow.vertices if vertex.node]
        self._stated = {vertex: path for vertex in vertices if (path := self._own_path(vertex, ops)) is not None}
        # Where few nodes say where they are, it is the weights that were named.
        self.are_named_by_nodes = 2 * len(self._stated) > len(vertices)
        if not self.are_named_by_nodes:
            users = (user for flow in flows for each in flow.constants for user, _ in each.uses if user.node)
            self._stated = {vertex: path for vertex in users if (path := _path_by_weights(vertex))} | self._stated
        # A stray name or two would only spread over nodes that they do not describe.
        if len(set(self._stated.values())) < 2 or not (self.are_named_by_nodes or _are_many(vertices, self._stated)):
            self._stated = {}
        self._wrapper = _wrapper(list(self._stated.values()))
        unwrapped = {path: self._unwrapped(path) for path in set(self._stated.values())}
        self._has_named_nodes = ops.model.dialect.named_nodes
        stated = {vertex: unwrapped[path] for vertex, path in self._stated.items()}
        self._paths = _spread(vertices, stated, self._has_named_nodes)
        self.short, self.of_weight = cache(self._short), cache(self._of_weight)

    @staticmethod
    def _own_path(vertex: Vertex, ops: Ops) -> Path | None:
        assert vertex.node is not None
        if (stated := ops.stated_layer(vertex.node)) is not None:
            return _dotted(stated)
        if "/" not in vertex.name:
            return None
        scope, slash, _ = vertex.name.rstrip("/").rpartition("/")
        return _scope(scope) if slash else None

    def _unwrapped(self, path: Path) -> Path:
        return path[len(self._wrapper) :] if path[: len(self._wrapper)] == self._wrapper else path

    def is_stated(self, vertex: Vertex) -> bool:
        """Whether its own name says its layer."""
        return self.are_named_by_nodes and vertex in self._stated

    def of_node(self, vertex: Vertex) -> Path:
        return self._paths.get(vertex, ())

    def _of_weight(self, weight: Weight) -> Path:
        by_users = [self.of_node(user) for user, _ in weight.uses if user.node]
        goes_by_users = self.are_named_by_nodes or not self._has_named_nodes or is_generated(weight.name)
        if by_users and by_users[0] and goes_by_users:
            return min(zip((user.index for user, _ in weight.uses), by_users, strict=False))[1]
        return self._unwrapped(_holder(weight.name))

    @cached_property
    def node_counts(self) -> Counter[Path]:
        """For each layer, with those inside it."""
        counts: Counter[Path] = Counter()
        for path, count in Counter(self._paths.values()).items():
            counts.update({path[:depth]: count for depth in range(len(path) + 1)})
        return counts

    @cached_property
    def _repeats_by_name(self) -> Counter[str]:
        return Counter(path[-1] for path in self.node_counts if path and repeat_of(path) == path)

    def _short(self, path: Path) -> str:
        """From its numbered layer on, if no other has that name."""
        repeat = repeat_of(path)
        return text_of(path[len(repeat) - 1 :] if repeat and self._repeats_by_name[repeat[-1]] == 1 else path)


def _are_many(vertices: list[Vertex], stated: dict[Vertex, Path]) -> bool:
    with_weights = [each for each in vertices if any(map(_is_weight, each.inputs))]
    return 3 * sum(each in stated for each in with_weights) > len(with_weights)


def _is_weight(operand: Operand) -> bool:
    return isinstance(operand, Constant) and operand.tensor.count > 1 and operand.tensor.dtype != "int64"


def _path_by_weights(vertex: Vertex) -> Path:
    return next((path for each in vertex.inputs if isinstance(each, Constant) and (path := _holder(each.name))), ())


def _wrapper(paths: list[Path]) -> Path:
    """The steps that all layers share, short of a numbered one or the only one."""
    distinct = {path for path in paths if path}
    shared = shared_path(distinct) if len(distinct) > 1 else ()
    repeat = repeat_of(shared)
    return repeat[:-1] if repeat else shared


def _spread(vertices: list[Vertex], stated: dict[Vertex, Path], has_named_nodes: bool) -> dict[Vertex, Path]:
    """A node that nobody named lies in the layer that holds its neighbours on both sides."""
    paths = dict(stated)
    others = (each for each in vertices if stated and each not in stated)
    unnamed = [each for each in others if not has_named_nodes or (each.node and is_generated(each.node.name))]
    for vertex in unnamed:
        # A MatMul goes with its bias.
        has_matrix = any(isinstance(each, Constant) and len(each.tensor.shape) > 1 for each in vertex.inputs)
        if has_matrix and len(vertex.uses) == 1 and vertex.uses[0][0] in stated:
            paths[vertex] = stated[vertex.uses[0][0]]
    unnamed = [each for each in unnamed if each not in paths]
    before, after = dict(paths), dict(paths)
    for vertex in unnamed:
        if sources := [each for each in vertex.sources() if each in before]:
            before[vertex] = before[max(sources, key=lambda each: each.index)]
    for vertex in reversed(unnamed):
        if users := [user for user, _ in vertex.uses if user in after]:
            after[vertex] = after[min(users, key=lambda each: each.index)]
    for vertex in unnamed:
        if vertex.flow.holder in paths:
            paths[vertex] = paths[vertex.flow.holder]
        elif vertex in after and (vertex in before or not vertex.sources()):
            paths[vertex] = shared_path([after[vertex], before.get(vertex, after[vertex])])
    return paths


def is_named_number(weight: Weight) -> bool:
    """A scalar counts as a setting. One that is stored under a name of its own may be learned, as a temperature is."""
    is_real = not weight.tensor.shape and weight.tensor.dtype.startswith(("float", "bfloat"))
    return is_real and weight.is_setting and weight.node is None and not is_generated(weight.name)


def parts_of(name: str) -> Path:
    """Of a tensor's name, between its dots or slashes."""
    return tuple(re.split(r"[./]", name, maxsplit=_MOST_PARTS))
