"""The table of weights and its plots, in a browser."""

import re
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support import conversions
from tests.support.browser import both_browsers_and_a_notebook, lies_in, rectangles, show
from tests.support.building import model, node, noise, weighted
from tests.support.layered import chain, checkpoint, encoder, times
from tests.support.running import cli
from tests.support.tables import blocks, exported, listed, row
from tests.support.weight_files import safetensors

pytestmark = [pytest.mark.external, both_browsers_and_a_notebook]


def show_table(tab, old, new=None, **options):
    sides = [safetensors(side) if isinstance(side, dict) else side for side in (old, new)]
    show(tab, *sides, **options)
    tab.click("#show-weights")


def filtered(tab, text):
    tab.fill("#filter", text)
    return sorted(listed(tab))


def test_all_in_the_table_opens_just_those(tab):
    old = blocks(12)
    new = {
        name: values * np.float32(2) if "up" in name else values + noise(*values.shape) / 9
        for name, values in old.items()
    }
    show(tab, safetensors(old), safetensors(new))
    tab.get_by_role("button", name="All 12 in the table").first.click()
    expect(tab.locator("#weight-count")).to_have_text("12 of 25 weights")
    assert sorted(listed(tab)) == sorted(name for name in old if "up" in name)
    tab.click("#subset-filter")
    expect(tab.locator("#weight-count")).to_have_text("25 weights")


def test_every_list_names_the_same_weight_as_the_worst(tab):
    """A move away from zero has no size either."""
    old = blocks(layers_0_up_weight=np.zeros_like, layers_3_up_weight=np.zeros_like)
    new = blocks()
    new["layers.2.up.weight"][1, 1] = np.nan
    show_table(tab, old, new)
    assert listed(tab)[0] == "layers.2.up.weight"
    expect(tab.locator("#details .step").first).to_have_text("layers.2.up.weightNaN")
    expect(tab.locator("#details")).to_contain_text("NaN at the worst")
    expect(tab.locator(".branch.root .chip")).to_have_text("NaN")


def test_the_filter_finds_a_layer_however_it_is_spelled(tab):
    show_table(tab, exported(), exported(scale=0.002))
    both = ["bert.encoder.layer.2.dense.bias", "layer.2/dense"]
    for text in ("encoder.layer.2.", "encoder/layer.2/", "bert.encoder.layer.2.", "/bert/encoder/layer.2", "LAYER.2"):
        assert filtered(tab, text) == both, text
    assert filtered(tab, "bert.encoder.layer.2.dense.weight") == ["layer.2/dense"]


def test_the_filter_takes_words_stars_and_kinds(tab):
    new = blocks(layers_1_up_weight=times(2)) | {"head.weight": noise(3, 5)}
    del new["layers.3.down.weight"]
    show_table(tab, blocks(), new)
    for text, names in {
        "up  layers.1": ["layers.1.up.weight"],
        "layers.*.down !removed !.0.": ["layers.1.down.weight", "layers.2.down.weight"],
        "removed": ["layers.3.down.weight"],
        "added": ["head.weight"],
        "changed": ["layers.1.up.weight"],
        "equal layers.1": ["layers.1.down.weight"],
        "float32[3,5]": ["head.weight"],
        "(+ \\": [],
    }.items():
        assert filtered(tab, text) == names, text


def test_a_quantized_weight_has_the_deviation_of_its_real_values(tab):
    show_table(tab, exported(scale=0.002))
    shown = row(tab, "onnx::MatMul_1_quantized")
    real = np.round(noise(4, 4, seed=1) / 10 / 0.002) * 0.002
    assert float(shown.locator(".deviation").inner_text()) == pytest.approx(real.std(), rel=0.01)
    shown.click()
    expect(tab.locator("#details tr", has_text="values")).to_contain_text(f"max {real.max():.4g}")
    expect(tab.locator("#details tr", has_text="as stored")).to_contain_text(f"max {real.max() / 0.002:.0f}")
    show_table(tab, {"unscaled": np.arange(40, dtype=np.uint8)})
    expect(row(tab, "unscaled").locator(".deviation")).to_have_text("")


