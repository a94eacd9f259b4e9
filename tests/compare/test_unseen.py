"""What was not looked at never passes for unchanged."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import protodump
from protodump.readers.onnx import inference
from tests.support.building import model, node, noise, only, save_with_side_file, value, verdict, weighted
from tests.support.repositories import commit, git, models
from tests.support.running import BEFORE, TENSORFLOW, cli, strict_json

UNREAD = {
    "net.prototxt": b'name: "n" layer { name: "a" type: "ReLU" }\n# ',
    "net.caffemodel": b"\x0a\x01n\xa2\x06\x03\x0a\x01",
    "net.h5": b"\x89HDF\r\n\x1a\n" + bytes(8),
    "net.onnx.dvc": b"outs:\n- path: net.onnx\n  md5: ",
}
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 99\n"


def folders(name, old, new):
    for side, content in (("old", old), ("new", new)):
        Path(side).mkdir()
        shutil.copyfile(BEFORE, f"{side}/m.onnx")
        if content is not None:
            Path(side, name).write_bytes(content)


def outcome(*arguments):
    done = cli(*arguments, "--format", "json")
    return done.returncode, strict_json(done.out)["verdict"]


@pytest.mark.parametrize("name", UNREAD)
def test_a_changed_file_of_a_format_that_is_not_read(name):
    folders(name, UNREAD[name] + b"a", UNREAD[name] + b"b")
    assert outcome("diff", "old", "new", "--fail-on", "breaking") == (2, "incomplete")
    assert name in cli("diff", "old", "new").out
    Path("protodump.toml").write_text(f'[[overrides]]\npath = "{name.removesuffix(".dvc")}"\nfail-on = "none"')
    assert outcome("diff", "old", "new") == (0, "allowed")
    shutil.copyfile(f"old/{name}", f"new/{name}")
    assert outcome("diff", "old", "new", "--no-config") == (0, "same")


def test_a_file_that_is_no_model_at_all_is_passed_over():
    folders("notes.txt", b"one", b"two")
    assert outcome("diff", "old", "new") == (0, "same")


def test_a_pointer_is_equal_only_to_the_same_pointer():
    folders("big.onnx", *(POINTER.format(digit * 64).encode() for digit in "01"))
    assert outcome("diff", "old", "new") == (2, "incomplete")
    shutil.copyfile("old/big.onnx", "new/big.onnx")
    assert outcome("diff", "old", "new") == (0, "same")


def test_a_folder_that_cannot_be_listed(monkeypatch):
    from protodump.batch.comparing import Batch
    from protodump.batch.discovery import folder_jobs
    from protodump.batch.models import Models
    from protodump.compare.policy.file import Config
    from protodump.reports.entries import ReportOptions
    from protodump.sources.disk import DiskTree

    for side in ("old", "new"):
        Path(side, "inner").mkdir(parents=True)
        shutil.copyfile(BEFORE, f"{side}/inner/m.onnx")
    scandir = os.scandir

    # A folder's mode does not stop root, who runs the tests in a container.
    def refusing(path):
        if str(path).endswith("new/inner"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    old, new = Models(DiskTree("old")), Models(DiskTree("new"))
    (entry,) = Batch(old, new, Config(), ReportOptions()).run(folder_jobs(old, new)).report.entries
    assert (entry.path, entry.verdict) == ("inner", "incomplete") and "permission denied" in entry.problems[0]


@pytest.mark.external
def test_between_commits(repo):
    for ending in (b"a", b"b"):
        Path("net.h5").write_bytes(UNREAD["net.h5"] + ending)
        Path("notes.txt").write_bytes(ending)
        commit()
    assert {path: each["verdict"] for path, each in models("HEAD~", "HEAD").items()} == {"net.h5": "incomplete"}
    assert outcome("git", "diff", "HEAD~", "HEAD", "notes.txt") == (2, "incomplete")
    assert outcome("git", "diff", "--only-models", "HEAD~", "HEAD", "notes.txt") == (0, "same")


@pytest.mark.external
def test_a_changed_submodule(repo):
    for digit in "12":
        git("update-index", "--add", "--cacheinfo", f"160000,{digit * 40},zoo")
        git("commit", "-qm", "Change")
    done = cli("git", "diff", "HEAD~", "HEAD", "--fail-on", "breaking")
    assert done.returncode == 2 and "Incomplete" in done.out and "submodule" in done.out


def strided(stride, before=(), after=()):
    nodes = [*before, node("Conv", f"{'a' if before else 'x'} w", "b", strides=[stride] * 2), node("Relu", "b", "y")]
    return model([*nodes, *after], [value("x", [1, 1, 8, 8])], [value("y", None)], w=noise(2, 1, 3, 3))


def test_a_node_of_a_domain_that_is_not_imported_does_not_stop_inference():
    stranger = [node("Log", "x", "z", domain="not.imported")]
    result = protodump.diff(strided(1, after=stranger), strided(2, after=stranger), fail_on="shape")
    assert result.verdict == "different" and "float32[1,2,3,3]" in str(result)


def test_shapes_that_cannot_be_inferred_are_not_compared():
    stranger = [node("Strange", "x", "a", domain="not.imported")]
    pair = strided(1, before=stranger), strided(2, before=stranger)
    assert verdict(*pair, fail_on="shape") == "incomplete"
    assert verdict(*pair, fail_on="weights") == "allowed"


def test_a_fault_of_ours_in_inference_is_no_pass(monkeypatch):
    monkeypatch.setattr(inference, "fresh_model", lambda *_: 1 / 0)
    result = protodump.diff(strided(1), strided(2), fail_on="shape")
    assert result.verdict == "incomplete" and "division by zero" in result.not_compared[0].reason


@pytest.mark.parametrize("name", ["v1.ckpt", "sliced_v1.ckpt", "sliced.index", "sliced.data-00000-of-00001"])
def test_every_way_to_store_a_checkpoint(name):
    plain = TENSORFLOW / "before/model.index"
    assert verdict(plain, TENSORFLOW / "before" / name) == "same"
    delta = only(plain, TENSORFLOW / "after" / name)["delta"]
    assert (delta["changed"], delta["max_at"], delta["max_abs"]) == (1, [1, 2], 0.5)


@pytest.mark.parametrize("damage", [os.unlink, lambda path: os.truncate(path, 100)], ids=["gone", "short"])
def test_a_model_that_has_lost_its_data(damage):
    old, new = (save_with_side_file(weighted(noise(30, 30)), Path(side, "m.onnx")) for side in ("old", "new"))
    damage("new/m.onnx.data")
    for fail_on in ("breaking", "interface,structure", "version"):
        assert verdict(old, new, fail_on=fail_on) == "incomplete"
    assert verdict(old, new, fail_on="none") == verdict(old, new, ignore="weights") == "allowed"
    assert verdict(new, new, fail_on="breaking") == verdict(new, old, fail_on="breaking") == "allowed"
    Path("empty").mkdir()
    assert outcome("diff", "empty", "new", "--fail-on", "breaking") == (2, "incomplete")
    assert outcome("diff", "empty", "old", "--fail-on", "breaking") == (0, "allowed")


@pytest.mark.parametrize("format_name", ["text", "json", "markdown", "junit", "github", "html"])
def test_a_new_nan_stands_in_the_verdict(format_name):
    spoiled = noise(9, 9)
    spoiled[0, :2], spoiled[1, 0] = np.nan, np.inf
    result = protodump.diff(weighted(noise(9, 9)), weighted(spoiled), fail_on="breaking")
    assert result.exit_code == 0
    assert "Same architecture. It has 2 new NaNs and 1 new infinity." in result.report(format_name, width=200)


def test_a_new_nan_wherever_it_is():
    def summary(old, new):
        return protodump.diff(old, new).to_dict()["summary"]

    grown = np.concatenate([noise(9, 9), np.full((1, 9), np.nan, np.float32)])
    assert "9 new NaNs" in summary(weighted(noise(9, 9)), weighted(grown))
    assert "9 new NaNs" in summary(model([node("Relu", "x", "y")]), weighted(grown))
    assert "1 new NaN" in summary(weighted(np.float32(1)), weighted(np.float32("nan")))
    assert "NaN" not in summary(weighted(grown), weighted(grown * 2))


@pytest.mark.parametrize("name", ["saved", "sliced.index"])
def test_a_snapshot_of_the_first_release_still_equals_its_model(name):
    stored = TENSORFLOW.parent / f"first_release/{name}.json"
    assert protodump.diff(stored, TENSORFLOW / "before" / name, fail_on="all").verdict == "same"
    assert verdict(stored, TENSORFLOW / "after" / name) == "different"


def test_a_snapshot_of_what_the_first_release_did_not_read_says_so():
    result = protodump.diff(TENSORFLOW.parent / "first_release/v1.ckpt.json", TENSORFLOW / "before/v1.ckpt")
    assert (result.exit_code, result.changes) == (0, []) and "record it again" in result.not_compared[0].reason
