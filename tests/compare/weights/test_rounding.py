"""A weight's error is within what its storage explains, or beyond it. The casts and quantizers are their makers'."""

import gguf
import ml_dtypes
import numpy as np
import pytest
from onnxruntime.quantization.quant_utils import quantize_data

import protodump
from tests.support import weight_files as writing
from tests.support.building import model, node, noise, value
from tests.support.running import cli
from tests.support.schemas import SCHEMAS

W = 0.02 * noise(64, 256)
# Some values are too small for float16 to hold whole.
W[0] *= 1e-3
MOVED = W + 0.005 * W.std() * noise(64, 256, seed=1)


def is_rounding(old, new):
    (change,) = (change for change in protodump.diff(old, new).changes if change.category == "weights" and change.delta)
    passes = protodump.diff(old, new, max_error="rounding", fail_on="none").exit_code == 0
    assert passes == change.delta["rounding"]
    return passes


def checkpoint(values):
    return writing.safetensors({"w": values})


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_a_cast_explains_half_a_unit_in_the_last_place(dtype):
    cast = W.astype(dtype)
    assert is_rounding(checkpoint(W), checkpoint(cast)) and is_rounding(checkpoint(cast), checkpoint(W))
    # The neighbour on the other side of the true value is the least wrong that a cast can be.
    at = np.unravel_index(np.argmax(np.abs(cast.astype(np.float32)) - np.abs(W)), W.shape)
    cast.view(np.uint16)[at] += 1
    assert not is_rounding(checkpoint(W), checkpoint(cast))


def test_one_dtype_explains_nothing():
    assert not is_rounding(checkpoint(W), checkpoint(np.nextafter(W, 1)))


def in_gguf(values, kind, path):
    writer = gguf.GGUFWriter(path, "test")
    quantized = gguf.quantize(values, kind)
    writer.add_tensor("w", quantized, raw_dtype=kind)
    writer.write_header_to_file(), writer.write_kv_data_to_file(), writer.write_tensors_to_file(), writer.close()
    return path


@pytest.mark.parametrize(
    ("name", "wrong"),
    [
        ("Q8_0", MOVED),
        ("Q8_0", 1.005 * W),
        *((name, 1.1 * W) for name in ("Q5_0", "Q5_1", "Q4_0", "Q4_1")),
        ("MXFP4", 1.2 * W),
    ],
)
def test_gguf_blocks(name, wrong):
    kind, source = gguf.GGMLQuantizationType[name], in_gguf(W, gguf.GGMLQuantizationType.F32, "source.gguf")
    assert is_rounding(source, in_gguf(W, kind, "right.gguf")) and is_rounding("right.gguf", source)
    assert is_rounding(source, in_gguf(W.astype(ml_dtypes.bfloat16).astype(np.float32), kind, "staged.gguf"))
    assert not is_rounding(source, in_gguf(wrong, kind, "wrong.gguf"))
    assert not is_rounding("right.gguf", "wrong.gguf")


def test_a_quantized_export():
    def exported(values):
        zero, scale, codes = quantize_data(values.T.copy(), 3, symmetric=True)
        nodes = [node("DequantizeLinear", "q scale zero", "real"), node("MatMul", "x real", "y")]
        return model(nodes, [value("x", None)], [value("y", None)], q=codes, scale=scale, zero=zero)

    assert is_rounding(checkpoint(W), exported(W))
    assert not is_rounding(checkpoint(W), exported(MOVED))


def test_a_pass_prints_its_worst_and_overall_error():
    old = {"a": W, "b": noise(32, 32)}
    new = {name: values.astype(ml_dtypes.bfloat16) for name, values in old.items()}
    gaps = {name: np.linalg.norm(new[name].astype(np.float32) - old[name]) for name in old}
    sizes = {name: np.linalg.norm(values) for name, values in old.items()}
    worst = max(old, key=lambda name: gaps[name] / sizes[name])
    result = protodump.diff(writing.safetensors(old), writing.safetensors(new), max_error="rounding")
    SCHEMAS["report"].validate(result.to_dict())
    assert result.to_dict()["within_bounds"] == {
        "overall": pytest.approx(np.hypot(*gaps.values()) / np.hypot(*sizes.values()), rel=1e-4),
        "worst": pytest.approx(gaps[worst] / sizes[worst], rel=1e-4),
        "worst_name": worst,
    }
    assert "2 tensors moved within rounding: by " in str(result) and f"%, in {worst}." in str(result)


def test_a_right_cast_reads_as_one(tmp_path):
    old = {f"layers.{at}.weight": noise(8, 8, seed=at) for at in range(6)}
    (tmp_path / "old.safetensors").write_bytes(writing.safetensors(old))
    halves = {name: values.astype(np.float16) for name, values in old.items()}
    nodes = [node("Gemm", f"x{at} {name}", f"x{at + 1}", transB=1) for at, name in enumerate(old)]
    (tmp_path / "new.onnx").write_bytes(model(nodes, ["x0"], ["x6"], **halves).SerializeToString())
    shown = cli("diff", "old.safetensors", "new.onnx").out
    assert "cast float32 → float16, within rounding" in shown and "█" not in shown
    assert cli("diff", "old.safetensors", "new.onnx", "--max-error", "Rounding").returncode == 0
