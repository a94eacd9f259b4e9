"""Real git and real git-lfs, in temporary repositories."""

import os
import re
import shutil
from pathlib import Path

import onnx
import pytest
import yaml

from benchmarks.inputs import ROOT
from tests.support.building import noise, save_with_side_file, weighted
from tests.support.repositories import EDIT, NAME, commit, git, models, put
from tests.support.running import AFTER, BEFORE, RENAMED, cli, need, on_terminal, refusal, run

pytestmark = pytest.mark.external


@pytest.fixture
def lfs(repo):
    need("git-lfs")
    git("lfs", "install")
    git("lfs", "track", "*.onnx", "*.data")


@pytest.fixture(params=["plain", "lfs"])
def history(request, repo):
    if request.param == "lfs":
        request.getfixturevalue("lfs")
    for source in (BEFORE, AFTER):
        put(source)
        commit()
    assert cli("git", "install", cwd="models").returncode == 0


def test_every_view_of_a_change(history):
    assert EDIT in git("diff", "HEAD~", "HEAD")
    assert EDIT in git("difftool", "-y", "-t", "protodump", "HEAD~", "HEAD")
    assert EDIT in git("difftool", "-d", "-t", "protodump", "HEAD~", "HEAD")
    assert EDIT in cli("diff", f"HEAD~:{NAME}", f"HEAD:./{Path(NAME).name}", cwd="models").out
    for command in (["show"], ["log", "-p"]):
        assert re.search(r"^\+.*strides=\[2, 2\]", git(*command), re.MULTILINE)
    put(BEFORE)
    assert EDIT in git("diff", cwd="models")


def test_added_removed_renamed_and_broken(history):
    put(BEFORE, "-new.onnx")
    Path("junk.onnx").write_bytes(b"\x08\x07\x3a\x7f")
    git("mv", NAME, "moved.onnx")
    git("add", "-A")
    shown = git("diff", "--cached")
    assert "-new.onnx (added)" in shown and f"{NAME} → moved.onnx\nSame." in shown
    assert re.search(r"junk.onnx is truncated.*\(4 bytes, xxh3 \w{32}\)", shown)
    assert "-new.onnx (removed)" in git("diff", "--cached", "-R")
    commit()
    assert "4 bytes, xxh3" in git("log", "-p")
    assert {path: each["status"] for path, each in models("HEAD~", "HEAD").items()} == {
        "-new.onnx": "added",
        "junk.onnx": "error",
        "moved.onnx": "compared",
    }


def test_modes_links_conflicts_and_plain_text(repo):
    put(BEFORE, "m.onnx")
    Path("labels.pbtxt").write_text("item { id: 1 }\n")
    commit()
    cli("git", "install")
    Path("m.onnx").chmod(0o755)
    Path("link.onnx").symlink_to("m.onnx")
    Path("labels.pbtxt").write_text("item { id: 2 }\n")
    commit()
    shown = git("diff", "HEAD~", "HEAD")
    assert "mode 100644 → 100755" in shown and "a link to m.onnx" in shown
    assert "+item { id: 2 }" in shown and "+item { id: 2 }" in git("show")
    assert "`protodump diff :2:m.onnx :3:m.onnx`" in cli("git", "driver", "--", "m.onnx").out
    assert "a → b" in cli("git", "driver", "--", "a", BEFORE, "1", "100644", BEFORE, "1", "100755", "b").out


def test_git_survives_a_missing_program(history):
    for key in ("diff.protodump.command", "diff.protodump.textconv"):
        git("config", key, re.sub(r"for p in [^;]*;", "for p in /gone/protodump;", git("config", key).strip()))
    assert "not installed" in git("diff", "HEAD~", "HEAD")
    assert re.search(r"^\+\w{40}$", git("show"), re.MULTILINE)


def test_colour_follows_git_through_its_pager(history):
    def coloured(*options, **env):
        with on_terminal("git", *options, "diff", "HEAD~", "HEAD", env={"GIT_PAGER": "cat -", **env}) as (_, read):
            shown = read()
            assert "strides" in shown
            return "\x1b[31m" in shown

    assert coloured() and not coloured("-c", "color.ui=never") and not coloured(NO_COLOR="1")
    assert "\x1b" not in git("diff", "HEAD~", "HEAD")


def snapshot_of_files(tmp_path):
    files = [*tmp_path.glob("repo/.git/info/*"), tmp_path / "repo/.git/config", Path(os.environ["GIT_CONFIG_GLOBAL"])]
    return {path: path.read_bytes() for path in (*files, *tmp_path.glob("xdg/**/attributes"))}


