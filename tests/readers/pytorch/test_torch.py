"""Live TorchScript graphs, and PyTorch's own add_graph."""

import pytest

import protodump
from tests.support.building import found, only, ops, verdict

pytestmark = [pytest.mark.external, pytest.mark.filterwarnings("ignore")]


def network(torch, stride=1, extra=()):
    return torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3, stride), *extra, torch.nn.ReLU()).eval()


def traced(torch, **options):
    return torch.jit.trace(network(torch, **options), torch.zeros(1, 3, 8, 8)).inlined_graph


def test_a_traced_graph(torch, tmp_path):
    graph = traced(torch)
    assert [node.op for node in protodump.load(graph).nodes()] == [node.kind() for node in graph.nodes()]
    assert "float32[1,3,8,8]" in protodump.dump(graph, "listing") and "aten::relu" in protodump.dump(graph)
    assert verdict(graph, traced(torch)) == verdict(protodump.dump(graph, "json").encode(), graph) == "same"
    assert "aten::sigmoid" in ops(found(graph, traced(torch, extra=[torch.nn.Sigmoid()])), "added")
    assert (1, 2) in [(change.get("before"), change.get("after")) for change in found(graph, traced(torch, stride=2))]
    protodump.view(graph, tmp_path / "page.html")
    assert "aten::relu" in (tmp_path / "page.html").read_text()


def test_nested_blocks(torch):
    def scripted(factor):
        source = f"def f(x, n: int):\n for _ in range(n):\n  if bool(x.sum() > 0):\n   x = x * {factor}\n return x\n"
        return torch.jit.CompilationUnit(source).f.graph

    assert "aten::mul" in [node.op for node in protodump.load(scripted(2.5)).nodes()]
    change = only(scripted(2.5), scripted(3.5))
    assert (change["before"], change["after"], change["used_by"][0]["op"]) == (2.5, 3.5, "aten::mul")


def test_frozen_weights(torch):
    module = network(torch)

    def frozen():
        return protodump.load(torch.jit.freeze(torch.jit.trace(module, torch.zeros(1, 3, 8, 8))).graph)

    old = frozen()
    with torch.no_grad():
        module[0].weight[2, 1, 0, 0] += 1
    assert only(old, frozen())["delta"]["max_at"] == [2, 1, 0, 0]


def test_two_runs_of_add_graph(torch, tmp_path):
    from torch.utils.tensorboard import SummaryWriter

    for run in ("a", "b"):
        with SummaryWriter(str(tmp_path / run)) as writer:
            writer.add_graph(network(torch), torch.zeros(1, 3, 8, 8))
    assert verdict(tmp_path / "a", tmp_path / "b") == "same"
