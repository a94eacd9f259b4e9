"""Where a stage's outputs lie, against the places where DVC itself put them."""

import shutil
from pathlib import Path

import pytest

from tests.support.building import noise, save_with_side_file, weighted
from tests.support.running import AFTER, BEFORE, cli, run, strict_json

PIPELINE = """
vars: [more.json, {root: built}]
stages:
  plain: {wdir: one, cmd: &copy cp source m.onnx, deps: [source], outs: [m.onnx]}
  named: {wdir: "${places[1].folder}", cmd: *copy, deps: [source], outs: [m.onnx]}
  listed:
    foreach: ${languages}
    do: {wdir: "${root}/${item}", cmd: *copy, deps: [source], outs: [m.onnx]}
  mapped:
    foreach: {small: {size: 1e-3}}
    do: {wdir: "${key}_${item.size}", cmd: *copy, deps: [source], outs: [m.onnx]}
  numbered:
    foreach: [{at: first}]
    do: {wdir: "${item.at}", cmd: *copy, deps: [source], outs: [m.onnx]}
  crossed:
    matrix: {half: [true], device: [{name: cpu}]}
    wdir: ${key}/${item.device.name}
    cmd: *copy
    deps: [source]
    outs: [m.onnx]
"""
FOLDERS = ["built/de", "built/no", "first", "one", "small_0.001", "true-device0/cpu", "two"]


def commit():
    run("git", "add", "-A"), run("git", "commit", "-qm", "Build")


def verdicts(*arguments):
    return {entry["path"]: entry["verdict"] for entry in strict_json(cli(*arguments, "--format", "json").out)["models"]}


def test_every_way_of_giving_a_stage_its_folder(dvc):
    Path("dvc.yaml").write_text(PIPELINE)
    Path("params.yaml").write_text("languages: [de, no]\n")
    Path("more.json").write_text('{"places": [{"folder": "unused"}, {"folder": "two"}]}')
    Path(".gitignore").write_text("source\n")
    for changed in ([], FOLDERS[:-1]):
        for folder in FOLDERS:
            Path(folder).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(AFTER if folder in changed else BEFORE, f"{folder}/source")
        dvc("repro")
        commit()
    assert sorted(path.parent.as_posix() for path in Path().rglob("m.onnx")) == FOLDERS
    assert verdicts("git", "diff", "HEAD^!") == {f"{folder}/m.onnx": "different" for folder in FOLDERS[:-1]}
    assert cli("diff", "HEAD:two/m.onnx", BEFORE).returncode == cli("diff", "HEAD:one/m.onnx", AFTER).returncode == 0


def test_a_cache_that_the_global_configuration_names(dvc, tmp_path):
    dvc("cache", "dir", "--global", tmp_path / "shared")
    for source in (BEFORE, AFTER):
        shutil.copyfile(source, "m.onnx")
        dvc("add", "m.onnx")
        commit()
    assert not Path(".dvc/cache/files").exists() and verdicts("git", "diff", "HEAD^!") == {"m.onnx": "different"}


def project(folder, definitions, **models):
    """A stage for each model, whose output is m.onnx."""
    lock = "schema: '2.0'\nstages:\n"
    for stage, source in models.items():
        digest = ("a" if source == BEFORE else "b") * 32
        Path(folder, ".dvc/cache/files/md5", digest[:2]).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, Path(folder, ".dvc/cache/files/md5", digest[:2], digest[2:]))
        lock += f"  {stage}: {{outs: [{{path: m.onnx, md5: {digest}}}]}}\n"
    Path(folder, "dvc.lock").write_text(lock)
    if definitions:
        Path(folder, "dvc.yaml").write_text(definitions)
    return folder


def test_a_stage_that_is_no_longer_defined_does_not_hide_the_one_that_is():
    old = project("old", "stages: {export: {}}", export=BEFORE, earlier=BEFORE)
    new = project("new", "stages: {export: {}}", export=AFTER, earlier=BEFORE)
    assert verdicts("diff", old, new) == {"m.onnx": "different"}


@pytest.mark.parametrize("definitions", ["", "stages: {de: {}, en: {wdir: '${unknown}'}}"], ids=["lost", "unresolved"])
def test_a_changed_stage_that_cannot_be_placed_is_not_compared(definitions):
    old, same = (project(folder, definitions, de=BEFORE, en=BEFORE) for folder in ("old", "same"))
    assert cli("diff", old, same).returncode == 0
    done = cli("diff", old, project("new", definitions, de=BEFORE, en=AFTER))
    assert done.returncode == 2 and "cannot be placed" in " ".join((done.out + done.err).split())


def test_a_model_that_was_edited_since_it_was_added(dvc):
    save_with_side_file(weighted(noise(9)), Path("models/m.onnx"))
    dvc("add", "models")
    commit()
    assert verdicts("git", "diff") == {}
    save_with_side_file(weighted(noise(9, seed=1)), Path("models/m.onnx"))
    assert verdicts("git", "diff") == verdicts("git", "diff", "HEAD") == {"models/m.onnx": "different"}
    assert verdicts("git", "diff", "--staged") == {}
    shutil.rmtree("models")
    assert verdicts("git", "diff") == {}