@pytest.mark.parametrize("scope", [[], ["--global"]])
@pytest.mark.parametrize("is_customised", [False, True])
def test_uninstall_restores_every_byte(repo, tmp_path, scope, is_customised):
    if is_customised:
        (repo / ".git/info/attributes").write_text("*.txt text")
        git("config", *scope, "diff.protodump.textconv", "my-own-script")
    before = snapshot_of_files(tmp_path)
    assert "would set" in cli("git", "install", "--dry-run", *scope).out and snapshot_of_files(tmp_path) == before
    assert "not active" in cli("git", "status").out
    cli("git", "install", "--pattern", "my model.*", *scope)
    installed = snapshot_of_files(tmp_path)
    assert "already installed" in cli("git", "install", *scope).out and snapshot_of_files(tmp_path) == installed
    assert "\nactive here" in cli("git", "status").out
    assert git("check-attr", "diff", "--", "my model.bin").endswith("protodump\n")
    cli("git", "uninstall", *scope)
    assert snapshot_of_files(tmp_path) == before


def test_a_global_install_notices_that_lfs_outranks_it(lfs):
    assert "diff=lfs" in cli("git", "install", "--global").err
    assert cli("git", "install").err == ""


def test_revisions(repo):
    put(BEFORE)
    put(BEFORE, "other.onnx")
    commit()
    git("checkout", "-qb", "topic")
    put(AFTER)
    commit()
    git("checkout", "-q", "main")
    put(RENAMED, "other.onnx")
    commit()
    assert list(models("main...topic")) == [NAME]
    assert list(models("main", "topic")) == list(models("main..topic")) == [NAME, "other.onnx"]
    assert list(models("main", "topic", "--", Path(NAME).name, cwd="models")) == [NAME]
    put(AFTER, "other.onnx")
    assert (list(models()), list(models("--staged"))) == (["other.onnx"], [])
    git("add", "-A")
    assert (list(models()), list(models("--staged")), list(models("HEAD"))) == ([], ["other.onnx"], ["other.onnx"])
    assert (cli("git", "diff", "--staged").returncode, cli("git", "diff").returncode) == (1, 0)
    assert "matches no file" in refusal("git", "diff", "--", "other.onnx", "typo")
    assert "nope is not a revision" in refusal("git", "diff", "nope")


def store_weights(nudge, doc=""):
    values = noise(30, 30)
    values[7, 5] += nudge
    message = weighted(values)
    message.doc_string = doc
    save_with_side_file(message, Path(NAME))


def test_a_side_file_under_lfs_comes_from_its_own_revision(lfs):
    for nudge in (0, 0.5):
        store_weights(nudge)
        commit()
    assert git("diff", "--name-only", "-z", "HEAD~", "HEAD") == f"{NAME}.data\0"
    store_weights(4)
    for arguments, moved in ((["HEAD~", "HEAD"], 0.5), (["HEAD~", "--", NAME], 4), ([], 3.5)):
        delta = models(*arguments)[NAME]["changes"][0]["delta"]
        assert (delta["changed"], delta["max_at"], delta["max_abs"]) == (1, [7, 5], pytest.approx(moved))
    cli("git", "install")
    for command in (["diff"], ["difftool", "-d", "-t", "protodump"]):
        assert "protodump git diff" in git(*command, "HEAD~", "HEAD")


def test_a_hook_never_borrows_the_work_trees_weights(repo):
    for nudge in (0, 0.5):
        store_weights(nudge, doc=str(nudge))
        commit()
    cli("git", "install")
    shown = git("diff", "HEAD~", "HEAD", "--", NAME)
    assert "Incomplete" in shown and "protodump git diff" in " ".join(shown.split())


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ([("saved", "saved_one_weight", "export")], "export"),
        (
            [
                ("smaug/lenet_smv_topo.pbtxt",) * 2 + ("n_topo.pbtxt",),
                ("smaug/lenet_smv_params.pb", "smaug/lenet_smv_one_weight_params.pb", "n_params.pb"),
            ],
            "n_topo.pbtxt",
        ),
    ],
)
def test_variables_and_params_find_their_model(shared, repo, files, expected):
    for side in (0, 1):
        for each in files:
            source = shared / "pairs" / each[side]
            for path in [path for path in source.rglob("*") if path.is_file()] or [source]:
                target = each[2] / path.relative_to(source)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, target)
        commit()
    ((path, report),) = models("HEAD~", "HEAD").items()
    assert path == expected and report["changes"][0]["delta"]["changed"] == 1
    assert cli("diff", f"HEAD~:{expected}", expected).returncode == 1


