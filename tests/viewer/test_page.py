"""The HTML page as people use it: in Chromium and Firefox, on a desktop and on a phone."""

import html
import itertools
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    ZOOM,
    assert_apart,
    assert_legible,
    both_browsers,
    both_sizes,
    close_sidebar,
    everywhere,
    lies_in,
    named,
    on,
    once,
    open_drawer,
    rectangles,
    search,
    show,
    write,
)
from tests.support.building import branching, model, node, noise, value, weighted
from tests.support.layered import calling, chain, checkpoint, encoder, times
from tests.support.run_models import mlp, scaled
from tests.support.running import AFTER, BEFORE, cli

pytestmark = pytest.mark.external


# Layers


@everywhere
def test_layers_open_and_close_in_place(tab):
    show(tab, encoder())
    assert_legible(tab)
    stack = tab.locator(".box.stack")
    expect(stack).to_contain_text(re.compile("layer.0–5.*×6.*384 parameters"))
    stack.click()
    expect(tab.locator(".frame.stack")).to_have_count(1)
    before = named(tab, ".box", "layer.1").bounding_box()
    named(tab, ".box", "layer.1").click()
    expect(named(tab, ".box", "up")).to_contain_text("32 parameters")
    assert named(tab, ".header", "layer.1").bounding_box()["y"] == pytest.approx(before["y"], abs=3)
    assert_apart(rectangles(tab, ".box, .header"))
    named(tab, ".header", "layer.1").click()
    expect(named(tab, ".box", "up")).to_have_count(0)


@everywhere
def test_the_outline_mirrors_the_graph(tab):
    show(tab, encoder())
    tab.click(".box.stack")
    open_drawer(tab, "sidebar")
    named(tab, ".branch", "layer.4").click()
    expect(named(tab, ".branch", "down")).to_be_visible()
    expect(named(tab, ".frame.selected", "layer.4")).to_be_in_viewport()
    tab.keyboard.press("ArrowLeft")
    expect(named(tab, ".box", "layer.4")).to_be_visible()
    tab.keyboard.press("ArrowDown")
    expect(tab.locator(".box.selected")).to_contain_text("layer.5")


@both_browsers
def test_the_keyboard_reaches_and_opens_boxes(tab):
    show(tab, encoder())
    tab.focus("#show-weights")
    tab.keyboard.press("Tab")
    focused = tab.locator("#world :focus")
    expect(focused).to_have_class(re.compile("box input"))
    while "layer.0–5" not in (last := focused.inner_text()):
        tab.keyboard.press("ArrowDown")
        expect(focused).not_to_have_text(last, use_inner_text=True)
    tab.keyboard.press("Enter")
    expect(focused).to_have_attribute("aria-expanded", "true")
    tab.keyboard.press("ArrowDown")
    expect(focused).to_contain_text("layer.0")
    tab.keyboard.press("Escape")
    expect(focused).to_have_class(re.compile("box stack"))


@everywhere
def test_an_inserted_layer_is_one_green_box_between_its_neighbours(tab):
    show(tab, encoder([0, 1]), encoder([0, 50, 1]))
    expect(tab.locator(".box.added")).to_have_text(re.compile("layer.1.*64 parameters.*added"))
    expect(tab.locator(".box.removed, .box.changed")).to_have_count(0)
    tops = [named(tab, ".box", f"layer.{at}").bounding_box()["y"] for at in range(3)]
    assert tops == sorted(tops)
    expect(named(tab, ".box", "layer.2")).to_contain_text("was layer.1")


@both_sizes
def test_a_closed_layer_shows_its_heat(tab):
    show(tab, encoder(range(2)), encoder(range(2), layer0=times(1.1), layer1=times(1.4)))
    box = named(tab, ".box", "layer.0")
    expect(box).to_contain_text(re.compile("10%.*1 changed"))
    whole, bar = (box.locator(each).bounding_box()["width"] for each in (".heat", ".heat i"))
    assert bar / whole == pytest.approx(0.25, abs=0.02)
    expect(tab.locator("#legend")).to_contain_text("weight error, up to 40%")
    open_drawer(tab, "sidebar")
    expect(named(tab, ".branch", "layer.1").locator(".chip")).to_have_text("40%")


@both_sizes
def test_a_run_heats_the_layer_of_its_cause(tab):
    show(tab, mlp(), mlp(fused=True, w2=scaled(1.1)), run=True)
    expect(tab.locator("#headline")).to_contain_text("from one cause")
    expect(tab.locator("#legend")).to_contain_text("local error")
    expect(tab.locator(".box.hot")).to_have_count(1)
    expect(tab.locator(".hot", has_text="layers.2")).to_be_in_viewport()
    open_drawer(tab, "sidebar")
    tab.locator(".entry").first.click()
    expect(tab.locator("#details")).to_contain_text(re.compile("Part of a cause.*gemm2"))


