"""Installed as a user would install it, outside the checkout."""

import sys

import pytest

from benchmarks.inputs import ROOT
from tests.running import AFTER, BEFORE, run

pytestmark = pytest.mark.external


def succeed(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.out + done.err
    return done.out


def test_from_a_wheel_and_from_a_git_url(tmp_path, checkout):
    succeed(sys.executable, "-m", "build", "--wheel", "--outdir", "dist", checkout)
    succeed(sys.executable, "-m", "venv", "env")
    pip, program = tmp_path / "env/bin/pip", tmp_path / "env/bin/protodump"
    for requirements in ([next(tmp_path.glob("dist/*.whl"))], [f"git+{checkout.as_uri()}", "fast-sugiyama"]):
        succeed(pip, "install", "--quiet", "--no-compile", *requirements)
        assert succeed(program, "dump", BEFORE).startswith("ModelProto {")
        done = run(program, "diff", BEFORE, AFTER)
        assert done.returncode == 1 and "Conv strides" in done.out
        drawn = run(program, "view", BEFORE, "-o", "page.html")
        assert drawn.returncode == 0 if "fast-sugiyama" in requirements else "pip install '.[html]'" in drawn.err
        succeed(pip, "uninstall", "--quiet", "--yes", "protodump-ml")


def test_the_fixtures_are_what_their_script_writes(tmp_path):
    succeed(sys.executable, ROOT / "fixtures/make.py", tmp_path)
    written = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert written == {path.name: path.read_bytes() for path in ROOT.glob("fixtures/*.onnx")}
