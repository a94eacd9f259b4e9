"""What people expect of any command, and of a library in a notebook."""

import html
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import onnx
import pytest

import protodump
from protodump.cli.commands.registry import COMMANDS
from tests.support.building import model, node, noise
from tests.support.running import AFTER, BEFORE, PROGRAM, cli, need, on_terminal, run, strict_json


@pytest.mark.parametrize("command", list(COMMANDS))
def test_help_ends_with_an_example_and_has_no_types_of_switches(command):
    shown = cli(*command.split(), "--help", env={"COLUMNS": "120"}).out
    assert re.search(rf"\nExamples:\n(  # .*\?\n(  protodump {command}\b.*\n)+)+\Z", shown) and "bool" not in shown


@pytest.mark.parametrize(("line", "expected"), [("di", "diff"), ("git l", "log"), ("diff --fro", "--frozen")])
def test_completion_in_bash(line, expected):
    script = f"""
        source <(_PROTODUMP_COMPLETE=source_bash protodump)
        COMP_WORDS=(protodump {line}) COMP_CWORD={len(line.split())}
        _protodump_completion protodump; echo "${{COMPREPLY[@]}}"
    """
    assert run(need("bash"), "-c", script).out.split() == [expected]
    assert "--install-completion" in cli("--help").out


@pytest.mark.parametrize(
    ("arguments", "is_paged"),
    [
        (["dump", BEFORE, "--style", "pbtxt"], True),
        (["--no-pager", "dump", BEFORE, "--style", "pbtxt"], False),
        (["diff", BEFORE, BEFORE], False),
        (["git", "textconv", "--", BEFORE], False),
    ],
)
def test_long_output_on_a_terminal_is_paged(arguments, is_paged):
    with on_terminal(PROGRAM, *arguments, env={"PAGER": "sed s/^/paged:/", "LINES": "10"}) as (process, read):
        lines = read().splitlines()
        assert process.wait() == 0 and {line.startswith("paged:") for line in lines} == {is_paged}


def test_a_pager_that_quits_keeps_the_exit_code():
    with on_terminal(PROGRAM, "diff", BEFORE, AFTER, env={"PAGER": "true", "LINES": "3"}) as (process, read):
        # A slow machine may show progress first.
        assert not re.search("strides|error|pipe", read(), re.IGNORECASE)
        assert process.wait() == 1
    with on_terminal(PROGRAM, "diff", BEFORE, AFTER, env={"PAGER": "no_such_pager", "LINES": "3"}) as (process, read):
        assert "strides" in read()


def test_stat():
    done = cli("diff", BEFORE, AFTER, "--stat")
    assert done.returncode == 1 and done.out.splitlines()[2:] == ["Size 6.7 kB, parameters 1,528, nodes 7."]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["view", BEFORE, "-o", "out.HTM"], ""),
        (["tensor", BEFORE, "head.weight", "-o", "out.csv"], "written as npy"),
        (["diff", BEFORE, AFTER, "--format", "junit", "-o", "out.xml"], ""),
    ],
)
def test_a_suffix_that_suggests_another_format(arguments, says):
    warning = cli(*arguments).err
    assert says in warning and bool(says) == bool(warning)


def test_names_stay_whole_at_40_columns():
    layers = [f"/encoder/layer.{at}/attention/output/dense_{kind}" for at in range(3) for kind in ("first", "second")]
    for side, factor in (("old", 1), ("new", 2)):
        nodes = [
            node("Gemm", f"v{at} w_{at}", f"v{at + 1}", name=f"{layer}/Gemm", alpha=float(factor))
            for at, layer in enumerate(layers)
        ]
        weights = {f"w_{at}": noise(4, 4, seed=at) + factor * noise(4, 4, seed=9) / 9 for at in range(6)}
        onnx.save(model(nodes, ["v0"], ["v6"], **weights), f"{side}.onnx")
    lines = cli("diff", "old.onnx", "new.onnx", env={"COLUMNS": "40"}).out.splitlines()
    assert max(map(len, lines)) <= 40 and "…" not in "".join(lines)
    assert "layer.2/attention/output/dense_second" in "".join(line.strip() for line in lines)


@pytest.fixture
def folders():
    for side, source in (("old", BEFORE), ("new", AFTER)):
        Path(side).mkdir()
        shutil.copyfile(source, f"{side}/m.onnx")


def test_folders_in_python(folders):
    shutil.copyfile(BEFORE, "old/gone.onnx")
    result = protodump.diff("old", Path("new"), fail_on="breaking")
    assert {path: each.verdict for path, each in result.models.items()} == {
        "gone.onnx": "different",
        "m.onnx": "allowed",
    }
    done = cli("diff", "old", "new", "--fail-on", "breaking", "--format", "json")
    assert (result.to_dict(), result.exit_code) == (strict_json(done.out), done.returncode)
    (failure,) = ElementTree.fromstring(result.report("junit")).iter("failure")
    assert "Removed" in failure.text and "Removed" in str(result.models["gone.onnx"])


@pytest.mark.parametrize("name", ["m.snapshot.json", "m.onnx.json", "m.json"])
def test_a_snapshot_is_paired_with_its_model(folders, name):
    cli("dump", BEFORE, "--style", "json", "-o", f"old/{name}")
    Path("old/m.onnx").unlink()
    for sides in (("old", "new"), ("new", "old")):
        (entry,) = strict_json(cli("diff", *sides, "--format", "json").out)["models"]
        assert entry["status"] == "compared" and "strides" in str(entry["changes"])


def test_a_notebook_gets_the_page_in_a_frame():
    for shown in (protodump.diff(BEFORE, AFTER), protodump.view(BEFORE)):
        (page,) = re.findall(r'<iframe [^>]*srcdoc="([^"]*)"', shown._repr_html_())
        assert html.unescape(page).lower().startswith("<!doctype html") and "conv2" in page
    assert "Passed" in protodump.check(BEFORE)._repr_html_()