@both_sizes
def test_a_model_without_names_is_legible_and_fit_always_has_text(tab):
    show(tab, chain(80))
    assert_legible(tab)
    expect(tab.locator(".box.fold").first).to_contain_text(re.compile("part 1.*Elu"))
    tab.click("#open-all")
    tab.click("#fit")
    expect(tab.locator("#signposts text", has_text="part 3")).to_be_in_viewport()
    tab.click("#overview")
    assert_legible(tab)


@both_sizes
def test_unchanged_folds_open_and_close(tab):
    show(tab, chain(30), chain(30, odd_one=12))
    expect(tab.locator(".box.selected")).to_contain_text("alpha 14.0 → 0.5")
    expect(tab.locator(".box.node")).to_have_count(3)
    fold = tab.locator(".box.fold", has_text="11 nodes, unchanged")
    fold.click()
    expect(fold).to_have_count(0)
    tab.click(".header.fold")
    expect(fold).to_have_count(1)


@both_sizes
def test_a_changed_function_is_marked_and_back_leads_to_each_caller(tab):
    show(tab, calling("Bend"), calling("Curve", alpha=2.0))
    expect(tab.locator(".box.selected")).to_contain_text("Elu")
    expect(tab.locator("#scene option:checked")).to_have_text("~ function:Curve (was function:Bend)")
    expect(tab.locator(".entry")).to_contain_text("function:Curve")
    for caller in ("inner_call", "outer_call"):
        tab.click("#leave")
        expect(tab.locator(".box.selected.changed")).to_contain_text(re.compile(f"{caller}.*changed inside"))
    expect(tab.locator("#leave")).to_be_hidden()
    for name in ("bend", "curve"):
        search(tab, f"function:{name}")
        expect(tab.locator(".result")).to_have_text([re.compile("function:Curve.*was function:Bend")])
        tab.keyboard.press("Escape")
        tab.locator("#search").blur()


@both_browsers
def test_entering_and_leaving_a_subgraph(tab):
    show(tab, branching("e q"))
    named(tab, ".box", "If").click()
    tab.get_by_role("button", name="Enter then_branch").click()
    expect(tab.locator(".box.node .name")).to_have_text(["Elu", "Sub"])
    named(tab, ".box", "Sub").click()
    tab.keyboard.press("Escape")
    expect(tab.locator(".box.selected .name")).to_have_text("If")
    tab.keyboard.press("Enter")
    expect(tab.locator("#leave")).to_be_visible()


@once
def test_edge_labels_do_not_overprint(tab):
    shape = ["a_batch_with_a_long_name", "a_sequence_with_a_long_name", 384]
    nodes = [node("Abs", "x", f"v{at}") for at in range(5)] + [node("Sum", "v0 v1 v2 v3 v4", "y")]
    show(tab, model(nodes, [value("x", shape)], [value("y", shape)]))
    assert tab.locator(".edge-label", has_text="384").count() >= 4
    assert_apart(rectangles(tab, ".edge-label, .box"))


# The panel, the summary and the search


@everywhere
def test_stepping_through_a_diff(tab):
    show(tab, BEFORE, AFTER)
    expect(tab.locator("#position")).to_have_text("3 changes")
    expect(tab.locator(".box.added .sign, .box.removed .sign")).to_have_count(2)
    open_drawer(tab, "panel")
    tab.click("#next")
    expect(tab.locator("#details h3")).to_have_text("Reluremoved")
    tab.keyboard.press("n")
    expect(tab.locator("td .old").first).to_have_text("[1, 1]")
    expect(tab.locator("td .new").first).to_have_text("[2, 2]")
    tab.keyboard.press("n")
    expect(tab.locator("#details")).to_contain_text("1 of 160 values changed")
    expect(tab.locator("#details .heat-map path")).to_have_count(1)
    expect(tab.locator(".box.selected")).to_be_in_viewport(ratio=0.9)
    tab.keyboard.press("p")
    expect(tab.locator("#position")).to_have_text("Change 2 of 3")
    open_drawer(tab, "sidebar")
    tab.locator(".entry", has_text="Relu → HardSwish").click()
    expect(tab.locator("#position")).to_have_text("Change 1 of 3")


@both_sizes
def test_an_old_name_is_found_and_not_painted(tab):
    show(tab, weighted(noise(9), name="former"), weighted(noise(9), name="latter"))
    search(tab, "former")
    tab.click(".result")
    expect(tab.locator("#details .was")).to_have_text("was former")
    expect(tab.locator("td .old, td .new")).to_have_count(0)


