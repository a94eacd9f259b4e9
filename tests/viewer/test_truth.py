"""Each count, mark, shape and neighbour on a diff's page is the JSON report's or the model's."""

import random
import warnings

import onnx
import pytest

import protodump
from benchmarks.inputs import ROOT, table
from protodump.reports.entries import Report
from protodump.viewer.scripts import inline_script
from tests.support import tangled
from tests.support.building import branching, model, node
from tests.support.layered import calling, chain, checkpoint, encoder, times
from tests.support.page_truth import PageTruth
from tests.support.running import AFTER, BEFORE

pytestmark = pytest.mark.external


@pytest.fixture(scope="module")
def scripts(pages):
    """One blank page, with the modules that work out what is shown."""
    assets = ROOT / "protodump/viewer/assets"
    with pages("chromium").context.browser.new_page() as page:
        page.set_content('<div id="canvas"></div>')
        page.add_script_tag(content=inline_script("links.js", lambda name: (assets / name).read_text("utf-8")))
        yield page


def scattered(seed, edits):
    """Layers that are strewn over a random graph. Each edit rewires a node, or lets two trade places."""
    rng, editing = random.Random(seed), random.Random(edits)
    ops = [rng.choice(["Add", "Mul", "Sub", "Max"]) for _ in range(60)]
    scopes = [f"/{rng.choice('ab')}.{rng.randrange(3)}/{rng.choice('cd')}/" * (rng.random() < 0.8) for _ in ops]
    reads = [[at, rng.randrange(at + 1)] for at in range(len(ops))]
    order = list(range(len(ops)))
    for at in editing.sample(range(len(ops) - 1), edits):
        order[at], order[at + 1] = order[at + 1], order[at]
        reads[at][1] = editing.randrange(at + 1)
    nodes = [
        node(ops[own], "v{} v{}".format(*reads[at]), f"v{at + 1}", name=f"{scopes[own]}{ops[own]}_{own}")
        for at, own in enumerate(order)
    ]
    return model(nodes, ["v0"], [f"v{len(ops)}"])


BUILT = {
    "fixtures": lambda: (onnx.load(BEFORE), onnx.load(AFTER)),
    "activation": lambda: (tangled.with_activation("Tanh", "Erf"), tangled.with_activation("Relu")),
    "odd layer": lambda: (encoder(), tangled.with_relu_in(2)),
    "inserted": lambda: (encoder([0, 1, 2]), encoder([0, 50, 1, 2], layer3=times(1.1))),
    "dropped": lambda: (tangled.starting_with_casts([0, 1, 2]), tangled.starting_with_casts([0, 2])),
    "swapped": lambda: (tangled.with_activation("Tanh", "Erf"), tangled.with_activation("Erf", "Tanh")),
    "fused": lambda: (tangled.attention(fused=False), tangled.attention(fused=True)),
    "stride": lambda: (tangled.convolutions(), tangled.convolutions(stride=2)),
    "quantized": lambda: (tangled.convolutions(), tangled.convolutions(quantized=True)),
    "function": lambda: (calling("Bend"), calling("Curve", alpha=2.0)),
    "subgraph": lambda: (branching("e q"), branching("q e", alpha=2.0)),
    "nameless": lambda: (chain(60), chain(62, odd_one=9)),
    **{f"scattered {seed}": lambda seed=seed: (scattered(seed, 0), scattered(seed, 4)) for seed in range(6)},
}


@pytest.mark.parametrize("name", BUILT)
def test_a_built_pair_both_ways(scripts, name):
    for path, message in zip(("a.onnx", "b.onnx"), BUILT[name](), strict=True):
        onnx.save(message, path)
    for pair in (("a.onnx", "b.onnx"), ("b.onnx", "a.onnx")):
        PageTruth(protodump.diff(*pair)).check(scripts)


def test_two_checkpoints(scripts):
    PageTruth(protodump.diff(checkpoint(), checkpoint(moved=True))).check(scripts)


PATTERNS = {
    "--ignore-node": "ignore_nodes",
    "--ignore-tensor": "ignore_tensors",
    "--ignore-property": "ignore_properties",
}


def options_of(flags):
    words = iter(flags.split())
    options = {}
    for word in words:
        if word == "--run":
            options["run"] = True
        elif word in PATTERNS:
            options.setdefault(PATTERNS[word], []).append(next(words))
        elif word in ("--atol", "--rtol"):
            options[word[2:]] = float(next(words))
        elif word != "--full":
            options[word[2:].replace("-", "_")] = next(words)
    return options


UNREADABLE = {row["new"] for name in ("cases.tsv", "answers.tsv") for row in table(name) if "2" in row["exit"]}


def shared_pairs():
    """A language model's page is of its text, and running one takes long."""
    rows = [row for name in ("cases.tsv", "answers.tsv") for row in table(name) if row.get("topic") != "language"]
    pairs = [(row["old"], row["new"], row.get("flags", "")) for row in rows]
    pairs += [(row["old"], row["new"], "--run") for row in table("runs.tsv")]
    return [pytest.param(pair, id=" ".join(pair).strip()) for pair in dict.fromkeys(pairs)] or [None]


@pytest.mark.parametrize("pair", shared_pairs())
def test_a_shared_pair(shared, scripts, monkeypatch, pair):
    old, new, flags = pair
    monkeypatch.chdir(shared)
    try:
        with warnings.catch_warnings(action="ignore"):
            diff = protodump.diff(old, new, **options_of(flags))
    except protodump.ProtodumpError:
        assert new in UNREADABLE
        return
    for one in diff.models.values() or [diff]:
        if one.verdict != "error" and not isinstance(one._found, Report):
            PageTruth(one).check(scripts)
