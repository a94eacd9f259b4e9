"""How large a model is, in three numbers."""

import math
from typing import NamedTuple

from protodump.analysis.analysis import Analysis
from protodump.analysis.weights import Weight
from protodump.model.graph import Attribute, AttributeKind
from protodump.model.tensor import Tensor


class Totals(NamedTuple):
    file_bytes: int  # side files included
    parameters: int  # unpacked, and without settings, scales and zero points
    nodes: int  # as the file has them: with constants, subgraphs and functions


def totals_of(side: Analysis) -> Totals:
    parameters = sum(parameters_in(side, each) for each in side.weights)
    for vertex in (
        vertex for flow in side.all_flows() for vertex in flow.vertices if vertex.node and vertex.node.domain
    ):
        assert vertex.node is not None
        parameters += sum(_reals_in(each) for each in vertex.node.attributes if side.ops.is_learned(vertex, each, each))
    return Totals(side.original.file_bytes(), parameters, sum(1 for _ in side.original.nodes()))


def parameters_in(side: Analysis, weight: Weight) -> int:
    shape = weight.real_shape
    is_counted = side.is_parameter(weight) and not weight.tensor.is_shared
    return math.prod(shape) if is_counted and min(shape, default=0) >= 0 else 0


def _reals_in(attribute: Attribute) -> int:
    if isinstance(attribute.value, Tensor):
        return attribute.value.count if attribute.value.dtype.startswith("float") else 0
    return len(attribute.value or ()) if attribute.kind == AttributeKind.FLOATS else 0
