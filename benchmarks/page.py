"""How large, and how quick, is the page of a large model? Run as `python -m benchmarks.page [OTHER.html]`.

OTHER.html is a page of the same voice from another release. It is loaded in turn with this one, for a fair ratio.
"""

import contextlib
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.inputs import hub_model

PROGRAMS = {"chromium": "chromium", "firefox": "firefox-esr"}
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
_BUILDS, _ROUNDS = 3, 10
# From the start of loading until the frame after the first, by the page's own clock.
_PAINTED = """async () => {
  await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
  return performance.now() / 1000;
}"""
# Scroll on every frame, and time the frames.
_PAN = """async () => {
  const times = [];
  for (let frame = 0; frame < 120; frame++) {
    document.getElementById("canvas").dispatchEvent(new WheelEvent("wheel", { deltaY: 60, cancelable: true }));
    times.push(await new Promise(requestAnimationFrame));
  }
  return times.slice(1).map((time, at) => time - times[at]);
}"""
_OPEN_ALL = """() => {
  const start = performance.now();
  document.getElementById("open-all").click();
  return performance.now() - start;
}"""


def launch(playwright, name):
    path = shutil.which(PROGRAMS[name])
    if name == "firefox":
        return playwright.firefox.launch(channel="moz-firefox", executable_path=path)
    return playwright.chromium.launch(executable_path=path, args=_QUIET)


@contextlib.contextmanager
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield launch(playwright, "chromium")


@contextlib.contextmanager
def _opened(chromium, page):
    with chromium.new_page(viewport={"width": 1440, "height": 900}) as tab:
        tab.goto(page.resolve().as_uri())
        yield tab


def _build_seconds(page):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "protodump", "view", hub_model("ljspeech"), "-o", page], check=True)
    return time.perf_counter() - start


def main():
    if not shutil.which("chromium"):
        sys.exit("this benchmark needs chromium on PATH")
    with tempfile.TemporaryDirectory() as folder, browser() as chromium:
        page = Path(folder, "voice.html")
        build = statistics.median(_build_seconds(page) for _ in range(_BUILDS))
        print(f"page of a voice: {page.stat().st_size / 1e6:.1f} MB, written in {build:.1f} s")
        loads = {each: [] for each in (page, *map(Path, sys.argv[1:]))}
        # There and back, so that no page always follows the same other.
        for loaded_page in [*loads, *reversed(loads)] * _ROUNDS:
            with _opened(chromium, loaded_page) as tab:
                loads[loaded_page].append(tab.evaluate(_PAINTED))
        own = statistics.median(loads.pop(page))
        print(f"loads in {own:.2f} s")
        for other, times in loads.items():
            print(f"which is {own / statistics.median(times):.2f} times as long as {other} takes")
        with _opened(chromium, page) as tab:
            print(f"opens every layer in {tab.evaluate(_OPEN_ALL):.0f} ms")
            frames = sorted(tab.evaluate(_PAN))
        usual, slow = statistics.median(frames), frames[len(frames) * 95 // 100]
        print(f"a frame while panning then: median {usual:.0f} ms, 95th percentile {slow:.0f} ms")


if __name__ == "__main__":
    main()
