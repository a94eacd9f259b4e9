"""Models with layers, functions and the like, for the tests of the page."""

import numpy as np
from onnx import helper

from tests.support.building import model, node, noise
from tests.support.weight_files import safetensors


def encoder(seeds=range(6), **edits):
    """A block for each seed, between an embedding and a head. `edits` are functions of a block's first weight."""
    nodes = [node("MatMul", "x embed.weight", "h0", name="/embed/MatMul")]
    tensors = {"embed.weight": noise(4, 4, seed=90), "head.weight": noise(4, 4, seed=91)}
    for at, seed in enumerate(seeds):
        scope, name = f"/encoder/layer.{at}", f"encoder.layer.{at}"
        edit = edits.get(f"layer{at}", lambda weight: weight)
        tensors[f"{name}.up.weight"] = edit(noise(4, 8, seed=seed) / 3)
        tensors[f"{name}.down.weight"] = noise(8, 4, seed=seed + 100) / 3
        nodes += [
            node("MatMul", f"h{at} {name}.up.weight", f"u{at}", name=f"{scope}/up/MatMul"),
            node("Tanh", f"u{at}", f"t{at}", name=f"{scope}/up/Tanh"),
            node("MatMul", f"t{at} {name}.down.weight", f"d{at}", name=f"{scope}/down/MatMul"),
            node("Add", f"d{at} h{at}", f"h{at + 1}", name=f"{scope}/Add"),
        ]
    nodes.append(node("MatMul", f"h{len(seeds)} head.weight", "y", name="/head/MatMul"))
    return model(nodes, **tensors)


def times(factor):
    return lambda weight: weight * np.float32(factor)


def chain(length, odd_one=None):
    """No node has a name. The one at `odd_one` has another alpha."""
    names = ["x", *(f"v{at}" for at in range(1, length)), "y"]
    ops = ("Elu", "LeakyRelu", "Celu")
    return model(
        [node(ops[at % 3], names[at], names[at + 1], alpha=0.5 if at == odd_one else 2.0 + at) for at in range(length)]
    )


def calling(function_name, alpha=1.0, padding=20):
    """A chain, whose middle node calls a function that calls another."""
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]
    inner_body = [node("Elu", "a", "e", alpha=alpha, name="bend"), node("Neg", "e", "b"), node("Abs", "b", "c")]
    inner = helper.make_function("local", function_name, ["a"], ["c"], inner_body, opsets)
    outer_body = [node("Sin", "a", "s"), node(function_name, "s", "b", domain="local", name="inner_call")]
    outer = helper.make_function("local", "Outer", ["a"], ["b"], outer_body, opsets)
    message = chain(2 * padding + 1)
    middle = message.graph.node[padding]
    middle.CopyFrom(node("Outer", middle.input[0], middle.output[0], domain="local", name="outer_call"))
    message.functions.extend([inner, outer])
    message.opset_import.append(opsets[1])
    return message


def checkpoint(layers=20, moved=False):
    """With `moved`, each layer's query moves by a percent more than the last one's."""
    tensors = {"embed.weight": noise(64, 8, seed=900)}
    for at in range(layers):
        tensors[f"layers.{at}.attention.query.weight"] = noise(8, 8, seed=at) * np.float32(1 + moved * (at + 1) / 100)
        tensors[f"layers.{at}.mlp.weight"] = noise(8, 16, seed=at + 100)
    return safetensors(tensors)
