"""A Core ML package in a zip archive, its other files, and a folder that stands for its one checkpoint."""

import shutil
import zipfile
from pathlib import Path

import pytest

import protodump
from benchmarks.inputs import ROOT
from tests.support.building import only, verdict
from tests.support.mobile_files import COREML, WEIGHT_FILE
from tests.support.running import cli, refusal, run, strict_json

NET, STRIDE = COREML / "net.mlpackage", COREML / "net.stride.mlpackage"


def zipped(package, to, inside="net.mlpackage/", method=zipfile.ZIP_DEFLATED, extras=()):
    Path(to).parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(to, "w", method) as archive:
        for path in sorted(package.rglob("*")):
            archive.write(path, inside + path.relative_to(package).as_posix())
        for name in extras:
            archive.writestr(name, "more")
    return to


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("inside", ["net.mlpackage/", "", "build/Other.MLPackage/"])
def test_a_zipped_package_is_that_package(inside, method):
    path = zipped(NET, "net.zip", inside, method, ["__MACOSX/net.mlpackage/._Manifest.json", f"{inside}.DS_Store"])
    assert protodump.diff(NET, path, fail_on="all").changes == []
    assert protodump.diff(STRIDE, path).to_dict()["changes"] == protodump.diff(STRIDE, NET).to_dict()["changes"] != []


@pytest.mark.parametrize("name", ["labels.txt", "net.mlpackage/labels.txt", "net.mlpackage/Data/.hidden"])
def test_other_members_count(name):
    assert name.removeprefix("net.mlpackage/") in only(NET, zipped(NET, "net.zip", extras=[name]))["field"]


def test_a_file_beside_the_manifest_counts():
    Path(shutil.copytree(NET, "net.mlpackage"), "labels.txt").write_text("cat")
    assert only(NET, "net.mlpackage")["field"] == "extra file labels.txt"


def test_broken_archives():
    content = Path(zipped(NET, "net.mlpackage.zip")).read_bytes()
    assert verdict(content, content + b"more") == "different"
    Path("net.mlpackage.zip").write_bytes(content[:-40])
    assert "net.mlpackage.zip" in refusal("info", "net.mlpackage.zip")
    assert "unpack it" in refusal("info", zipped(NET, "two.zip", extras=["b.mlpackage/Manifest.json"]))
    Path(shutil.copytree(NET, "lacking"), WEIGHT_FILE).unlink()
    result = protodump.diff(NET, zipped(Path("lacking"), "lacking.zip"))
    assert result.verdict == "incomplete" and "not in the archive" in result.not_compared[0].reason


def test_zipped_packages_in_folders_and_in_git(repo):
    for package in (NET, STRIDE):
        zipped(package, "models/net.mlpackage.zip")
        run("git", "add", "-A"), run("git", "commit", "-qm", "Export")
    for command in (["git", "diff", "HEAD^!"], ["diff", "HEAD~:models", "models"]):
        (entry,) = strict_json(cli(*command, "--format", "json").out)["models"]
        assert entry["verdict"] == "different" and "strides" in str(entry["changes"])
    cli("git", "install")
    assert "strides" in run("git", "diff", "HEAD^!").out


def test_a_folder_with_one_v1_checkpoint():
    checkpoint = ROOT / "fixtures/tensorflow/before/v1.ckpt"
    Path("run").mkdir()
    Path("run/checkpoint").write_text('model_checkpoint_path: "model-200"')
    shutil.copyfile(checkpoint, "run/model-200")
    assert "tf-checkpoint" in cli("info", "run").out and verdict("run", checkpoint) == "same"
    shutil.copyfile(checkpoint, "run/model-300")
    assert "name a file in it" in refusal("info", "run")
