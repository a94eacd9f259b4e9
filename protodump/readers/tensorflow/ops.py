"""Facts about TensorFlow's ops. A GraphDef carries no op definitions, so the common ones are listed here."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from protodump.analysis.graph.flow import Flow, Vertex
from protodump.analysis.graph.ops import Ops, Role, Shapes
from protodump.analysis.graph.usage import Linear, Usage
from protodump.model.graph import Attribute, AttributeKind, Node

if TYPE_CHECKING:
    from protodump.analysis.values.views import Values

_NHWC, _UNDILATED = {"data_format": b"NHWC"}, {"dilations": [1, 1, 1, 1]}
_NDHWC = {"data_format": b"NDHWC"}
_UNPADDED: dict[str, Any] = {"explicit_paddings": []}
_SEEDS = {"seed": 0, "seed2": 0}
_MASKS = dict.fromkeys(("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"), 0)
# Text stands for a dtype and bytes for a string.
_DEFAULTS: dict[str, dict[str, Any]] = {
    "ApplyGradientDescent AssignAdd AssignSub": {"use_locking": False},
    "All Any Max Mean Min Prod Sum": {"keep_dims": False, "Tidx": "int32"},
    "ArgMax ArgMin": {"Tidx": "int32", "output_type": "int64"},
    "Assert": {"summarize": 3},
    "Assign": {"validate_shape": True, "use_locking": True},
    "AssignVariableOp": {"validate_shape": False},
    "AvgPool BiasAdd BiasAddGrad DepthToSpace SpaceToDepth": _NHWC,
    "AvgPool3D MaxPool3D": _NDHWC,
    "BatchToSpaceND": {"Tblock_shape": "int32", "Tcrops": "int32"},
    "BroadcastGradientArgs": {"T": "int32"},
    "BatchMatMul BatchMatMulV2 BatchMatMulV3": {"adj_x": False, "adj_y": False, "grad_x": False, "grad_y": False},
    "Cast": {"Truncate": False},
    "BroadcastTo ConcatV2 Range ReverseV2": {"Tidx": "int32"},
    "Conv2D Conv2DBackpropFilter Conv2DBackpropInput": {"use_cudnn_on_gpu": True} | _NHWC | _UNDILATED | _UNPADDED,
    "Conv3D": _NDHWC | {"dilations": [1, 1, 1, 1, 1]},
    "Cumprod Cumsum": {"exclusive": False, "reverse": False, "Tidx": "int32"},
    "DepthwiseConv2dNative": _NHWC | _UNDILATED | _UNPADDED,
    "Enter": {"is_constant": False, "parallel_iterations": 10},
    "Equal NotEqual": {"incompatible_shape_error": True},
    "ExpandDims": {"Tdim": "int32"},
    "Fill": {"index_type": "int32"},
    "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3": _NHWC
    | {"epsilon": 9.999999747378752e-05, "exponential_avg_factor": 1.0, "is_training": True},
    "Gather": {"validate_indices": True},
    "GatherV2": {"batch_dims": 0},
    "LeakyRelu": {"alpha": 0.20000000298023224, "T": "float32"},
    "MatMul": {"transpose_a": False, "transpose_b": False, "grad_a": False, "grad_b": False},
    "MaxPool": {"T": "float32"} | _NHWC | _UNPADDED,
    "MergeV2Checkpoints": {"delete_old_dirs": True, "allow_missing_files": False},
    "MirrorPad Pad PadV2": {"Tpaddings": "int32"},
    "OneHot": {"axis": -1, "TI": "int64"},
    "Pack Unpack": {"axis": 0},
    "PartitionedCall StatefulPartitionedCall": {"config": b"", "config_proto": b"", "executor_type": b""},
    "RandomStandardNormal RandomUniform TruncatedNormal": _SEEDS,
    "Reshape": {"Tshape": "int32"},
    "ResizeBicubic ResizeBilinear ResizeNearestNeighbor": {"align_corners": False, "half_pixel_centers": False},
    "Shape ShapeN Size": {"out_type": "int32"},
    "SpaceToBatchND": {"Tblock_shape": "int32", "Tpaddings": "int32"},
    "SplitV": {"Tlen": "int64"},
    "Squeeze": {"squeeze_dims": []},
    "StridedSlice": _MASKS,
    "StringJoin": {"separator": b""},
    "Tile": {"Tmultiples": "int32"},
    "TopKV2": {"sorted": True, "Tk": "int32", "index_type": "int32"},
    "Transpose": {"Tperm": "int32"},
    "VarHandleOp": {"container": b"", "shared_name": b"", "allowed_devices": [], "debug_name": b""},
    "Variable VariableV2": {"container": b"", "shared_name": b""},
    "Where": {"T": "bool"},
}
_KINDS = {
    bool: AttributeKind.BOOL,
    int: AttributeKind.INT,
    float: AttributeKind.FLOAT,
    bytes: AttributeKind.STRING,
    str: AttributeKind.SYMBOL,
    list: AttributeKind.INTS,
}
_KNOWN = {
    op: {name: Attribute(name, _KINDS[type(value)], value) for name, value in defaults.items()}
    for ops, defaults in _DEFAULTS.items()
    for op in ops.split()
}
_SETTING_SLOTS = {"ClipByValue": (1, 2), "Pow": (1,), "Range": (0, 1, 2), "OneHot": (1, 2, 3), "PadV2": (1, 2)}
_STATE_SLOTS = {"BlockLSTM": (2, 3), "BlockLSTMV2": (2, 3), "GRUBlockCell": (1,), "LSTMBlockCell": (1, 2)}
# The ranges of quantized values are weights, as scales and zero points are.
_WEIGHT_OPS = ("Dequantize", "Quantize", "FakeQuantWithMinMaxVars", "Requantize")
_PASSING = ("Cast", "Enter", "ExpandDims", "Identity", "Reshape", "Squeeze")
_ARRANGING = {*_PASSING, "ConcatV2", "GatherV2", "Mul", "Pack", "Prod", "Range", "Shape", "Size", "StridedSlice"}


class TensorFlowOps(Ops):
    def defaults(self, flow: Flow, node: Node) -> Mapping[str, Attribute]:
        return _KNOWN.get(node.op, {}) | {each.name: each for each in self.model.op_defaults.get(node.op, ())}

    def knows_defaults(self, vertex: Vertex, name: str) -> bool:
        # A name that starts with an underscore is no part of an op's definition.
        return name.startswith("_") or vertex.op in _KNOWN or f"definition of {vertex.op}" in self.model.notes

    def role(self, vertex: Vertex, slot: int) -> Role | None:
        if slot in _SETTING_SLOTS.get(vertex.op, ()):
            return Role.SETTING
        return Role.LEARNED if vertex.op.startswith(_WEIGHT_OPS) else None

    def is_exact(self, vertex: Vertex, slot: int) -> bool:
        return (slot > 0 and vertex.op.startswith(_WEIGHT_OPS)) or (slot == 1 and vertex.op.startswith("Gather"))

    def is_scale(self, vertex: Vertex, slot: int) -> bool:
        return slot > 0 and vertex.op.startswith(_WEIGHT_OPS)

    def reads_only_shape(self, vertex: Vertex) -> bool:
        return vertex.op in ("Rank", "Shape", "ShapeN", "Size")

    def passes_on(self, vertex: Vertex, slot: int) -> bool:
        # A Const that has control inputs is a node, which reads its own value.
        return slot == 0 and vertex.op in (*_PASSING, "Const")

    def usage(self, vertex: Vertex, slot: int, rank: int) -> Usage:
        from protodump.readers.tensorflow import usages

        return usages.usage(vertex, slot, rank)

    def linear(self, vertex: Vertex) -> Linear | None:
        from protodump.readers.tensorflow import usages

        return usages.linear(vertex)

    def computed(self, vertex: Vertex, operands: "list[Values | None]") -> "list[Values] | None":
        from protodump.readers.tensorflow import usages

        return usages.computed(vertex, operands)

    def multiply_adds(self, vertex: Vertex, shapes: Shapes) -> int | None:
        from protodump.readers.tensorflow import costs

        return costs.multiply_adds(vertex, shapes)

    def repeated(self, flow: Flow) -> set[Vertex]:
        from protodump.readers.tensorflow import costs

        return costs.in_loops(flow)

    def is_initial_state(self, vertex: Vertex, slot: int) -> bool:
        """A loop's variables start at a While or, in TensorFlow 1, at a Merge."""
        return vertex.op in ("Merge", "StatelessWhile", "While") or slot in _STATE_SLOTS.get(vertex.op, ())

    def only_arranges(self, vertex: Vertex) -> bool:
        return vertex.op in _ARRANGING

    def is_commutative(self, vertex: Vertex) -> bool:
        return vertex.op in ("AddV2", "Maximum", "Minimum", "Mul")
