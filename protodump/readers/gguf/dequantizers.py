"""The usual block types as real numbers. Importing this module imports NumPy.

Each function takes a row of bytes for each block, and gives what the `gguf` package gives, bit for bit. It takes a
fraction of the time, since it works in place and in long runs.
"""

from collections.abc import Callable

import numpy as np

from protodump.model.widening import Array


def float16_at(blocks: Array, offset: int) -> Array:
    """As a column."""
    return blocks[:, offset : offset + 2].view("<f2").astype(np.float32)


def _fields(octets: Array, bits: int, run: int) -> Array:
    """Each `run` bytes hold that many values in their lowest bits, the next as many in the bits above, and so on."""
    as_one = f"V{run}"
    side_by_side = octets.view(as_one).copy().view(np.uint8)
    fields = np.empty((len(octets), octets.shape[1] // run, 8 // bits), as_one)
    for place in range(8 // bits):
        # Eight bytes are shifted at a time, and the mask drops what came over from a neighbour.
        shifted = (side_by_side.view("<u8") >> place * bits).astype("<u8", copy=False).view(np.uint8)
        shifted &= (1 << bits) - 1
        fields[:, :, place] = shifted.view(as_one)
    return fields.view(np.uint8).reshape(len(octets), -1)


def _with_high_bits(low: Array, high: Array) -> Array:
    high *= 16
    low |= high
    return low


def _centred(levels: Array, middle: int) -> Array:
    levels -= middle
    return levels.view(np.int8)


def _real(levels: Array, scales: Array, shifts: Array | None = None) -> Array:
    """Each scale and shift serves as many levels as the others."""
    real = levels.astype(np.float32).reshape(scales.size, -1)
    real *= scales.reshape(-1, 1)
    if shifts is not None:
        real += shifts.reshape(-1, 1)
    return real


def _five_bits(octets: Array) -> Array:
    """Four bytes of fifth bits, and sixteen of the rest."""
    fifth_bits = np.unpackbits(octets[:, :4].view("V4").copy().view(np.uint8), bitorder="little")
    return _with_high_bits(_fields(octets[:, 4:], 4, 16), fifth_bits.reshape(-1, 32))


def _scales_and_shifts(blocks: Array) -> tuple[Array, Array]:
    """Of Q4_K and Q5_K: eight of each, of six bits. The last four keep their top two bits in the first four's bytes."""
    scales, minima, low_bits = blocks[:, 4:16].view("<u4").T
    words = np.empty((2, len(blocks), 2), "<u4")
    for own, first_four, low in zip(words, (scales, minima), (low_bits, low_bits >> 4), strict=True):
        own[:, 0] = first_four & 0x3F3F3F3F
        own[:, 1] = low & 0x0F0F0F0F | first_four >> 2 & 0x30303030
    steps = words.view(np.uint8)
    return float16_at(blocks, 0) * steps[0], -float16_at(blocks, 2) * steps[1]


def _q4_0(blocks: Array) -> Array:
    return _real(_centred(_fields(blocks[:, 2:], 4, 16), 8), float16_at(blocks, 0))


def _q4_1(blocks: Array) -> Array:
    return _real(_fields(blocks[:, 4:], 4, 16), float16_at(blocks, 0), float16_at(blocks, 2))


def _q5_0(blocks: Array) -> Array:
    return _real(_centred(_five_bits(blocks[:, 2:]), 16), float16_at(blocks, 0))


def _q5_1(blocks: Array) -> Array:
    return _real(_five_bits(blocks[:, 4:]), float16_at(blocks, 0), float16_at(blocks, 2))


def _q8_0(blocks: Array) -> Array:
    return _real(blocks[:, 2:].view("V32").copy().view(np.int8), float16_at(blocks, 0))


def _q4_k(blocks: Array) -> Array:
    return _real(_fields(blocks[:, 16:], 4, 32), *_scales_and_shifts(blocks))


def _q5_k(blocks: Array) -> Array:
    levels = _with_high_bits(_fields(blocks[:, 48:], 4, 32), _fields(blocks[:, 16:48], 1, 32))
    return _real(levels, *_scales_and_shifts(blocks))


def _q6_k(blocks: Array) -> Array:
    levels = _with_high_bits(_fields(blocks[:, :128], 4, 64), _fields(blocks[:, 128:192], 2, 32))
    return _real(_centred(levels, 32), float16_at(blocks, 208) * blocks[:, 192:208].view(np.int8))


DEQUANTIZERS: dict[str, Callable[[Array], Array]] = {
    "Q4_0": _q4_0,
    "Q4_1": _q4_1,
    "Q5_0": _q5_0,
    "Q5_1": _q5_1,
    "Q8_0": _q8_0,
    "Q4_K": _q4_k,
    "Q5_K": _q5_k,
    "Q6_K": _q6_k,
}
