"""Folders of torch.distributed.checkpoint, against what torch.save writes of the same state."""

import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

import protodump
from benchmarks.inputs import ROOT
from tests.support.building import only, verdict
from tests.support.running import cli, refusal, run, strict_json

# Two ranks save three tensors: one cut unevenly by rows, one by columns, and one too short to share.
RANK = """
import sys, torch, torch.distributed as dist, torch.distributed.checkpoint as dcp
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Shard, distribute_tensor

dist.init_process_group("gloo", store=dist.FileStore("store", 2), rank=int(sys.argv[1]), world_size=2)
mesh, whole = init_device_mesh("cpu", (2,)), torch.load("whole.pt")
axes = {"rows": 0, "columns": 1, "short": 0}
dcp.save({name: distribute_tensor(whole[name], mesh, [Shard(axes[name])]) for name in whole}, checkpoint_id="cut")
dcp.save({"own": torch.full((2,), dist.get_rank())}, checkpoint_id="apart", use_collectives=False)
dist.destroy_process_group()
"""


@pytest.fixture
def save(torch):
    from torch.distributed import checkpoint

    def write(state, folder):
        with warnings.catch_warnings(action="ignore"):
            checkpoint.save(state, checkpoint_id=folder, no_dist=True)
        return Path(folder)

    return write


@pytest.fixture
def state(torch):
    torch.manual_seed(0)
    net = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.BatchNorm1d(3))
    optimizer = torch.optim.Adam(net.parameters())
    net(torch.rand(2, 4)).sum().backward()
    optimizer.step()
    extras = {"half": torch.rand(2).bfloat16(), "none": torch.zeros(0, 2), "mixed": [torch.rand(1), 7], "tags": ["a"]}
    return {"model": net.state_dict(), "optimizer": optimizer.state_dict(), "epoch": 3} | extras


def test_it_equals_the_same_state_in_one_file(torch, save, state):
    torch.save(state, "one.pt")
    assert verdict(save(state, "folder"), "one.pt") == "same"
    assert verdict(protodump.dump("folder", "json").encode(), "folder") == "same"


def test_each_tensor_and_value_counts(save, state):
    save(state, "old")
    for at, (name, tensor) in enumerate(state["model"].items()):
        new = save(state | {"model": state["model"] | {name: tensor + 1}}, f"new{at}")
        assert only("old", new)["new"]["name"] == f"model.{name}"
    state["optimizer"]["param_groups"][0]["lr"] = 0.5
    change = only("old", save(state, "faster"))
    assert (change["field"], change["after"]) == ("optimizer.param_groups[0].lr", 0.5)


def test_shards_of_two_ranks(torch):
    whole = {"rows": torch.rand(5, 4), "columns": torch.rand(3, 7).half(), "short": torch.rand(1, 2)}
    torch.save(whole, "whole.pt")
    with subprocess.Popen([sys.executable, "-c", RANK, "1"], stderr=subprocess.DEVNULL) as other:
        done = run(sys.executable, "-c", RANK, "0")
        if done.returncode:
            other.kill()
    assert done.returncode == 0, done.err
    assert len(list(Path("cut").glob("*.distcp"))) == 2 and verdict("whole.pt", "cut") == "same"
    own = {tensor.name: tensor.values() for tensor in protodump.load("apart").variables}
    assert own == {"rank 0.own": [0, 0], "rank 1.own": [1, 1]}
    Path("cut/__1_0.distcp").unlink()
    result = protodump.diff("whole.pt", "cut")
    assert result.verdict == "incomplete" and "__1_0.distcp" in result.not_compared[0].reason


def test_damage_and_strays(save, state):
    data = save(state, "old").joinpath("__0_0.distcp").read_bytes()
    new = Path(shutil.copytree("old", "new"))
    (new / "__0_0.distcp").write_bytes(data + b"more")
    assert only("old", new)["field"] == "unused bytes"
    (new / "__0_0.distcp").write_bytes(data[:-100])
    assert "cut short" in protodump.diff("old", new).not_compared[0].reason
    (new / "__0_0.distcp").write_bytes(data)
    (new / "__7_0.distcp").write_bytes(data)
    assert only("old", new)["field"] == "unused bytes"
    (new / ".metadata").unlink()
    assert "no .metadata" in refusal("info", new)
    assert "name its folder" in refusal("info", new / "__0_0.distcp")


def test_among_other_models_and_in_git(repo, save, state):
    for epoch in (1, 2):
        shutil.rmtree("run/last", ignore_errors=True)
        save(state | {"epoch": epoch}, "run/last")
        run("git", "add", "-A"), run("git", "commit", "-qm", "Train")
    for command in (["git", "diff", "HEAD^!"], ["diff", "HEAD~:run", "run"]):
        (entry,) = strict_json(cli(*command, "--format", "json").out)["models"]
        assert entry["path"].endswith("last") and entry["verdict"] == "different"
    assert cli("check", "run").returncode == 0


def test_the_files_beside_it_count(save, state):
    for side, ranks in (("old", 2), ("new", 4)):
        save(state, side).joinpath("metadata.json").write_text(f'{{"ranks": {ranks}}}')
        shutil.copyfile(ROOT / "fixtures/pytorch/events.out.tfevents.0", f"{side}/events.out.tfevents.0")
    assert "pytorch-distributed" in cli("info", "old").out
    done = cli("diff", "old", "new")
    assert done.returncode == 1 and "2 → 4" in done.out
