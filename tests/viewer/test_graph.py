"""What the page's graph says, and the ways through it, in browsers and in a notebook's frame."""

import re

import pytest
from onnx import TensorProto
from playwright.sync_api import expect

from tests.support import tangled
from tests.support.browser import (
    assert_apart,
    both_browsers,
    both_browsers_and_a_notebook,
    double_click,
    lies_in,
    named,
    on,
    rectangles,
    search,
    show,
)
from tests.support.building import model, node, value
from tests.support.layered import calling, encoder, times
from tests.support.running import AFTER, BEFORE

pytestmark = pytest.mark.external


def texts(tab, selector):
    return [" ".join(text.split()) for text in tab.locator(selector).all_inner_texts()]


def line_ends(tab):
    """Where each line starts and ends, on the screen."""
    return tab.locator(".link .line").evaluate_all("""lines => lines.map(line =>
      [0, line.getTotalLength()].map(at => line.getPointAtLength(at)).map(({ x, y }) => {
        const spot = new DOMPoint(x, y).matrixTransform(line.getScreenCTM());
        return { x: spot.x, y: spot.y };
      }))""")


def assert_lines_lead_somewhere(tab):
    """Each ends at a box, or where another goes on: across a header, or out of a frame."""
    ends, boxes = line_ends(tab), rectangles(tab, ".box")
    assert ends
    for _, end in ends:
        spot = {"left": end["x"], "right": end["x"], "top": end["y"], "bottom": end["y"]}
        goes_on = any(abs(start["x"] - end["x"]) < 2 and -2 < start["y"] - end["y"] < 32 for start, _ in ends)
        assert goes_on or any(lies_in(spot, box) for box in boxes)


def in_view(tab, selector):
    (canvas,) = rectangles(tab, "#canvas")
    found = rectangles(tab, selector)
    return bool(found) and all(lies_in(rectangle, canvas) for rectangle in found)


def two_changes():
    return encoder(), encoder(layer1=times(1.1), layer4=times(1.2))


# What it says


@both_browsers_and_a_notebook
def test_a_neighbour_in_both_models_is_no_news(tab):
    show(tab, tangled.with_activation("Tanh", "Erf"), tangled.with_activation("Relu"))
    tab.click(".header:has-text('act')")
    assert texts(tab, ".sources button, .users button") == ["Abs /first/Abs", "Neg /last/Neg"]


@both_browsers_and_a_notebook
def test_only_layers_that_are_alike_are_stacked(tab):
    show(tab, tangled.sequential("/0/Relu", "/1/Tanh", "/2/Abs"))
    assert texts(tab, ".box.layer .name") == ["0", "1", "2"]
    show(tab, tangled.with_relu_in(1))
    assert texts(tab, ".box .name:has-text('layer')") == ["layer.0", "layer.1", "layer.2–5"]
    show(tab, tangled.sequential(*(f"/flows.{number}/Neg" for number in (8, 7, 6, 3))))
    assert texts(tab, ".box.stack .name") == ["flows.3, 6–8"]


@both_browsers_and_a_notebook
def test_a_joined_weight_is_listed_once_and_found_by_either_name(tab):
    show(tab, tangled.attention(fused=False), tangled.attention(fused=True))
    search(tab, "op:Attention")
    tab.keyboard.press("Enter")
    assert texts(tab, "#details .held") == ["qkv_weight float32[8,24]", "qkv_bias float32[24]"]
    assert texts(tab, "#details .partner")[3:] == [f"was {part}.bias float32[8]" for part in ("query", "key", "value")]
    tab.fill("#search", "qkv_bias")
    assert set(texts(tab, ".result .first .tail")) == {"qkv_bias"}
    tab.fill("#search", "key.bias")
    assert texts(tab, ".result") == ["key.bias weight float32[8], now qkv_bias"]
    tab.fill("#search", "/key/Add")
    tab.keyboard.press("Enter")
    assert texts(tab, "#details :is(.held, .partner)") == ["key.bias float32[8]", "now qkv_bias float32[24]"]


