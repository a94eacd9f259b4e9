"""Each packing gives the real values that its makers' library does."""

import csv
import shutil

import numpy as np
import pytest

import protodump
from protodump.analysis.analysis import Analysis
from protodump.analysis.values.codings import turning
from protodump.analysis.values.views import Stored
from tests.support.packed_files import (
    CASES,
    GPTQ,
    SOURCE,
    case,
    folder_of,
    gptq_parts,
    in_words,
    read_arrays,
    write_arrays,
)

OF_THE_SOURCE = [name for name in CASES if name != "gpt_oss"]
# Nothing in these files says how wide a group or a block is, or which kernel they are for.
NEED_A_CONFIG = ("awq_gemv", "compressed_fp8_block", "gptq_v2_3", "gptq_v2_8")
NORM = {"norm.weight": np.ones(128, np.float32)}


def only_weight(path):
    (weight,) = [weight for weight in Analysis(protodump.load(path)).weights if weight.tensor.parts]
    return weight


def assert_close(found, real):
    # The makers round to 16 bits.
    np.testing.assert_allclose(found[..., ::5, :], real, rtol=2**-7, atol=1e-7)


@pytest.mark.parametrize("name", CASES)
def test_real_values_are_the_makers(tmp_path, name):
    parts, settings, real = case(name)
    weight = only_weight(folder_of(tmp_path / "m", parts, settings))
    values = weight.real_values()
    assert weight.name == ("proj.down_proj" if name == "gpt_oss" else "proj.weight")
    assert_close(values.whole(), real)
    box = [range(1, size - 1) if size < 16 else range(11, size - 5) for size in values.shape]
    box[0] = box[0] or range(1, 2)
    assert np.array_equal(values.read(box), values.whole()[np.ix_(*box)])


@pytest.mark.parametrize("name", [name for name in CASES if name not in NEED_A_CONFIG])
def test_a_file_alone_is_read_by_its_names_and_shapes(tmp_path, name):
    parts, _, real = case(name)
    assert_close(only_weight(write_arrays(tmp_path / "m.safetensors", parts | NORM)).real_values().whole(), real)


@pytest.mark.parametrize("name", NEED_A_CONFIG)
def test_a_folders_own_file_is_read_by_its_config(tmp_path, name):
    parts, settings, real = case(name)
    assert_close(
        only_weight(folder_of(tmp_path / "m", parts, settings) / "model.safetensors").real_values().whole(), real
    )


@pytest.mark.parametrize("name", OF_THE_SOURCE)
def test_rounding_explains_a_packing_and_not_twice_its_source(tmp_path, name):
    parts, settings, _ = case(name)
    packed = folder_of(tmp_path / "packed", parts, settings, dtype="float16")
    right = folder_of(tmp_path / "right", {"proj.weight": SOURCE}, dtype="bfloat16")
    half = folder_of(tmp_path / "half", {"proj.weight": SOURCE.astype(np.float32) / 2}, dtype="bfloat16")
    assert protodump.diff(right, packed, max_error="rounding").verdict == "allowed"
    assert protodump.diff(packed, right, max_error="rounding").verdict == "allowed"
    assert [finding.name for finding in protodump.diff(half, packed, max_error="rounding").findings] == ["proj.weight"]


def test_block_fp8_with_short_last_blocks(tmp_path):
    parts, _, real = case("compressed_fp8_block")
    parts["proj.weight_scale_inv"] = parts.pop("proj.weight_scale")
    folder = folder_of(tmp_path / "m", parts, {"quant_method": "fp8", "weight_block_size": [24, 48]})
    assert_close(only_weight(folder).real_values().whole(), real)


def test_fused_experts_in_fp8(tmp_path):
    parts, _, real = case("compressed_fp8_block")
    stored, scales = parts["proj.weight"], parts["proj.weight_scale"]
    experts = {"mlp.up": np.stack([stored, stored]), "mlp.up_scale_inv": np.stack([scales, 2 * scales])}
    weight = only_weight(folder_of(tmp_path / "m", experts, {"quant_method": "fp8", "weight_block_size": [24, 48]}))
    assert weight.name == "mlp.up"
    assert_close(weight.real_values().whole(), np.stack([real, 2 * real]))


def test_gptq_with_inputs_out_of_order_and_zeros_that_wrap(tmp_path):
    weight = SOURCE.astype(np.float32)
    weight[3] = np.abs(weight[3])
    parts, real = gptq_parts("proj", weight, np.random.default_rng(0).permutation(128))
    np.testing.assert_allclose(only_weight(folder_of(tmp_path / "m", parts, GPTQ)).real_values().whole(), real, 1e-3)


def test_gptqmodel_subtracts_from_whole_words(tmp_path):
    weight = SOURCE.astype(np.float32)
    weight[3] = np.abs(weight[3])
    parts, real = gptq_parts("proj", weight)
    stored = parts["proj.qzeros"][..., None] >> np.arange(0, 32, 4) & 15
    parts["proj.qzeros"] = in_words((stored.reshape(4, -1) + 1) % 16) - np.int32(0x11111111)
    settings = GPTQ | {"sym": False, "meta": {"quantizer": ["gptqmodel:4.0.0"]}}
    np.testing.assert_allclose(
        only_weight(folder_of(tmp_path / "m", parts, settings)).real_values().whole(), real, 1e-3
    )


