"""What the page shows of a run, in a browser."""

import importlib
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

import protodump
from benchmarks.inputs import ROOT
from tests.support.browser import both_browsers_and_a_notebook, show
from tests.support.run_models import mlp, scaled

pytestmark = [pytest.mark.external, both_browsers_and_a_notebook]

GUIDE = ROOT / "fixtures" / "guide"


def heights(tab, selector):
    return [float(height) for height in re.findall(r" ([\d.]+)h0", tab.locator(selector).first.get_attribute("d"))]


def test_a_run_shows_its_trials_and_the_error_against_depth(tab):
    result = protodump.diff(mlp(), mlp(w2=scaled(1.1)), run=True)
    Path("run.html").write_text(result.report("html"), encoding="utf-8")
    tab.open(Path("run.html"))
    tab.click("#show-run")
    trials = result.to_dict()["run"]["trials"]
    assert len(trials) > 1
    expect(tab.locator(".trial")).to_contain_text([re.compile(f"{t['summary']}.*{t['verdict']}") for t in trials])

    # Two layers of three nodes come before the edit, and a product errs by just what its weight does.
    dots = heights(tab, ".dots")
    assert len(set(dots[:6])) == 1 and max(dots[6:]) < dots[0] and heights(tab, ".causes") == [dots[6]]
    expect(tab.locator(".readout")).to_have_text("10% after /layers.2/MatMul, a cause")
    tab.locator(".depth-chart svg").press("ArrowLeft")
    expect(tab.locator(".readout")).to_have_text("0 after /layers.1/Tanh")
    tab.click(".readout button")
    expect(tab.locator(".box.selected")).to_have_attribute("title", re.compile("/layers.1/Tanh"))


def test_a_cause_shows_its_source_line(tab, torch):
    made = importlib.import_module("tests.support.export_modules")
    module = made.Between(made.BakedScale())
    show(tab, module, made.export(module), inputs=[made.SAMPLE])
    says = re.compile(r"export_modules.py:\d+return x / int\(x.shape\[1\]\)")
    expect(tab.locator("#summary .source")).to_have_text(says)
    tab.click("#show-run")
    expect(tab.locator(".cause .source")).to_have_text(says)
    tab.click(".cause")
    expect(tab.locator(".box.selected")).to_contain_text("Div")
    expect(tab.locator("#details .source")).to_have_text(says)


def test_a_language_model_shows_its_text_shaded_by_kl(tab, llama_cpp):
    """The second file has another rope base, which the first attention meets."""
    Path("text.txt").write_text("the cat <b>sat</b> on\nthe mat ☃ and slept.", encoding="utf-8")
    result = protodump.diff(GUIDE / "llm.gguf", GUIDE / "stale.gguf", run=True, text="text.txt")
    Path("run.html").write_text(result.report("html"), encoding="utf-8")
    tab.open(Path("run.html"))
    assert "the cat <b>sat</b> on↵\nthe mat ☃ and slept." in tab.locator(".tokens").text_content().replace("·", "")

    said_and_shaded = """tokens => tokens.map(token => {
      token.dispatchEvent(new PointerEvent("pointerenter"));
      const alpha = getComputedStyle(token).backgroundColor.match(/([\\d.]+)\\)$/)[1];
      return [document.querySelector(".shaded-text .readout").textContent, Number(alpha)];
    })"""
    tokens = tab.locator(".tokens .token").evaluate_all(said_and_shaded)
    scored = sorted((float(said.split()[1]), alpha) for said, alpha in tokens if said.startswith("KL "))
    reported = result.to_dict()["run"]["language"]
    assert len(scored) == reported["tokens"]
    assert sum(kl for kl, _ in scored) / len(scored) == pytest.approx(reported["kl_mean"], rel=0.03)
    shades = [alpha for _, alpha in scored]
    assert shades == sorted(shades) and shades[0] < shades[-1] / 4
    expect(tab.locator(".tokens .other-top")).to_have_count(round(len(scored) * (1 - reported["top1_agreement"])))
    tab.get_by_text("Go to the worst").click()
    expect(tab.locator(".shaded-text .readout")).to_contain_text(f"KL {scored[-1][0]:g} at")

    assert len(heights(tab, ".dots")) == len(reported["layers"]) + 1
    expect(tab.locator(".depth-chart .readout")).to_contain_text("in blk.0, where rounding explains at most")
