"""The HTML page in headless Chromium, and the layout behind it."""

import itertools
import json
import random
import re
from collections import Counter

import pytest

import protodump
from benchmarks.page import browser
from protodump.base import process
from protodump.viewer import layout, page
from tests.building import model, node, noise, weighted
from tests.running import AFTER, BEFORE, cli, need, rows
from tests.test_pairing import blocks, branching
from tests.test_run import mlp, scaled


@pytest.fixture(scope="module")
def chromium():
    need("chromium")
    with browser() as running:
        yield running


@pytest.fixture
def show(chromium, tmp_path):
    """Opens a page from disk, and fails the test on any console message, error or request."""
    tab, trouble = chromium.new_page(viewport={"width": 1400, "height": 900}), []
    tab.set_default_timeout(20_000)
    tab.on("console", lambda message: trouble.append(message.text))
    tab.on("pageerror", lambda error: trouble.append(str(error)))
    tab.on("request", lambda request: request.url == (tmp_path / "page.html").as_uri() or trouble.append(request.url))

    def open_page(old, new=None, **options):
        if new is None:
            protodump.view(old, tmp_path / "page.html")
        else:
            (tmp_path / "page.html").write_text(protodump.diff(old, new, **options).report("html"), encoding="utf-8")
        tab.goto((tmp_path / "page.html").as_uri())
        return tab

    yield open_page
    tab.close()
    assert trouble == []


def panel(tab):
    return tab.inner_text("#panel")


@pytest.mark.external
def test_search_click_pan_and_zoom(show):
    tab = show(BEFORE)
    assert tab.locator(".box.input rect.shape").count() == tab.locator(".box.output polygon.shape").count() == 1
    assert "[batch,8,32,32]" in tab.locator(".edge-label").all_text_contents()
    tab.locator(".box", has_text="conv2").click()
    assert all(part in panel(tab) for part in ("strides", "conv2.weight", "mean"))
    tab.keyboard.press("/")
    tab.keyboard.type("gemm\n")
    assert tab.locator(".result").count() == 1 and "head.weight" in panel(tab)
    before = tab.locator(".box.selected").bounding_box()
    tab.mouse.move(400, 700)
    tab.mouse.down()
    tab.mouse.move(450, 700, steps=3)
    tab.mouse.up()
    tab.click("#zoom-in")
    tab.wait_for_timeout(200)
    after = tab.locator(".box.selected").bounding_box()
    assert after["width"] == pytest.approx(1.3 * before["width"], rel=0.02) and after["x"] > before["x"]


@pytest.mark.external
def test_stepping_through_a_diff(show):
    tab = show(BEFORE, AFTER)
    signs = {
        status: tab.locator(f".box.{status} .sign").first.text_content() for status in ("added", "removed", "changed")
    }
    assert signs == {"added": "+", "removed": "−", "changed": "~"}
    assert tab.inner_text("#position") == "Change 1 of 3" and "removed" in panel(tab)
    tab.keyboard.press("n")
    assert (tab.locator("td.old").first.inner_text(), tab.locator("td.new").first.inner_text()) == ("[1, 1]", "[2, 2]")
    tab.keyboard.press("n")
    assert "1 of 160 values changed" in panel(tab) and tab.locator(".plot .moved").count() == 1
    tab.keyboard.press("p")
    assert tab.inner_text("#position") == "Change 2 of 3"
    tab.locator(".group", has_text="Relu → HardSwish").click()
    assert tab.inner_text("#position") == "Change 1 of 3"


@pytest.mark.external
def test_a_new_nan_is_not_shown_as_no_movement(show):
    spoiled = noise(9)
    spoiled[3] = float("nan")
    tab = show(weighted(noise(9)), weighted(spoiled))
    assert "NaN" in tab.inner_text("#summary") and "NaN" in tab.locator(".box.changed").text_content()


@pytest.mark.external
def test_folds_open_on_a_click(show):
    weights = [noise(4, 4, seed=seed) for seed in range(9)]
    tab = show(blocks(weights), blocks([*weights[:4], weights[4] + 1, *weights[5:]]))
    assert (tab.locator(".fold").count(), tab.locator(".box").count()) == (2, 5)
    tab.locator(".fold").last.click()
    assert tab.locator(".fold").count() == 1 and tab.locator(".box").count() > 5


@pytest.mark.external
def test_entering_and_leaving_a_subgraph(show):
    tab = show(branching("e q"))
    tab.locator(".box.node", has_text="If").click()
    tab.get_by_role("button", name="Enter then_branch").click()
    assert tab.locator(".box.node .title").all_text_contents() == ["Elu", "Sub"]
    tab.keyboard.press("Escape")
    assert "If" in tab.locator(".box.selected").text_content()
    tab = show(branching("e q"), branching("e q", alpha=2.0))
    assert "Elu" in tab.locator(".box.selected").text_content()
    tab.click("#leave")
    assert "If" in tab.locator(".box.selected").text_content()


