"""Models in which git sees no change: all of them under `pre-commit run --all-files`, and those that DVC keeps."""

import hashlib
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import yaml

from benchmarks.inputs import ROOT
from tests.support.building import noise, weighted
from tests.support.running import AFTER, BEFORE, cli, need, run

pytestmark = pytest.mark.external


def commit():
    assert run("git", "add", "-A").returncode == run("git", "commit", "-m", "Change").returncode == 0


def hooked(*arguments, args=()):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    local = hook | {"language": "system", "args": list(args), "exclude": "^scratch"}
    Path("../hooks.yaml").write_text(yaml.safe_dump({"repos": [{"repo": "local", "hooks": [local]}]}))
    home = {"PRE_COMMIT_HOME": str(Path("../home").resolve())}
    return run(need("pre-commit"), "run", "--config", "../hooks.yaml", *arguments, env=home)


def test_all_files_checks_every_model(repo):
    broken = weighted(np.full(9, np.nan, np.float32))
    onnx.save(broken, "scratch.onnx")
    onnx.save(weighted(noise(9)), "good.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0)
    Path("notes.txt").write_text("No model.")
    commit()
    done = hooked("--all-files")
    assert done.returncode == 0 and "good.onnx\nPassed" in done.out and "weights.bin" not in done.out
    assert hooked("--files", "weights.bin").returncode == 0
    assert "max-size" in hooked("--all-files", args=["--max-size=9"]).out
    onnx.save(broken, "odd.name")
    commit()
    done = hooked("--all-files")
    assert done.returncode == 1 and "odd.name" in done.out and "finite" in done.out
    assert hooked("--all-files", args=["--fail-on=none"]).returncode == 0
    Path("protodump.toml").write_text('[[overrides]]\npath = "odd.name"\ncheck = false')
    assert hooked("--all-files").returncode == 0


def test_a_commit_is_judged_only_by_what_it_changes(repo):
    onnx.save(weighted(np.full(9, np.nan, np.float32)), "broken.onnx")
    shutil.copyfile(BEFORE, "m.onnx")
    commit()
    Path("notes.txt").write_text("No model.")
    run("git", "add", "-A")
    done = hooked()
    assert done.returncode == 0 and "onnx" not in done.out and "Same" not in done.out
    shutil.copyfile(AFTER, "m.onnx")
    done = hooked("--all-files")
    assert "Conv strides" in done.out and "finite" in done.out and done.out.count("m.onnx\n") == 1


def add_to_dvc(path):
    content = Path(path).read_bytes()
    digest = hashlib.md5(content).hexdigest()
    cached = Path(".dvc/cache/files/md5", digest[:2], digest[2:])
    cached.parent.mkdir(parents=True)
    cached.write_bytes(content)
    Path(f"{path}.dvc").write_text(f"outs:\n- md5: {digest}\n  size: {len(content)}\n  hash: md5\n  path: {path}\n")
    Path(".gitignore").write_text(f"/.dvc/cache\n/{path}\n")


@pytest.mark.parametrize("tracked", ["m.onnx", "weights.raw"])
def test_an_edit_is_seen_before_dvc_add(repo, tracked):
    def export(seed):
        Path("weights.raw").unlink(missing_ok=True)
        options = {"save_as_external_data": tracked != "m.onnx", "location": "weights.raw", "size_threshold": 0}
        onnx.save(weighted(noise(9, seed=seed)), "m.onnx", **options)

    export(0)
    add_to_dvc(tracked)
    commit()
    assert "no model changed" in cli("git", "diff").out
    export(1)
    for arguments in ([], ["HEAD"], ["HEAD", "--", tracked]):
        done = cli("git", "diff", *arguments)
        assert done.returncode == 1 and "Different: weights" in done.out, done.out + done.err
    assert cli("git", "diff", "--staged").returncode == hooked("--all-files").returncode == 0
    Path(tracked).unlink()
    assert "no model changed" in cli("git", "diff").out
