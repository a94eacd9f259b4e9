"""Drive the page in a browser: by itself, or inside a notebook's frame. The `tab` fixture gives a Tab."""

import itertools
import re
from pathlib import Path

import pytest

import protodump
from protodump.api import _framed

SIZES = {"desktop": (1400, 900), "tablet": (800, 800), "phone": (390, 800), "notebook": (1400, 900)}
ZOOM = "new DOMMatrix(document.getElementById('world').style.transform).a"


def on(*screens):
    """Each screen is a browser and one of SIZES, such as chromium-phone."""
    return pytest.mark.parametrize("tab", screens, indirect=True)


everywhere = on("chromium-desktop", "chromium-phone", "firefox-desktop", "firefox-phone")
both_sizes = on("chromium-desktop", "chromium-phone")
both_browsers = on("chromium-desktop", "firefox-desktop")
both_browsers_and_a_notebook = on("chromium-desktop", "firefox-desktop", "chromium-notebook")
once = on("chromium-desktop")


class Tab:
    """A Playwright page whose locators and scripts reach the report, also when that lies in a notebook's frame."""

    def __init__(self, page, in_notebook):
        self.page, self.in_notebook = page, in_notebook
        self._report = page.main_frame

    def __getattr__(self, name):
        return getattr(self._report if hasattr(self._report, name) else self.page, name)

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})

    def open(self, path):
        """The report fills the window either way, so the same coordinates serve."""
        if not self.in_notebook:
            self.page.goto(path.resolve().as_uri())
            return
        style = "iframe { position: fixed; inset: 0; height: 100% !important; border: 0 !important }"
        cell = _framed(path.read_text(encoding="utf-8"))
        notebook = path.resolve().with_name(f"notebook-{path.name}")
        notebook.write_text(f'<!doctype html><meta charset="utf-8"><style>{style}</style>{cell}', encoding="utf-8")
        self.page.goto(notebook.as_uri())
        self._report = self.page.query_selector("iframe").content_frame()
        # Keys reach a frame only after a click in it.
        self._report.click("#title")


def write(old, new=None, **options):
    path = Path(f"page{len(list(Path().glob('*.html')))}.html").resolve()
    if new is None:
        protodump.view(old, path)
    else:
        path.write_text(protodump.diff(old, new, **options).report("html"), encoding="utf-8")
    return path


def show(tab, old, new=None, **options):
    tab.open(write(old, new, **options))


def is_narrow(tab):
    return tab.viewport_size["width"] < 1100


def open_drawer(tab, name):
    if is_narrow(tab) and not tab.locator(f"#{name}").is_visible():
        close_sidebar(tab)
        tab.click(f"#open-{name}")


def close_sidebar(tab):
    if tab.locator("#close-sidebar").is_visible():
        tab.click("#close-sidebar")


def double_click(tab, target):
    if tab.context.browser.browser_type.name == "chromium":
        target.dblclick()
        return
    # Firefox's driver numbers every click as a first one.
    target.click()
    target.dispatch_event("click", {"detail": 2})


def named(tab, selector, name):
    return tab.locator(selector).filter(has=tab.locator(".name", has_text=re.compile(f"^{re.escape(name)}$")))


def rectangles(tab, selector):
    return tab.locator(selector).evaluate_all("all => all.map(element => element.getBoundingClientRect().toJSON())")


def lies_in(inner, outer):
    return all(inner[side] >= outer[side] - 1 for side in ("left", "top")) and all(
        inner[side] <= outer[side] + 1 for side in ("right", "bottom")
    )


def assert_apart(found):
    for a, b in itertools.combinations(found, 2):
        assert min(a["right"], b["right"]) <= max(a["left"], b["left"]) or min(a["bottom"], b["bottom"]) <= max(
            a["top"], b["top"]
        )


def assert_legible(tab):
    """All is in view, nothing overlaps, and a title is at least 11 pixels high."""
    boxes, (canvas,) = rectangles(tab, ".box"), rectangles(tab, "#canvas")
    assert 3 <= len(boxes) <= 36 and all(lies_in(box, canvas) for box in boxes)
    assert_apart(boxes)
    assert 14 * tab.evaluate(ZOOM) >= 11


def search(tab, text):
    tab.keyboard.press("/")
    tab.fill("#search", text)
