"""A PyTorch module against its export: the verdict, the line to blame, and the module as it was."""

import copy
import importlib
import random
from pathlib import Path

import numpy as np
import pytest

import protodump
from benchmarks.optimizing import OPTIMIZERS
from protodump.reports.formats import REPORT_FORMATS
from protodump.run.modules import module_side
from tests.support.running import cli, refusal, rows, strict_json
from tests.support.schemas import SCHEMAS


@pytest.fixture
def made(torch):
    return importlib.import_module("tests.support.export_modules")


def run_of(module, export, **options):
    report = protodump.diff(module, export, **options).to_dict()
    SCHEMAS["report"].validate(report)
    return report["run"]


def blamed_lines(found):
    return [(cause["layer"], cause["source"]["code"]) for cause in found["causes"]]


@pytest.mark.parametrize("samples", [2, 1])
@pytest.mark.parametrize("row", rows("exports.tsv", lambda row: row["export"]))
def test_the_right_answers(shared, torch, monkeypatch, row, samples):
    monkeypatch.syspath_prepend(shared / "exports")
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    module, inputs = importlib.import_module("modules").build(row["module"])
    result = protodump.diff(module, shared / row["export"], inputs=inputs[:samples])
    causes, lines = result.to_dict()["run"]["causes"], result.report().splitlines()
    if not row["code"]:
        assert (result.exit_code, causes) == (0, []) and len(lines) <= 12, result
    elif samples == 2 or row["module"] != "traced_branch":
        assert result.exit_code == 1 and len(lines) <= 25, str(result)
        assert any(code in causes[0]["source"]["code"] for code in row["code"].split("|")), str(result)
        assert causes[0]["layer"].startswith(row["layer"]) and len(causes) == 1, str(result)


def test_a_right_export_passes_before_and_after_an_optimizer(made):
    module = made.Between(made.Scaled())
    OPTIMIZERS["ONNX Runtime, extended"](made.export(module), "optimized.onnx")
    protodump.assert_same(module, "optimized.onnx", inputs=[made.SAMPLE])
    assert protodump.diff(module, "model.onnx").verdict == protodump.diff("model.onnx", module).verdict == "allowed"


def test_a_baked_length_is_named_with_its_line_in_every_report(made):
    module = made.Between(made.BakedScale())
    result = protodump.diff(module, made.export(module), inputs=[made.SAMPLE])
    (cause,) = result.to_dict()["run"]["causes"]
    source = cause["source"]
    assert (cause["layer"], cause["new"], source["code"]) == ("step", ["/step/Div"], "return x / int(x.shape[1])")
    assert Path(source["file"]).read_text().splitlines()[source["line"] - 1].strip() == source["code"]
    for name in REPORT_FORMATS:
        assert source["code"] in result.report(name) and "The export has the constant 6 here" in result.report(name)
    with pytest.raises(AssertionError, match="int"):
        protodump.assert_same(module, "model.onnx", inputs=made.SAMPLE)
    assert blamed_lines(run_of("model.onnx", module, inputs=made.SAMPLE)) == [("step", source["code"])]


def test_another_ops_attribute_is_not_named_as_baked(made):
    module = made.Between(made.VanishedScale())
    (cause,) = run_of(module, made.export(module), inputs=[made.SAMPLE])["causes"]
    assert cause["source"]["code"].startswith("scaled =") and "alpha" not in str(cause["details"])


def test_an_export_that_cannot_run(made):
    module = made.Between(made.BakedRows())
    (cause,) = run_of(module, made.export(module), inputs=[made.SAMPLE])["causes"]
    assert cause["mismatch"] == "rejected" and "x.reshape(int(" in cause["source"]["code"]
    assert "The export has the constant [12, 8] here (/step/Reshape)." in cause["details"]


def test_a_threshold_that_only_the_code_has(made):
    module = made.Between(made.Chunked())
    found = run_of(module, made.export(module), inputs=[made.SAMPLE])
    assert found["agrees_up_to"] == 200 and "x.mean(1" in found["causes"][0]["source"]["code"]


def test_only_sizes_that_both_take_are_tried(made):
    module = made.Between(made.EvenOnly())
    found = run_of(module, made.export(module), inputs=[made.SAMPLE])
    assert found["verdict"] == "agree" and {trial["inputs"]["x"][1] % 2 for trial in found["trials"]} == {0}
    fixed = run_of(made.Between(made.BakedScale()), made.export(made.Between(made.BakedScale()), free=()))
    assert fixed["verdict"] == "agree" and {tuple(trial["inputs"]["x"]) for trial in fixed["trials"]} == {(2, 6, 8)}
    result = protodump.diff(module, "model.onnx", inputs=[made.noise(2, 5, 8)])
    assert result.verdict == "incomplete" and "the length must be even" in result.report()


def test_a_pure_permutation(made):
    wrong = made.export(made.Between(made.Shuffled((0, 1, 3, 2, 4))))
    found = run_of(made.Between(made.Shuffled((0, 1, 4, 3, 2))), wrong, inputs=[made.SAMPLE])
    assert blamed_lines(found) == [("step", "moved = cube.permute(self.order)")]


def test_two_bugs_and_two_modules(made, torch):
    module, stale = made.Between(made.Scaled()), made.Between(made.Scaled())
    with torch.no_grad():
        stale.first.weight *= 1.05
        stale.last.bias *= 1.01
    expected = [("first", "hidden = self.first(x)"), ("last", "return self.last(stepped.tanh())")]
    assert blamed_lines(run_of(module, made.export(stale), inputs=[made.SAMPLE])) == expected
    assert blamed_lines(run_of(module, stale, inputs=[made.SAMPLE])) == expected


