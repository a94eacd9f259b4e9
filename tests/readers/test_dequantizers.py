"""Our quick conversions give what their makers' libraries give, bit for bit."""

import ml_dtypes
import numpy as np
import pytest

from protodump.model.blob import MemoryBlob
from protodump.model.packed_bits import Unpacked
from protodump.model.widening import widen, without_float16
from protodump.readers.gguf.blocks import tensor_of
from protodump.readers.gguf.dequantizers import DEQUANTIZERS

EVERY_PATTERN = np.arange(1 << 16, dtype="<u2")


def bits(values):
    return np.where(np.isnan(values), np.float32("nan"), values).view(np.uint32)


@pytest.mark.parametrize("name", [*DEQUANTIZERS, "Q3_K", "IQ4_XS"])
def test_any_box_of_random_blocks_is_what_the_gguf_package_makes_of_them(name):
    gguf = pytest.importorskip("gguf")
    kind = gguf.GGMLQuantizationType[name]
    length, size = gguf.GGML_QUANT_SIZES[kind]
    stored = np.random.default_rng(0).integers(0, 256, (2, 150, 3 * size), np.uint8)
    stored[0, 0] = 0
    with np.errstate(all="ignore"):
        expected = gguf.dequantize(stored, kind)
    tensor = tensor_of("w", expected.shape, int(kind), MemoryBlob(stored.tobytes()), False, False)
    values = tensor.coding.decode()
    assert np.array_equal(bits(values.whole()), bits(expected))
    assert np.array_equal(bits(np.frombuffer(tensor.real.data.whole(), "<f4")), bits(expected).ravel())
    for start, stop in ((0, 1), (5, length + 3), (length, 2 * length), (3 * length - 1, 3 * length), (7, 7)):
        found = values.read([range(1, 2), range(4, 9), range(start, stop)])
        assert np.array_equal(bits(found), bits(expected[1:2, 4:9, start:stop]))


@pytest.mark.parametrize("only_finite", [True, False])
def test_every_float16_widens_as_in_numpy(only_finite):
    halves = EVERY_PATTERN.view("<f2")
    if only_finite:
        halves = halves[np.isfinite(halves)]
    for laid_out in (halves, halves.reshape(-1, 64).T, halves[::3]):
        assert without_float16(laid_out).tobytes() == laid_out.astype(np.float32).tobytes()


def test_float16_keeps_its_smallest_numbers_where_the_processor_drops_those_of_float32():
    torch = pytest.importorskip("torch")
    halves = EVERY_PATTERN[: 1 << 13].view("<f2")
    expected = halves.astype(np.float32).tobytes()
    torch.set_flush_denormal(True)
    try:
        assert without_float16(halves).tobytes() == expected
    finally:
        torch.set_flush_denormal(False)


def test_every_bfloat16_widens_as_in_ml_dtypes():
    expected = EVERY_PATTERN.view(ml_dtypes.bfloat16).astype(np.float32)
    assert np.array_equal(bits(widen(EVERY_PATTERN.tobytes(), "bfloat16")), bits(expected))


@pytest.mark.parametrize("high_bits_first", [True, False])
def test_every_byte_unpacks_into_its_two_halves(high_bits_first):
    halves = [divmod(byte, 16) if high_bits_first else divmod(byte, 16)[::-1] for byte in range(256)]
    unpacked = Unpacked(MemoryBlob(bytes(range(256))), 4, 512, high_bits_first)
    assert list(unpacked.whole()) == [half for pair in halves for half in pair]
