"""What the page shows of a run, in a browser."""

import importlib
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

import protodump
from tests.support.browser import both_browsers_and_a_notebook, show
from tests.support.run_models import mlp, scaled

pytestmark = [pytest.mark.external, both_browsers_and_a_notebook]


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
