"""Decoding, against onnx's own helpers and NumPy."""

import io

import numpy as np
import onnx
import pytest
import xxhash
from onnx import TensorProto, helper, numpy_helper

import protodump
from tests.support.building import model, node, noise, only, verdict, weighted
from tests.support.running import BEFORE, cli, refusal

NUMERIC = [name for name, number in TensorProto.DataType.items() if name not in ("UNDEFINED", "STRING")]


def sample(type_name, count):
    dtype = helper.tensor_dtype_to_np_dtype(TensorProto.DataType.Value(type_name))
    values = np.random.default_rng(0).integers(-2 if type_name.startswith(("INT", "FLOAT", "B")) else 0, 2, count)
    if type_name == "FLOAT8E8M0":
        return (2.0**values).astype(dtype)
    return (values * (1 + 2j if "COMPLEX" in type_name else 1)).astype(dtype)


def decoded(message):
    from protodump.printers.tensor import npy_pieces

    return np.load(io.BytesIO(b"".join(npy_pieces(protodump.load(message).variables[0]))))


def assert_equal_values(got, wanted):
    assert got.shape == wanted.shape
    np.testing.assert_array_equal(got, wanted.astype(got.dtype))


# The odd size leaves spare bits in packed types; the large one is read from the file in chunks.
@pytest.mark.parametrize("count", [7, 300_001])
@pytest.mark.parametrize("type_name", NUMERIC)
def test_every_dtype_raw_and_typed(type_name, count):
    values = sample(type_name, count)
    raw = numpy_helper.from_array(values, "t")
    typed = helper.make_tensor("t", TensorProto.DataType.Value(type_name), [count], values)
    assert raw.raw_data and not typed.raw_data
    for message in (raw, typed):
        assert_equal_values(decoded(message), numpy_helper.to_array(message))
    assert verdict(raw, typed) == "same"


def test_corpus_tensors(shared):
    paths = sorted(shared.glob("corpus/onnx-tensor/tensor_*"))
    for path in paths:
        wanted = numpy_helper.to_array(onnx.load_tensor(path))
        if wanted.dtype == object:
            assert [each.decode() for each in protodump.load(path).variables[0].values()] == list(wanted.flat)
        else:
            assert_equal_values(decoded(path), wanted)
    assert paths


def test_a_digest_is_xxh3_of_the_values():
    values = noise(50, 50)
    assert xxhash.xxh3_128_hexdigest(values.tobytes()) in protodump.dump(weighted(values), "listing")


def sparse_model(indices, values=(5, 7)):
    message = model([node("Add", "x s", "y")])
    parts = (numpy_helper.from_array(np.array(values, np.float32), "s"), numpy_helper.from_array(np.array(indices)))
    message.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 4]))
    return message


def test_sparse_indices_in_either_form():
    assert verdict(sparse_model([1, 6]), sparse_model([[0, 1], [1, 2]])) == "same"
    assert only(sparse_model([1, 6]), sparse_model([1, 6], (5, 9)))["delta"]["max_at"] == [1, 2]
    assert verdict(sparse_model([1, 99]), sparse_model([1, 98])) == "different"


def test_nans_in_a_typed_field_keep_their_bits():
    def typed(bits):
        return TensorProto(dims=[1], data_type=1).SerializeToString() + b"\x22\x04" + bits.to_bytes(4, "little")

    assert verdict(typed(0x7F800001), typed(0x7FC00001)) == "different"


def test_an_attribute_without_its_type():
    old, new = (model([node("LeakyRelu", "x", "y", alpha=0.5)]) for _ in range(2))
    new.graph.node[0].attribute[0].ClearField("type")
    assert verdict(old, new) == "same"


def test_sequences_are_compared_by_position():
    first, second = noise(3), noise(3, seed=1)
    old, new = (numpy_helper.from_list(each, "s") for each in ([first, second], [second, first]))
    assert protodump.dump(old) == "TensorProto shape: [3]\n" * 2
    assert verdict(old.SerializeToString(), new.SerializeToString()) == "different"


def test_a_lone_graph():
    message = onnx.load(BEFORE)
    assert protodump.load(message.graph.SerializeToString()).format == "onnx-graph"
    whole = [line[4:] for line in protodump.dump(message).splitlines(keepends=True) if line.startswith("    ")]
    assert protodump.dump(message.graph.SerializeToString()) == "".join(whole)


def test_the_tensor_command():
    values = numpy_helper.to_array(onnx.load(BEFORE).graph.initializer[2]).astype(float)
    assert "head.weight" in cli("tensor", BEFORE).out
    shown = cli("tensor", BEFORE, "head.weight").out
    assert f"min {values.min():.6g}, max {values.max():.6g}, mean {values.mean():.6g}, std {values.std():.6g}" in shown
    heights = [int(line.split()[3]) for line in shown.partition("Histogram\n")[2].splitlines()]
    assert heights == list(np.histogram(values, 10)[0])
    assert "did you mean 'head.weight'" in refusal("tensor", BEFORE, "head.wieght")