def test_a_weight_that_was_let_pass_does_not_read_as_an_equal_one(tab):
    new = blocks(layers_1_up_weight=times(1.034), layers_2_up_weight=times(1.2))
    for options, says in (
        ({"max_error": "4%"}, "3.4%within max-error"),
        ({"rtol": 0.05}, "3.4%within tolerance"),
        ({"ignore_tensors": ["layers.1.up.*"]}, "ignored"),
    ):
        show_table(tab, blocks(), new, **options)
        expect(row(tab, "layers.1.up.weight").locator(".change")).to_have_text(says)
        expect(row(tab, "layers.0.up.weight").locator(".change")).to_have_text("equal")


def test_the_rows_that_break_a_rule_are_marked(tab):
    new = blocks(layers_1_up_weight=times(1.01), layers_2_up_weight=times(1.2), layers_3_up_weight=times(1.01))
    for options in ({}, {"ignore": "weights"}):
        show_table(tab, blocks(), new, frozen=["layers.1.*"], max_error="4%", **options)
        expect(tab.locator(".weight.breaks .change")).to_have_text(["20%breaks max-error", "1%breaks frozen"])
    assert filtered(tab, "frozen") == ["layers.1.up.weight"]
    row(tab, "layers.1.up.weight").click()
    expect(tab.locator("#details")).to_contain_text("is frozen, and changed")


def test_long_names_are_cut_so_that_no_two_read_alike(tab):
    names = [
        f"base_model.diffusion_model.{way}_blocks.{block}.attentions.0.transformer_blocks.0.cross_attention.{part}.weight"
        for way in ("up", "down")
        for block in range(2)
        for part in ("to_query", "to_key")
    ]
    old = {name: noise(9, seed=at) for at, name in enumerate(names)}
    show_table(tab, old, {name: values * 2 for name, values in old.items()})
    for width in (1400, 390, 320):
        tab.resize(width, 800)
        are_whole = "all => all.every(e => e.scrollWidth <= e.clientWidth && e.scrollHeight <= e.clientHeight + 1)"
        tab.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        assert tab.locator(".weight .first").evaluate_all(are_whole)
        assert len(set(tab.locator(".weight .first").all_inner_texts())) == len(names)


def test_two_formats_go_by_the_names_of_the_source(tab, tmp_path):
    made = conversions.decoder()
    made.tensors["blk.1.ffn_up.weight"] = made.tensors["blk.1.ffn_up.weight"] * 2
    source, converted = made.save(tmp_path)
    for sides, word in (((source, converted), "now"), ((converted, source), "was")):
        show_table(tab, *sides)
        assert sorted(listed(tab)) == sorted(made.source)
        expect(row(tab, "model.layers.1.mlp.up_proj.weight")).to_contain_text(f"{word} blk.1.ffn_up.weight")
        expect(row(tab, "model.layers.0.self_attn.q_proj.weight")).to_contain_text("rows permuted in each head")
        expect(tab.locator("#outline")).not_to_contain_text("blk")


def test_a_row_says_that_it_was_transposed(tab):
    tensors = {"up.weight": noise(9, 4), "down.weight": noise(4, 9, seed=1), "down.bias": noise(4, seed=2)}
    nodes = [
        node("MatMul", "x onnx::MatMul_1", "a"),
        node("MatMul", "a onnx::MatMul_2", "b"),
        node("Add", "b down.bias", "y"),
    ]
    stored = {"onnx::MatMul_1": tensors["up.weight"].T, "onnx::MatMul_2": tensors["down.weight"].T * 1.01}
    show_table(tab, tensors, model(nodes, **stored, **{"down.bias": tensors["down.bias"]}))
    expect(row(tab, "up.weight")).to_contain_text(re.compile("now onnx::MatMul_1transposed.*equal"))
    assert filtered(tab, "transposed") == ["down.weight", "up.weight"]


