"""`git log`, revision forms, renames, conflicts and DVC, with the real programs."""

import shutil
from pathlib import Path

import onnx
import pytest

from tests.support.building import model, node, noise, save_with_side_file, weighted
from tests.support.repositories import EDIT, commit, git, models, put
from tests.support.running import AFTER, BEFORE, cli, need, refusal, run, strict_json

pytestmark = pytest.mark.external


def net(body, head):
    nodes = [node("MatMul", "x a", "h", name="/layer.1/MatMul"), node("MatMul", "h b", "y", name="/layer.10/MatMul")]
    return model(nodes, a=noise(4, 4, seed=body), b=noise(4, 4, seed=head + 50))


def record(subject):
    git("add", "-A")
    git("commit", "-qm", subject)


def logged(*arguments, **options):
    return [each["subject"] for each in strict_json(cli("git", "log", "--json", *arguments, **options).out)["commits"]]


def test_the_log_follows_renames_and_side_files(repo):
    save_with_side_file(net(0, 0), repo / "old/m.onnx")
    record("add")
    save_with_side_file(net(1, 0), repo / "old/m.onnx")
    record("body")
    Path("notes.txt").write_text("No model.")
    record("notes")
    git("mv", "old", "new")
    record("move")
    save_with_side_file(net(5, 5), repo / "old/m.onnx")
    record("another model at the old path")
    save_with_side_file(net(1, 1), repo / "new/m.onnx")
    record("head")
    assert logged("--", "new/m.onnx") == logged("m.onnx", cwd="new") == ["head", "move", "body", "add"]
    assert logged("--", "new/m.onnx", "--tensor", "layer.1") == ["body", "add"]
    assert logged("HEAD~3..", "--tensor", "layer.10", "--", "new/m.onnx") == ["head"]
    assert logged("-n", "1", "HEAD~2", "--", "new/m.onnx") == ["move"]
    lines = cli("git", "log", "--", "new/m.onnx").out.splitlines()
    size = sum(each.stat().st_size for each in Path("new").iterdir())
    assert lines[0].startswith(git("rev-parse", "--short", "HEAD").strip()) and f" {size} B  b" in lines[0]
    assert "renamed from old/m.onnx" in lines[1]
    assert "no commit has a model" in refusal("git", "log", "--", "nwe/m.onnx")
    assert "has a tensor or layer" in refusal("git", "log", "--", "new/m.onnx", "--tensor", "absent")


def test_the_log_names_the_commit_on_a_merged_branch_and_goes_past_a_bad_one(repo):
    Path("m.onnx").write_bytes(BEFORE.read_bytes()[:99])
    record("cut")
    put(BEFORE, "m.onnx")
    record("mend")
    git("checkout", "-qb", "topic")
    put(AFTER, "m.onnx")
    record("edit")
    git("checkout", "-q", "main")
    git("merge", "-q", "--no-ff", "topic", "-m", "merge")
    git("rm", "-q", "m.onnx")
    record("remove")
    assert logged("--", "m.onnx") == ["remove", "edit", "mend", "cut"]
    assert "truncated" in refusal("git", "log", "--", "m.onnx")


@pytest.mark.parametrize(
    "words",
    [
        "HEAD~^!",
        "HEAD~^-",
        "HEAD~^-1",
        ":/first :/second",
        ":/first",
        "^HEAD~2 HEAD",
        "HEAD ^HEAD~2",
        "HEAD^!",
        "HEAD^@",
        "--merge-base HEAD~2",
        "HEAD~2:d HEAD:d",
        "HEAD^{/first}..",
        "main@{2}",
    ],
)
def test_revision_forms_select_what_git_selects(repo, words):
    for source, path, subject in (
        (BEFORE, "d/a.onnx", "first"),
        (AFTER, "d/a.onnx", "second"),
        (AFTER, "d/b.onnx", "third"),
    ):
        put(source, path)
        record(subject)
    expected = dict(line.split("\t")[::-1] for line in git("diff", "--name-status", *words.split()).splitlines())
    found = models(*words.split())
    assert {path: {"added": "A", "compared": "M"}[each["status"]] for path, each in found.items()} == expected
    assert all("[1, 1] → [2, 2]" in str(each["groups"]) for each in found.values() if each["status"] == "compared")


def test_the_log_through_a_link_and_a_merge_of_a_rename(repo):
    put(BEFORE, "v1.onnx")
    Path("latest.onnx").symlink_to("v1.onnx")
    record("add")
    git("checkout", "-qb", "topic")
    put(AFTER, "v1.onnx")
    record("edit")
    assert logged("--", "latest.onnx") == ["edit", "add"]
    git("checkout", "-q", "main")
    git("mv", "v1.onnx", "v2.onnx")
    record("move")
    git("merge", "-q", "topic", "-m", "merge")
    assert sorted(logged("--", "v2.onnx")) == ["add", "edit", "move"]


def test_a_model_that_only_moves_or_grows_meets_the_rules(repo):
    Path("protodump.toml").write_text('[[overrides]]\npath = "mobile/"\ncheck.max-size = "1kB"')
    put(BEFORE, "m.onnx")
    save_with_side_file(weighted(noise(9)), repo / "mobile/small.onnx")
    commit()
    git("mv", "m.onnx", "mobile/")
    with open("mobile/small.onnx.data", "ab") as side:
        side.write(bytes(1000))
    assert [each["verdict"] for each in models("HEAD").values()] == ["different"] * 2


def test_two_files_and_a_whole_revision(repo):
    for source in (BEFORE, AFTER):
        put(source, "m.onnx")
        commit()
    assert EDIT in cli("git", "diff", "HEAD~:m.onnx", "HEAD:m.onnx").out
    assert [cli("check", each, "--deny-ops", "HardSwish").returncode for each in ("HEAD~", "HEAD", "HEAD:m.onnx")] == [
        0,
        1,
        1,
    ]


