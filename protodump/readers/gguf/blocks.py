"""GGUF's tensor types. Quantized ones store a row in blocks, each with its own scales."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from protodump.base.errors import Unreadable
from protodump.model import dtypes
from protodump.model.blob import Blob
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
    is_decodable = block is not None and (not is_big_endian or block.halves is not None)
    if block and is_decodable and is_big_endian:
        data = Converted(data, (block.size, block.size), partial(_little_endian, block))

    def decode() -> "Values":
        if block is None or not is_decodable:
            raise Unreadable(f"{'big-endian ' if is_big_endian else ''}{dtype} cannot be turned into real numbers")
        return _real(data, shape, number, block, is_searched)

    return Tensor(name, dtype, shape, data, coding=Coding(decode, data.size))


def _little_endian(block: Block, content: bytes, _: int) -> bytes:
    swapped = bytearray(content)
    for at in block.halves or ():
        swapped[at :: block.size], swapped[at + 1 :: block.size] = (
            content[at + 1 :: block.size],
            content[at :: block.size],
        )
    return bytes(swapped)


def _real(data: Blob, shape: tuple[int, ...], number: int, block: Block, is_searched: bool) -> "Values":
    from protodump.analysis.values.rounding import WithRounding
    from protodump.readers.gguf.block_values import FromBlocks, decoder_of
    from protodump.readers.gguf.rounding import rounding_of

    decoder = decoder_of(block.name, number, block.size)
    if not shape or shape[-1] % block.values:
        raise Unreadable(f"its rows are not made of whole blocks of {block.values} values")
    stored = codings.values_of(Tensor("", "uint8", (*shape[:-1], shape[-1] // block.values * block.size), data))
    values = FromBlocks(stored, block.size, block.values, decoder)
    rounding = rounding_of(block.name, stored, block.values, block.size, is_searched)
    return WithRounding(values, rounding) if rounding else values