def test_the_arrows_keep_to_the_filter(tab):
    show_table(tab, checkpoint(), checkpoint(moved=True))
    tab.fill("#filter", "5.attention")
    for layer in (15, 5, 15):
        tab.click("#next")
        expect(tab.locator(".weight[aria-selected=true]")).to_have_attribute(
            "title", f"layers.{layer}.attention.query.weight"
        )
    expect(tab.locator("#filter")).to_have_value("5.attention")
    tab.fill("#filter", "mlp")
    expect(tab.locator("#next")).to_be_disabled()


def test_a_visit_to_the_graph_keeps_the_selection_and_the_filter(tab):
    show_table(tab, encoder(), encoder(layer1=times(2), layer4=times(3)))
    tab.fill("#filter", "down")
    row(tab, "encoder.layer.3.down.weight").click()
    tab.click("#show-graph")
    expect(tab.locator(".box.selected")).to_have_attribute("title", re.compile("layer.3/down/MatMul"))
    tab.click("#show-weights")
    expect(tab.locator(".weight[aria-selected=true]")).to_have_attribute("title", "encoder.layer.3.down.weight")
    expect(tab.locator("#details h3")).to_have_text("encoder.layer.3.down.weight")
    expect(tab.locator("#weight-count")).to_have_text("6 of 14 weights")


def test_a_heat_map_has_a_scale_and_is_no_solid_block(tab):
    old = noise(64, 64)
    moves = np.full(old.shape, 0.01, np.float32)
    show(tab, weighted(old), weighted(old + moves))
    expect(tab.locator("#details .heat-scale")).to_have_text("0.01 in every block")
    expect(tab.locator("#details svg.heat-map")).to_have_count(0)
    moves[32:], moves[0, 0] = 0.1, 5
    show(tab, weighted(old), weighted(old + moves))
    expect(tab.locator("#details .heat-scale")).to_have_text("0.015")
    expect(tab.locator("#details .heat-scale .ramp")).to_be_visible()
    expect(tab.locator("#details .heat-map path")).to_have_count(3)


def test_outliers_do_not_squeeze_a_histogram(tab):
    old = noise(64, 64)
    old[0, :2] = -300, 500
    show(tab, weighted(old), weighted(old * np.float32(1.1)))
    heights = re.findall(r"V([\d.]+)h", tab.locator(".histogram .old").get_attribute("d"))
    assert sum(float(height) < 48 for height in heights) >= 16
    expect(tab.locator("#details")).to_contain_text("2 old and 2 new outliers. All lie from -330 to 550.")


def test_the_smallest_phone_has_every_button_and_shows_rows_on_its_side(tab):
    tab.resize(320, 568)
    show(tab, encoder(), encoder(**{f"layer{at}": times(2 + at) for at in range(6)}), run=True)
    for view in ("graph", "run", "weights"):
        tab.click(f"#show-{view}")
        for button in rectangles(tab, "header button, #toolbar button, #tools button, #filters > *"):
            assert button["left"] >= 0 and button["right"] <= 320, view
    tab.resize(740, 360)
    expect(tab.locator(".weight").nth(5)).to_be_in_viewport(ratio=0.99)
    (rows,) = rectangles(tab, "#rows")
    assert sum(lies_in(shown, rows) for shown in rectangles(tab, ".weight")) >= 6


def test_a_list_of_models_names_its_folders_and_starts_with_what_changed(tab):
    for folder in ("before", "after"):
        Path(folder).mkdir()
        for at in range(30):
            message = chain(3, odd_one=1 if (folder, at) == ("after", 27) else None)
            Path(folder, f"m{at:02}.onnx").write_bytes(message.SerializeToString())
    cli("diff", "before", "after", "--format", "html", "-o", "all.html")
    tab.open(Path("all.html"))
    expect(tab.locator("#title")).to_have_text("before → after")
    expect(tab.locator(".card:visible")).to_have_text([re.compile("m27.onnx.*Different")])
    tab.get_by_text("29 models are the same").click()
    expect(tab.locator(".card:visible")).to_have_count(30)
    tab.click("#model-28")
    expect(tab.locator("#title")).to_have_text("before/m27.onnx → after/m27.onnx")
