"""The program as a process: its streams, its files, its signals and what it imports."""

import difflib
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import onnx
import pytest

import protodump
from tests.support.building import model, node, noise, save_with_side_file, weighted
from tests.support.running import AFTER, BEFORE, PROGRAM, RENAMED, cli, missing, on_terminal, refusal, run, strict_json


@pytest.mark.parametrize(
    ("new", "options", "code", "verdict"),
    [
        (RENAMED, [], 0, "same"),
        (RENAMED, ["--fail-on", "all"], 1, "different"),
        (AFTER, [], 1, "different"),
        (AFTER, ["--fail-on", "none"], 0, "allowed"),
        (AFTER, ["--fail-on", "breaking,version"], 0, "allowed"),
        (AFTER, ["--fail-on", "version", "--fail-on", "weights"], 1, "different"),
        (AFTER, ["--ignore", "structure,attribute,weights"], 1, "different"),
        (AFTER, ["--ignore", "structure,attribute,shape,weights"], 0, "allowed"),
    ],
)
def test_exit_codes(new, options, code, verdict):
    done = cli("diff", BEFORE, new, "--format", "json", *options)
    assert (done.returncode, strict_json(done.out)["verdict"], done.err) == (code, verdict, "")


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["dump", "nowhere.onnx"], "nowhere.onnx does not exist"),
        (["dump", "."], "is a folder"),
        (["dump", BEFORE, "--style", "fancy"], "fancy"),
        (["dump", BEFORE, "--as", "keras"], "tf-graph"),
        (["dump", BEFORE, "-o", "no/folder/out.txt"], "create its folder"),
        (["diff", BEFORE], "NEW"),
        (["diff", BEFORE, AFTER, "--fail-on", "wieghts"], "did you mean 'weights'"),
        (["diff", BEFORE, AFTER, "--fail-on", ""], "empty"),
        (["diff", BEFORE, AFTER, "--atol", "nan"], "finite"),
        (["diff", "-", "-"], "only one side"),
    ],
)
def test_bad_usage(arguments, says):
    assert says in refusal(*arguments)


def test_info():
    data = strict_json(cli("info", BEFORE, "--json").out)
    assert (data["format"], data["nodes"], data["ops"]["Conv"]) == ("onnx", 7, 2)
    assert data["parameters"] == 8 * 3 * 9 + 16 * 8 * 9 + 10 * 16
    shown = cli("info", BEFORE).out
    assert all(
        part in shown for part in ("protodump fixtures", "opset ai.onnx 21", "float32[batch,3,32,32]", "conv2.weight")
    )


def test_standard_input():
    assert cli("diff", "-", BEFORE, input=BEFORE.read_bytes()).returncode == 0


def test_inputs_are_never_written_to(tmp_path):
    path = save_with_side_file(weighted(noise(4)), tmp_path / "m.onnx")
    os.link(path, "link")
    contents = {each: each.read_bytes() for each in tmp_path.iterdir()}
    for target in ("m.onnx", "link", "m.onnx.data"):
        for command in (["dump", path], ["diff", BEFORE, path], ["tensor", path, "w"]):
            assert "is an input" in refusal(*command, "-o", target)
    assert contents == {each: each.read_bytes() for each in tmp_path.iterdir()}


def test_a_full_disk_leaves_the_old_output_whole(tmp_path):
    import resource

    (tmp_path / "out.txt").write_text("the last good dump")
    cramped = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))}
    assert "out.txt cannot be written" in refusal("dump", BEFORE, "-o", "out.txt", **cramped)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["the last good dump"]
    if not os.path.exists("/dev/full"):
        missing("there is no /dev/full")
    with open("/dev/full", "wb") as full:
        assert "no space left" in refusal("dump", BEFORE, stdout=full)


def test_an_unreadable_file(tmp_path, monkeypatch):
    path = tmp_path / "secret.onnx"
    path.write_bytes(BEFORE.read_bytes())
    path.chmod(0)
    if os.access(path, os.R_OK):
        # Root reads anything, so the refusal has to be staged.
        def refuse(*_, **__):
            raise PermissionError(13, "Permission denied")

        monkeypatch.setattr("protodump.sources.files.open", refuse, raising=False)
    with pytest.raises(protodump.ProtodumpError, match=r"secret\.onnx cannot be read: permission denied"):
        protodump.load(path)


