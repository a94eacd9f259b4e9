"""The examples in the README and the docs do what they show."""

import re
import shutil
from pathlib import Path

import onnx
import pytest

from benchmarks.inputs import ROOT
from protodump.compare.policy.file_lookup import find_config
from tests.support.manual import PAGES, blocks
from tests.support.repositories import commit, git
from tests.support.running import AFTER, BEFORE, RENAMED, cli, need, run
from tests.support.weight_files import safetensors

SESSIONS = [
    (ROOT / "fixtures/guide" if page.name == "guide.md" else ROOT, *step.partition("\n")[::2])
    for page in PAGES
    if "```console" in page.read_text()
    for block in blocks("console", [page])
    for step in re.split(r"(?m)^\$ ", block)[1:]
]


@pytest.mark.parametrize(("folder", "command", "shown"), SESSIONS, ids=[command for _, command, _ in SESSIONS])
def test_console_examples(folder, command, shown):
    done = run("sh", "-c", command, cwd=folder)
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
        policy.write(blocks("toml", [ROOT / "docs/ci.md"])[0])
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


def edited(name, change):
    message = onnx.load(BEFORE)
    (tensor,) = (each for each in message.graph.initializer if each.name == name)
    tensor.CopyFrom(onnx.numpy_helper.from_array(change(onnx.numpy_helper.to_array(tensor)), name))
    return message


def with_output_renamed():
    message = onnx.load(BEFORE)
    message.graph.node[-1].output[0] = message.graph.output[0].name = "scores"
    return message


def padded(size):
    message = onnx.load(BEFORE)
    message.doc_string = "x" * size
    return message


RETRAINED = edited("head.weight", lambda values: values * 1.01)
# By the start of a recipe's title: a model that it lets pass, and one that it stops.
RECIPES = {
    "The interface": lambda: (onnx.load(AFTER), with_output_renamed()),
    "Weights must": lambda: (RETRAINED, edited("head.weight", lambda values: values * float("nan"))),
    "A size budget": lambda: (padded(1000), padded(50_000_000)),
    "Only the ops": lambda: (RETRAINED, onnx.load(AFTER)),
    "Quantization": lambda: (RETRAINED, edited("conv1.weight", lambda values: (values * 8).round() / 8)),
    "Only the head": lambda: (RETRAINED, edited("conv1.weight", lambda values: values * 1.001)),
    "Any rewrite": lambda: (onnx.load(RENAMED), edited("head.weight", lambda values: values * 2)),
}


@pytest.mark.external
@pytest.mark.parametrize(
    ("title", "policy"), re.findall(r"(?ms)^\*\*(.*?)\*\*.*?```toml\n(.*?)```", (ROOT / "docs/ci.md").read_text())
)
def test_each_recipe_passes_and_stops_what_it_says(repo, title, policy):
    (make,) = (each for start, each in RECIPES.items() if title.startswith(start))
    need("git-lfs")
    git("lfs", "install")
    git("lfs", "track", "*.onnx")
    Path("protodump.toml").write_text(policy)
    shutil.copyfile(BEFORE, "m.onnx")
    commit()
    for code, message in enumerate(make()):
        git("checkout", "-qB", "topic", "main")
        onnx.save(message, "m.onnx")
        commit()
        assert (done := cli("git", "diff", "main...HEAD")).returncode == code, done.out
