"""Facts about TensorFlow's ops. A GraphDef carries no op definitions, so the common ones are listed here."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from protodump.analysis.flow import Flow, Vertex
from protodump.analysis.ops import Ops, Role
from protodump.analysis.usage import Linear, Usage
from protodump.model.graph import Attribute, AttributeKind, Node

if TYPE_CHECKING:
    from protodump.analysis.values import Values

_NHWC, _UNDILATED = {"data_format": b"NHWC"}, {"dilations": [1, 1, 1, 1]}
_UNPADDED: dict[str, Any] = {"explicit_paddings": []}
_SEEDS = {"seed": 0, "seed2": 0}
_MASKS = dict.fromkeys(("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"), 0)
# Text stands for a dtype and bytes for a string.
_DEFAULTS: dict[str, dict[str, Any]] = {
    "All Any Max Mean Min Prod Sum": {"keep_dims": False, "Tidx": "int32"},
    "ArgMax ArgMin": {"Tidx": "int32", "output_type": "int64"},
    "Assert": {"summarize": 3},
    "Assign": {"validate_shape": True, "use_locking": True},
    "AssignVariableOp": {"validate_shape": False},
    "AvgPool BiasAdd BiasAddGrad": _NHWC,
    "BatchMatMul BatchMatMulV2": {"adj_x": False, "adj_y": False, "grad_x": False, "grad_y": False},
    "Cast": {"Truncate": False},
    "ConcatV2 Range": {"Tidx": "int32"},
    "Conv2D Conv2DBackpropFilter Conv2DBackpropInput": {"use_cudnn_on_gpu": True} | _NHWC | _UNDILATED | _UNPADDED,
    "DepthwiseConv2dNative": _NHWC | _UNDILATED | _UNPADDED,
    "Enter": {"is_constant": False, "parallel_iterations": 10},
    "Equal NotEqual": {"incompatible_shape_error": True},
    "ExpandDims": {"Tdim": "int32"},
    "Fill": {"index_type": "int32"},
    "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3": _NHWC
    | {"epsilon": 9.999999747378752e-05, "exponential_avg_factor": 1.0, "is_training": True},
    "GatherV2": {"batch_dims": 0},
    "LeakyRelu": {"alpha": 0.20000000298023224, "T": "float32"},
    "MatMul": {"transpose_a": False, "transpose_b": False, "grad_a": False, "grad_b": False},
    "MaxPool": {"T": "float32"} | _NHWC | _UNPADDED,
    "MirrorPad Pad PadV2": {"Tpaddings": "int32"},
    "OneHot": {"axis": -1, "TI": "int64"},
    "Pack Unpack": {"axis": 0},
    "PartitionedCall StatefulPartitionedCall": {"config": b"", "config_proto": b"", "executor_type": b""},
    "RandomStandardNormal RandomUniform TruncatedNormal": _SEEDS,
    "Reshape": {"Tshape": "int32"},
    "ResizeBilinear ResizeNearestNeighbor": {"align_corners": False, "half_pixel_centers": False},
    "Shape ShapeN Size": {"out_type": "int32"},
    "Squeeze": {"squeeze_dims": []},
    "StridedSlice": _MASKS,
    "Tile": {"Tmultiples": "int32"},
    "Transpose": {"Tperm": "int32"},
    "VarHandleOp": {"container": b"", "shared_name": b"", "allowed_devices": []},
    "Variable VariableV2": {"container": b"", "shared_name": b""},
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
# The ranges of quantized values are weights, as scales and zero points are.
_WEIGHT_OPS = ("Dequantize", "Quantize", "FakeQuantWithMinMaxVars", "Requantize")
_PASSING = ("Cast", "Enter", "ExpandDims", "Identity", "Reshape", "Squeeze")
_ARRANGING = {*_PASSING, "ConcatV2", "GatherV2", "Mul", "Pack", "Prod", "Range", "Shape", "Size", "StridedSlice"}


class TensorFlowOps(Ops):
    def defaults(self, flow: Flow, node: Node) -> Mapping[str, Attribute]:
        return _KNOWN.get(node.op, {}) | {each.name: each for each in self.model.op_defaults.get(node.op, ())}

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
        return slot == 0 and vertex.op in _PASSING

    def usage(self, vertex: Vertex, slot: int, rank: int) -> Usage:
        from protodump.readers.tensorflow import usages

        return usages.usage(vertex, slot, rank)

    def linear(self, vertex: Vertex) -> Linear | None:
        from protodump.readers.tensorflow import usages

        return usages.linear(vertex)

    def computed(self, vertex: Vertex, operands: "list[Values | None]") -> "list[Values] | None":
        from protodump.readers.tensorflow import usages

        return usages.computed(vertex, operands)

    def only_arranges(self, vertex: Vertex) -> bool:
        return vertex.op in _ARRANGING

    def is_commutative(self, vertex: Vertex) -> bool:
        return vertex.op in ("AddV2", "Maximum", "Minimum", "Mul")