@pytest.mark.parametrize(
    ("arguments", "code"), [(["dump", BEFORE], 0), (["diff", BEFORE, AFTER], 1), (["git", "textconv", "--", BEFORE], 0)]
)
def test_a_closed_pipe_is_quiet(arguments, code):
    reader, writer = os.pipe()
    os.close(reader)
    done = cli(*arguments, stdout=writer)
    os.close(writer)
    assert (done.returncode, done.err) == (code, "")


def test_a_locale_that_is_not_utf8(tmp_path):
    onnx.save(model([node("Relu", "x", "y", name="größe")]), "a.onnx")
    onnx.save(model([node("Tanh", "x", "y", name="größe")]), "b.onnx")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    shown = cli("diff", "a.onnx", "b.onnx", env=ascii_only).out
    assert shown.isascii() and "Relu -> Tanh  at gr\\xf6\\xdfe" in shown
    assert "größe" in cli("dump", "a.onnx", "--style", "listing", env=ascii_only).out
    assert cli("--help", env=ascii_only).returncode == 0


def test_colour():
    def on_screen(*options, **env):
        with on_terminal(PROGRAM, "diff", BEFORE, AFTER, *options, env=env) as (_, read):
            return "\x1b[31m" in read()

    assert on_screen() and on_screen("--color", "always", NO_COLOR="1")
    assert not on_screen(NO_COLOR="1") and not on_screen("--color", "never")
    assert "\x1b" not in cli("diff", BEFORE, AFTER).out


def test_control_characters_reach_a_pipe_in_cpp_but_never_a_terminal():
    onnx.save(model([node("Relu", "x", "y\x1b[2J")]), "m.onnx")
    assert "y\x1b[2J" in cli("dump", "m.onnx").out
    with on_terminal(PROGRAM, "dump", "m.onnx") as (_, read):
        assert "y\\x1b[2J" in read()


def test_long_work_shows_progress_and_ctrl_c_ends_it():
    os.mkfifo("slow.onnx")
    with on_terminal(PROGRAM, "dump", "slow.onnx", "-o", "out.txt") as (process, read):
        assert "Reading" in read(until="Reading")
        process.send_signal(signal.SIGINT)
        rest = read()
        assert process.wait(timeout=60) == 130
    assert "Traceback" not in rest and "\x1b[?25h" in rest
    assert os.listdir() == ["slow.onnx"]


HEAVY = {"typer", "rich", "numpy", "ml_dtypes", "onnx", "deepdiff", "tensorboard", "torch", "fast_sugiyama"}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["git", "textconv", "--", BEFORE], set()),
        (["git", "driver", "--", "m.onnx", BEFORE, "1", "100644", RENAMED, "2", "100644"], set()),
        (["git", "driver", "--", "m.onnx", BEFORE, "1", "100644", AFTER, "2", "100644"], {"numpy"}),
        (["dump", BEFORE], set()),
        (["dump", BEFORE, "--style", "listing"], {"typer"}),
        (["dump", BEFORE, "--style", "json"], {"typer"}),
        (["info", BEFORE], {"numpy"}),
        (["check", BEFORE], {"typer", "numpy"}),
        (["tensor", BEFORE, "head.weight"], {"typer", "numpy"}),
        (["diff", BEFORE, RENAMED], set()),
        (["diff", BEFORE, AFTER], {"numpy"}),
        (["diff", BEFORE, AFTER, "--color", "always"], {"typer", "numpy", "rich"}),
        (["view", BEFORE, "-o", "page.html"], {"typer", "numpy", "fast_sugiyama"}),
        (["export", BEFORE, "--tensorboard", "run"], {"typer", "tensorboard"}),
    ],
)
def test_heavy_imports(arguments, expected):
    def imported(*command):
        lines = run(*command, env={"PYTHONPROFILEIMPORTTIME": "1"}).err.splitlines()
        return {line.rpartition("|")[2].strip() for line in lines} & HEAVY

    # Older releases of Typer import Rich themselves.
    by_typer = imported(sys.executable, "-c", "import typer") if "typer" in expected else set()
    assert imported(PROGRAM, *arguments) == expected | by_typer


