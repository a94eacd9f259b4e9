"""The real numbers of a tensor whose scales are other tensors of its graph."""

import math

import numpy as np

from protodump.analysis.graph.quantization import Packing, Quantization
from protodump.analysis.values.codings.affine import Affine
from protodump.analysis.values.codings.blocks import ByBlock
from protodump.analysis.values.codings.tables import LookedUp
from protodump.analysis.values.derived_views import Computed
from protodump.analysis.values.rounding import WithRounding
from protodump.analysis.values.views import Stored, Values, whole_box
from protodump.model.packed_bits import Unpacked
from protodump.model.tensor import Tensor, tensor_of


def dequantized(tensor: Tensor, quantization: Quantization) -> Values:
    stored = _unpacked(tensor, quantization.packing) if quantization.packing else Stored(tensor)
    scale: Values = Stored(quantization.scale, quantization.grid)
    if quantization.factor:
        scale = Computed(np.multiply, scale, Stored(quantization.factor, ()))
    scales = ByBlock(scale, stored.shape, quantization.blocks)
    real: Values = Affine(stored, scales, _zeros(quantization, stored), dtype="float64")
    if quantization.packing and (rounding := real.rounding()):
        real = WithRounding(real, rounding._replace(clips=True))
    if len(real.shape) == len(quantization.shape):
        return real.cropped(whole_box(quantization.shape))
    return real.reshaped(quantization.shape)


def _zeros(quantization: Quantization, stored: Values) -> ByBlock | None:
    zero, grid = quantization.zero_point, quantization.grid
    if zero and quantization.packing and quantization.has_packed_zero_points:
        return ByBlock(_unpacked(zero, Packing(quantization.packing.bits, grid)), stored.shape, quantization.blocks)
    if zero and zero.count > 1:
        return ByBlock(Stored(zero, grid), stored.shape, quantization.blocks)
    if not (zero or quantization.default_zero):
        return None
    return ByBlock.dividing(Stored(zero or tensor_of("", "int32", (), [quantization.default_zero])), stored.shape)


def _unpacked(tensor: Tensor, packing: Packing) -> Values:
    """Each row starts at a whole byte."""
    assert tensor.data is not None
    shape, count = packing.stored_shape, tensor.count * 8 // packing.bits
    padded = (*shape[:-1], count // math.prod(shape[:-1]))
    data = Unpacked(tensor.data, packing.bits, count, packing.high_bits_first)
    codes = Stored(Tensor(tensor.name, "uint8", padded, data)).cropped(whole_box(shape))
    if not packing.codebook:
        return codes
    table = tensor_of("", "float64", (len(packing.codebook), 1), list(packing.codebook))
    return LookedUp(codes, Stored(table), shape)
