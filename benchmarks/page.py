"""How large, and how quick, is the page of a large model? Run as `python -m benchmarks.page`."""

import contextlib
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.inputs import hub_model

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# Scroll on every frame, and time the frames.
_PAN = """async () => {
  const times = [];
  for (let frame = 0; frame < 120; frame++) {
    document.getElementById("canvas").dispatchEvent(new WheelEvent("wheel", { deltaY: 60, cancelable: true }));
    times.push(await new Promise(requestAnimationFrame));
  }
  return times.slice(1).map((time, at) => time - times[at]);
}"""


@contextlib.contextmanager
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET)


def main():
    if not shutil.which("chromium"):
        sys.exit("this benchmark needs chromium on PATH")
    model, builds, loads = hub_model("ljspeech"), [], []
    with tempfile.TemporaryDirectory() as folder, browser() as chromium:
        page = Path(folder, "voice.html")
        for _ in range(5):
            start = time.perf_counter()
            subprocess.run([sys.executable, "-m", "protodump", "view", model, "-o", page], check=True)
            builds.append(time.perf_counter() - start)
            tab = chromium.new_page(viewport={"width": 1440, "height": 900})
            start = time.perf_counter()
            tab.goto(page.as_uri())
            tab.wait_for_selector(".box")
            loads.append(time.perf_counter() - start)
        frames = sorted(tab.evaluate(_PAN))
        print(f"page of a voice: {page.stat().st_size / 1e6:.1f} MB, written in {statistics.median(builds):.1f} s")
        print(f"loads in {statistics.median(loads):.2f} s")
        usual, slow = statistics.median(frames), frames[len(frames) * 95 // 100]
        print(f"a frame while panning: median {usual:.0f} ms, 95th percentile {slow:.0f} ms")


if __name__ == "__main__":
    main()
