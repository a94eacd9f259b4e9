"""What goes with a packed checkpoint: its configuration, its snapshots, unknown methods and parts that do not fit."""

import contextlib
import json

import numpy as np
import pytest

import protodump
from benchmarks.inputs import ROOT
from tests.support.packed_files import CASES, GPTQ, SOURCE, case, folder_of, write_arrays
from tests.support.running import cli, refusal, strict_json


@pytest.fixture
def source(tmp_path):
    return folder_of(tmp_path / "source", {"proj.weight": SOURCE}, dtype="bfloat16", hidden_size=128)


def packed(path, name="gptq_4", parts=None, settings=None, **config):
    own_parts, own_settings, _ = case(name)
    arrays = {key: part for key, part in (own_parts | (parts or {})).items() if part is not None}
    return folder_of(path, arrays, own_settings | (settings or {}), **{"hidden_size": 128} | config)


def failing(diff):
    return [(change.category, change.name or change.field) for change in diff.changes if change.fails]


def test_every_command_sees_real_values(tmp_path, source):
    folder, real = packed(tmp_path / "m"), case("gptq_4")[2]
    info = strict_json(cli("info", folder, "--json").out)
    assert (info["parameters"], list(info["dtypes"])) == (32 * 128, ["gptq_int4"])
    cli("tensor", folder, "proj.weight", "--real", "-o", tmp_path / "real.npy")
    np.testing.assert_allclose(np.load(tmp_path / "real.npy")[::5], real, 1e-3)
    assert "bfloat16 → gptq_int4, compared as real values" in cli("diff", source, folder).out


def test_a_part_is_still_saved_as_it_is_stored(tmp_path):
    cli("tensor", packed(tmp_path / "m", "bnb_nf4"), "proj.weight", "-o", tmp_path / "stored.npy")
    assert np.array_equal(np.load(tmp_path / "stored.npy"), case("bnb_nf4")[0]["proj.weight"])


def test_check_finds_a_scale_that_is_no_number(tmp_path):
    scales = case("gptq_4")[0]["proj.scales"]
    scales[1, 2] = np.nan
    done = cli("check", packed(tmp_path / "m", parts={"proj.scales": scales}))
    assert done.returncode == 1 and "proj.weight" in done.out and "32 NaNs" in done.out


def test_two_packings_compare(tmp_path):
    diff = protodump.diff(packed(tmp_path / "a", "mlx_8"), packed(tmp_path / "b", "bnb_nf4"))
    old, new = case("mlx_8")[2], case("bnb_nf4")[2]
    (change,) = [change for change in diff.changes if change.fails]
    assert change.delta["relative_l2"] == pytest.approx(np.linalg.norm(new - old) / np.linalg.norm(old), rel=0.1)


def test_what_only_describes_the_packing_fails_nothing(tmp_path, source):
    extras = {"proj.input_scale": np.ones(1, np.float32), "proj.bias": np.zeros(32, np.float16)}
    folder = packed(tmp_path / "m", parts=extras, torch_dtype="float16")
    (folder / "quantize_config.json").write_text(json.dumps(GPTQ))
    (folder / "recipe.yaml").write_text("stage: {GPTQModifier: {}}\n")
    (folder / "quant_log.csv").write_text("layer,loss\n")
    report = protodump.diff(source, folder, max_error="10%").to_dict()
    assert report["verdict"] == "allowed"
    assert report["totals"]["old"]["parameters"] == report["totals"]["new"]["parameters"]


def test_all_else_in_the_folder_still_counts(tmp_path, source):
    folder = packed(tmp_path / "m", parts={"proj.bias": np.ones(32, np.float16)}, hidden_size=64)
    assert {category for category, _ in failing(protodump.diff(source, folder, max_error="10%"))} == {
        "other",
        "interface",
    }


def test_a_description_counts_where_it_is_lost_or_describes_nothing(tmp_path, source):
    lost = folder_of(tmp_path / "lost", case("gptq_4")[0], hidden_size=128)
    assert failing(protodump.diff(packed(tmp_path / "m"), lost)) == [("other", "config.quantization_config")]
    stale = folder_of(tmp_path / "stale", {"proj.weight": SOURCE}, GPTQ, dtype="bfloat16", hidden_size=128)
    assert failing(protodump.diff(source, stale)) == [("other", "config.quantization_config")]


def test_the_scale_of_an_activation_counts_within_one_packing(tmp_path):
    old, new, lost = (
        packed(tmp_path / name, "compressed_fp8", {"proj.input_scale": scale})
        for name, scale in (("a", np.ones(1, np.float32)), ("b", np.full(1, 2, np.float32)), ("c", None))
    )
    assert protodump.diff(old, new).verdict == protodump.diff(old, lost).verdict == "different"


def test_a_setting_that_changes_the_values_is_a_change_of_weights(tmp_path):
    diff = protodump.diff(packed(tmp_path / "a"), packed(tmp_path / "b", settings={"checkpoint_format": "gptq_v2"}))
    assert failing(diff) == [("weights", "proj.weight")]


