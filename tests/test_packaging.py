"""Installed as a user would install it, outside the checkout."""

import sys
from pathlib import Path

import pytest

from benchmarks.inputs import ROOT
from tests.support.running import AFTER, BEFORE, RENAMED, run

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


def test_from_a_wheel_and_from_a_git_url(tmp_path, checkout, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    succeed(sys.executable, "-m", "build", "--wheel", "--outdir", "dist", checkout)
    succeed(sys.executable, "-m", "venv", "env")
    pip, program = tmp_path / "env/bin/pip", tmp_path / "env/bin/protodump"
    for requirements in ([next(tmp_path.glob("dist/*.whl"))], [f"git+{checkout.as_uri()}", "fast-sugiyama"]):
        succeed(pip, "install", "--quiet", "--no-compile", *requirements)
        assert succeed(program, "dump", BEFORE).startswith("ModelProto {")
        diff_gives_each_exit_code(program)
        check_judges_a_model(program)
        lists_of_a_policy_file_hold(program)
        drawn = run(program, "view", BEFORE, "-o", "page.html")
        assert drawn.returncode == 0 if "fast-sugiyama" in requirements else "pip install '.[html]'" in drawn.err
        succeed(pip, "uninstall", "--quiet", "--yes", "protodump-ml")


def test_the_fixtures_are_what_their_script_writes(tmp_path):
    succeed(sys.executable, ROOT / "fixtures/make.py", tmp_path)
    written = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert written == {path.name: path.read_bytes() for path in ROOT.glob("fixtures/*.onnx")}
