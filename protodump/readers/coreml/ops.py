"""Facts about Core ML's ops and layers. They need no schema, so a snapshot can be compared without the extra."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from protodump.analysis.graph.flow import Constant, Flow, Vertex
from protodump.analysis.graph.forests import Forest
from protodump.analysis.graph.ops import Ops, Role, Shapes, SizeRanges, Undone
from protodump.analysis.graph.step import GATES_NOT_REORDERED, GATES_REORDERED
from protodump.analysis.graph.usage import Linear, Purpose, Usage
from protodump.model.graph import Attribute, AttributeKind, Model, Node, Value
from protodump.model.remainder import Ref
from protodump.readers.coreml import flexible_shapes, trees, weight_names
from protodump.readers.coreml.operands import name_at

if TYPE_CHECKING:
    from protodump.analysis.values.views import Values

_FACTOR, _SHIFT, _MEAN = Usage(Purpose.FACTOR), Usage(Purpose.SHIFT), Usage(Purpose.MEAN)
_KERNEL, _TURNED, _TABLE = Usage(Purpose.FACTOR, 0, 1), Usage(Purpose.FACTOR, 1, 0, spreads=True), Usage(None, -1, -2)
_NORM = {"gamma": _FACTOR, "beta": _SHIFT, "mean": _MEAN, "variance": Usage(Purpose.VARIANCE)}
# By the names of the operands. Those with a capital letter, or with `weights`, are a neural network's.
_BY_OPS: dict[str, dict[str, Usage]] = {
    "add addBroadcastable": {"x": _SHIFT, "y": _SHIFT},
    "mul multiplyBroadcastable": {"x": _FACTOR, "y": _FACTOR},
    "sub subtractBroadcastable": {"y": _MEAN},
    "real_div divideBroadcastable": {"y": Usage(Purpose.DIVISOR)},
    "conv linear": {"weight": _KERNEL, "bias": _SHIFT},
    "conv_transpose": {"weight": _TURNED, "bias": _SHIFT},
    "batchedMatmul convolution convolution3d innerProduct": {"weights": _KERNEL, "bias": _SHIFT},
    "embedding embeddingND": {"weights": Usage(None, 0, 1), "bias": _SHIFT},
    "matmul": {"x": Usage(Purpose.FACTOR, -2, -1), "y": Usage(Purpose.FACTOR, -1, -2)},
    "gather": {"x": _TABLE},
    "batch_norm batchnorm instance_norm layer_norm layerNormalization": _NORM,
    "scale": {"scale": _FACTOR, "bias": _SHIFT},
}
_USAGES = {op: usages for ops, usages in _BY_OPS.items() for op in ops.split()}
_ELEMENTWISE = {"add", "mul", "real_div", "sub"} | {op for op in _USAGES if op.endswith("Broadcastable")}
_SCALED = ("quantize", "dequantize")
_PASSING = ("cast", "expand_dims", "identity", "reshape", "squeeze")
_ARRANGING = {*_PASSING, "concat", "gather", "mul", "range_1d", "shape", "slice_by_index", "stack"}
_SIZES = re.compile(r"(input|output|kernel)Channels|channels|inputDim|vocabSize|embeddingSize|weightMatrix\w+Dimension")


class CoreMlOps(Ops):
    def defaults(self, flow: Flow, node: Node) -> Mapping[str, Attribute]:
        return {each.name: each for each in self.model.op_defaults.get(node.op, ())}

    def is_made_by_runtime(self, output: Vertex) -> bool:
        """A classifier's label and probabilities come from the scores of the layer that it names, or of its last."""
        stated = output.flow.graph.remainder
        if stated.get("model type") != "neuralNetworkClassifier":
            return False
        made = {name for node in output.flow.graph.nodes for name in (node.name, *node.outputs)}
        scores = stated.get("labelProbabilityLayerName")
        has_scores = scores.name in made if isinstance(scores, Ref) else bool(made)
        return has_scores and output.name in (
            stated.get("predictedFeatureName"),
            stated.get("predictedProbabilitiesName"),
        )

    def role(self, vertex: Vertex, slot: int) -> Role | None:
        if vertex.op in _SCALED:
            return Role.LEARNED
        # A neural network has no scalars, and a list of one in their place.
        operand = vertex.operand(slot)
        is_loaded = isinstance(operand, Constant) and operand.node and operand.node.op.startswith("loadConstant")
        is_scalar = is_loaded and isinstance(operand, Constant) and operand.tensor.count == 1
        return Role.SETTING if is_scalar or (vertex.op, slot) == ("pow", 1) else None

    def passes_on(self, vertex: Vertex, slot: int) -> bool:
        return slot == 0 and vertex.op in _PASSING

    def is_scale(self, vertex: Vertex, slot: int) -> bool:
        return vertex.op in _SCALED and slot > 0

    def is_exact(self, vertex: Vertex, slot: int) -> bool:
        # The operands of a `constexpr` op that is still a node are stored in some way that is not known.
        return self.is_scale(vertex, slot) or vertex.op.startswith("constexpr_") or (vertex.op, slot) == ("gather", 1)

    def reads_only_shape(self, vertex: Vertex) -> bool:
        return vertex.op in ("getShape", "shape")

    def usage(self, vertex: Vertex, slot: int, rank: int) -> Usage:
        name = name_at(vertex, slot)
        found = _USAGES.get(vertex.op, {}).get(name, Usage())
        is_turned = vertex.stated(f"transpose_{name}") or (found == _TABLE and vertex.stated("axis") in (1, -1))
        if found == _KERNEL and vertex.op == "convolution" and vertex.stated("isDeconvolution"):
            found = _TURNED
        return found.for_rank(rank, bool(is_turned))

    def linear(self, vertex: Vertex) -> Linear | None:
        op = vertex.op
        if op in _ELEMENTWISE:
            return None if vertex.stated("alpha") else Linear(broadcasts=True)
        if op in ("batch_norm", "batchnorm") and not vertex.stated("computeMeanVar"):
            epsilon = vertex.stated("epsilon")
            return Linear(epsilon=epsilon if isinstance(epsilon, float) else 1e-5)
        if op in ("conv", "convolution") and not vertex.stated("isDeconvolution"):
            return Linear(pads=True)
        return Linear(-1) if op in ("innerProduct", "linear", "matmul") else None

    def computed(self, vertex: Vertex, operands: "list[Values | None]") -> "list[Values] | None":
        from protodump.analysis.values import arranging

        if len(operands) != 1 or (values := operands[0]) is None:
            return None
        if vertex.op == "cast" and (dtype := {b"fp16": "float16", b"fp32": "float32"}.get(_text(vertex, "dtype"))):
            return [values if values.is_dequantized else arranging.cast(values, dtype)]
        if vertex.op == "transpose" and (order := _integers(vertex, "perm")):
            return [arranging.transposed(values, [arranging.axis_of(each, len(order)) for each in order])]
        if vertex.op == "reshape" and (sizes := _integers(vertex, "shape")):
            return [arranging.reshaped(values, sizes)]
        return None

    def undone(self, name: str, constant: Constant | None, values: "Values", other: Model) -> list[Undone]:
        """An ML Program's LSTM has its output gate third, and PyTorch's and Keras's have it last."""
        if not constant:
            return [Undone(values)]
        uses = {(user.op, name_at(user, slot).partition("_")[0]) for user, slot in constant.uses}
        if uses not in ({("lstm", "weight")}, {("lstm", "bias")}) or not values.shape or values.shape[0] % 4:
            return [Undone(values)]
        import numpy as np

        from protodump.analysis.values.derived_views import Taken

        rows = np.arange(values.shape[0]).reshape(4, -1)[[0, 1, 3, 2]].ravel()
        return [Undone(Taken(values, 0, rows), GATES_REORDERED), Undone(values, mistake=GATES_NOT_REORDERED)]

    def is_learned(self, vertex: Vertex, old: Attribute | None, new: Attribute | None) -> bool:
        return bool(old and new and old.name == trees.TREES and vertex.op.startswith("treeEnsemble"))

    def forest(self, vertex: Vertex) -> Forest | None:
        return trees.forest(vertex.node) if vertex.node else None

    def multiply_adds(self, vertex: Vertex, shapes: Shapes) -> int | None:
        from protodump.readers.coreml import costs

        return costs.multiply_adds(vertex, shapes)

    def allowed_shapes(self, port: Value) -> list[SizeRanges] | None:
        return flexible_shapes.allowed_shapes(port)

    def is_initial_state(self, vertex: Vertex, slot: int) -> bool:
        return name_at(vertex, slot) in ("initial_h", "initial_c")

    def only_arranges(self, vertex: Vertex) -> bool:
        return vertex.op in _ARRANGING

    def only_casts(self, vertex: Vertex) -> bool:
        return vertex.op in ("cast", "identity")

    def is_commutative(self, vertex: Vertex) -> bool:
        return vertex.op in ("add", "addBroadcastable", "maximum", "minimum", "mul", "multiplyBroadcastable")

    def restates_size(self, vertex: Vertex, attribute: str) -> bool:
        return _SIZES.fullmatch(attribute) is not None

    def stated_layer(self, node: Node) -> str | None:
        return next(filter(None, map(weight_names.layer_of, filter(self._stored.__contains__, node.inputs))), None)

    def written_name(self, name: str) -> str | None:
        return weight_names.written_name(name)

    def own_names(self, names: Iterable[str]) -> dict[str, str]:
        return weight_names.namesakes(names, filter(None, map(weight_names.written_name, self._stored)))

    @cached_property
    def _stored(self) -> set[str]:
        return {name for name, _ in self.model.tensors()}


def _text(vertex: Vertex, name: str) -> bytes:
    return bytes(vertex.stated(name, AttributeKind.STRING) or b"")


def _integers(vertex: Vertex, name: str) -> list[int]:
    return list(vertex.stated(name, AttributeKind.INTS) or ())
