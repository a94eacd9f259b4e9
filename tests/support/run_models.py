"""Small models that run, and what a run said of them."""

import numpy as np

import protodump
from tests.support.building import model, node, noise, value
from tests.support.schemas import SCHEMAS

X, Y = [value("x", ("batch", 8))], [value("y", None)]


def run_of(old, new, **options):
    report = protodump.diff(old, new, run=True, **options).to_dict()
    SCHEMAS["report"].validate(report)
    return report["run"]


def blamed(old, new, **options):
    found = run_of(old, new, **options)
    assert found["verdict"] == ("differ" if found["causes"] else "agree"), found
    return [each["new"] for each in found["causes"]]


def mlp(layers=4, fused=False, last=(), **edits):
    """Each layer is a product, a bias and a tanh. `edits` are functions of the weights that they name."""
    nodes, tensors = [], {}
    for at in range(layers):
        data, scope = f"h{at}" if at else "x", f"/layers.{at}"
        tensors |= {f"w{at}": noise(8, 8, seed=at) / 3, f"b{at}": noise(8, seed=at + 100) / 3}
        if fused:
            nodes.append(node("Gemm", f"{data} w{at} b{at}", f"s{at}", name=f"gemm{at}"))
        else:
            nodes.append(node("MatMul", f"{data} w{at}", f"p{at}", name=f"{scope}/MatMul"))
            nodes.append(node("Add", f"p{at} b{at}", f"s{at}", name=f"{scope}/Add"))
        nodes.append(node("Tanh", f"s{at}", f"h{at + 1}", name=f"{scope}/Tanh"))
    nodes += last or [node("Identity", f"h{layers}", "y", name="out")]
    tensors |= {name: edit(tensors.get(name)) for name, edit in edits.items()}
    return model(nodes, X, Y, **tensors)


def scaled(factor):
    return lambda values: values * np.float32(factor)
