"""GGUF's tensor types. Quantized ones store a row in blocks, which the `gguf` package turns into real numbers."""

from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

from protodump.base import extras
from protodump.base.errors import Unreadable
from protodump.model import dtypes
from protodump.model.blob import Blob, Lazy, Missing
from protodump.model.tensor import Coding, Tensor
from protodump.readers import codings
from protodump.readers.decoding import Converted, byte_swapped

if TYPE_CHECKING:
    from protodump.analysis.values.views import Values

_PLAIN = {0: "float32", 1: "float16", 24: "int8", 25: "int16", 26: "int32", 27: "int64", 28: "float64", 30: "bfloat16"}


class Block(NamedTuple):
    name: str
    values: int
    size: int  # in bytes
    halves: tuple[int, ...] | None = None  # where its float16 fields start, if big-endian files of it are defined


_BLOCKS = {
    2: Block("Q4_0", 32, 18, (0,)),
    3: Block("Q4_1", 32, 20),
    6: Block("Q5_0", 32, 22),
    7: Block("Q5_1", 32, 24),
    8: Block("Q8_0", 32, 34, (0,)),
    10: Block("Q2_K", 256, 84),
    11: Block("Q3_K", 256, 110),
    12: Block("Q4_K", 256, 144, (0, 2)),
    13: Block("Q5_K", 256, 176),
    14: Block("Q6_K", 256, 210, (208,)),
    15: Block("Q8_K", 256, 292),
    16: Block("IQ2_XXS", 256, 66),
    17: Block("IQ2_XS", 256, 74),
    18: Block("IQ3_XXS", 256, 98),
    19: Block("IQ1_S", 256, 50),
    20: Block("IQ4_NL", 32, 18),
    21: Block("IQ3_S", 256, 110),
    22: Block("IQ2_S", 256, 82),
    23: Block("IQ4_XS", 256, 136),
    29: Block("IQ1_M", 256, 56),
    34: Block("TQ1_0", 256, 54),
    35: Block("TQ2_0", 256, 66),
    39: Block("MXFP4", 32, 17, ()),
    40: Block("NVFP4", 64, 36, ()),
    41: Block("Q1_0", 128, 18),
}
# Its blocks have had two sizes.
_OF_UNKNOWN_SIZE = {9: "Q8_1"}


def block_of(number: int) -> Block | None:
    if number in _PLAIN:
        return Block(_PLAIN[number], 1, dtypes.facts(_PLAIN[number]).width)
    return _BLOCKS.get(number)


def tensor_of(
    name: str, shape: tuple[int, ...], number: int, data: Blob, is_big_endian: bool, is_searched: bool
) -> Tensor:
    """`is_searched` says that its quantizer had an importance matrix."""
    block = block_of(number)
    if block and number in _PLAIN:
        return Tensor(name, block.name, shape, byte_swapped(data, block.size) if is_big_endian else data)
    dtype = block.name if block else _OF_UNKNOWN_SIZE.get(number, f"GGML type {number}")
    reason = f"{'big-endian ' if is_big_endian else ''}{dtype} cannot be turned into real numbers"
    real: Blob = Missing(reason)
    if block and (not is_big_endian or block.halves is not None):
        data = Converted(data, (block.size, block.size), partial(_little_endian, block)) if is_big_endian else data
        real = Lazy(partial(_real, data, number, block))

    def decode() -> "Values":
        from protodump.analysis.values.rounding import WithRounding
        from protodump.readers.gguf.rounding import rounding_of

        values = codings.values_of(Tensor(name, "float32", shape, real))
        rounding = block and rounding_of(block.name, data, shape, block.values, block.size, is_searched)
        return WithRounding(values, rounding) if rounding else values

    return Tensor(name, dtype, shape, data, coding=Coding(decode, data.size))


def _little_endian(block: Block, content: bytes, _: int) -> bytes:
    swapped = bytearray(content)
    for at in block.halves or ():
        swapped[at :: block.size], swapped[at + 1 :: block.size] = (
            content[at + 1 :: block.size],
            content[at :: block.size],
        )
    return bytes(swapped)


def _real(data: Blob, number: int, block: Block) -> Blob:
    if reason := _why_not(number, block):
        raise Unreadable(reason)
    return Converted(data, (block.size, 4 * block.values), lambda content, _: _dequantized(content, number))


@cache
def _why_not(number: int, block: Block) -> str:
    if not extras.GGUF.is_installed:
        return f"quantized GGUF {extras.GGUF.advice}"
    try:
        _dequantized(bytes(block.size), number)
    except (NotImplementedError, ValueError):
        return f"the gguf package cannot turn {block.name} into real numbers"
    return ""


def _dequantized(content: bytes, number: int) -> bytes:
    import gguf
    import numpy as np

    with np.errstate(all="ignore"):
        real = gguf.dequantize(np.frombuffer(content, np.uint8)[None], gguf.GGMLQuantizationType(number))
    return bytes(real.astype("<f4", copy=False).tobytes())