def test_snapshots_of_this_release_and_of_the_last(tmp_path):
    folder, earlier = packed(tmp_path / "m"), ROOT / "fixtures/second_release/packed.json"
    (tmp_path / "now.json").write_text(protodump.dump(folder, "json"))
    for old, new in (
        (earlier, folder),
        (folder, earlier),
        (tmp_path / "now.json", folder),
        (earlier, tmp_path / "now.json"),
    ):
        assert protodump.diff(old, new).verdict == "same"
    doubled = packed(tmp_path / "doubled", parts={"proj.scales": 2 * case("gptq_4")[0]["proj.scales"]})
    assert failing(protodump.diff(earlier, doubled)) == [("weights", "proj.scales")]
    assert failing(protodump.diff(tmp_path / "now.json", doubled)) == [("weights", "proj.weight")]


@pytest.mark.parametrize(
    ("name", "settings", "said"),
    [
        ("gptq_4", {"quant_method": "hqq"}, "hqq"),
        ("compressed_fp8", {"quant_method": "quark"}, "quark"),
        ("bnb_nf4", {"quant_method": "quanto"}, "quanto"),
        ("gptq_4", {"checkpoint_format": "marlin"}, "gptq for marlin"),
        ("awq_gemm", {"version": "gemv_fast"}, "awq for gemv_fast"),
        ("compressed_int4", {"format": "marlin-24"}, "compressed-tensors as marlin-24"),
    ],
)
def test_an_unknown_method_is_named_and_never_ranked(tmp_path, source, name, settings, said):
    folder = packed(tmp_path / "m", name, settings=settings)
    for options in ({}, {"max_error": "10%"}):
        diff = protodump.diff(source, folder, **options)
        assert (diff.verdict, failing(diff)) == ("incomplete", [])
        assert [(part.name, said in part.reason) for part in diff.not_compared] == [("proj.weight", True)]
    assert protodump.diff(folder, folder).verdict == "same"
    flipped = {key: part[::-1].copy() for key, part in case(name)[0].items() if part.ndim == 2}
    diff = protodump.diff(folder, packed(tmp_path / "other", name, flipped, settings))
    assert (diff.verdict, failing(diff)) == ("incomplete", [])


def test_unknown_parts_in_a_file_alone_are_never_ranked(tmp_path):
    old, new = (
        write_arrays(tmp_path / f"{fill}.safetensors", {"proj.W_q": np.full((8, 8), fill, np.uint8)}) for fill in (1, 2)
    )
    diff = protodump.diff(old, new)
    assert (diff.verdict, failing(diff)) == ("incomplete", [])


def test_integers_that_no_quantizer_wrote_stay_as_they_are(tmp_path):
    arrays = {
        "a.weight": np.ones((4, 4), np.int8),
        "a.mask": np.ones(4, np.uint8),
        "b.weight": case("compressed_fp8")[0]["proj.weight"],
    }
    model = protodump.load(write_arrays(tmp_path / "m.safetensors", arrays))
    assert [tensor.coding for _, tensor in model.tensors()] == [None] * 3


@pytest.mark.parametrize("name", CASES)
def test_a_part_that_is_cut_or_missing_is_an_error_that_names_the_layer(tmp_path, name):
    parts = case(name)[0]
    del parts[next(key for key in parts if key.endswith((".weight", ".qweight", "_packed", "_blocks")))]
    for key, part in parts.items():
        cut = [part[:-1]] if part.size > 1 else []
        for damaged in (None, *cut):
            with pytest.raises(protodump.ProtodumpError, match="proj is packed by"):
                protodump.load(packed(tmp_path / "m", name, {key: damaged}))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("gptq_4", {"bits": 8}),
        ("gptq_4", {"group_size": 64}),
        ("awq_gemm", {"group_size": 128}),
        ("mlx_4", {"bits": 8}),
    ],
)
def test_parts_that_gainsay_the_config_are_an_error(tmp_path, name, settings):
    assert "proj is packed by" in refusal("info", packed(tmp_path / "m", name, settings=settings))


@pytest.mark.parametrize("name", CASES)
def test_no_setting_and_no_part_of_another_type_is_a_crash(tmp_path, source, name):
    parts, settings, _ = case(name)
    trials = [({}, {key: odd}) for key in settings for odd in (None, -3, [1], {"a": [2]})]
    for key, part in parts.items():
        odd_parts = (part.ravel()[0].reshape(()), part[None], part.ravel()[:0], np.ones(part.shape, np.float32))
        trials += [({key: odd}, {}) for odd in odd_parts]
    for odd_parts, odd_settings in trials:
        with contextlib.suppress(protodump.ProtodumpError):
            assert protodump.diff(source, packed(tmp_path / "m", name, odd_parts, odd_settings)).verdict != "same"


def test_a_group_that_does_not_exist_is_not_compared(tmp_path, source):
    diff = protodump.diff(source, packed(tmp_path / "m", parts={"proj.g_idx": np.arange(128, dtype=np.int32)}))
    assert [(part.name, "g_idx names group" in part.reason) for part in diff.not_compared] == [("proj.weight", True)]


def test_parts_may_lie_in_two_shards(tmp_path, source):
    parts, folder = case("gptq_4")[0], packed(tmp_path / "m")
    (folder / "model.safetensors").unlink()
    places = {name: f"model-0000{1 + ('scales' in name)}-of-00002.safetensors" for name in parts}
    for shard in set(places.values()):
        write_arrays(folder / shard, {name: part for name, part in parts.items() if places[name] == shard})
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": places}))
    assert protodump.diff(source, folder, max_error="10%").verdict == "allowed"
    (folder / "model-00002-of-00002.safetensors").unlink()
    assert protodump.diff(source, folder, max_error="10%").verdict == "incomplete"
