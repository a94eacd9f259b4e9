"""The examples in the README and the docs do what they show."""

import re
import shutil
import textwrap
from pathlib import Path

import onnx
import pytest

from benchmarks.inputs import ROOT
from protodump.compare.policy.finding import find_config
from tests.running import AFTER, BEFORE, need, run
from tests.weight_files import safetensors

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language, pages=PAGES):
    found = [block for page in pages for block in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)]
    assert found
    return [textwrap.dedent(block) for block in found]


SESSIONS = [step.partition("\n")[::2] for block in blocks("console") for step in re.split(r"(?m)^\$ ", block)[1:]]


@pytest.mark.parametrize(("command", "shown"), SESSIONS, ids=[command for command, _ in SESSIONS])
def test_console_examples(command, shown):
    done = run("sh", "-c", command, cwd=ROOT)
    assert (done.out, done.err) == (shown, "")


@pytest.mark.external
def test_the_readmes_other_commands():
    need("git")
    commit = "git add -A && git -c user.name=Test -c user.email=test@example.com commit -qm Change"
    for source, name in ((BEFORE, "old.onnx"), (AFTER, "new.onnx")):
        shutil.copyfile(source, name)
    shutil.copyfile(BEFORE, "model.onnx")
    weights = {each.name: onnx.numpy_helper.to_array(each) for each in onnx.load(BEFORE).graph.initializer}
    Path("model.safetensors").write_bytes(safetensors(weights))
    setup = f"git init -qb main && cp old.onnx m.onnx && {commit}"
    setup += f" && git checkout -qb topic && cp new.onnx m.onnx && {commit}"
    assert run("sh", "-c", setup).returncode == 0
    commands = [
        line for block in blocks("sh", PAGES[:1]) for line in block.splitlines() if line.startswith("protodump")
    ]
    assert [run("sh", "-c", command).returncode for command in commands] == [0, 0, 1, 0, 1]
    with open("protodump.toml", "w") as policy:
        policy.write(blocks("toml")[0])
    assert run("sh", "-c", blocks("sh", [ROOT / "docs/ci.md"])[0]).returncode == 1


@pytest.mark.parametrize("source", blocks("python"))
def test_python_examples(source, monkeypatch):
    monkeypatch.chdir(ROOT)
    exec(source, {})


@pytest.mark.parametrize("text", blocks("toml"))
def test_policy_examples(tmp_path, text):
    (tmp_path / "protodump.toml").write_text(text)
    assert find_config().base["fail_on"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [title.lower().replace(" ", "-") for title in titles]