@both_sizes
def test_the_panel_lists_every_user(tab):
    names = ["x", *(f"v{at}" for at in range(45))]
    nodes = [node("Add", f"{before} mask", after) for before, after in itertools.pairwise(names)]
    show(tab, model(nodes, ["x", "mask"], ["v44"]))
    named(tab, ".box", "mask").click()
    expect(tab.locator(".users button")).to_have_count(45)
    tab.locator(".users button").last.click()
    expect(tab.locator(".box.selected")).to_contain_text("v44")
    expect(tab.locator(".box.selected")).to_be_in_viewport()


@both_sizes
def test_ops_add_up_and_find_only_themselves(tab):
    message = chain(30)
    message.graph.node.append(node("Constant", "", "unused", value_float=1.0))
    show(tab, message)
    open_drawer(tab, "panel")
    expect(tab.locator("#headline")).to_contain_text("31 nodes")
    assert sum(map(int, tab.locator(".op .aside").all_inner_texts())) == 31
    tab.get_by_role("button", name="Elu 10", exact=True).click()
    expect(tab.locator("#found-count")).to_have_text("10 found")


@everywhere
def test_search_goes_both_ways_through_any_number_of_results(tab):
    show(tab, chain(250))
    search(tab, "elu")
    current = tab.locator(".result[aria-selected=true]")
    for key, position in (("Shift+Enter", 250), ("Shift+Enter", 249), ("Enter", 250), ("Enter", 1)):
        tab.keyboard.press(key)
        expect(tab.locator("#found-count")).to_have_text(f"{position} of 250 found")
        expect(current).to_be_in_viewport(ratio=0.9)
        expect(tab.locator(".box.selected")).to_have_attribute(
            "title", re.compile(f"\n{current.locator('.second').inner_text()}$")
        )


@once
def test_esc_and_the_arrows_act_where_the_focus_is(tab):
    show(tab, branching("e q"), branching("e q", alpha=2.0))
    view = tab.locator("#world").get_attribute("style")
    search(tab, "relu")
    tab.focus("#results")
    tab.keyboard.press("Escape")
    expect(tab.locator("#found")).to_be_hidden()
    for part in ("#details", ".entry"):
        tab.focus(part)
        tab.keyboard.press("ArrowDown")
        tab.keyboard.press("Escape")
        expect(tab.locator(".box.selected:focus")).to_contain_text("Elu")
    expect(tab.locator("#world")).to_have_attribute("style", view)
    tab.keyboard.press("Escape")
    expect(tab.locator(".box.selected .name")).to_have_text("If")


# Weights


@everywhere
def test_the_table_of_a_checkpoint_scrolls_sorts_and_filters(tab):
    show(tab, checkpoint(), checkpoint(moved=True))
    tab.click("#show-weights")
    first = tab.locator(".weight").first
    expect(tab.locator("#graph")).to_be_hidden()
    expect(tab.locator("#meaning")).to_contain_text("‖new − old‖ / ‖old‖")
    expect(first).to_contain_text(re.compile("layers.19.attention.query.weight.*20%"))
    expect(first.locator(".heat-map")).to_be_visible()
    tab.locator("#rows").press("End")
    expect(tab.locator(".weight", has_text="layers.19.mlp.weight")).to_be_in_viewport(ratio=0.9)
    tab.click("#columns .name")
    expect(first).to_contain_text(re.compile("embed.weight.*equal"))
    tab.check("#only-changed")
    expect(tab.locator("#weight-count")).to_have_text("20 of 41 weights")
    tab.fill("#filter", "LAYERS.1")
    expect(tab.locator(".weight .first").nth(1)).to_have_text("layers.10.attention.query.weight")
    tab.keyboard.press("Escape")
    tab.uncheck("#only-changed")
    open_drawer(tab, "sidebar")
    tab.click(".branch.stack")
    named(tab, ".branch", "layers.7").click()
    close_sidebar(tab)
    expect(tab.locator(".weight")).to_have_count(2)
    first.click()
    expect(tab.locator("#details")).to_contain_text(re.compile("8%.*64 of 64 values changed"))
    tab.click("#layer-filter")
    expect(tab.locator("#weight-count")).to_have_text("41 weights")


