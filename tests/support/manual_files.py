"""A repository with every file that the manual's examples name."""

import shutil
import zipfile

import numpy as np

import protodump
from benchmarks.inputs import ROOT
from tests.support.building import noise
from tests.support.packed_files import GPTQ, as_gptq, folder_of
from tests.support.repositories import git
from tests.support.weight_files import safetensors

_FIXTURES = ROOT / "fixtures"
# By the name in an example, its source in fixtures/.
_COPIES = {
    "old.onnx": "before.onnx",
    "new.onnx": "after.onnx",
    "old/model.safetensors": "guide/model.safetensors",
    "new/model.safetensors": "guide/tuned.safetensors",
    "exports/model.gguf": "guide/llm.gguf",
    "models/classifier.onnx": "guide/model.onnx",
    "classifier.tflite": "tflite/net.tflite",
}


def write_manual_files(folder):
    shutil.copytree(_FIXTURES / "guide", folder)
    shutil.copytree(_FIXTURES / "coreml/net.mlpackage", folder / "net.mlpackage")
    for name, source in _COPIES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(_FIXTURES / source, folder / name)
    for name, source in (("net", "coreml/net.npz"), ("classifier", "tflite/weights.npz")):
        (folder / f"{name}.safetensors").write_bytes(safetensors(dict(np.load(_FIXTURES / source))))
    weights = {"model.layers.0.self_attn.q_proj.weight": noise(32, 64)}
    folder_of(folder / "source", weights)
    folder_of(folder / "gptq", as_gptq(weights), GPTQ)
    (folder / "model.snapshot.json").write_text(protodump.dump(folder / "model.onnx", "json"))
    _write_adapter(folder)
    _write_other_protos(folder)
    _write_history(folder)
    return folder


def _write_adapter(folder):
    names = {"gpt2": "base", "gpt2-plain/lora": "lora", "gpt2-plain/merged": "merged"}
    with zipfile.ZipFile(_FIXTURES / "adapters.zip") as archive:
        for path in archive.namelist():
            source, _, file = path.rpartition("/")
            if source in names:
                (folder / names[source]).mkdir(exist_ok=True)
                (folder / names[source] / file).write_bytes(archive.read(path))


def _write_other_protos(folder):
    (folder / "caffe.proto").write_text('syntax = "proto2";\nmessage NetParameter { optional string name = 1; }\n')
    for name in ("old", "new"):
        (folder / f"{name}.caffemodel").write_bytes(b"\x0a\x03" + name.encode())


def _write_history(folder):
    """Three versions of model.onnx on main, and a branch that breaks models/classifier.onnx."""

    def commit(name, source):
        shutil.copyfile(_FIXTURES / "guide" / source, folder / name)
        git("add", "model.onnx", "models", cwd=folder)
        git("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-qm", source, cwd=folder)

    git("init", "-qb", "main", cwd=folder)
    commit("model.onnx", "optimized.onnx")
    git("tag", "v1", cwd=folder)
    commit("model.onnx", "buggy.onnx")
    commit("model.onnx", "model.onnx")
    git("tag", "v2", cwd=folder)
    git("checkout", "-qb", "topic", cwd=folder)
    commit("models/classifier.onnx", "buggy.onnx")