def test_compressed_tensors_with_inputs_out_of_order(tmp_path):
    parts, settings, real = case("compressed_int8")
    order = np.random.default_rng(0).permutation(128)
    parts["proj.weight_packed"] = parts["proj.weight_packed"].view(np.uint8)[:, order].copy().view(np.int32)
    parts["proj.weight_g_idx"] = (order // 32).astype(np.int32)
    assert_close(only_weight(folder_of(tmp_path / "m", parts, settings)).real_values().whole(), real[:, order])


def test_mlx_widths_by_layer(tmp_path):
    (parts, settings, _), (wide, _, _) = case("mlx_3", "a"), case("mlx_6", "b")
    folder = folder_of(tmp_path / "m", parts | wide, settings | {"b": {"bits": 6, "group_size": 64}})
    types = {name: str(tensor.type) for name, tensor in protodump.load(folder).tensors()}
    assert types == {"a.weight": "mlx_int3[32,128]", "b.weight": "mlx_int6[32,128]"}


@pytest.mark.parametrize(("packing", "name"), [("auto_round", "gptq_v2_8"), ("auto_round:auto_awq", "awq_gemm")])
def test_auto_round_writes_the_layouts_of_others(tmp_path, packing, name):
    parts, _, real = case(name)
    folder = folder_of(tmp_path / "m", parts, {"quant_method": "auto-round", "packing_format": packing})
    assert_close(only_weight(folder).real_values().whole(), real)


def test_gpt_2_has_its_inputs_first(tmp_path):
    parts, settings, real = case("bnb_nf4", "h.0.mlp.c_fc")
    assert_close(
        only_weight(folder_of(tmp_path / "m", parts, settings, model_type="gpt2")).real_values().whole().T, real
    )


def test_awq_divides_after_an_activation_function(tmp_path):
    parts, settings, real = case("awq_gemm", "mlp.dense_4h_to_h")
    divisors = np.linspace(0.5, 2, 128, dtype=np.float32)
    folder = folder_of(tmp_path / "m", parts | {"mlp.act.scales": divisors}, settings)
    assert_close(only_weight(folder).real_values().whole(), real / divisors)
    assert [name for name, _ in protodump.load(folder).tensors()] == ["mlp.dense_4h_to_h.weight"]


FOLDERS = ["awq", "bnb_int8", "bnb_nf4", "compressed_mxfp4", "compressed_w4", "fp8_block", "gptq", "mlx_4bit"]


@pytest.mark.parametrize("file", ["", "model.safetensors"])
@pytest.mark.parametrize("name", FOLDERS)
def test_the_errors_of_the_corpus(shared, tmp_path, name, file):
    with (shared / "packed/errors.tsv").open() as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if row["folder"] == name]
    new = shared / "packed" / name
    new = shutil.copy(new / file, tmp_path) if file else new
    report = protodump.diff(shared / "packed/source" / file, new).to_dict()
    errors = {change["old"]["name"]: change["delta"]["relative_l2"] for change in report["changes"] if change["fails"]}
    assert errors == pytest.approx({row["tensor"]: float(row["relative_l2"]) for row in rows}, rel=0.01)
    assert report["totals"]["old"]["parameters"] == report["totals"]["new"]["parameters"]


@pytest.mark.parametrize("name", FOLDERS)
def test_doubled_scales_in_the_corpus_break_a_bound(shared, tmp_path, name):
    source, right = shared / "packed/source", shared / "packed" / name
    doubled, layer = shutil.copytree(right, tmp_path / name), "model.layers.1.mlp.up_proj"
    arrays, _ = read_arrays(right / "model.safetensors")
    names = ["scales", "weight_scale", "weight_scale_inv", "SCB", "weight.nested_absmax"]
    scales = arrays[next(f"{layer}.{own}" for own in names if f"{layer}.{own}" in arrays)]
    scales += 1 if scales.dtype == np.uint8 else scales
    (doubled / "model.safetensors").unlink()
    write_arrays(doubled / "model.safetensors", arrays)
    assert protodump.diff(source, right, max_error="rounding").verdict == "allowed"
    for bound in ("rounding", "13%"):
        assert [finding.name for finding in protodump.diff(source, doubled, max_error=bound).findings] == [
            f"{layer}.weight"
        ]


def test_a_transposed_weight_is_read_in_bands_and_not_by_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(turning, "_BAND_BYTES", 20_000)
    parts, real = gptq_parts("proj", np.random.default_rng(0).normal(0, 1, (256, 512)))
    values, reads = only_weight(folder_of(tmp_path / "m", parts, GPTQ)).real_values(), []
    read = Stored.read
    monkeypatch.setattr(Stored, "read", lambda self, box: reads.append(self.shape) or read(self, box))
    rows = [values.read([range(start, start + 4), range(512)]) for start in range(0, 256, 4)]
    np.testing.assert_allclose(np.concatenate(rows), real, 1e-3)
    assert reads.count(parts["proj.qweight"].shape) == 4
