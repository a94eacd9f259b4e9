"""Files that look like models and are not read, and files that are named as checkpoints and are none."""

import gzip
import io
import pickle
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

import protodump
from tests.support.building import noise, weighted
from tests.support.running import BEFORE, cli, run


def arrays(save, seed):
    save(file := io.BytesIO(), noise(9, seed=seed))
    return file.getvalue()


def raw(seed):
    return b"\x00\x01" + noise(99, seed=seed).tobytes()


MODELS = {
    "forest.pkl": lambda seed: pickle.dumps({"w": [seed]}, 0),
    "last.ckpt": lambda seed: pickle.dumps({"w": noise(9, seed=seed)}, 5),
    "classifier": lambda seed: pickle.dumps({"w": noise(9, seed=seed)}, 4),
    "finalized.sav": lambda seed: pickle.dumps({"w": noise(9, seed=seed)}, 3),
    "Forest.JOBLIB": lambda seed: gzip.compress(raw(seed), mtime=0),
    "flax.msgpack": lambda seed: b"\x81\xa1w\xc5\x01\x8e" + raw(seed),
    "net.engine": raw,
    "net.pth": raw,
    "model.tar.gz": lambda seed: gzip.compress(raw(seed), mtime=0),
    "net.onnx.gz": lambda seed: gzip.compress(raw(seed), mtime=0),
    "weights.npz": lambda seed: arrays(np.savez, seed),
    "booster.json": lambda seed: b'{"learner":{"attributes":{},"base_score":%d}}' % seed,
    "booster.txt": lambda seed: b"\xef\xbb\xbftree\r\nversion=v4\r\nnum_class=%d\r\n" % seed,
    "net.xml": lambda seed: b'<?xml version="1.0"?>\n<net name="n%d" version="11">\n</net>' % seed,
}
MODELS_OR_DATA = {
    "third.npz": lambda seed: arrays(np.savez, seed),
    "fc1.npy": lambda seed: arrays(np.save, seed),
    "resnet.bin": lambda seed: bytes(999) + raw(seed),
}
NO_MODELS = {
    "font.ttf": raw,
    "photos.zip": raw,
    "model.blend": raw,
    "label.xml": lambda seed: b"<annotation>%d</annotation>" % seed,
    "theme.engine": lambda seed: b"<?php echo %d;" % seed,
    "page.pt": lambda seed: b'<html tal:define="n %d"></html>' % seed,
    "paths.pth": lambda seed: b"# Ours\r\n../src%d\r\nC:\\My code\r\n\r\nimport os; os.getcwd()\r\n" % seed,
    "easy-install.pth": lambda seed: b"./egg\n" * seed,
}


def folders(name, make):
    for seed, side in enumerate(("old", "new")):
        Path(side).mkdir()
        shutil.copyfile(BEFORE, f"{side}/m.onnx")
        Path(side, name).write_bytes(make(seed))


@pytest.mark.parametrize("name", [*MODELS, *MODELS_OR_DATA])
def test_a_change_is_not_compared(name):
    folders(name, (MODELS | MODELS_OR_DATA)[name])
    result = protodump.diff("old", "new", fail_on="breaking")
    assert (result.verdict, {part.name for part in result.not_compared}) == ("incomplete", {name})
    checked = protodump.check("new")
    assert checked.verdict == ("incomplete" if name in MODELS else "passed") and name in checked.report()
    shutil.copyfile(f"old/{name}", f"new/{name}")
    assert protodump.diff("old", "new").verdict == "same"


@pytest.mark.parametrize("name", NO_MODELS)
def test_other_files_are_passed_over(name):
    folders(name, NO_MODELS[name])
    assert protodump.diff("old", "new").verdict == "same"
    assert protodump.check("old", "new").verdict == "passed" and name not in protodump.check("new").report()


def test_a_side_file_is_reported_only_with_its_model():
    for seed, side in enumerate(("old", "new")):
        Path(side).mkdir()
        message = weighted(noise(99, seed=seed))
        onnx.save(message, f"{side}/m.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0)
    assert list(protodump.diff("old", "new").models) == ["m.onnx"]
    assert protodump.check("new").verdict == "passed" and "weights.bin" not in protodump.check("new").report()


def test_in_git_all_but_the_inputs_of_a_run_are_named(repo):
    Path("protodump.toml").write_text('[[overrides]]\npath = "*.npz"\ninputs = "samples.npz"')
    for seed in range(2):
        for name in ("samples.npz", "third.npz"):
            Path(name).write_bytes(arrays(np.savez, seed))
        assert run("git", "add", "-A").returncode == run("git", "commit", "-m", "Change").returncode == 0
    done = cli("git", "diff", "HEAD~", "HEAD")
    assert done.returncode == 2 and "third.npz" in done.out and "samples" not in done.out


@pytest.mark.parametrize("name", ["best.pth", "last.CKPT", "net.pt", "pytorch_model.bin"])
@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"", "empty"),
        (bytes(5000), "zeros"),
        (b"\n<!DOCTYPE html>\n<html></html>", "HTML"),
        ("<html><body>Sign in</body></html>".encode("utf-16"), "HTML"),
        (b"Entry not found", "text"),
        (b'{"error":"denied"}', "text"),
    ],
    ids=["empty", "zeros", "page", "page in UTF-16", "message", "json"],
)
def test_a_failed_download_is_an_error(name, content, says):
    folders(name, lambda seed: content)
    result = protodump.check("new")
    assert result.verdict == "error" and says in result.report(width=300)


def test_an_empty_graph_is_an_error():
    folders("frozen.pb", lambda seed: b"")
    assert protodump.check("new").verdict == "error"
