"""A bound or a list of ops that names nothing is bad usage, and never a pass."""

import shutil
from pathlib import Path

import pytest

import protodump
from benchmarks.inputs import ROOT
from tests.support.building import model, node, noise, tf_graph
from tests.support.running import AFTER, BEFORE, cli, refusal, run
from tests.support.weight_files import safetensors

TFLITE = ROOT / "fixtures/tflite/net.tflite"
GRAPH = tf_graph("node { name: 'x' op: 'Placeholder' } node { name: 'y' op: 'PyFunc' input: 'x' }")
FUSED = model([node("FusedConv", "x", "y", domain="com.microsoft")])


@pytest.mark.parametrize(
    ("option", "says"),
    [
        ("--deny-ops=If,Lopo", "'Loop'"),
        ("--deny-ops=HardSwosh", "'HardSwish'"),
        ("--deny-ops=ai.onnx::Lop", "'Loop'"),
        ("--deny-ops=Radnom*", "is no known op"),
        ("--deny-ops=FusedConv", "with its domain"),
        ("--allow-ops=*,!Lopo", "'Loop'"),
        ("--allow-ops=Cnov", "'Conv'"),
    ],
)
def test_a_misspelt_op(option, says):
    assert says in refusal("check", AFTER, option)
    assert says in refusal("diff", BEFORE, BEFORE, option)


@pytest.mark.parametrize(
    ("given", "name", "meant"),
    [
        (TFLITE, "FULY_CONNECTED", "FULLY_CONNECTED"),
        (GRAPH, "PyFnuc", "PyFunc"),
        (FUSED, "com.micrsoft::FusedConv", "com.microsoft::FusedConv"),
        (FUSED, "FusedCnov", "FusedConv"),
        (safetensors({"w": noise(4)}), "Lopo", "Loop"),
    ],
    ids=["tflite", "tensorflow", "domain", "custom", "no graph"],
)
def test_a_misspelt_op_in_other_models(given, name, meant):
    with pytest.raises(protodump.ProtodumpError, match=f"did you mean '{meant}'"):
        protodump.check(given, deny_ops=name)


def test_an_op_that_no_model_has_may_be_denied():
    anywhere = [
        "loop,WHILE,ZipMap,ai.onnx::If,Random*",
        "com.microsoft::QAttention,ai.onnx.contrib::Tokenizer,my.domain::*,*MyPlugin",
    ]
    for given in (BEFORE, TFLITE, GRAPH, FUSED):
        assert protodump.check(given, deny_ops=anywhere).verdict == "passed"
    assert protodump.check(GRAPH, deny_ops="EagerPyFunc,Erfc,Conv3D").verdict == "passed"
    assert protodump.check(BEFORE, allow_ops="*,TheirOwnOp").verdict == "passed"
    assert protodump.check(BEFORE, FUSED, deny_ops="FusedConv").verdict == "failed"


def test_the_standard_domain_holds_only_the_standard_ops():
    assert protodump.check(BEFORE, allow_ops="ai.onnx::*").verdict == "passed"
    assert protodump.check(FUSED, allow_ops="ai.onnx::*").verdict == "failed"
    assert protodump.check(BEFORE, deny_ops="ai.onnx.Conv").verdict == "failed"


def test_a_misspelt_op_in_the_policy_meets_an_added_model():
    Path("protodump.toml").write_text('fail-on = "breaking"\n[check]\ndeny-ops = ["HardSwsh"]')
    for side in ("old", "new"):
        Path(side).mkdir()
    shutil.copyfile(AFTER, "new/m.onnx")
    assert "'HardSwish'" in refusal("diff", "old", "new")


@pytest.mark.parametrize("option", ["--frozen=haed", "--frozen=!haed", "--frozen=Head", "--max-error=haed=5%"])
def test_a_bound_that_matches_nothing(option):
    assert "did you mean 'head'" in refusal("diff", BEFORE, AFTER, "--fail-on=none", option, "-o", "report.json")
    assert not Path("report.json").exists()


@pytest.mark.parametrize("options", [{"frozen": "haed"}, {"max_error": {"haed": 0.05}}])
def test_a_bound_that_matches_nothing_in_python(options):
    with pytest.raises(protodump.ProtodumpError, match="did you mean 'head'"):
        protodump.assert_same(BEFORE, BEFORE, **options)


def test_a_bound_may_match_in_any_model_of_a_folder():
    for side in ("old", "new"):
        Path(side).mkdir()
        Path(side, "other.safetensors").write_bytes(safetensors({"body.weight": noise(4)}))
    shutil.copyfile(BEFORE, "new/added.onnx")
    assert protodump.diff("old", "new", fail_on="breaking", frozen=["head", "body"]).verdict == "allowed"


def test_a_stored_bound_need_not_match_the_model_that_a_commit_touched(repo):
    Path("protodump.toml").write_text('fail-on = "breaking"\nfrozen = ["backbone"]')
    shutil.copyfile(BEFORE, "m.onnx")
    assert run("git", "add", "-A").returncode == run("git", "commit", "-m", "Add").returncode == 0
    shutil.copyfile(AFTER, "m.onnx")
    for arguments in ([], ["--pre-commit", "--frozen=backbone", "m.onnx"]):
        done = cli("git", "diff", *arguments)
        assert done.returncode == 0 and "'backbone' matches nothing" in done.err
    assert "'backbone'" in refusal("git", "diff", "--frozen=backbone")
