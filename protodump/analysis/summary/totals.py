"""How large a model is, in three numbers."""

import math
from typing import NamedTuple

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Vertex
from protodump.analysis.graph.weight import Weight
from protodump.base.errors import Unreadable
from protodump.model.blob import MemoryBlob
from protodump.model.graph import Attribute, AttributeKind
from protodump.model.tensor import Tensor

_LARGEST_STATE = 1 << 20


class Totals(NamedTuple):
    file_bytes: int  # side files included
    parameters: int  # unpacked, and without settings, scales, zero points and buffers
    nodes: int  # as the file has them: with constants, subgraphs and functions


def totals_of(side: Analysis) -> Totals:
    parameters = sum(parameters_in(side, each) for each in side.weights)
    for vertex in side.all_vertices():
        if vertex.node and vertex.node.domain:
            for attribute in vertex.node.attributes:
                if side.ops.is_learned(vertex, attribute, attribute):
                    parameters += _reals_in(attribute)
    return Totals(side.original.file_bytes(), parameters, sum(1 for _ in side.original.nodes()))


def parameters_in(side: Analysis, weight: Weight) -> int:
    shape = weight.real_shape
    is_counted = side.is_parameter(weight) and not weight.tensor.is_shared and not _is_buffer(side, weight)
    return math.prod(shape) if is_counted and min(shape, default=0) >= 0 else 0


def _is_buffer(side: Analysis, weight: Weight) -> bool:
    """What training does not move: positions, indices, masks, counters, and the zeros that an LSTM starts from."""
    tensor = weight.tensor
    if tensor.coding:
        return False
    if tensor.dtype in ("int64", "bool"):
        return not weight.quantizations
    if tensor.dtype == "int32":
        # These may also be packed weights, or quantized biases.
        uses = weight.constant.uses if weight.constant and not weight.quantizations else []
        return bool(uses) and all(_reads_indices(side, user, slot) for user, slot in uses)
    return tensor.count <= _LARGEST_STATE and weight.is_initial_state and _is_all_zeros(tensor)


def _reads_indices(side: Analysis, user: Vertex, slot: int) -> bool:
    return side.ops.only_arranges(user) and side.ops.usage(user, slot, 1).purpose is None


def _is_all_zeros(tensor: Tensor) -> bool:
    try:
        # A snapshot may have only the digest.
        return (
            tensor.digest() == Tensor("", tensor.dtype, tensor.shape, MemoryBlob(bytes(tensor.nominal_bytes))).digest()
        )
    except Unreadable:
        return False


def _reals_in(attribute: Attribute) -> int:
    if isinstance(attribute.value, Tensor):
        return attribute.value.count if attribute.value.dtype.startswith("float") else 0
    return len(attribute.value or ()) if attribute.kind == AttributeKind.FLOATS else 0
