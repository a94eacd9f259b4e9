"""Models for the tests of the page's table and map, and what those show."""

import numpy as np

from tests.support.building import model, node, noise


def blocks(layers=4, **edits):
    """A checkpoint's tensors. `edits` are functions of those that they name, with `_` for each dot."""
    tensors = {"embed.weight": noise(16, 8, seed=900)}
    for at in range(layers):
        tensors[f"layers.{at}.up.weight"] = noise(24, 8, seed=at)
        tensors[f"layers.{at}.down.weight"] = noise(8, 24, seed=at + 100)
    return {name: edits.get(name.replace(".", "_"), np.copy)(values) for name, values in tensors.items()}


def exported(scale=None):
    """As PyTorch exports BERT: a bias keeps its name, and a matrix gets a number. With a scale, those are int8."""
    nodes, tensors = [node("Identity", "x", "h0", name="/bert/embeddings/Identity")], {}
    for at in range(3):
        scope, matrix, bias = (
            f"/bert/encoder/layer.{at}/dense",
            f"onnx::MatMul_{at}",
            f"bert.encoder.layer.{at}.dense.bias",
        )
        tensors |= {matrix: noise(4, 4, seed=at) / 10, bias: noise(4, seed=at + 100)}
        if scale:
            tensors[f"{matrix}_quantized"] = np.round(tensors.pop(matrix) / scale).astype(np.int8)
            tensors[f"{matrix}_scale"] = np.float32(scale)
            nodes.append(
                node("DequantizeLinear", f"{matrix}_quantized {matrix}_scale", matrix, name=f"{scope}/Dequantize")
            )
        nodes += [
            node("MatMul", f"h{at} {matrix}", f"p{at}", name=f"{scope}/MatMul"),
            node("Add", f"p{at} {bias}", f"h{at + 1}" if at < 2 else "y", name=f"{scope}/Add"),
        ]
    return model(nodes, **tensors)


def row(tab, name):
    return tab.locator(f'.weight[title="{name}"]')


def listed(tab):
    return tab.locator(".weight").evaluate_all("rows => rows.map(row => row.title)")


def cell(tab, name):
    return tab.locator(f'#cells .cell[title^="{name}:"]')