@both_sizes
def test_the_summary_leads_to_the_table_and_the_table_to_the_graph(tab):
    show(
        tab,
        encoder(),
        encoder(**{f"layer{at}": lambda w, at=at: w + noise(4, 8, seed=77) * (at + 1) / 50 for at in range(6)}),
    )
    open_drawer(tab, "sidebar")
    tab.get_by_role("button", name="All 6 in the table").click()
    expect(tab.locator(".weight")).to_have_count(6)
    tab.locator(".weight", has_text="layer.2").click()
    tab.click("#details .neighbour")
    expect(tab.locator(".box.selected")).to_have_attribute("title", re.compile("/encoder/layer.2/up/MatMul"))


@once
def test_a_new_nan_is_not_shown_as_no_movement(tab):
    spoiled = noise(9)
    spoiled[3] = np.nan
    show(tab, weighted(noise(9)), weighted(spoiled))
    for part in ("#summary", ".box.changed"):
        expect(tab.locator(part)).to_contain_text("NaN")


@once
def test_the_page_says_what_fails_and_what_was_passed_over(tab):
    show(tab, BEFORE, AFTER, fail_on="attribute")
    expect(tab.locator("#summary")).to_contain_text(re.compile(r"Structure \(allowed\).*Attributes \(fails\)"))
    for option, says in (({"atol": 1}, "within the tolerance"), ({"ignore": "weights"}, "ignored")):
        show(tab, weighted(noise(9, 9)), weighted(noise(9, 9) + 0.1), **option)
        expect(tab.locator("#summary")).to_contain_text(says)


# Several models


def folders(**pairs):
    for side, folder in enumerate(("old", "new")):
        Path(folder).mkdir()
        for name, pair in pairs.items():
            if pair[side] is not None:
                content = pair[side] if isinstance(pair[side], bytes) else pair[side].SerializeToString()
                Path(folder, f"{name}.onnx").write_bytes(content)
    cli("diff", "old", "new", "--format", "html", "-o", "all.html")
    return Path("all.html").resolve().as_uri()


@pytest.fixture(scope="module")
def several(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("several"))
        broken = chain(9).SerializeToString()[:-9]
        folders(
            a=(chain(5), chain(5, odd_one=2)),
            b=(encoder([0, 1]), encoder([0, 50, 1])),
            c=(None, chain(3)),
            d=(chain(9), broken),
        )
        return Path("all.html").read_bytes()


@everywhere
def test_several_models_are_one_page_with_a_list(tab, several):
    Path("all.html").write_bytes(several)
    tab.goto(Path("all.html").resolve().as_uri())
    expect(tab.locator("#headline")).to_contain_text("4 models")
    says = ["a.onnx.*Different: attributes", "b.onnx.*Different: structure", "c.onnx.*Added", "d.onnx.*Error"]
    expect(tab.locator(".card")).to_have_text([re.compile(each) for each in says])
    tab.click("#model-2")
    expect(tab.locator(".box.added")).to_contain_text("layer.1")
    expect(tab.page).to_have_url(re.compile("#model=2"))
    tab.click("#all-models")
    tab.click("#model-1")
    expect(tab.locator(".box.selected")).to_contain_text("Celu")
    expect(tab.locator(".box.added")).to_have_count(0)
    tab.evaluate("history.back()")
    expect(tab.locator(".card").first).to_be_visible()


@once
def test_one_model_that_has_no_diff_is_a_page_too(tab):
    added = weighted(noise(30, 30))
    onnx.external_data_helper.convert_model_to_external_data(added, location="lost.data", size_threshold=0)
    added.graph.initializer[0].ClearField("raw_data")
    tab.goto(folders(only=(None, added)))
    expect(tab.locator("header")).to_contain_text(re.compile("only.onnx.*Added"))
    expect(tab.locator(".card pre")).to_contain_text(re.compile("Not compared.*lost.data", re.DOTALL))


# Screens, links and frames


@on("chromium-tablet", "chromium-phone", "firefox-phone")
def test_a_narrow_window_keeps_the_verdict_and_both_names(tab):
    names = [Path("a_folder_with_a_long_name/" * 4, f"{each}.onnx") for each in ("before", "after")]
    names[0].parent.mkdir(parents=True)
    for name, source in zip(names, (BEFORE, AFTER), strict=True):
        name.write_bytes(source.read_bytes())
    show(tab, *names)
    expect(tab.locator("#sidebar")).to_be_hidden()
    expect(tab.locator("#panel")).to_be_hidden()
    for drawer in ("sidebar", "panel"):
        open_drawer(tab, drawer)
        assert tab.locator(f"#{drawer}").bounding_box()["width"] >= 300
        (header,) = rectangles(tab, "header")
        assert header["right"] <= tab.viewport_size["width"] and header["height"] < 130
        assert all(lies_in(each, header) for each in rectangles(tab, "#headline, #title .tail"))
        assert all(each["right"] <= header["right"] for each in rectangles(tab, "#title bdi, #toolbar button"))
    assert tab.locator("#headline").evaluate("each => each.scrollWidth <= each.clientWidth")
    tab.keyboard.press("Escape")
    expect(tab.locator("#panel")).to_be_hidden()