@both_browsers_and_a_notebook
def test_lines_run_down_where_no_model_has_a_loop(tab):
    show(tab, tangled.calling_one_module_twice())
    tab.click("#open-all")
    assert texts(tab, ".header:has-text('relu')") == ["relu piece 1 of 2", "relu piece 2 of 2"]
    assert all(start["y"] < end["y"] for start, end in line_ends(tab))
    assert_lines_lead_somewhere(tab)
    show(tab, tangled.with_activation("Tanh", "Erf"), tangled.with_activation("Erf", "Tanh"))
    tab.click("#open-all")
    assert all(start["y"] < end["y"] for start, end in line_ends(tab))
    named(tab, ".box", "Erf").click()
    assert "~ Tanh /act/Tanh no longer" in texts(tab, ".sources button")


@both_browsers_and_a_notebook
def test_the_line_of_a_loop_goes_on_inside_open_layers(tab):
    nodes = [node("Add", "x b", "a", name="/first/Add"), node("Neg", "a", "b", name="/second/Neg")]
    show(tab, model([*nodes, node("Abs", "b", "y")]))
    tab.click("#open-all")
    assert sum(start["y"] > end["y"] for start, end in line_ends(tab)) == 1
    assert_lines_lead_somewhere(tab)


@both_browsers_and_a_notebook
def test_a_cast_names_its_types(tab):
    show(tab, *(tangled.sequential(("Cast", {"to": to}), "Shape") for to in (TensorProto.BOOL, TensorProto.INT32)))
    for part in (".box.changed", "#summary", "#details .note"):
        expect(tab.locator(part)).to_contain_text("bool → int32")
    assert texts(tab, "#details tr:has(th:text-is('to')) div") == ["bool", "int32"]


@both_browsers_and_a_notebook
def test_changed_shapes_are_on_the_lines_and_in_the_panel_of_a_layer(tab):
    show(tab, tangled.convolutions(layers=3), tangled.convolutions(stride=2, layers=3))
    changed = "[batch_size,16,32,32] → [batch_size,16,16,16]"
    for button, count in (("#overview", 2), ("#open-all", 3)):
        tab.click(button)
        assert tab.locator(".edge-label.differs").all_text_contents() == [changed] * count
    named(tab, ".header", "1").click()
    shapes = [f"float32[batch_size,16,{size},{size}]" for size in (32, 32, 16)]
    assert re.findall(r"float32\[.*?\]", tab.inner_text("#details")) == shapes


@both_browsers_and_a_notebook
def test_a_label_without_room_keeps_the_part_that_changed(tab):
    def branches(width):
        shape = ["a_batch_with_a_long_name", "a_sequence_with_a_long_name", width]
        nodes = [node("Abs", "x", f"v{at}") for at in range(4)] + [node("Sum", "v0 v1 v2 v3", "y")]
        return model(nodes, [value("x", shape)], [value("y", shape)])

    show(tab, branches(384), branches(768))
    labels = tab.locator(".edge-label").evaluate_all("labels => labels.map(label => label.firstChild.data)")
    assert len(labels) == 5 and all(re.search("384.*→.*768", label) for label in labels)
    assert_apart(rectangles(tab, ".edge-label, .box"))


@both_browsers
def test_a_box_has_room_for_its_text_and_only_a_touched_line_is_blue(tab):
    show(tab, encoder(range(2)), tangled.with_relu_in(1, layers=2))
    tab.click("#overview")
    assert tab.locator(".box").evaluate_all("boxes => boxes.every(box => box.scrollHeight <= box.clientHeight)")
    expect(tab.locator(".link:not(.added, .removed) .line").first).to_have_css("stroke", "rgb(147, 157, 170)")


