"""Sides on the Hugging Face hub, against a stand-in for it."""

import json
import os
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save

from protodump.readers.model_folders.other_formats import in_other_formats
from tests.support.mock_hub import running_hub
from tests.support.running import AFTER, BEFORE, PROGRAM, cli, missing, on_terminal, refusal, run

TOKEN = "hf_notARealToken"
WEIGHTS = {"body.weight": np.random.default_rng(0).normal(size=(512, 1024)).astype("f4"), "head.bias": np.ones(4, "f4")}
BASE = {"config.json": b'{"width": 1024}', "model.safetensors": save(WEIGHTS), "run.py": b"print(1)\n"}
TUNED = BASE | {"model.safetensors": save(WEIGHTS | {"head.bias": np.full(4, 2, "f4")})}
A_LITTLE = len(BASE["model.safetensors"]) // 8


@pytest.fixture
def mock(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING"))]:
        monkeypatch.delenv(name)
    with running_hub() as hub:
        for name, value in {"HF_ENDPOINT": hub.url, "HF_HOME": tmp_path / "hf", "no_proxy": "127.0.0.1"}.items():
            monkeypatch.setenv(name, str(value))
        hub.publish("org/base", BASE)
        hub.publish("org/tuned", TUNED)
        yield hub


def write(folder, files):
    for path, content in files.items():
        Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, path).write_bytes(content)
    return folder


def test_a_report_is_that_of_the_same_folders_on_disk_and_holds_offline(mock):
    on_disk = cli("diff", write("a", BASE), write("b", TUNED))
    assert "head.bias" in on_disk.out
    for env in ({}, {"HF_HUB_OFFLINE": "1"}):
        mock.requests.clear()
        done = cli("diff", "hf://org/base", "hf://org/tuned", env=env)
        assert (done.returncode, done.out.splitlines()[1:], done.err) == (1, on_disk.out.splitlines()[1:], "")
    assert not mock.requests and not any(path.endswith("run.py") for path in mock.sent)
    mock.is_down = True
    done = cli("diff", "hf://org/base", "hf://org/tuned")
    assert done.returncode == 1 and "cannot be reached, so this is the cached commit" in done.err


def test_equal_digests_need_no_download(mock):
    mock.publish("org/base", BASE | {"config.json": b'{"width": 2}'}, "refs/pr/1")
    done = cli("diff", "hf://org/base", "hf://org/base@refs/pr/1")
    assert done.returncode == 1 and "config.width: 1024 → 2" in done.out
    assert mock.sent["org/base/model.safetensors"] < A_LITTLE


def test_a_copy_on_disk_needs_no_download_and_a_lookalike_does(mock):
    assert cli("diff", write("a", BASE), "hf://org/base").returncode == 0
    assert cli("diff", "hf://org/base/model.safetensors", "a/model.safetensors").returncode == 0
    assert mock.sent["org/base/model.safetensors"] == 0
    assert "head.bias" in cli("diff", "a", "hf://org/tuned").out


def test_only_the_shard_that_differs_is_downloaded(mock):
    shards = [f"model-0000{number}-of-00002.safetensors" for number in (1, 2)]
    index = json.dumps({"weight_map": dict(zip("ab", shards, strict=True))}).encode()
    common = {"model.safetensors.index.json": index, shards[0]: save({"a": WEIGHTS["body.weight"]})}
    for name, factor in (("org/one", 1), ("org/two", 2)):
        mock.publish(name, common | {shards[1]: save({"b": factor * WEIGHTS["body.weight"]})})
    changes = json.loads(cli("diff", "hf://org/one", "hf://org/two", "--format", "json").out)["changes"]
    assert [change["delta"]["relative_l2"] for change in changes] == [1]
    assert mock.sent[f"org/one/{shards[0]}"] + mock.sent[f"org/two/{shards[0]}"] < A_LITTLE


@pytest.mark.parametrize("knows_ranges", [True, False])
def test_one_small_tensor_is_fetched_on_its_own(mock, knows_ranges):
    mock.knows_ranges = knows_ranges
    assert cli("tensor", "hf://org/tuned", "head.bias", "-o", "bias.npy").returncode == 0
    assert np.load("bias.npy").tolist() == [2] * 4
    assert (mock.sent["org/tuned/model.safetensors"] < A_LITTLE) == knows_ranges


def test_safetensors_is_taken_and_that_is_said(mock):
    others = {"pytorch_model.bin": b"x", "tf_model.h5": b"y", "onnx/model.onnx": BEFORE.read_bytes()}
    mock.publish("org/many", BASE | others)
    done = cli("diff", "hf://org/many", "hf://org/base")
    assert done.returncode == 0 and "safetensors is read, and not pytorch_model.bin, tf_model.h5, onnx/" in done.err
    assert not any(f"org/many/{path}" in mock.sent for path in others)
    assert (
        cli("diff", "hf://org/many/onnx/model.onnx", AFTER).out.splitlines()[1:]
        == (cli("diff", BEFORE, AFTER).out.splitlines()[1:])
    )


