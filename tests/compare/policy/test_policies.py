"""A policy applies as its author meant, or protodump says that it does not."""

import shutil
from pathlib import Path

import onnx
import pytest
from onnx import helper

import protodump
from benchmarks.inputs import ROOT
from protodump.compare.policy.file import relative_path
from tests.support.building import found, model, node, noise, verdict, weighted
from tests.support.manual import blocks
from tests.support.repositories import commit, git
from tests.support.running import AFTER, BEFORE, cli, run


def with_properties(**properties):
    message = weighted(noise(4))
    helper.set_model_props(message, properties)
    return message


def test_ignoring_a_property():
    old = with_properties(date="1", names="cat")
    assert verdict(old, with_properties(date="2", names="cat"), ignore_properties="date") == "allowed"
    assert verdict(old, with_properties(date="2", names="dog"), ignore_properties="date") == "different"
    assert verdict(old, with_properties(date="2", names="dog"), ignore_properties=["*", "!names"]) == "different"


@pytest.mark.parametrize(
    ("option", "taken_back", "category"),
    [
        ("ignore_tensors", "head.*", "weights"),
        ("ignore_attributes", "Conv.strides", "attribute"),
        ("ignore_nodes", "conv{1,2}", "attribute"),
    ],
)
def test_a_later_pattern_takes_back_an_earlier_one(option, taken_back, category):
    def categories(*patterns):
        return {change["category"] for change in found(BEFORE, AFTER, **{option: patterns})}

    assert category in categories("*", f"!{taken_back}")
    assert category not in categories("*") | categories(f"!{taken_back}", "*")


def test_a_pattern_that_matches_nothing():
    done = cli("diff", BEFORE, AFTER, "--ignore-node", "conv2", "--ignore-tensor", "haed.*")
    assert "'haed.*' matches nothing" in done.err and "conv2" not in done.err
    with pytest.warns(UserWarning, match="'cnov2' matches nothing"):
        protodump.diff(BEFORE, AFTER, ignore_nodes="cnov2")


@pytest.mark.parametrize("pattern", ["models/{a,b}.onnx", r"models\a.onnx", "./models/*.onnx", "models/"])
def test_paths_as_people_write_them(pattern):
    Path("models").mkdir()
    shutil.copyfile(AFTER, "models/a.onnx")
    Path("protodump.toml").write_text(f"[[overrides]]\npath = '{pattern}'\nfail-on = 'none'")
    done = cli("diff", BEFORE, "models/a.onnx")
    assert (done.returncode, done.err) == (0, "")


@pytest.mark.parametrize(
    ("name", "text", "says"),
    [
        ("pyproject.toml", "[tool.protodump-ml]\nfail-on = 'none'", "the table is [tool.protodump]"),
        ("pyproject.toml", "[protodump]\nfail-on = 'none'", "the table is [tool.protodump]"),
        (".protodump.toml", "fail-on = 'none'", "the policy file is protodump.toml"),
        ("pyproject.toml", "[tool.protodump]\n[[overrides]]\npath = '*'", "write [[tool.protodump.overrides]]"),
    ],
)
def test_a_misnamed_policy_stops_the_check(name, text, says):
    Path(name).write_text(text)
    done = cli("check", BEFORE)
    assert done.returncode == 2 and says in done.err
    assert cli("check", BEFORE, "--no-config").returncode == 0


@pytest.mark.parametrize(
    ("name", "text", "says"),
    [
        ("protodump.yml", "stages: [test]", "the policy file is protodump.toml"),
        ("protodump.toml", "[[overrides]]\npath = 'modles/*'\nfail-on = 'none'", "matches no file"),
    ],
)
def test_near_misses(name, text, says):
    Path(name).write_text(text)
    done = cli("diff", BEFORE, AFTER)
    assert done.returncode == 1 and says in done.err


def test_a_model_on_another_drive(monkeypatch):
    def refusing(*_):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    monkeypatch.setattr("os.path.relpath", refusing)
    assert relative_path("/elsewhere/m.onnx").endswith("elsewhere/m.onnx")


@pytest.mark.external
def test_a_change_does_not_choose_its_own_policy(repo):
    for source, fail_on in ((BEFORE, "attribute"), (AFTER, "none")):
        shutil.copyfile(source, "m.onnx")
        Path("protodump.toml").write_text(f"fail-on = '{fail_on}'")
        commit()
    done = cli("git", "diff", "HEAD~", "HEAD")
    assert done.returncode == 0 and done.out.splitlines()[1].startswith("The policy changed too, in protodump.toml")
    for format_name in ("json", "markdown", "junit", "github"):
        assert "The policy changed too" in cli("git", "diff", "HEAD~", "HEAD", "--format", format_name).out
    action = run("bash", ROOT / "action/compare.sh", env={"PROTODUMP_BASE": git("rev-parse", "HEAD~").strip()})
    assert action.returncode == 1 and "the old side's policy" in action.out


def test_the_documented_policy_lets_retraining_pass_and_nothing_else():
    Path("protodump.toml").write_text(blocks("toml", [ROOT / "docs/ci.md"])[0])
    for name, width, seed in (("old", 8, 0), ("retrained", 8, 1), ("wider", 2048, 0)):
        nodes = [node("MatMul", "x a", "h"), node("MatMul", "h b", "y")]
        onnx.save(model(nodes, a=noise(4, width, seed=seed), b=noise(width, 4, seed=seed)), f"{name}.onnx")
    assert [cli("diff", "old.onnx", f"{name}.onnx").returncode for name in ("retrained", "wider")] == [0, 1]


@pytest.mark.parametrize("format_name", ["text", "markdown", "junit", "github"])
def test_reports_mark_what_fails(format_name):
    report = protodump.diff(BEFORE, AFTER, fail_on="attribute").report(format_name)
    assert "Attributes (fails)" in report and "Structure (allowed)" in report and "Weights (allowed)" in report


def test_json_marks_what_fails():
    report = protodump.diff(BEFORE, AFTER, fail_on="attribute").to_dict()
    for part in ("changes", "groups"):
        assert {each["category"] for each in report[part] if each["fails"]} == {"attribute"}
