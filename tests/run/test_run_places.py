"""--run works wherever diff does, and nothing that the runtime does gets out."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import protodump
from benchmarks.inputs import ROOT
from protodump.reports.formats import REPORT_FORMATS
from tests.support.building import graph, model, node, noise, save_with_side_file, value
from tests.support.repositories import commit, git, models
from tests.support.run_models import X, Y, blamed, mlp, run_of, scaled
from tests.support.running import AFTER, BEFORE, PROGRAM, cli, environment, on_terminal, refusal, run, strict_json

BUGGY = mlp(fused=True, w2=scaled(1.1))


def save(**messages):
    for name, message in messages.items():
        onnx.save(message, f"{name}.onnx")


def endless():
    ports = [value("i", (), TensorProto.INT64), value("c", (), TensorProto.BOOL), value("v", None)]
    body = graph(
        [node("Identity", "c", "d"), node("Neg", "v", "u")], ports, [value("d", (), TensorProto.BOOL), value("u", None)]
    )
    return model([node("Loop", "n go x", "y", body=body)], X, Y, n=np.int64(1 << 62), go=np.bool_(True))


@pytest.mark.parametrize("name", list(REPORT_FORMATS))
def test_every_report_has_the_cause(name):
    save(old=mlp(), new=BUGGY)
    done = cli("diff", "old.onnx", "new.onnx", "--run", "--format", name)
    assert done.returncode == 1 and "from one cause" in done.out and "w2 changed by 10%" in done.out


@pytest.mark.parametrize(
    ("options", "has_run", "code"),
    [
        ("--fail-on all", False, 1),
        ("--fail-on all --run", True, 1),
        ("--fail-on breaking --run", True, 0),
        ("--fail-on outputs", True, 1),
        ("--fail-on all,outputs", True, 1),
        ("--run --ignore outputs", False, 1),
        ("--run --ignore structure,weights", True, 1),
    ],
)
def test_what_asks_for_a_run(options, has_run, code):
    save(old=mlp(), new=BUGGY)
    done = cli("diff", "old.onnx", "new.onnx", "--format", "json", *options.split())
    assert ("run" in strict_json(done.out), done.returncode) == (has_run, code)


def test_weights_however_they_are_stored(tmp_path):
    large, packed = noise(8, 2048), np.random.default_rng(0).integers(-8, 8, (8, 2048))

    def product(weight, nodes=(), **more):
        return model(
            [*nodes, node("MatMul", "x w", "y")], X, Y, **more, **({"w": weight} if weight is not None else {})
        )

    typed = product(helper.make_tensor("w", TensorProto.FLOAT, large.shape, large.ravel()))
    held = product(None, [node("Constant", "", "w", value=numpy_helper.from_array(large))])
    for new in (typed, held, save_with_side_file(product(large), tmp_path / "side/m.onnx")):
        assert blamed(product(large), new) == []
    four_bits = helper.make_tensor("q", TensorProto.INT4, packed.shape, packed.ravel())
    assert (
        blamed(
            product(np.float32(packed)),
            product(None, [node("DequantizeLinear", "q s", "w")], q=four_bits, s=np.float32(1)),
        )
        == []
    )
    (tmp_path / "side/m.onnx.data").unlink()
    assert "without its weights" in run_of(product(large), tmp_path / "side/m.onnx")["reason"]


def test_a_model_past_two_gigabytes():
    rows = (2 << 30) // 4096 + 1000
    for name, last in (("old", 1), ("new", 2)):
        message = model([node("Gather", "w ids", "y", name="lookup")], [value("ids", [8], TensorProto.INT64)], Y)
        table = message.graph.initializer.add(name="w", data_type=1, dims=[rows, 1024], data_location=1)
        table.external_data.add(key="location", value=f"{name}.data")
        Path(f"{name}.onnx").write_bytes(message.SerializeToString())
        with open(f"{name}.data", "wb") as file:
            file.seek((rows - 1) * 4096)
            file.write((noise(1024) * last).tobytes())
    assert blamed("old.onnx", "new.onnx") == [["lookup"]]


def test_folders():
    for folder, messages in (("a", (mlp(), mlp())), ("b", (mlp(fused=True), BUGGY))):
        shutil.copytree(ROOT / "fixtures/tensorflow/before/saved", f"{folder}/unchanged")
        save(**{f"{folder}/good": messages[0], f"{folder}/wrong": messages[1]})
    report = strict_json(cli("diff", "a", "b", "--fail-on", "outputs", "--format", "json").out)
    assert [each["verdict"] for each in report["models"]] == ["allowed", "same", "different"]
    Path("b/wrong.onnx").unlink()
    assert cli("diff", "a", "b", "--fail-on", "outputs").returncode == 1


@pytest.mark.external
def test_revisions_and_hooks(repo):
    Path("protodump.toml").write_text('fail-on = "outputs"')
    for message in (mlp(), BUGGY):
        save_with_side_file(onnx.ModelProto.FromString(message.SerializeToString()), repo / "m.onnx")
        onnx.save(message, "whole.onnx")
        commit()
    assert models("HEAD~", "HEAD")["m.onnx"]["run"]["causes"][0]["new"] == ["gemm2"]
    assert "from one cause" in cli("diff", "HEAD~:m.onnx", "HEAD:m.onnx").out
    cli("git", "install")
    shown = git("diff", "HEAD~", "HEAD", "--", "whole.onnx")
    assert "Incomplete: outputs not compared" in shown and "never run a model" in shown


def test_what_cannot_be_run():
    saved = ROOT / "fixtures/tensorflow/before/saved"
    assert "only ONNX models, TFLite models," in refusal("diff", saved, saved, "--run")
    assert "is a snapshot" in refusal("diff", ROOT / "fixtures/before.v1.json", AFTER, "--run")
    script = "import sys; sys.modules['onnxruntime'] = None; from protodump.cli.main import main; main()"
    done = run(sys.executable, "-c", script, "diff", BEFORE, AFTER, "--run")
    assert done.returncode == 2 and "pip install '.[run]'" in done.err


def test_an_unknown_op_leaves_the_static_report():
    unknown = mlp(last=[node("Mystery", "h4", "y", domain="own")])
    unknown.opset_import.append(helper.make_opsetid("own", 1))
    save(old=mlp(), new=unknown)
    for gate in ("outputs", "breaking"):
        done = cli("diff", "old.onnx", "new.onnx", "--run", "--fail-on", gate)
        assert done.returncode == 2 and "Identity → own::Mystery" in done.out
        assert "cannot load the new model: own:Mystery" in done.err


def test_a_hang_and_a_huge_value():
    found = run_of(endless(), endless(), run_timeout=1)
    assert found["verdict"] == "failed" and "over 1 s; raise --run-timeout" in found["reason"]
    huge = model([node("Expand", "x shape", "y")], [value("x", [1])], Y, shape=np.array([1 << 42]))
    assert "out of memory" in run_of(huge, huge)["reason"]


@contextlib.contextmanager
def hanging(tmp_path):
    """Yields protodump and the id of its runtime, once that is running a model."""
    save(m=endless())
    (tmp_path / "scratch").mkdir()
    command = [PROGRAM, "diff", "m.onnx", "m.onnx", "--run"]
    with subprocess.Popen(
        command, env=environment(TMPDIR=str(tmp_path / "scratch")), stdout=subprocess.PIPE
    ) as process:
        while not list(tmp_path.glob("scratch/*/old.all.onnx")):
            assert process.poll() is None
            time.sleep(0.05)
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        while not any("onnxruntime" in Path(f"/proc/{each}/maps").read_text() for each in children.read_text().split()):
            time.sleep(0.05)
        time.sleep(1)
        (runtime,) = children.read_text().split()
        yield process, int(runtime)
        process.wait()
    assert not os.listdir(tmp_path / "scratch") and not Path(f"/proc/{runtime}").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="it finds the runtime through /proc")
def test_a_crash(tmp_path):
    with hanging(tmp_path) as (process, runtime):
        os.kill(runtime, signal.SIGSEGV)
        assert "it crashed" in process.stdout.read().decode() and process.wait() == 2


@pytest.mark.skipif(sys.platform != "linux", reason="it finds the runtime through /proc")
def test_being_ended_leaves_nothing(tmp_path):
    with hanging(tmp_path) as (process, _):
        process.terminate()
        assert process.wait() == 143


def test_progress_and_ctrl_c():
    save(m=endless())
    with on_terminal(PROGRAM, "diff", "m.onnx", "m.onnx", "--run") as (process, read):
        assert "Running the old model" in read("Running the old model")
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in read() and process.wait() == 130


def test_the_runtime_stays_out_of_the_callers_process():
    script = f"import sys, protodump; protodump.diff({str(BEFORE)!r}, {str(AFTER)!r}, run=True); print(*sys.modules)"
    modules = run(sys.executable, "-c", script).out.split()
    assert "protodump.run.search" in modules and "onnxruntime" not in modules
    with pytest.raises(AssertionError, match="from one cause"):
        protodump.assert_same(mlp(), BUGGY, fail_on="outputs")