# The least contrast of any text with the colours behind it, as WCAG 2 works that out.
LEAST_CONTRAST = """() => {
  const pen = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const luminance = (colours) => {
    for (const colour of colours) {
      pen.fillStyle = colour;
      pen.fillRect(0, 0, 1, 1);
    }
    const [red, green, blue] = [...pen.getImageData(0, 0, 1, 1).data]
      .map((byte) => byte / 255)
      .map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  };
  const behind = (element) =>
    element ? [...behind(element.parentElement), getComputedStyle(element).backgroundColor] : [];
  const hasText = (element) => [...element.childNodes].some((child) => child.data?.trim());
  return [...document.querySelectorAll("header *, #viewer *")]
    .filter((element) => hasText(element) && element.checkVisibility())
    .map((element) => {
      const style = getComputedStyle(element);
      const ratio = luminance([element.matches("text") ? style.fill : style.color]) / luminance(behind(element));
      return [Math.max(ratio, 1 / ratio), element.outerHTML];
    })
    .sort((a, b) => a[0] - b[0])[0];
}"""


@both_browsers_and_a_notebook
def test_all_text_has_enough_contrast_in_both_themes(tab):
    edited = encoder(range(2), layer1=times(1.5))
    edited.graph.node[6].op_type = "Relu"
    for pair in ((encoder(range(2)), edited), (BEFORE, AFTER)):
        show(tab, *pair)
        for _ in ("light", "dark"):
            for key in ("Home", "n"):
                tab.keyboard.press(key)
                contrast, element = tab.evaluate(LEAST_CONTRAST)
                assert contrast >= 4.5, element
            tab.click("#theme")
    if not tab.in_notebook:
        tab.evaluate("localStorage.clear()")


# Getting there


@both_browsers_and_a_notebook
def test_the_first_view_has_the_hot_layer_at_any_size(tab):
    def beside_other_layers(message):
        """So that the encoder is not most of the model."""
        message.graph.node[-1].output[0] = "w0"
        for at in range(14):
            op = ("Abs", "Neg", "Relu", "Tanh")[at % 4]
            message.graph.node.append(node(op, f"w{at}", f"w{at + 1}" if at < 13 else "y", name=f"/{op}s{at}x/{op}"))
        return message

    old, new = map(beside_other_layers, (encoder(), encoder(layer1=times(1.01), layer4=times(1.5))))
    for size in ((1366, 700), (1536, 730), (390, 600), (800, 360)):
        tab.resize(*size)
        show(tab, old, new)
        assert in_view(tab, ".box.hot:has-text('layer.4')")
    show(tab, old, new, run=True)
    assert in_view(tab, ".box.hot[title^='encoder/layer.4/up']")


@on("chromium-desktop", "firefox-desktop", "chromium-notebook", "chromium-phone")
def test_a_quantized_chain_opens_within_the_window(tab):
    show(tab, tangled.convolutions(), tangled.convolutions(quantized=True))
    (canvas,) = rectangles(tab, "#canvas")
    assert all(canvas["left"] < box["left"] and box["right"] < canvas["right"] for box in rectangles(tab, ".box"))


@both_browsers_and_a_notebook
def test_open_all_and_closing_keep_the_change_in_a_full_view(tab):
    show(tab, encoder(range(9)), encoder(range(9), layer1=times(1.1), layer7=times(1.5)))
    tab.click("#open-all")
    assert in_view(tab, ".box.hot:has-text('50%')")
    named(tab, ".branch", "encoder").locator(".twisty").click()
    assert in_view(tab, ".box")
    (canvas,), (root,) = rectangles(tab, "#canvas"), rectangles(tab, ".frame.root")
    assert root["top"] - canvas["top"] == pytest.approx(canvas["bottom"] - root["bottom"], abs=3)


