"""Installed as a user would install it, outside the checkout."""

import importlib.util
import os
import re
import shlex
import sys
import sysconfig
from pathlib import Path

import pytest

import protodump
from benchmarks.inputs import ROOT
from tests.support.manual import GUIDE, PAGES, examples
from tests.support.manual_files import write_manual_files
from tests.support.running import AFTER, BEFORE, RENAMED, missing, need, run

pytestmark = pytest.mark.external


def succeed(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.out + done.err
    return done.out


def diff_gives_each_exit_code(program):
    assert "Same, apart from names" in succeed(program, "diff", BEFORE, RENAMED)
    different = run(program, "diff", BEFORE, AFTER)
    assert different.returncode == 1 and "Conv strides" in different.out
    succeed(program, "diff", BEFORE, AFTER, "--fail-on", "breaking", "--fail-on", "version")
    absent = run(program, "diff", BEFORE, "absent.onnx")
    assert absent.returncode == 2 and "absent.onnx" in absent.err


def check_judges_a_model(program):
    assert "Passed" in succeed(program, "check", BEFORE)
    denied = run(program, "check", BEFORE, "--deny-ops", "Relu")
    assert denied.returncode == 1 and "Relu" in denied.out


def lists_of_a_policy_file_hold(program):
    Path("policy.toml").write_text('fail-on = ["breaking", "version"]\ndeny-ops = ["HardSwish", "Loop"]\n')
    succeed(program, "check", BEFORE, "--config", "policy.toml")
    succeed(program, "diff", AFTER, BEFORE, "--config", "policy.toml")
    for command in (["check", AFTER], ["diff", BEFORE, AFTER]):
        denied = run(program, *command, "--config", "policy.toml")
        assert denied.returncode == 1 and "deny-ops" in denied.out


def can_run(example):
    return all(map(importlib.util.find_spec, example.large_packages))


def answers_the_guide(program, folder):
    """PyTorch and llama.cpp take too long to install again, so an example that needs one borrows the tests' own."""
    write_manual_files(folder)
    path = {"PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}"}
    assert succeed("sh", "-c", "command -v protodump", env=path).strip() == str(program)
    (borrowed,) = (packages / "borrowed.pth" for packages in program.parent.parent.glob("lib/*/site-packages"))
    for example in filter(can_run, examples(GUIDE)):
        borrowed.write_text(sysconfig.get_path("purelib") if example.large_packages else "")
        example.check(folder, **path)
    borrowed.unlink()


def test_from_a_wheel_and_from_a_git_url(tmp_path, checkout, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    succeed(sys.executable, "-m", "build", "--wheel", "--outdir", "dist", checkout)
    succeed(sys.executable, "-m", "venv", "env")
    pip, program = tmp_path / "env/bin/pip", tmp_path / "env/bin/protodump"
    (wheel,) = tmp_path.glob(f"dist/protodump_ml-{protodump.__version__}-*.whl")

    succeed(pip, "install", "--quiet", "--no-compile", wheel)
    assert succeed(program, "--version") == f"protodump {protodump.__version__}\n"
    assert succeed(program, "dump", BEFORE).startswith("ModelProto {")
    diff_gives_each_exit_code(program)
    check_judges_a_model(program)
    lists_of_a_policy_file_hold(program)
    assert "pip install '.[html]'" in run(program, "view", BEFORE, "-o", "page.html").err

    in_clone, from_url = installing_commands()
    # Older releases of pip take no URL without a host.
    from_url = from_url.replace("URL", f"file://localhost{checkout}")
    for name, requirement in (("wheel", f"{wheel}[all]"), ("url", from_url)):
        succeed(pip, "uninstall", "--quiet", "--yes", "protodump-ml")
        succeed(pip, "install", "--quiet", "--no-compile", requirement)
        answers_the_guide(program, tmp_path / name)

    succeed(pip, "install", "--quiet", "--no-compile", in_clone, cwd=checkout)
    demo = succeed(need("make"), "demo", f"VENV={tmp_path / 'env'}", cwd=checkout)
    assert all(example.shown in demo for example in examples(PAGES[0]) if example.shown)
    if not all(map(can_run, examples(GUIDE))):
        missing("all else passed, but the guide's examples that need PyTorch or llama.cpp were not run")


def installing_commands():
    """What the manual gives to pip: in a clone, and for a git URL."""
    commands = [example.command for page in PAGES for example in examples(page)]
    given = {shlex.split(command, comments=True)[2] for command in commands if command.startswith("pip install")}
    return sorted(given)


def test_the_changelog_starts_with_this_release():
    assert re.search(r"(?m)^## (.*)", (ROOT / "CHANGELOG.md").read_text())[1] == protodump.__version__


def test_the_fixtures_are_what_their_script_writes(tmp_path):
    succeed(sys.executable, ROOT / "fixtures/make.py", tmp_path)
    written = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert written == {path.name: path.read_bytes() for path in ROOT.glob("fixtures/*.onnx")}