@pytest.mark.external
def test_light_and_dark(show):
    tab = show(BEFORE)
    light = tab.locator("body").evaluate("body => getComputedStyle(body).backgroundColor")
    tab.click("#theme")
    assert tab.locator("body").evaluate("body => getComputedStyle(body).backgroundColor") != light


@pytest.mark.external
@pytest.mark.parametrize(
    "name", ["</script><script>console.log(1)</script>", "<!--<script>", "<img src=x>", "{{script}}"]
)
def test_names_stay_text(show, name):
    tab = show(model([node("Relu", "x", "y", name=name)]), model([node(name, "x", "y", name=name)]))
    assert name in panel(tab) and name in tab.inner_text("#summary")


@pytest.mark.external
@pytest.mark.parametrize(
    "path",
    [
        "tf/pbtxt/nested_loop.pbtxt",
        "tf/saved_model/tf2_keras_regression",
        "onnx/empty_graph.onnx",
        "tf/bundle/old_string_tensors",
    ],
)
def test_other_formats_and_cycles(show, shared, path):
    tab = show(shared / "corpus" / path)
    tab.click("#fit")
    assert bool(tab.locator(".box, .far").count()) == ("empty" not in path)


@pytest.mark.parametrize(
    "row", rows("expected.tsv", lambda row: row["path"], lambda row: "no_graph" not in row["path"])
)
def test_every_corpus_file_draws(shared, row):
    loaded = protodump.load(shared / row["path"])
    (data,) = re.findall(r'\{"title".*\}', page.model_page(loaded))
    drawn = Counter(
        box["face"][0] for scene in json.loads(data)["scenes"] for box in scene["boxes"] if box["kind"] == "node"
    )
    # A constant is drawn inside its user, unless a control edge makes a node of it.
    assert Counter(each.op for each in loaded.nodes() if each.constant is None) <= drawn
    assert drawn <= Counter(each.op for each in loaded.nodes())


@pytest.mark.parametrize("case", rows("cases.tsv", lambda row: row["new"], lambda row: row["exit"] == "1"))
def test_every_corpus_diff_draws(shared, case):
    assert '"verdict":"different"' in protodump.diff(shared / case["old"], shared / case["new"]).report("html")


def test_the_command_keeps_the_exit_code_and_opens_the_page(tmp_path):
    opener = tmp_path / "browser"
    opener.write_text('#!/bin/sh\necho "$1" > opened\n')
    opener.chmod(0o755)
    assert (
        cli(
            "diff", BEFORE, AFTER, "--format", "html", "-o", "d.html", "--open", env={"BROWSER": str(opener)}
        ).returncode
        == 1
    )
    assert (tmp_path / "opened").read_text().strip() == (tmp_path / "d.html").as_uri()


def test_a_graph_too_large_gets_a_message(monkeypatch):
    monkeypatch.setattr(page, "MOST_BOXES", 2)
    with pytest.raises(protodump.ProtodumpError, match="3 nodes to draw"):
        protodump.view(weighted(noise(4)), "page.html")


def test_random_cyclic_graphs_lay_out_without_overlap():
    rng = random.Random(0)
    sizes = [rng.randint(1, 40) for _ in range(150)]
    graphs = [
        (size, [(rng.randrange(size), rng.randrange(size)) for _ in range(rng.randint(0, 2 * size))]) for size in sizes
    ]
    for (_, edges), placed in zip(graphs, layout.lay_out(graphs), strict=True):
        spots = sorted(zip(placed.row, placed.x, strict=True))
        assert all(
            row != next_row or next_x - x >= layout.PITCH - 1
            for (row, x), (next_row, next_x) in itertools.pairwise(spots)
        )
        assert all(len(placed.bends[a, b]) == abs(placed.row[a] - placed.row[b]) - 1 for a, b in edges if a != b)


def test_a_crashing_engine_costs_only_the_looks(monkeypatch):
    import os

    monkeypatch.setattr(process, "_is_ours", True)
    monkeypatch.setattr(layout, "_by_engine", lambda *_: os.abort())
    assert layout.lay_out([(3, [(0, 1), (1, 2)])])[0].row == [0, 1, 2]


@pytest.mark.parametrize(
    ("option", "says"), [({"atol": 1}, "within the tolerance"), ({"ignore": "weights"}, "ignored")]
)
def test_the_page_does_not_call_unseen_weights_unchanged(show, option, says):
    text = show(weighted(noise(9, 9)), weighted(noise(9, 9) + 0.1), **option).inner_text("body")
    assert says in text and "Nothing changed" not in text


def test_the_page_marks_what_fails(show):
    text = show(BEFORE, AFTER, fail_on="attribute").inner_text("body").lower()
    assert "attributes (fails)" in text and "structure (allowed)" in text


@pytest.mark.external
def test_a_cause_comes_first(show):
    tab = show(mlp(), mlp(fused=True, w2=scaled(1.1)), run=True)
    assert "from one cause" in tab.inner_text("#headline") and "at layers.2" in tab.inner_text(".entry.current")
    assert "gemm2" in panel(tab) and "Part of a cause" in panel(tab)
