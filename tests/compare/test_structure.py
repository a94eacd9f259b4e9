"""What the structure promises: a format or an option is declared once, and typed changes read as plain data."""

import copy
import inspect
import json
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest

import protodump
from benchmarks.inputs import ROOT
from protodump.batch.comparing import Batch
from protodump.batch.discovery import folder_jobs, is_one_model
from protodump.batch.models import Models
from protodump.compare.policy.file import Config
from protodump.compare.policy.file_lookup import find_config
from protodump.compare.policy.options import Quantity
from protodump.compare.policy.rules import OPTIONS, Policy, key_of
from protodump.reports.entries import ReportOptions
from protodump.reports.formats import REPORT_FORMATS
from protodump.sources.disk import DiskTree
from tests.support.repositories import commit, git, models
from tests.support.running import AFTER, BEFORE, cli, refusal, run
from tests.support.toy_format import SIGNATURE


@pytest.fixture
def toy(tmp_path_factory, monkeypatch):
    """Registers the format in every protodump that the test starts, those that git starts included."""
    site = tmp_path_factory.mktemp("site")
    shutil.copy(ROOT / "tests/support/toy_format.py", site)
    (site / "sitecustomize.py").write_text("from protodump.readers import registry\nregistry.register('toy_format')\n")
    monkeypatch.setenv("PYTHONPATH", str(site))

    def write(path, **vectors):
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_bytes(SIGNATURE + json.dumps(vectors).encode())

    return write


def test_a_toy_format_in_diff_folders_and_snapshots(toy):
    toy("old/m.toy", w=[1, 2, 3])
    toy("new/m.toy", w=[1, 2.5, 3])
    assert cli("dump", "old/m.toy", "--style", "json", "-o", "m.json").returncode == 0
    assert cli("diff", "m.json", "old/m.toy", "--fail-on", "all").returncode == 0
    for old, new in (("old/m.toy", "new/m.toy"), ("old", "new"), ("m.json", "new/m.toy")):
        done = cli("diff", old, new)
        assert done.returncode == 1 and "by 0.5 at [1]: 2.0 → 2.5" in done.out
    Path("new/m.toy").write_text("no model")
    assert "m.toy is text" in refusal("diff", "old", "new")


@pytest.mark.external
def test_a_toy_format_in_git(toy, repo):
    for weight, side in ((2, b"\0\1"), (2.5, b"\0\1"), (2.5, b"\0\2")):
        toy("m.toy", w=[1, weight], more="more.bin")
        Path("more.bin").write_bytes(side)
        commit()
    assert models("HEAD~2", "HEAD~")["m.toy"]["changes"][0]["new"] == {"name": "w"}
    assert models("HEAD~", "HEAD")["m.toy"]["changes"][0]["new"] == {"name": "more"}
    assert "*.toy" in cli("git", "install").out
    for weight in (1, 7):
        toy("m.toy", w=[weight])
        commit()
    assert "1.0 → 7.0" in git("diff", "HEAD~", "HEAD") and "+tensor w: float32[1] [7.0]" in git("show")


@pytest.mark.filterwarnings("ignore:.*(matches nothing|without --run)")
@pytest.mark.parametrize("name", OPTIONS)
def test_each_option_is_a_flag_a_key_and_a_keyword(name):
    option = OPTIONS[name]
    for command in (["diff"], ["git", "diff"]):
        assert option.flag in cli(*command, "--help", env={"COLUMNS": "200"}).out
    kinds = {float: 0.25, int: 3, bool: True, dict: 0.25, Quantity: "3M"}
    given = {"dims": "n=1", "frozen": "head"}.get(name, kinds.get(option.takes, "shape"))
    Path("protodump.toml").write_text(f"{key_of(name)} = {json.dumps(given)}")
    from_file = find_config().policy()
    assert from_file != Policy()
    if name == "adapter":
        with pytest.raises(protodump.ProtodumpError, match="an adapter is applied to OLD"):
            protodump.diff(BEFORE, BEFORE, adapter=given)
    else:
        assert from_file == protodump.diff(BEFORE, BEFORE, **{name: given})._found.policy
    assert name in inspect.signature(protodump.diff).parameters


def test_an_unknown_keyword():
    with pytest.raises(TypeError, match="did you mean 'ignore_nodes'"):
        protodump.diff(BEFORE, AFTER, ignore_node="x")


@pytest.mark.parametrize("name", list(REPORT_FORMATS))
def test_python_has_each_report_of_the_command_line(name):
    assert (
        protodump.diff(BEFORE, AFTER).report(name, width=110)
        == cli("diff", BEFORE, AFTER, "--format", name, env={"COLUMNS": "110"}).out
    )


def test_typed_changes_read_as_strings_and_dicts():
    result = protodump.diff(BEFORE, AFTER)
    change, data = result.changes[-1], result.to_dict()["changes"][-1]
    words = [result.verdict, change.category, change.kind, change.subject]
    assert words == ["different", "weights", "changed", "tensor"]
    assert (repr(words), json.dumps(words)) == (repr([*map(str, words)]), json.dumps([*map(str, words)]))
    assert isinstance(change.delta, dict) and change.delta == copy.deepcopy(change.delta) == data["delta"]
    assert (repr(change.delta), json.dumps(change.delta)) == (repr(data["delta"]), json.dumps(data["delta"]))


def test_a_diff_of_folders_opens_each_file_once(tmp_path):
    opened = Counter()

    class CountingTree(DiskTree):
        def source(self, path):
            opened[self.root, path] += 1
            return super().source(path)

    for side, source in (("old", BEFORE), ("new", AFTER)):
        shutil.copytree(ROOT / "fixtures/tensorflow/before/saved", side)
        shutil.copyfile(source, f"{side}/m.onnx")
        Path(side, "blob.bin").write_bytes(bytes(range(200)))
    sides = Models(CountingTree("old")), Models(CountingTree("new"))
    assert not any(map(is_one_model, sides))
    report = Batch(*sides, Config(), ReportOptions()).run(folder_jobs(*sides)).report
    assert [entry.verdict for entry in report.entries] == ["same", "different"]
    assert len(opened) == 6 and set(opened.values()) == {1}


def test_importing_sets_no_state():
    script = """
import codecs, gc, os, pkgutil, importlib, signal, sys, protodump
before = dict(os.environ), gc.isenabled(), signal.getsignal(signal.SIGTERM)
for module in pkgutil.walk_packages(protodump.__path__, "protodump."):
    if not module.name.endswith("__main__"):
        try:
            importlib.import_module(module.name)
        except ModuleNotFoundError as error:
            assert error.name in ("torch", "transformers")
assert before == (dict(os.environ), gc.isenabled(), signal.getsignal(signal.SIGTERM))
from google.protobuf import descriptor_pool
for look_up in (codecs.lookup_error, descriptor_pool.Default().FindMessageTypeByName):
    for name in ("protodump", "protodump_tensorflow.SavedModel"):
        try:
            look_up(name)
        except LookupError:
            continue
        sys.exit(name)
"""
    done = run(sys.executable, "-c", script)
    assert (done.returncode, done.err) == (0, "")