@pytest.mark.parametrize(("layer", "name"), [("0", "weight"), ("1", "weight"), ("1", "running_mean")])
def test_a_folded_norm_is_told_from_its_layer(made, torch, layer, name):
    module = torch.nn.Sequential(torch.nn.Conv1d(6, 4, 3), torch.nn.BatchNorm1d(4), torch.nn.ReLU()).eval()
    made.export(module, free=(0,))
    edited = module.state_dict()[f"{layer}.{name}"]
    edited += made.noise(*edited.shape) / 20
    assert [cause["layer"] for cause in run_of(module, "model.onnx")["causes"]] == [layer]


@pytest.mark.parametrize("activation", ["ReLU", "GELU"])
def test_a_fused_activation_is_told_from_its_layer(made, torch, activation):
    torch.manual_seed(0)
    layer = torch.nn.Conv1d(6, 4, 3) if activation == "ReLU" else torch.nn.Linear(8, 8)
    module = torch.nn.Sequential(layer, getattr(torch.nn, activation)(), torch.nn.Softmax(-1)).eval()
    OPTIMIZERS["ONNX Runtime, extended"](made.export(module, free=(0,), opset_version=17), "fused.onnx")
    module[1] = torch.nn.SiLU().eval()
    assert [cause["layer"] for cause in run_of(module, "fused.onnx")["causes"]] == ["1"]


def test_a_bias_that_only_the_export_has(made, torch):
    module = made.Between(made.Scaled())
    made.export(module)
    module.first.bias.data.zero_()
    assert blamed_lines(run_of(module, "model.onnx"))[0] == ("first", "hidden = self.first(x)")


def test_nested_arguments_and_results(made):
    a, b, scale = (made.noise(2, 6, 8, seed=seed) for seed in range(3))
    made.export(made.Flattened(made.Nested()), sample=(a, b, scale), names=("a", "b", "scale"))
    found = run_of(made.Nested().eval(), "model.onnx", inputs=[{"scale": scale, "pair": (a, b), "mode": "product"}])
    assert found["verdict"] == "agree" and len(found["outputs"]) == 3
    found = run_of(made.Nested().eval(), "model.onnx", inputs=[{"pair": (a, b), "scale": scale}])
    assert "pair[0] + pair[1]" in found["causes"][0]["source"]["code"]


def test_the_module_comes_back_as_it_was(made, torch, capsys):
    module = made.Restless()
    made.export(copy.deepcopy(module), sample=(made.noise(2, 6, 8),), free=(0,))
    module.norm.register_forward_hook(lambda *_: None)
    module.drop.eval()
    sample = made.noise(2, 6, 8)
    capsys.readouterr()

    def state():
        parts = [
            (name, each.training, list(vars(each)), len(each._forward_hooks)) for name, each in module.named_modules()
        ]
        tensors = {name: (id(each), each.tolist()) for name, each in module.state_dict(keep_vars=True).items()}
        numbers = torch.get_rng_state().tolist(), random.getstate(), np.random.get_state()[1].tolist()
        hooks = len(torch.nn.modules.module._global_forward_hooks), torch.backends.mha.get_fastpath_enabled()
        return parts, tensors, numbers, hooks, list(module.seen), sample.tolist(), torch.is_grad_enabled()

    before = state()
    result = protodump.diff(module, "model.onnx", inputs=[sample])
    assert state() == before and capsys.readouterr().out == ""
    assert "left in training mode" in result.report()


FACTORY = """
from tests.support.export_modules import SAMPLE, BakedScale, Between
print("loading")
def build():
    return Between(BakedScale()), [SAMPLE]
"""


def test_a_factory_on_the_command_line(made, monkeypatch):
    Path("model.py").write_text(FACTORY)
    made.export(made.Between(made.BakedScale()))
    done = cli(
        "diff", "model.py:build", "model.onnx", "--format", "json", env={"PYTHONPATH": str(Path(__file__).parents[2])}
    )
    assert done.returncode == 1 and strict_json(done.out)["run"]["causes"][0]["layer"] == "step"


@pytest.mark.parametrize(
    ("code", "says"),
    [
        ("def other(): pass", "has no function 'build'"),
        ("def build(): return 3", "returned int; it must return a torch.nn.Module"),
        ("def build():\n    raise KeyError('weights')", "failed at line 2: KeyError"),
        ("def build(:", "SyntaxError"),
        ("import sys; sys.exit(0)", "SystemExit"),
    ],
)
def test_a_bad_factory(torch, code, says):
    Path("model.py").write_text(code)
    with pytest.raises(protodump.ProtodumpError, match=says):
        module_side("model.py:build")


def test_only_diff_takes_code():
    Path("model.py").write_text("open('ran', 'w')")
    Path("protodump.toml").write_text('inputs = "model.py:build"\nrun = true')
    from tests.support.running import AFTER, BEFORE

    for command in (["info", "model.py:build"], ["check", "model.py:build"], ["diff", BEFORE, AFTER]):
        assert cli(*command).returncode == 2
    assert "code is taken only from a file on disk" in refusal("diff", "HEAD:model.py:build", AFTER)
    assert not Path("ran").exists()
