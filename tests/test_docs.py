"""Every command in the README, the docs and --help runs, and does what its page shows."""

import importlib.util
import re
import shutil
from pathlib import Path

import onnx
import pytest

from benchmarks.inputs import ROOT
from protodump.cli.commands.registry import COMMANDS
from protodump.cli.examples import EXAMPLES
from protodump.cli.groups import declaration_of, ungrouped
from protodump.compare.policy.file_lookup import find_config
from tests.support.manual import GUIDE, PAGES, Example, blocks, examples
from tests.support.manual_files import write_manual_files
from tests.support.mock_hub import running_hub
from tests.support.repositories import commit, git
from tests.support.running import AFTER, BEFORE, RENAMED, cli, need, run

IN_HELP = [
    Example(f"protodump {arguments}")
    for questions in EXAMPLES.values()
    for answers in questions.values()
    for arguments in answers
]
ALL = list(dict.fromkeys([*(example for page in PAGES for example in examples(page)), *IN_HELP]))


def starting_with(*programs):
    found = [example for example in ALL if example.command.startswith(programs)]
    return [pytest.param(example, id=example.command.partition("#")[0].strip()) for example in found]


def test_no_command_is_left_untested():
    """test_packaging.py runs those of pip."""
    assert len(starting_with("protodump ", "make ", "python -m benchmarks.", "pip install ")) == len(ALL)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    need("git")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path_factory.mktemp("home") / "gitconfig"))
        return write_manual_files(tmp_path_factory.mktemp("manual") / "files")


@pytest.mark.external
@pytest.mark.parametrize("example", starting_with("protodump "))
def test_command(example, files, tmp_path, request):
    for package in example.large_packages:
        request.getfixturevalue(package)
    if ".gguf" in example.command and re.search("--run|outputs|--max-kl", example.command):
        for needed in ("llama_cpp", "torch"):
            request.getfixturevalue(needed)
    folder = ROOT if "fixtures/" in example.command else shutil.copytree(files, tmp_path / "files")
    if "hf://" not in example.command:
        example.check(folder, BROWSER="true")
        return
    with running_hub() as hub:
        for name, path in re.findall(r"hf://([^/]+/[^/ ]+)/?(\S*)", example.command):
            file = path or "model.safetensors"
            hub.publish(name, {file: (files / Path(file).name).read_bytes()})
        example.check(folder, HF_ENDPOINT=hub.url, HF_HOME=str(tmp_path / "hf"), HF_TOKEN="", no_proxy="127.0.0.1")


@pytest.mark.external
@pytest.mark.parametrize("example", starting_with("make "))
def test_make_knows_each_target(example):
    """Most run the tests or the benchmarks. test_packaging.py runs `make demo`."""
    assert run(need("make"), "--dry-run", *example.command.split()[1:2], cwd=ROOT).returncode == 0


@pytest.mark.parametrize("example", starting_with("python -m "))
def test_each_benchmark_exists(example):
    assert importlib.util.find_spec(example.command.split()[2])


def test_the_readme_and_help_ask_the_questions_of_the_guide():
    questions = re.findall(r"(?m)^## (.*)", GUIDE.read_text())
    assert questions == list(EXAMPLES[""]) == re.findall(r"(?m)^\| \[(.*\?)\]", PAGES[0].read_text())
    assert questions == re.findall(r'(?m)^ask "(.*)"', (ROOT / "fixtures/demo.sh").read_text())


@pytest.mark.parametrize("command", list(COMMANDS))
def test_each_option_is_in_the_docs(command):
    declared = [declaration_of(parameter.annotation) for parameter in ungrouped(COMMANDS[command])[0]]
    flags = {flag for option in declared if option and not option.settings.get("hidden") for flag in option.flags}
    documented = set(re.findall(r"--?[a-z][a-z-]*", "".join(page.read_text() for page in PAGES[2:])))
    assert flags <= documented


def test_the_readme_lists_every_page():
    assert all(f"]({page.relative_to(ROOT).as_posix()})" in PAGES[0].read_text() for page in PAGES[1:])


def test_the_pages_that_the_code_names_exist():
    sources = [*ROOT.glob("protodump/**/*.py"), *ROOT.glob("fixtures/*.py"), *ROOT.glob("benchmarks/*.py")]
    named = {name for source in sources for name in re.findall(r"docs/\w+\.md", source.read_text())}
    assert named and all((ROOT / name).exists() for name in named)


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
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], anchor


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
