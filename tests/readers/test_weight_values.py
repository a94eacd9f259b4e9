"""The values in weight files, against those that the formats' makers write and read."""

import argparse
import warnings

import numpy as np
import pytest

import protodump
from protodump.analysis.values.arrays import read_range
from tests.support import weight_files as writing
from tests.support.building import noise, only, verdict
from tests.support.running import missing, rows

pytestmark = [pytest.mark.external, pytest.mark.filterwarnings("ignore")]


@pytest.fixture(scope="module")
def gguf():
    try:
        import gguf
    except ImportError:
        missing("gguf is not installed")
    return gguf


def values_in(path):
    tensors = {name: each.real if each.coding else each for name, each in protodump.load(path).tensors()}
    return {name: read_range(each, 0, each.count).reshape(each.shape) for name, each in tensors.items()}


def widened(torch, tensor):
    tensor = tensor.dequantize() if tensor.is_quantized else tensor.detach().to_dense().resolve_conj().resolve_neg()
    return (tensor.double() if tensor.is_floating_point() else tensor).numpy()


def assert_read(torch, path, tensors):
    found = values_in(path)
    assert found.keys() == tensors.keys()
    for name, each in tensors.items():
        np.testing.assert_array_equal(found[name], widened(torch, each), name)
        assert found[name].shape == each.shape


def of_every_dtype(torch):
    names = "bool uint8 int8 int16 uint16 int32 uint32 int64 uint64 float16 bfloat16 float32 float64 complex64"
    names += " float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu"
    plain = torch.from_numpy(9 * abs(noise(3, 5)))
    return {name: plain.to(getattr(torch, name)) for name in names.split()} | {"one": plain[0, 0].clone()}


def test_safetensors(torch):
    from safetensors.torch import save_file

    save_file(tensors := of_every_dtype(torch) | {"none": torch.zeros(0, 3)}, "a.safetensors")
    assert_read(torch, "a.safetensors", tensors)


@pytest.mark.parametrize("protocol", [2, 4])
def test_pytorch(torch, protocol):
    stored, pairs = torch.from_numpy(noise(6, 8)), torch.view_as_complex(torch.from_numpy(noise(3, 2))).clone()
    sparse = stored * (stored > 1)
    tensors = of_every_dtype(torch) | {
        "turned": stored.T,
        "stepped": stored[1::2, 2::3],
        "expanded": stored[0].expand(4, 8),
        "channels last": stored.reshape(2, 3, 2, 4).contiguous(memory_format=torch.channels_last),
        "conjugated": pairs.conj(),
        "negated": pairs.clone().conj().imag,
        "parameter": torch.nn.Parameter(stored),
        "coordinates": sparse.to_sparse(),
        "by rows": sparse.to_sparse_csr(),
        "by columns": sparse.to_sparse_csc(),
        "quantized": torch.quantize_per_tensor(stored, 0.125, 3, torch.qint8),
        "by channel": torch.quantize_per_channel(stored, 2.0 ** -torch.arange(8), torch.arange(8), 1, torch.quint8),
    }
    torch.save(tensors, "a.pt", pickle_protocol=protocol)
    assert_read(torch, "a.pt", tensors)


def test_every_way_to_save_a_module(torch):
    network = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4)).eval()
    state = network.state_dict()
    torch.save(state, "legacy.pth", _use_new_zipfile_serialization=False)
    torch.jit.script(network).save("script.pt")
    torch.save(network, "module.pt")
    for path in ("legacy.pth", "module.pt", "script.pt"):
        assert_read(torch, path, state)
    network[0].stride = (2, 1)
    torch.save(network, "stride.pt")
    assert (only("module.pt", "stride.pt")["field"], only("module.pt", "stride.pt")["after"]) == ("0.stride[0]", 2)


def test_a_training_checkpoint(torch):
    for seed in (0, 1):
        torch.save({"args": argparse.Namespace(seed=seed), "best": np.float32(0.5), "w": torch.ones(2)}, f"{seed}.pt")
    assert only("0.pt", "1.pt")["field"] == "args.seed"


def test_every_gguf_quantization(gguf):
    undone = []
    for kind, (count, size) in gguf.GGML_QUANT_SIZES.items():
        blocks = np.random.default_rng(kind).integers(0, 256, (3, 2 * size), np.uint8)
        try:
            with warnings.catch_warnings(action="ignore"):
                expected = gguf.dequantize(blocks, kind)
        except NotImplementedError:
            continue
        found = values_in(writing.gguf({"w": (kind, (3, 2 * count), blocks.tobytes())}))["w"]
        np.testing.assert_array_equal(found, expected, kind.name)
        undone.append(kind.name)
    assert {"Q4_0", "Q8_0", "Q4_K", "IQ2_XXS", "BF16"} <= set(undone)


def test_both_byte_orders(gguf):
    for order in gguf.GGUFEndian:
        writer = gguf.GGUFWriter(f"{order.name}.gguf", "llama", endianess=order)
        writer.add_token_scores([0.5, -1.0])
        for dtype in ("float32", "float16", "int32"):
            writer.add_tensor(dtype, (9 * noise(2, 3)).astype(dtype))
        writer.write_header_to_file(), writer.write_kv_data_to_file(), writer.write_tensors_to_file(), writer.close()
    assert verdict("LITTLE.gguf", "BIG.gguf") == "same"
    np.testing.assert_array_equal(values_in("BIG.gguf")["float32"], 9 * noise(2, 3))


def is_whole_gguf(row):
    return row["format"] == "gguf" and "bigendian" not in row["file"]


@pytest.mark.parametrize("row", rows("formats/counts.tsv", lambda row: row["file"], is_whole_gguf))
def test_the_gguf_samples(shared, gguf, row):
    found = values_in(path := shared / "formats" / row["file"])
    for each in gguf.GGUFReader(path).tensors:
        np.testing.assert_array_equal(found[each.name], gguf.dequantize(each.data, each.tensor_type))
