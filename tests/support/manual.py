"""The pages of the manual, and their examples."""

import re
import textwrap
from typing import NamedTuple

from benchmarks.inputs import ROOT
from protodump.cli.commands.registry import COMMANDS
from tests.support.running import run

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
GUIDE = ROOT / "docs/guide.md"
_FENCED = re.compile(r"```(\w*)\n(.*?)```", re.DOTALL)
_PROGRAMS = ("protodump ", "pip ", "make ", "python ")


class Example(NamedTuple):
    command: str
    shown: str | None = None  # its output, if the page has that

    @property
    def exit_codes(self):
        stated = re.search(r"# exits with (\d)", self.command)
        return [int(stated[1])] if stated else [0, 1]

    @property
    def large_packages(self):
        """Those that it needs, and that the extra `all` does not install."""
        runs = "--run" in self.command or "--fail-on outputs" in self.command
        needs = {"torch": ".py:" in self.command or (runs and "llm/" in self.command)}
        needs["llama_cpp"] = runs and ".gguf" in self.command
        return [package for package, is_needed in needs.items() if is_needed]

    def check(self, folder, **environment):
        done = run("sh", "-c", self.command, cwd=folder, env=environment)
        assert done.returncode in self.exit_codes and "Traceback" not in done.err, (self.command, done.out, done.err)
        if self.shown is not None:
            assert (_steady(done.out), done.err) == (_steady(self.shown), ""), self.command


def _steady(text):
    """The rounding error of a run depends on the processor."""
    return re.sub(r"agree to \de-\d+", "agree closely", text)


def blocks(language, pages=PAGES):
    found = [block for page in pages for own, block in _FENCED.findall(page.read_text()) if own == language]
    assert found
    return [textwrap.dedent(block) for block in found]


def examples(page):
    """Every command that a page shows, in a block or in a sentence."""
    text, found = page.read_text(), []
    for language, block in _FENCED.findall(text):
        block = textwrap.dedent(block)
        if language == "console":
            found += [Example(*step.partition("\n")[::2]) for step in re.split(r"(?m)^\$ ", block)[1:]]
        elif language == "sh":
            found += map(Example, block.splitlines())
        elif not language:
            lines = [line.removeprefix("$ ") for line in block.splitlines()]
            found += [Example(line) for line in lines if line.startswith(_PROGRAMS)]
    names = {f"protodump {name}" for name in COMMANDS}
    spans = re.findall(r"`([^`]+)`", _FENCED.sub("", text))
    return found + [
        Example(" ".join(span.split())) for span in spans if span.startswith(_PROGRAMS) and span not in names
    ]