@pytest.fixture
def lfs(repo):
    need("git-lfs")
    git("lfs", "install")
    git("lfs", "track", "*.onnx")


def test_a_model_that_is_renamed_and_edited_under_lfs(lfs):
    put(BEFORE, "v1.onnx")
    onnx.save(weighted(noise(9)), "gone.onnx")
    record("add")
    git("rm", "-q", "v1.onnx", "gone.onnx")
    put(AFTER, "v2.onnx")
    onnx.save(net(0, 0), "other.onnx")
    record("edit")
    found = models("HEAD^!")
    assert {path: each["status"] for path, each in found.items()} == {
        "v2.onnx": "compared",
        "gone.onnx": "removed",
        "other.onnx": "added",
    }
    assert found["v2.onnx"]["old_path"] == "v1.onnx" and logged("--", "v2.onnx") == ["edit", "add"]
    git("mv", "v2.onnx", "v3.onnx")
    for form in ("text", "markdown", "junit"):
        done = cli("git", "diff", "--staged", "--format", form)
        assert done.returncode == 0 and "v2.onnx" in done.out and "v3.onnx" in done.out


def test_lfs_storage_with_smudging_off(lfs, tmp_path):
    git("config", "lfs.storage", tmp_path / "store")
    for source in (BEFORE, AFTER):
        put(source, "m.onnx")
        commit()
    assert not list(Path(".git").glob("lfs/objects/*/*/*"))
    assert EDIT in cli("git", "diff", "HEAD^!", env={"GIT_LFS_SKIP_SMUDGE": "1"}).out


@pytest.mark.parametrize("under_lfs", [False, True])
def test_a_merge_conflict(repo, request, under_lfs):
    if under_lfs:
        request.getfixturevalue("lfs")
    onnx.save(weighted(noise(9)), "my m.onnx")
    commit()
    for branch, source in ((["-b", "topic"], AFTER), (["main"], BEFORE)):
        git("checkout", "-q", *branch)
        put(source, "my m.onnx")
        commit()
    assert run("git", "merge", "topic").returncode == 1
    for words in ([], ["--staged"], ["HEAD"]):
        advice = refusal("git", "diff", *words)
        assert "merge conflict" in advice
    assert EDIT in run("sh", "-c", advice.split("`")[1]).out
    assert not under_lfs or "merge conflict" in refusal("info", "my m.onnx")


def test_dvc_files(dvc):
    dvc("cache", "dir", "../elsewhere")
    for source in (BEFORE, AFTER):
        put(source, "d/m.onnx")
        dvc("add", "d/m.onnx")
        record(source.stem)
    for paths in ([], ["d/m.onnx"], ["d/m.onnx.dvc"], ["d"]):
        done = cli("git", "diff", "HEAD^!", "--", *paths)
        assert done.returncode == 1 and EDIT in done.out and ".dvc" not in done.out
    for old, new in (("HEAD~:d/m.onnx", "d/m.onnx"), ("HEAD~:d/m.onnx.dvc", "d/m.onnx.dvc"), ("HEAD~:d", "d")):
        assert EDIT in cli("diff", old, new).out
    Path("d/m.onnx").unlink()
    assert EDIT in cli("diff", BEFORE, "d/m.onnx").out
    assert logged("--", "d/m.onnx") == ["after", "before"]
    assert cli("check", "HEAD", "--deny-ops", "HardSwish").returncode == 1
    Path("notes.txt").write_text("No model.")
    commit()
    shutil.rmtree("../elsewhere")
    assert "dvc pull" in refusal("git", "diff", "HEAD~^!")
    assert cli("git", "diff", "HEAD^!").returncode == 0


def test_dvc_folders_side_files_and_stages(dvc, repo):
    Path("dvc.yaml").write_text("stages:\n  make:\n    cmd: cp ../made.onnx out.onnx\n    outs: [out.onnx]\n")
    for seed, source in enumerate((BEFORE, AFTER)):
        for folder in ("whole", "beside"):
            save_with_side_file(weighted(noise(9, seed=seed)), repo / folder / "m.onnx")
        shutil.copyfile(source, "../made.onnx")
        dvc("add", "whole", "beside/m.onnx.data")
        dvc("repro", "--force")
        commit()
    found = models("HEAD^!")
    assert {path: each["verdict"] for path, each in found.items()} == dict.fromkeys(
        ("beside/m.onnx", "out.onnx", "whole/m.onnx"), "different"
    )
    assert all(len(logged("--", path)) == 2 for path in found)
    for paths, expected in (([":(glob)**/m.onnx", ":!beside"], ["whole/m.onnx"]), (["whole.dvc"], ["whole/m.onnx"])):
        assert list(models("HEAD^!", "--", *paths)) == expected
    shutil.rmtree(".dvc/cache")
    assert "whole" in models("HEAD^!", "--", "*.onnx") and "dvc pull" in refusal("git", "log", "--", "whole/m.onnx")
    assert {each["verdict"] for each in models("HEAD^!").values()} == {"incomplete"}


def test_a_pointer_of_dvc_2_in_a_folder():
    for side, source in (("old", BEFORE), ("new", AFTER)):
        digest = ("a" if side == "old" else "b") * 32
        Path(side, ".dvc/cache", digest[:2]).mkdir(parents=True)
        shutil.copyfile(source, Path(side, ".dvc/cache", digest[:2], digest[2:]))
        Path(side, "m.onnx.dvc").write_text(f"outs:\r\n- md5: {digest}\r\n  path: m.onnx\r\n", "utf-8-sig")
    assert EDIT in cli("diff", "old", "new").out