@on("chromium-phone")
def test_two_fingers_zoom(tab):
    show(tab, encoder())
    before, touch = tab.evaluate(ZOOM), tab.context.new_cdp_session(tab)
    for kind, reach in (("touchStart", 40), ("touchMove", 60), ("touchMove", 80), ("touchEnd", None)):
        points = [{"x": 195 + side * reach, "y": 400, "id": side + 1} for side in (-1, 1)] if reach else []
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    tab.wait_for_function(f"() => Math.abs({ZOOM} - {2 * before}) < 0.01")
    expect(tab.locator(".selected")).to_have_count(0)


@both_browsers
def test_dragging_pans_and_is_no_click(tab):
    show(tab, encoder())
    box = tab.locator(".box.stack").bounding_box()
    tab.mouse.move(box["x"] + 20, box["y"] + 20)
    tab.mouse.down()
    tab.mouse.move(box["x"] + 70, box["y"] + 20, steps=3)
    tab.mouse.up()
    left = "document.querySelector('.box.stack').getBoundingClientRect().x"
    tab.wait_for_function(f"() => Math.abs({left} - {box['x'] + 50}) < 2")
    before = tab.evaluate(ZOOM)
    tab.click("#zoom-in")
    tab.wait_for_function(f"() => Math.abs({ZOOM} - {1.3 * before}) < 0.01")


@everywhere
def test_a_change_has_a_link_and_a_reload_keeps_the_place_and_the_theme(tab):
    page = write(encoder(), encoder(layer1=times(1.1), layer4=times(1.2)))
    tab.goto(page.as_uri() + "#change=2")
    expect(tab.locator(".box.selected")).to_have_attribute("title", re.compile("layer.4/up"))
    tab.click("#previous")
    expect(tab.page).to_have_url(re.compile("#change=1$"))
    tab.click("#theme")
    tab.keyboard.press("-")
    tab.wait_for_function(f"() => {ZOOM} < 0.9 && Math.abs(history.state.camera.zoom - {ZOOM}) < 0.001")
    zoom = tab.evaluate(ZOOM)
    tab.reload()
    expect(tab.locator(".box.selected")).to_have_attribute("title", re.compile("layer.1/up"))
    expect(tab.locator("body")).to_have_css("background-color", "rgb(27, 32, 39)")
    assert tab.evaluate(ZOOM) == pytest.approx(zoom)
    tab.evaluate("localStorage.clear()")


@both_browsers
@pytest.mark.parametrize("sandbox", ["", 'sandbox="allow-scripts"'], ids=["plain", "sandboxed"])
def test_the_page_works_in_a_frame(tab, sandbox):
    inner = html.escape(write(encoder(), encoder(layer1=times(1.1), layer4=times(1.2))).read_text(encoding="utf-8"))
    frame = f'<iframe {sandbox} width="900" height="600" srcdoc="{inner}"></iframe>'
    Path("notebook.html").write_text(f'<!doctype html><meta charset="utf-8">{frame}', encoding="utf-8")
    tab.goto(Path("notebook.html").resolve().as_uri())
    page = tab.frame_locator("iframe")
    page.locator("#next").click()
    expect(page.locator(".box.selected")).to_contain_text("10%")
    page.locator("#theme").click()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    tab.evaluate("localStorage.clear()")


@once
def test_names_stay_text(tab):
    for name in ("</script><script>console.log(1)</script>", "<!--<script>", "<img src=x>", "{{script}}"):
        show(tab, model([node("Relu", "x", "y", name=name)]), model([node(name, "x", "y", name=name)]))
        for part in ("#details", "#summary", "#world"):
            expect(tab.locator(part)).to_contain_text(name)


@once
def test_other_formats_and_cycles(tab, shared):
    for path in ("tf/pbtxt/nested_loop.pbtxt", "tf/saved_model/tf2_keras_regression"):
        show(tab, shared / "corpus" / path)
        tab.keyboard.press("0")
        expect(tab.locator(".box").first).to_be_in_viewport()
    show(tab, shared / "corpus/tf/bundle/old_string_tensors")
    expect(tab.locator("#rows")).to_contain_text("string")
    show(tab, shared / "corpus/onnx/empty_graph.onnx")
    expect(tab.locator("#weight-count")).to_have_text("0 weights")