@both_browsers_and_a_notebook
def test_search_takes_dotted_names_and_names_as_they_are_drawn(tab):
    show(tab, encoder(range(12)))
    for typed, found in {
        "encoder.layer.1": "layer.1",
        "encoder.layer.3.up": "up",
        "bert.encoder.layer.3": "layer.3",
        "encoder/layer.3/up/weight": "encoder.layer.3.up.weight",
        "layer.0–11 ×12": "layer.0–11",
        "layer.0-11": "layer.0–11",
    }.items():
        tab.fill("#search", typed)
        expect(tab.locator(".result .first .tail").first).to_have_text(found)


@both_browsers_and_a_notebook
def test_enter_acts_on_the_change_and_the_first_tab_leads_to_the_graph(tab):
    show(tab, encoder([0, 1]), encoder([0, 50, 1]))
    tab.keyboard.press("n")
    tab.keyboard.press("Enter")
    expect(tab.locator(".frame.added.selected")).to_be_visible()
    show(tab, encoder(), encoder(layer2=times(2)))
    tab.keyboard.press("Enter")
    expect(tab.locator("#details")).to_be_focused()
    show(tab, encoder())
    # In a notebook, the click that gave the frame the keyboard was past the first stop.
    tab.keyboard.press("Shift+Tab" if tab.in_notebook else "Tab")
    expect(tab.locator("#skip")).to_be_in_viewport()
    tab.keyboard.press("Enter")
    expect(tab.locator(".box.input")).to_be_focused()


@both_browsers_and_a_notebook
def test_a_double_click_in_the_outline_toggles_once(tab):
    show(tab, encoder())
    stack, outer = tab.locator(".branch.stack"), named(tab, ".branch", "encoder")
    for row, part, expanded in ((stack, ".name", "true"), (stack, ".twisty", "false"), (outer, ".name", "false")):
        double_click(tab, row.locator(part))
        expect(row).to_have_attribute("aria-expanded", expanded)


@both_browsers_and_a_notebook
def test_a_function_lists_all_its_callers(tab):
    message = calling("Bend", padding=1)
    message.graph.node[0].CopyFrom(node("Bend", "x", "v1", domain="local", name="direct_call"))
    show(tab, message)
    search(tab, "function:Bend")
    tab.keyboard.press("Enter")
    listed = ["In main graph", "Bend direct_call", "In function:Outer", "Bend inner_call"]
    assert texts(tab, ".callers > *") == listed
    tab.locator(".callers button").last.click()
    expect(tab.locator(".box.selected")).to_contain_text("inner_call")


@both_browsers
def test_back_and_forward_move_within_the_page(tab):
    show(tab, *two_changes())
    selected = tab.locator(".selected")
    tab.keyboard.press("n")
    tab.keyboard.press("n")
    tab.click("#show-weights")
    tab.evaluate("history.back()")
    expect(tab.locator("#position")).to_have_text("Change 2 of 2")
    expect(selected).to_be_in_viewport()
    # The arrows pass many boxes, and none of them is a stop on the way back.
    tab.locator(".box.selected").press("ArrowDown")
    tab.evaluate("history.back()")
    expect(tab.locator("#position")).to_have_text("Change 1 of 2")
    tab.evaluate("history.back()")
    expect(selected).to_have_count(0)
    tab.evaluate("history.forward()")
    expect(selected).to_contain_text("10%")


@both_browsers
def test_back_leaves_a_function(tab):
    show(tab, calling("Bend", padding=1))
    double_click(tab, named(tab, ".box", "Outer"))
    expect(named(tab, ".box", "Sin")).to_be_visible()
    tab.evaluate("history.back()")
    expect(tab.locator(".box.selected")).to_contain_text("outer_call")


@on("chromium-notebook", "firefox-notebook")
def test_a_frame_leaves_the_history_to_its_notebook(tab):
    show(tab, *two_changes())
    before = tab.page.evaluate("history.length")
    tab.keyboard.press("n")
    expect(tab.locator(".box.selected")).to_contain_text("10%")
    assert tab.page.evaluate("history.length") == before
