"""What a pickle means beyond its tensors' bytes: the order of its containers, its code, and sparse sums."""

import warnings
from collections import OrderedDict

import pytest

import protodump
from benchmarks.inputs import ROOT
from tests.support.building import found, only, verdict


@pytest.fixture
def saved(torch, tmp_path):
    def save(value):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.pt"
        torch.save(value, path)
        return path

    return save


@pytest.mark.parametrize("container", ["Sequential", "ModuleDict", "ParameterDict"])
def test_children_in_another_order(torch, saved, container):
    nn = torch.nn
    if container == "ParameterDict":
        children = [(name, nn.Parameter(torch.rand(2))) for name in ("fc", "act")]
    else:
        children = [("fc", nn.Linear(2, 2)), ("act", nn.ReLU())]
    old, again, new = (
        saved({"net": getattr(nn, container)(OrderedDict(order))}) for order in (children, children, children[::-1])
    )
    assert verdict(old, again) == "same"
    change = only(old, new)
    assert (change["field"], change["before"], change["after"]) == ("stored order of net", ["fc", "act"], ["act", "fc"])


def test_numbered_children_in_another_order(torch, saved):
    children = [("0", torch.nn.Tanh()), ("1", torch.nn.ReLU())]
    old, new = (saved(torch.nn.Sequential(OrderedDict(order))) for order in (children, children[::-1]))
    assert only(old, new)["after"] == ["1", "0"]


def test_only_an_order_that_means_something_counts(torch, saved):
    state = torch.nn.Sequential(OrderedDict(a=torch.nn.Linear(2, 2), b=torch.nn.Linear(2, 2))).state_dict()
    turned = OrderedDict(reversed(state.items()))
    turned._metadata = OrderedDict(reversed(state._metadata.items()))
    assert protodump.diff(saved(state), saved(turned), fail_on="all").changes == []
    assert verdict(saved({"a": 1, "b": 2}), saved({"b": 2, "a": 1})) == "same"
    assert verdict(saved(OrderedDict(crop=1, flip=2)), saved(OrderedDict(flip=2, crop=1))) == "different"


def test_scripted_layers_that_trade_their_settings(torch):
    for name, slopes in (("old", (0.1, 0.2)), ("again", (0.1, 0.2)), ("new", (0.2, 0.1))):
        with warnings.catch_warnings(action="ignore"):
            torch.jit.save(torch.jit.script(torch.nn.Sequential(*map(torch.nn.LeakyReLU, slopes))), f"{name}.pt")
    assert verdict("old.pt", "again.pt") == "same"
    assert [change["field"] for change in found("old.pt", "new.pt")] == ["scripted code of 0", "scripted code of 1"]


@pytest.mark.parametrize("row", [(), (3,)], ids=["numbers", "rows"])
@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16", "int8", "bool", "complex64"])
def test_repeated_indices_add_up(torch, saved, dtype, row):
    generator = torch.Generator().manual_seed(0)
    indices = torch.randint(3, (2, 14), generator=generator)
    values = (torch.randn(14, *row, generator=generator) * 9).to(getattr(torch, dtype))
    with warnings.catch_warnings(action="ignore"):
        loose = torch.sparse_coo_tensor(indices, values, (3, 4, *row))
        fewer = torch.sparse_coo_tensor(indices[:, :2], values[:2], (3, 4, *row))
    (tensor,) = protodump.load(saved({"w": loose})).variables
    assert tensor.data.whole() == loose.coalesce().to_dense().view(torch.uint8).numpy().tobytes()
    assert verdict(saved({"w": loose}), saved({"w": loose.coalesce()})) == "same"
    assert verdict(saved({"w": loose}), saved({"w": fewer})) == "different"


@pytest.mark.parametrize(("name", "expected"), [("sparse", "same"), ("module", "allowed")])
def test_a_snapshot_of_the_second_release_still_passes(name, expected):
    folder = ROOT / "fixtures/second_release"
    result = protodump.diff(folder / f"{name}.json", folder / f"{name}.pt")
    assert (result.verdict, result.exit_code, result.changes) == (expected, 0, [])
