"""The map, the table and the settings of a conversion's page, against its JSON report."""

import numpy as np
import pytest

import protodump
from tests.support import conversions
from tests.support.building import noise, weighted
from tests.support.page_laws import data_of
from tests.support.repositories import commit, put
from tests.support.running import AFTER, BEFORE, cli, rows
from tests.support.tables import blocks
from tests.support.weight_files import gguf, safetensors


def drawn(old, new, **options):
    return data_of(protodump.diff(old, new, **options).report("html"))


@pytest.mark.parametrize("row", rows("answers.tsv", lambda row: row["new"], lambda row: row["topic"] == "conversion"))
def test_the_page_of_a_conversion_says_what_the_report_does(shared, row):
    result = protodump.diff(shared / row["old"], shared / row["new"], max_error="rounding")
    page, report = data_of(result.report("html")), result.to_dict()
    weights, grids = page["weights"], page["map"]["grids"]
    in_grids = [at for grid in grids for kind in grid["kinds"] for cell in kind["cells"] for at in cell]
    assert sorted(in_grids + page["map"]["others"]) == list(range(len(weights)))
    assert sum(weight["outcome"] == "within rounding" for weight in weights) == report["tolerated"]
    assert sum("breaks" in weight for weight in weights) == len(result.findings)
    if "across" in report:
        equal = [weight for weight in weights if weight["outcome"].startswith("equal")]
        assert len(equal) == sum(report["across"]["agreeing"].values())
    beside_weights = [change for change in report["changes"] if change["category"] in ("other", "tokenizer")]
    assert sum(table["changed"] for table in page["sideBySide"]) == len(beside_weights)


def test_without_a_recipe_no_weight_is_said_to_be_unchanged(tmp_path):
    made = conversions.decoder("unheard-of", "llama")
    assert {weight["outcome"] for weight in drawn(*made.save(tmp_path))["weights"]} == {"not compared"}


def test_a_tokenizer_in_a_files_keys_is_not_among_its_settings():
    keys = {"general.architecture": "llama", "llama.block_count": 1, "tokenizer.ggml.tokens": ["a", "b"]}
    old, new = (gguf({"w": noise(4, 8)}, keys | {"tokenizer.chat_template": text}) for text in ("one", "another"))
    settings, tokenizer = drawn(old, new)["sideBySide"]
    assert [line["label"] for line in settings["lines"]] == ["general.architecture", "llama.block_count"]
    assert [line["label"] for line in tokenizer["lines"] if line.get("isChange")] == ["chat template"]


def test_a_count_of_batches_does_not_set_the_scale():
    old, new = (blocks() | {"norm.num_batches_tracked": np.array(count, np.int64)} for count in (10, 900))
    (counter,) = [weight for weight in drawn(safetensors(old), safetensors(new))["weights"] if "mark" in weight]
    assert "heat" not in counter


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int64])
def test_a_histogram_counts_every_value_up_to_the_largest_there_is(dtype):
    largest = np.iinfo(dtype).max if dtype is np.int64 else np.finfo(dtype).max
    old = (noise(40, 40) * 100).astype(dtype)
    new = old.copy()
    new[0, :2] = largest, -largest
    histograms = drawn(weighted(old), weighted(new))["weights"][0]["histograms"]
    assert (sum(histograms["old"]), sum(histograms["new"]), histograms["outliers"]["counts"]) == (1600, 1598, [0, 2])


@pytest.mark.external
def test_a_list_of_revisions_names_them(repo):
    for name in ("a.onnx", "b.onnx"):
        put(BEFORE, name)
    commit()
    for name in ("a.onnx", "b.onnx"):
        put(AFTER, name)
    assert data_of(cli("git", "diff", "HEAD", "--format", "html").out)["names"] == ["HEAD", "the work tree"]