def test_a_default_checkout_names_its_fixes(lfs, repo, tmp_path):
    for source in (BEFORE, AFTER):
        put(source)
        commit()
    base, skip = git("rev-parse", "HEAD~").strip(), {"GIT_LFS_SKIP_SMUDGE": "1"}
    for name, depth in (("shallow", 1), ("deep", 9)):
        git("clone", "-q", f"--depth={depth}", repo.as_uri(), tmp_path / name, env=skip)
    assert "fetch-depth: 0" in refusal("git", "diff", f"{base}...HEAD", cwd=tmp_path / "shallow")
    assert "lfs: true" in refusal("dump", NAME, cwd=tmp_path / "shallow")
    assert "lfs: true" in refusal("git", "diff", base, "HEAD", cwd=tmp_path / "deep", env=skip)
    assert EDIT in cli("git", "diff", base, "HEAD", cwd=tmp_path / "deep").out


def test_links_are_followed_within_the_revision(repo):
    put(BEFORE, "v1.onnx")
    put(AFTER, "v2.onnx")
    Path("prod.onnx").symlink_to("v1.onnx")
    commit()
    put(AFTER, "v1.onnx")
    assert list(models()) == ["prod.onnx", "v1.onnx"]
    put(BEFORE, "v1.onnx")
    Path("prod.onnx").unlink()
    Path("prod.onnx").symlink_to("v2.onnx")
    commit()
    assert models("HEAD~", "HEAD")["prod.onnx"]["verdict"] == "different"


def store_under_other_names(model_name):
    for seed in (0, 1):
        Path("w.bin").unlink(missing_ok=True)
        options = {"save_as_external_data": True, "location": "w.bin", "format": "protobuf"}
        onnx.save(weighted(noise(30, 30, seed=seed)), model_name, **options)
        commit()


def test_a_side_file_and_a_model_of_any_name(repo):
    store_under_other_names("net.model")
    assert list(models("HEAD~", "HEAD")) == ["net.model"]
    cli("git", "install")
    assert "w.bin\nIncomplete: it was not compared" in git("difftool", "-d", "-t", "protodump", "HEAD~", "HEAD")


def test_lfs_content_that_cannot_be_had_never_passes(lfs):
    git("lfs", "track", "*.bin")
    store_under_other_names("m.onnx")
    shutil.rmtree(".git/lfs/objects")
    for paths in ([], ["--", "m.onnx"]):
        assert "lfs: true" in refusal("git", "diff", "HEAD~", "HEAD", *paths)


def test_sparse_checkouts_and_files_only_announced(repo):
    for source in (BEFORE, AFTER):
        put(source)
        commit()
    git("sparse-checkout", "set", "elsewhere")
    assert models("HEAD~")[NAME]["status"] == "compared"
    put(BEFORE, "new.onnx")
    git("add", "-N", "new.onnx")
    assert models()["new.onnx"]["status"] == "added"


def test_the_pre_commit_hook(repo, tmp_path, checkout):
    name = "-größe v1.onnx"
    put(BEFORE, name)
    commit()
    put(AFTER, name)
    git("add", "-A")
    done = run("pre-commit", "try-repo", checkout, "protodump", env={"PRE_COMMIT_HOME": str(tmp_path / "home")})
    assert done.returncode == 1 and EDIT in done.out, done.out + done.err
    onnx.save(onnx.load(RENAMED), name)
    assert cli("git", "diff", "HEAD", name).returncode == 0


def test_pre_commit_sees_a_deleted_model_and_a_range(repo):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    local = hook | {"language": "system", "args": ["--fail-on", "breaking,attribute"], "exclude": "^scratch/"}
    Path(".pre-commit-config.yaml").write_text(yaml.safe_dump({"repos": [{"repo": "local", "hooks": [local]}]}))

    def hooked(*arguments):
        git("add", "-A")
        return run("pre-commit", "run", *arguments, env={"PRE_COMMIT_HOME": str(repo.parent / "home")})

    for path in (NAME, "scratch/m.onnx"):
        put(BEFORE, path)
    commit()
    put(AFTER, "scratch/m.onnx")
    assert (done := hooked()).returncode == 0 and "Same" not in done.out
    put(AFTER)
    commit()
    done = hooked("--from-ref", "HEAD~", "--to-ref", "HEAD")
    assert done.returncode == 1 and EDIT in done.out and "scratch" not in done.out
    git("checkout", "-qb", "topic")
    put(AFTER, "NEW.ONNX")
    commit()
    git("checkout", "-q", "main")
    assert "NEW.ONNX" in hooked("--from-ref", "main", "--to-ref", "topic").out
    Path(NAME).unlink()
    assert (done := hooked()).returncode == 1 and "Removed" in done.out