def test_a_listing_changes_only_where_the_model_does():
    def changed_lines(new):
        old, new = (cli("git", "textconv", "--", path).out.splitlines() for path in (BEFORE, new))
        return [line for line in difflib.ndiff(old, new) if line.startswith("+")]

    assert [line.rpartition("# ")[2] for line in changed_lines(AFTER)] == ["conv2", "act2", "head"]
    reversed_model = onnx.load(BEFORE)
    reversed_model.graph.node.reverse()
    onnx.save(reversed_model, "reversed.onnx")
    assert changed_lines("reversed.onnx") == []


def test_the_python_api():
    message = onnx.load(BEFORE)
    for given in (str(BEFORE), BEFORE.read_bytes(), message, protodump.load(BEFORE)):
        protodump.assert_same(BEFORE, given)
        assert protodump.dump(given, style="torch") == cli("dump", BEFORE, "--style", "torch").out
    with pytest.raises(AssertionError, match="Conv strides"):
        protodump.assert_same(BEFORE, AFTER)
    with pytest.raises(TypeError):
        protodump.load(3)
    assert all(getattr(protodump, name) for name in protodump.__all__)


@pytest.mark.parametrize("command", ["dump", "info", "tensor"])
def test_colour_in_the_other_commands(command):
    plain, coloured = (cli(command, BEFORE, "--color", choice).out for choice in ("never", "always"))
    assert "\x1b[" in coloured and re.sub(r"\x1b\[[\d;]*m", "", coloured) == plain


def test_dev_stdout_appends_when_the_shell_does():
    Path("log").write_text("earlier\n")
    with open("log", "ab") as log:
        assert cli("dump", BEFORE, "-o", "/dev/stdout", stdout=log).returncode == 0
    assert Path("log").read_text().startswith("earlier\nModelProto {")


def test_a_read_only_output_is_kept():
    Path("out.txt").write_text("kept")
    os.chmod("out.txt", 0o444)
    assert "read-only" in refusal("dump", BEFORE, "-o", "out.txt")
    assert os.listdir() == ["out.txt"] and Path("out.txt").read_text() == "kept"


@pytest.mark.parametrize("arguments", [["diff", BEFORE, AFTER], ["tensor", BEFORE, "head.weight"], ["diff", "--help"]])
def test_a_pipe_in_a_windows_code_page(arguments):
    done = cli(*arguments, env={"PYTHONIOENCODING": "cp1252"})
    assert done.returncode in (0, 1) and done.out and not done.err


def test_a_closed_pipe_as_windows_reports_it():
    script = f"""if True:
        import errno, io, sys
        class Closed(io.RawIOBase):
            def writable(self): return True
            def fileno(self): return 1
            def write(self, _): raise OSError(errno.EINVAL, "Invalid argument")
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(Closed()))
        sys.argv = ["protodump", "diff", {str(BEFORE)!r}, {str(AFTER)!r}]
        import protodump.__main__"""
    done = run(sys.executable, "-c", script)
    assert (done.returncode, done.err) == (1, "")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_worker_and_no_part_file(number):
    fill = "dtype: DT_FLOAT tensor_shape { dim { size: 2000000000 } } float_val: "
    for side, first in (("old", 1), ("new", 2)):
        Path(side).mkdir()
        for name in "abcd":
            tensor = f'attr {{ key: "value" value {{ tensor {{ {fill}{first} }} }} }}'
            Path(side, f"{name}.pbtxt").write_text(f'node {{ name: "k" op: "Const" {tensor} }}')
    for arguments in (["diff", "old", "new", "-o", "out"], ["tensor", "old/a.pbtxt", "k", "-o", "out"]):
        # Under nohup it would inherit the ignoring of SIGHUP, and rightly keep it.
        heeding = ["env", "--default-signal", PROGRAM, *arguments]
        process = subprocess.Popen(heeding, start_new_session=True, stderr=subprocess.PIPE)
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        while not (children.read_text() or len(os.listdir()) > 2 or len(os.sched_getaffinity(0)) == 1):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(number)
        assert process.communicate(timeout=60)[1] == b"" and process.returncode in (128 + number, -number)
        assert sorted(os.listdir()) == ["new", "old"]
        with pytest.raises(ProcessLookupError):
            os.killpg(process.pid, 0)
