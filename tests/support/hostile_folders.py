"""Small folders with one file to damage, and what must hold then. Shared with the fuzzer."""

import contextlib
import io
import tempfile
import zipfile
from pathlib import Path

import protodump
from benchmarks.inputs import ROOT
from tests.support import weight_files as writing
from tests.support.building import noise


def _files_of(folder):
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for path, content in files.items():
            archive.writestr(zipfile.ZipInfo(path), content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


_PACKAGE = _files_of(ROOT / "fixtures/coreml/net.mlpackage")
_DISTRIBUTED = _files_of(ROOT / "fixtures/pytorch/distributed")
_FILE, _LISTING = "a" * 32, "b" * 32 + ".dir"
_CACHED_LISTING = f".dvc/cache/files/md5/bb/{_LISTING[2:]}"
_DVC = {
    f".dvc/cache/files/md5/aa/{_FILE[2:]}": writing.safetensors({"w": noise(2)}),
    _CACHED_LISTING: f'[{{"md5": "{_FILE}", "relpath": "m.safetensors"}}]'.encode(),
    ".dvc/config": b"[core]\n    autostage = true\n[cache]\n    dir = cache\n",
    "all.dvc": f"wdir: .\nouts:\n- md5: {_LISTING}\n  size: 72\n  path: all\n".encode(),
    "params.yaml": b"places: {root: out}\nsizes: [s]\n",
    "dvc.yaml": b"""vars: [{half: true}]
stages:
  a: {foreach: "${sizes}", do: {wdir: "${places.root}/${item}"}}
  b: {matrix: {n: [1], h: ["${half}"]}, wdir: "${key}"}
""",
    "dvc.lock": f"""schema: '2.0'
stages:
  a@s: {{outs: [{{path: m.safetensors, md5: {_FILE}}}]}}
  b@1-true: {{outs: [{{path: m.safetensors, md5: {_FILE}}}]}}
""".encode(),
}
# By a sample's name, the folder and the path of the sample in it.
_FOLDERS = {
    "coreml manifest": (_PACKAGE, "Manifest.json"),
    "coreml weights": (_PACKAGE, "Data/com.apple.CoreML/weights/weight.bin"),
    "coreml archive": ({"m.mlpackage.zip": _zipped(_PACKAGE)}, "m.mlpackage.zip"),
    "distributed index": (_DISTRIBUTED, ".metadata"),
    "distributed data": (_DISTRIBUTED, "__0_0.distcp"),
    "dvc pointer": (_DVC, "all.dvc"),
    "dvc lock": (_DVC, "dvc.lock"),
    "dvc stages": (_DVC, "dvc.yaml"),
    "dvc parameters": (_DVC, "params.yaml"),
    "dvc configuration": (_DVC, ".dvc/config"),
    "dvc listing": (_DVC, _CACHED_LISTING),
}
SAMPLES = {name: files[path] for name, (files, path) in _FOLDERS.items()}


def exercise(content, name):
    """The verdict against the whole folder, or None for a refusal. Any other exception is a fault."""
    files, damaged = _FOLDERS[name]
    with tempfile.TemporaryDirectory() as top:
        for side, own in (("old", files), ("new", files | {damaged: content})):
            for path, stored in own.items():
                Path(top, side, path).parent.mkdir(parents=True, exist_ok=True)
                Path(top, side, path).write_bytes(stored)
        with contextlib.suppress(protodump.ProtodumpError):
            result = protodump.diff(Path(top, "old"), Path(top, "new"), ignore="shape")
            result.report(full=True), result.report("json")
            return result.verdict
    return None