@pytest.mark.parametrize(
    ("kept", "left_out"),
    [
        ("config.json model.safetensors sparse_linear.pt mm_projector.bin", "pytorch_model.bin original/params.json"),
        ("config.json pytorch_model.bin training_args.bin", "flax_model.msgpack rust_model.ot 64.tflite"),
        (
            "config.json model.safetensors.index.json model-00001-of-00001.safetensors",
            "consolidated.safetensors pytorch_model.bin.index.json pytorch_model-00001-of-00001.bin",
        ),
        (
            "model_index.json unet/config.json unet/diffusion_pytorch_model.safetensors",
            "v1.ckpt unet/diffusion_pytorch_model.fp16.safetensors unet/diffusion_pytorch_model.bin",
        ),
        ("config.json onnx/model.onnx onnx/model_quantized.onnx", ""),
        ("config.json model.safetensors.index.json model-a.safetensors", ""),
    ],
)
def test_only_copies_of_the_model_are_left_out(kept, left_out):
    assert sorted(in_other_formats([*kept.split(), *left_out.split()])[0]) == sorted(left_out.split())


def test_every_command_and_python_take_an_address(mock):
    mock.publish("org/net", {"net.onnx": BEFORE.read_bytes(), "old/net.onnx": AFTER.read_bytes()})
    assert cli("dump", "hf://org/net/net.onnx").out == cli("dump", BEFORE).out
    assert cli("view", "hf://org/net/net.onnx", "-o", "page.html").returncode == 0
    assert cli("export", "hf://org/net/net.onnx", "--tensorboard", "logs").returncode == 0
    assert "524,292" in cli("info", "HF://org/base/").out
    checked = cli("check", "hf://org/net", "--format", "json")
    paths = [model["path"] for model in json.loads(checked.out)["models"]]
    assert (checked.returncode, paths) == (0, ["hf://org/net/net.onnx", "hf://org/net/old/net.onnx"])
    script = "import protodump; print(protodump.diff('hf://org/base', 'hf://org/tuned').verdict)"
    assert run(sys.executable, "-c", script).out == "different\n"


def test_a_library_that_opens_files_itself_gets_a_folder(mock):
    script = (
        "import protodump as p; print(p.load('hf://org/base').source.folder.on_disk(lambda path: path != 'run.py'))"
    )
    folder = Path(run(sys.executable, "-c", script).out.strip())
    assert {path.name: path.read_bytes() for path in folder.iterdir()} | {"run.py": BASE["run.py"]} == BASE


def test_a_cache_that_another_program_filled_serves_offline(mock, tmp_path):
    commit = "a" * 40
    write(tmp_path / "hf/hub/models--org--kept", {"refs/main": commit.encode()})
    write(tmp_path / "hf/hub/models--org--kept/snapshots" / commit, BASE)
    done = cli("diff", "hf://org/kept", write("a", BASE), env={"HF_HUB_OFFLINE": "1"})
    assert done.returncode == 0 and "only the files in the cache are read" in done.err


@pytest.mark.parametrize(
    ("address", "env", "cause"),
    [
        ("hf://org/none", {}, "does not exist, or is private"),
        ("hf://org/base@v9", {}, "no branch, tag or commit v9"),
        ("hf://org/base/model.safetensor", {}, "did you mean model.safetensors?"),
        ("hf://org/gated", {"HF_TOKEN": f"{TOKEN}Either"}, "is gated; ask for access"),
        ("hf://org/base", {"HF_TOKEN": f"{TOKEN}é"}, "the token has characters"),
        ("hf://org/base", {"HF_HUB_OFFLINE": "1"}, "not in the cache, and HF_HUB_OFFLINE is set"),
        ("hf://base", {}, "write hf://ORG/NAME"),
        ("hf://datasets/org/base", {}, "is a dataset, not a model"),
    ],
)
def test_a_failure_is_one_line_with_its_cause(mock, address, env, cause):
    mock.publish("org/gated", BASE)
    mock.gated["org/gated"] = TOKEN
    message = refusal("info", address, env=env)
    assert cause in message and message.count("\n") == 1 and TOKEN not in message


def test_a_hub_that_is_down_or_gone(mock):
    mock.is_down = True
    assert "the hub cannot be reached" in refusal("info", "hf://org/base")
    mock.shutdown()
    mock.server_close()
    assert "the hub cannot be reached" in refusal("info", "hf://org/base")


def test_the_token_opens_a_gated_repository(mock):
    mock.gated["org/base"] = TOKEN
    done = cli("diff", "hf://org/base", "hf://org/tuned", "--format", "json", env={"HF_TOKEN": TOKEN})
    assert done.returncode == 1 and TOKEN not in done.out + done.err


def test_nothing_is_fetched_without_the_prefix(mock):
    assert "write hf://org/base" in refusal("info", "org/base")
    assert "hf://" not in refusal("info", "models/net.onnx")
    index = json.dumps({"weight_map": {"body.weight": "hf://org/base/model.safetensors"}}).encode()
    assert cli("check", write("m", {"model.safetensors.index.json": index})).returncode
    cli("git", "textconv", "hf://org/base/model.safetensors")
    cli("git", "difftool", "hf://org/base/model.safetensors", "hf://org/tuned/model.safetensors")
    assert not mock.requests


def test_a_terminal_shows_what_is_being_fetched(mock):
    mock.pause = threading.Event()
    with on_terminal(PROGRAM, "check", "hf://org/base") as (_, read):
        shown = read("Fetching model.safetensors")
        mock.pause.set()
    assert "Fetching model.safetensors" in shown


@pytest.mark.external
def test_the_distilberts_from_an_empty_cache(tmp_path):
    base = "hf://distilbert/distilbert-base-uncased"
    done = cli("diff", base, f"{base}-finetuned-sst-2-english", env={"HF_HOME": str(tmp_path / "hf")})
    if "cannot be reached" in done.err:
        missing(done.err)
    assert done.returncode == 1 and "100 of 100 tensors changed" in done.out
