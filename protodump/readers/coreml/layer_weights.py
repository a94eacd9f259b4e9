"""A neural network's weights. They are stored flat, so their shapes come from their layers."""

import math
from typing import Any

from protodump.base import limits
from protodump.model.blob import Blob, MemoryBlob
from protodump.model.packed_bits import Unpacked
from protodump.model.tensor import Tensor, pack_strings
from protodump.model.types import Sizes
from protodump.readers import codings
from protodump.readers.coreml.context import Context
from protodump.readers.coreml.schema import WEIGHT_FIELDS
from protodump.readers.protobuf import payloads

_DTYPES = dict(zip(WEIGHT_FIELDS, ("float32", "float16", "uint8", "int8"), strict=True))
# The fields that give the sizes of a layer's `weights`.
_MATRICES = {
    "batchedMatmul": ("weightMatrixSecondDimension", "weightMatrixFirstDimension"),
    "embedding": ("outputChannels", "inputDim"),
    "embeddingND": ("embeddingSize", "vocabSize"),
    "innerProduct": ("outputChannels", "inputChannels"),
}
# The field that lists the sizes, by layer and weight.
_LISTED = {
    ("bias", "bias"): "shape",
    ("layerNormalization", "beta"): "normalizedShape",
    ("layerNormalization", "gamma"): "normalizedShape",
    ("loadConstant", "data"): "shape",
    ("loadConstantND", "data"): "shape",
    ("scale", "bias"): "shapeBias",
    ("scale", "scale"): "shapeScale",
}
_LENGTHS = ("outputChannels", "embeddingSize", "weightMatrixSecondDimension", "channels", "outputVectorSize")


def shape_of(op: str, params: Any, name: str) -> Sizes | None:
    """None where the layer does not say."""
    if (op, name) in _LISTED:
        return tuple(getattr(params, _LISTED[op, name]))
    if name == "weights" and op in _MATRICES:
        return tuple(getattr(params, each) for each in _MATRICES[op])
    if name == "weights" and op in ("convolution", "convolution3d"):
        return _kernel(op, params)
    if name.endswith(("ecursionMatrix", "eightMatrix")):
        return params.outputVectorSize, params.outputVectorSize if "ecursion" in name else params.inputVectorSize
    length = next((getattr(params, each) for each in _LENGTHS if hasattr(params, each)), None)
    return None if length is None else (length,)


def _kernel(op: str, params: Any) -> Sizes:
    groups, leaving = params.nGroups or 1, params.outputChannels
    if op == "convolution":
        window, entering = tuple(params.kernelSize) or (3, 3), params.kernelChannels
    else:
        window = params.kernelDepth, params.kernelHeight, params.kernelWidth
        entering = params.inputChannels // groups
    is_turned = params.isDeconvolution and op == "convolution"
    return (entering, leaving // groups, *window) if is_turned else (leaving, entering, *window)


def read_weight(context: Context, message: Any, name: str = "", shape: Sizes | None = None, axis: int = 0) -> Tensor:
    """`axis` is the one that has a scale for each place. A shape that does not fit the data is not used."""
    stored = _stored(context, message)
    field = next(iter(stored), WEIGHT_FIELDS[0])
    data, dtype, bits = stored.get(field, MemoryBlob(b"")), _DTYPES[field], message.quantization.numberOfBits
    is_quantized = len(stored) == 1 and dtype.endswith("int8") and 1 <= bits <= 8
    bits = bits if is_quantized else {"float32": 32, "float16": 16}.get(dtype, 8)
    is_shape = shape is not None and len(shape) <= limits.MAX_RANK and min(shape, default=0) >= 0
    if shape is None or not is_shape or -(-math.prod(shape) * bits // 8) != data.size:
        shape, axis = (data.size * 8 // bits,), 0
    tensor = Tensor(name, dtype, shape, data)
    modelled = [*WEIGHT_FIELDS]
    if len(stored) > 1:
        tensor.dtype, tensor.data = (
            " and ".join(stored),
            MemoryBlob(pack_strings(each.whole() for each in stored.values())),
        )
    elif is_quantized and message.quantization.WhichOneof("QuantizationType") and (bits == 8 or dtype == "uint8"):
        if bits < 8:
            tensor.dtype, tensor.data = f"uint{bits}", Unpacked(data, bits, tensor.count, high_bits_first=True)
        tensor = _dequantized(context, tensor, message.quantization, axis)
        modelled.append("quantization")
    tensor.remainder = context.remainders.of(message, modelled)
    tensor.remainder |= context.remainders.unknown_within(message.quantization, "quantization.")
    return tensor


def _stored(context: Context, message: Any) -> dict[str, Blob]:
    deferred = context.document.payloads_of(message)
    found = {"floatValue": payloads.numbers(message, "floatValue", 4, deferred, context.scratch)}
    for name in WEIGHT_FIELDS[1:]:
        # Of bytes that come twice, the last count.
        found[name] = deferred[name][-1] if deferred and name in deferred else MemoryBlob(getattr(message, name))
    return {name: each for name, each in found.items() if each.size}


def _dequantized(context: Context, stored: Tensor, quantization: Any, axis: int) -> Tensor:
    def floats(message: Any, name: str) -> Tensor:
        data = payloads.numbers(message, name, 4, None, context.scratch)
        return Tensor("", "float32", (data.size // 4,), data)

    if quantization.HasField("lookupTableQuantization"):
        table = floats(quantization.lookupTableQuantization, "floatValue")
        real = codings.looked_up(stored, codings.reshaped(table, (table.count, 1)))
        tensor = codings.coded(stored, real, "a lookup table", [table])
        tensor.dtype = f"lut{quantization.numberOfBits}"
        return tensor
    parts = [floats(quantization.linearQuantization, name) for name in ("scale", "bias")]
    scale, shift = (codings.along(each, axis, len(stored.shape)) for each in parts)
    real = codings.scaled(stored, scale, shift=shift if parts[1].count else None)
    return codings.coded(stored, real, f"scales along axis {axis}", parts)
