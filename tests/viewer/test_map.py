"""The map on which a checkpoint or a conversion opens, and the settings and tokenizers below it, in a browser."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support import conversions
from tests.support.browser import both_browsers_and_a_notebook, rectangles, show
from tests.support.building import noise
from tests.support.folder_files import FILES, write_folder
from tests.support.layered import times
from tests.support.tables import blocks, cell, listed
from tests.support.weight_files import safetensors

pytestmark = [pytest.mark.external, both_browsers_and_a_notebook]


def colour(locator):
    return locator.evaluate("cell => getComputedStyle(cell).backgroundColor")


def line(tab, table, label):
    return tab.locator(f"[aria-label={table}] tr").filter(has=tab.get_by_text(label, exact=True))


def test_a_checkpoint_opens_on_its_layers_by_kind(tab):
    new = blocks(layers_1_up_weight=times(1.01), layers_2_down_weight=times(1.5))
    del new["layers.3.up.weight"]
    show(tab, safetensors(blocks()), safetensors(new))
    expect(tab.locator(".kind")).to_have_text(["down.weight", "up.weight", "embed.weight"])
    expect(tab.locator(".number")).to_have_text(list("0123"))
    equal, slight, large = (cell(tab, f"layers.{name}.weight") for name in ("0.up", "1.up", "2.down"))
    assert len({colour(equal), colour(slight), colour(large)}) == 3
    expect(cell(tab, "layers.3.up.weight")).to_have_text("−")
    (heading,), (below,) = (
        rectangles(tab, ".number[title='layers.2']"),
        rectangles(tab, ".cell[title^='layers.2.down']"),
    )
    assert heading["left"] == pytest.approx(below["left"], abs=1)

    large.click()
    expect(tab.locator("#details")).to_contain_text(re.compile("layers.2.down.weight.*50%"))
    for key in ("ArrowDown", "ArrowLeft"):
        tab.keyboard.press(key)
    expect(slight).to_have_attribute("aria-selected", "true")
    tab.click(".number[title='layers.2']")
    assert listed(tab) == ["layers.2.down.weight", "layers.2.up.weight"]


def test_what_lies_beyond_rounding_stands_out_though_it_is_smaller(tab):
    old = blocks()
    new = {name: values.astype(np.float16) for name, values in old.items()}
    new["layers.2.up.weight"] = old["layers.2.up.weight"] * np.float32(1.00001)
    for options, words in (({}, "beyond rounding"), ({"max_error": "rounding"}, "breaks max-error")):
        show(tab, safetensors(old), safetensors(new), **options)
        expect(tab.locator(".concern")).to_have_text([re.compile(f"1 weight {words}:layers.2.up.weight")])
        expect(tab.locator("#cells .cell.beyond")).to_have_attribute("title", f"layers.2.up.weight: 0.001%, {words}")
        expect(tab.locator("#cells .cell.rounding")).to_have_count(8)
    expect(cell(tab, "layers.2.up.weight")).to_have_text("!")


def test_many_experts_share_a_cell_that_shows_the_worst(tab):
    names = [f"layers.{layer}.experts.{expert}.weight" for layer in range(2) for expert in range(60)]
    old = {name: noise(9, seed=at) for at, name in enumerate(names)}
    show(
        tab, safetensors(old), safetensors(old | {"layers.1.experts.41.weight": old["layers.1.experts.41.weight"] * 2})
    )
    expect(tab.locator(".kind")).to_have_text(["experts.*.weight"])
    expect(tab.locator("#cells .cell.moved")).to_have_attribute("title", re.compile("experts.41.*100%.*worst of 60"))


def test_a_conversion_has_its_settings_and_tokenizer_side_by_side(tab, tmp_path):
    made = conversions.with_bpe(conversions.decoder())
    made.keys["rope.freq_base"], made.tokenizer["ggml.eos_token_id"] = 1e4, 0
    show(tab, *made.save(tmp_path))
    expect(tab.locator("#cells .cell.equal")).to_have_count(len(made.source))
    expect(tab.locator(".differs td")).to_have_text(
        ["1,000,000rope_theta", "10,000llama.rope.freq_base", "<|end|> (1)", "<|start|> (0)"]
    )
    expect(line(tab, "Tokenizer", "BOS").locator("td")).to_have_text(["<|start|> (0)"] * 2)
    expect(tab.locator(".concern")).to_have_text(["Settings:1 change below", "Tokenizer:1 change below"])
    (cells,), (settings, tokenizer) = rectangles(tab, "#cells"), rectangles(tab, "#side-by-side section")
    assert cells["bottom"] <= settings["top"] == tokenizer["top"] and settings["right"] < tokenizer["left"]


def test_two_folders_have_theirs_and_only_a_change_is_marked(tab, tmp_path):
    config = FILES["config.json"] | {"hidden_size": 96, "num_attention_heads": 8}
    edits = {"config.json": config, "chat_template.jinja": "{{ messages }}"}
    old, new = write_folder(tmp_path / "old", FILES), write_folder(tmp_path / "new", FILES, edits)
    show(tab, old, new, ignore_properties=["config.num_attention_heads"])
    expect(line(tab, "Settings", "config.hidden_size")).to_have_class("differs")
    ignored = line(tab, "Settings", "config.num_attention_heads")
    expect(ignored.locator("td")).to_have_text(["4", "8"])
    expect(ignored).not_to_have_class("differs")
    expect(line(tab, "Tokenizer", "chat template")).to_have_class("differs")
    expect(tab.locator("[aria-label=Tokenizer] .notes")).to_contain_text("{{ messages }}")
    expect(line(tab, "Tokenizer", "vocabulary").locator("td")).to_have_text(["8 tokens", "8 tokens"])


def test_a_hundred_layers_are_all_in_view_even_on_a_phone(tab):
    show(tab, safetensors(blocks(100)), safetensors(blocks(100, layers_99_up_weight=times(2), embed_weight=times(2))))
    for width in (1400, 390):
        tab.resize(width, 800)
        expect(cell(tab, "layers.99.up.weight")).to_be_in_viewport(ratio=0.9)
