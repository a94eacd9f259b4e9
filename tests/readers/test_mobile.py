"""What holds for Core ML and TFLite alike: in snapshots, folders, git and the page, and without their extras."""

import json
import shutil
import sys
import tracemalloc
from pathlib import Path

import pytest

import protodump
from protodump.viewer.page import diff_page
from tests.support.building import found, verdict
from tests.support.mobile_files import (
    COREML,
    SPEC,
    TFLITE,
    WEIGHT_FILE,
    buffer,
    packed,
    real_values,
    small_tflite,
    spec_of,
)
from tests.support.repositories import commit, git, models
from tests.support.running import cli, rows, run, strict_json
from tests.support.schemas import SCHEMAS

FILES = sorted([*TFLITE.glob("*.tflite"), *COREML.glob("*.ml*")])
EXTRAS = {"tflite": "tflite", "mlmodel": "coreml", "mlpackage": "coreml"}


def put(side, to):
    for suffix, extra in EXTRAS.items():
        source = COREML.parent / extra / f"{side}.{suffix}"
        Path(to).mkdir(exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, f"{to}/m.{suffix}", dirs_exist_ok=True, copy_function=shutil.copyfile)
        else:
            shutil.copyfile(source, f"{to}/m.{suffix}")


def without_extras(*arguments):
    script = "import sys; sys.modules.update(coremltools=None, ai_edge_litert=None, flatbuffers=None); "
    return run(sys.executable, "-c", f"{script}from protodump.cli.main import main; main()", *arguments)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_snapshot_equals_its_model(path):
    snapshot = protodump.dump(path, "json")
    SCHEMAS["snapshot"].validate(json.loads(snapshot))
    result = protodump.diff(snapshot.encode(), path, fail_on="all")
    totals = result.to_dict()["totals"]
    assert (
        result.verdict == "same" and not result.changes and totals["old"]["parameters"] == totals["new"]["parameters"]
    )
    assert protodump.dump(snapshot.encode(), "json") == snapshot
    assert "<html" in "".join(diff_page(result._found))


def test_without_the_extras():
    put("before", "old"), put("after", "new")
    folders = without_extras("diff", "old", "new")
    assert folders.returncode == 2
    for suffix, extra in EXTRAS.items():
        advice = f"m.{suffix} needs the {extra} extra; in protodump's folder run `pip install '.[{extra}]'`"
        assert advice in folders.err
        for side in ("old", "new"):
            Path(f"{side}.json").write_text(protodump.dump(f"{side}/m.{suffix}", "json"))
        done = without_extras("diff", "old.json", "new.json")
        assert done.returncode == 1 and "by 0.5 at [1,2]" in done.out
    alone = without_extras("info", "old/m.tflite")
    assert alone.returncode == 2 and len(alone.err.splitlines()) == 1


def test_the_makers_packages_are_not_imported():
    put("before", ".")
    script = "import sys, protodump; [protodump.diff(each, each) for each in sys.argv[1:]]; print(*sys.modules)"
    modules = run(sys.executable, "-c", script, "m.tflite", "m.mlpackage").out.split()
    assert "protodump.readers.tflite.ops" in modules
    assert {"coremltools", "ai_edge_litert", "flatbuffers", "numpy"}.isdisjoint(modules)


@pytest.mark.external
def test_in_git(repo):
    put("before", "app"), commit()
    shutil.copyfile(COREML / "after.mlpackage" / WEIGHT_FILE, f"app/m.mlpackage/{WEIGHT_FILE}")
    commit()
    assert {path: each["changes"][0]["delta"]["max_at"] for path, each in models("HEAD~", "HEAD").items()} == {
        "app/m.mlpackage": [1, 2]
    }
    assert "by 0.5 at [1,2]" in cli("diff", "HEAD~:app/m.mlpackage", "app/m.mlpackage").out
    cli("git", "install")
    assert "weight.bin holds a model's weights, which are not compared here" in git("diff", "HEAD~", "HEAD")
    put("after", "app")
    assert git("diff").count("by 0.5 at [1,2]") == 2
    assert {path: each["verdict"] for path, each in models().items()} == {
        "app/m.mlmodel": "different",
        "app/m.mlpackage": "same",
        "app/m.tflite": "different",
    }


def test_a_package_without_its_manifest_is_not_passed_over():
    put("before", "old"), put("after", "new")
    for side in ("old", "new"):
        Path(side, "m.mlpackage/Manifest.json").unlink()
    verdicts = {
        each["path"]: each["verdict"]
        for each in strict_json(cli("diff", "old", "new", "--format", "json").out)["models"]
    }
    assert verdicts[f"m.mlpackage/{SPEC}"] == "different"


@pytest.mark.parametrize("suffix", ["tflite", "mlmodel"])
def test_weights_stay_on_disk(suffix, monkeypatch):
    # Each thread holds pieces of its own.
    monkeypatch.setattr("protodump.base.cores.core_count", lambda: 1)
    size = 96 << 20
    for name, last in (("old", b"\1"), ("new", b"\2")):
        content = bytes(size - 1) + last
        if suffix == "tflite":
            model = small_tflite()
            model.buffers[1], model.subgraphs[0].tensors[1].shape = buffer(content), [2, size]
            Path(name).write_bytes(packed(model))
        else:
            spec = spec_of(COREML / "network.linear8.mlmodel")
            layer = spec.neuralNetwork.layers[-1].innerProduct
            layer.weights.rawValue, layer.inputChannels = content[size % 3 :], size // 3
            Path(name).write_bytes(spec.SerializeToString())
    protodump.diff(TFLITE / "net.int8.tflite", TFLITE / "net.int4.tflite")
    tracemalloc.start()
    (change,) = found("old", "new")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert change["delta"]["changed"] == 1 and peak < size // 4


@pytest.mark.parametrize(
    "row", rows("formats/counts.tsv", lambda row: row["file"], lambda row: row["file"].startswith(("tflite", "coreml")))
)
def test_the_makers_counts(shared, row):
    model = protodump.load(path := shared / "formats" / row["file"])
    tensors = [each for _, each in model.tensors()]
    if path.is_dir():
        # A scale or a table is part of its weight, after the text that says how.
        parts = [part for each in tensors if each.coding for part in each.coding.parameters[1:]]
        tensors = [each for each in tensors if each.location] + [each for each in parts if each.size >= 20]
    assert (model.format, len(list(model.nodes())), len(tensors)) == (
        row["format"].split()[0],
        int(row["nodes"]),
        int(row["tensors"]),
    )


@pytest.mark.parametrize("source", ["onnx/tiny.base.onnx", "pytorch/tiny.base.pt", "safetensors/tiny.base.safetensors"])
@pytest.mark.parametrize("name", ["tflite/tiny.{}.tflite", "coreml/tiny.{}.mlmodel", "coreml/tiny.{}.mlpackage"])
def test_against_what_it_came_from(shared, source, name):
    old, same, moved = (shared / "formats" / each for each in (source, name.format("base"), name.format("weight")))
    assert verdict(old, same) == "allowed"
    assert [each["delta"]["max_at"] for each in found(old, moved)] == [[3, 5]]


def test_the_corpus_reads(shared):
    for path in sorted(shared.glob("corpus/coreml/*")):
        assert verdict(protodump.dump(path, "json").encode(), path) == "same"
    assert real_values(shared / "corpus/coreml/keras_dense.mlmodel")["dense_1/weights"].shape == (2, 27)
