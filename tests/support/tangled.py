"""Models whose drawing is easily got wrong, for the tests of the page's graph."""

import numpy as np
from onnx import TensorProto

from tests.support.building import model, node, noise, value
from tests.support.layered import encoder


def sequential(*steps, shape=("N", 4), **tensors):
    """A step is a node's name, whose last part is its op, or that name and its attributes."""
    values = ["x", *(f"v{at}" for at in range(1, len(steps))), "y"]
    nodes = []
    for at, step in enumerate(steps):
        name, attributes = (step, {}) if isinstance(step, str) else step
        op = name.rpartition("/")[2].partition("_")[0]
        nodes.append(node(op, values[at], values[at + 1], name=name, **attributes))
    return model(nodes, [value("x", shape)], [value("y", None)], **tensors)


def with_relu_in(layer, layers=6):
    """An encoder, one of whose layers has another activation."""
    message = encoder(range(layers))
    (activation,) = (found for found in message.graph.node if found.name == f"/encoder/layer.{layer}/up/Tanh")
    activation.op_type, activation.name = "Relu", f"/encoder/layer.{layer}/up/Relu"
    return message


def with_activation(*ops):
    """A layer that is only an activation, between two that stay."""
    return sequential("/first/Abs", *(f"/act/{op}" for op in ops), "/last/Neg")


def calling_one_module_twice():
    return sequential("/block/relu/Relu", "/block/conv/Neg", "/block/relu/Relu_1", "/head/Abs")


def starting_with_casts(seeds):
    """Each layer starts with a node that has no weight, and so looks the same in all."""
    nodes, tensors = [node("Abs", "x", "h0", name="/embed/Abs")], {}
    for at, seed in enumerate(seeds):
        scope = f"/layers.{at}"
        tensors[f"layers.{at}.norm.weight"] = noise(4, seed=seed)
        nodes += [
            node("Cast", f"h{at}", f"c{at}", name=f"{scope}/norm/Cast", to=TensorProto.FLOAT),
            node("Mul", f"c{at} layers.{at}.norm.weight", f"m{at}", name=f"{scope}/norm/Mul"),
            node("Add", f"m{at} c{at}", f"h{at + 1}", name=f"{scope}/Add"),
        ]
    return model([*nodes, node("Neg", f"h{len(seeds)}", "y", name="/head/Neg")], **tensors)


def attention(fused):
    """Three projections, or one node that holds their weights joined."""
    parts = ("query", "key", "value")
    weights = {f"{part}.weight": noise(8, 8, seed=at) for at, part in enumerate(parts)}
    biases = {f"{part}.bias": noise(8, seed=at + 10) for at, part in enumerate(parts)}
    ports = [value("x", ("N", "S", 8))], [value("y", ("N", "S", 8))]
    if fused:
        joined = {
            "qkv_weight": np.concatenate([*weights.values()], axis=1),
            "qkv_bias": np.concatenate([*biases.values()]),
        }
        only = node("Attention", "x qkv_weight qkv_bias", "y", name="fused", domain="com.microsoft", num_heads=1)
        message = model([only], *ports, **joined)
        message.opset_import.add(domain="com.microsoft", version=1)
        return message
    nodes = []
    for part in parts:
        nodes.append(node("MatMul", f"x {part}.weight", f"{part}_product", name=f"/{part}/MatMul"))
        nodes.append(node("Add", f"{part}_product {part}.bias", part, name=f"/{part}/Add"))
    nodes += [
        node("Transpose", "key", "turned", perm=[0, 2, 1]),
        node("MatMul", "query turned", "scores"),
        node("Softmax", "scores", "shares"),
        node("MatMul", "shares value", "y"),
    ]
    return model(nodes, *ports, **weights, **biases)


def convolutions(stride=1, quantized=False, layers=8):
    """As an nn.Sequential is exported. The second has the stride."""
    nodes, tensors = [], {}
    for at in range(layers):
        weight = noise(16, 16, 1, 1, seed=at) / 4
        if quantized:
            tensors |= {f"{at}.codes": np.round(weight / 0.01).astype(np.int8), f"{at}.scale": np.float32(0.01)}
            name = f"{at}.weight_DequantizeLinear"
            nodes.append(node("DequantizeLinear", f"{at}.codes {at}.scale", f"{at}.weight", name=name))
        else:
            tensors[f"{at}.weight"] = weight
        strides = [stride if at == 1 else 1] * 2
        nodes.append(node("Conv", f"v{at} {at}.weight", f"c{at}", name=f"/{at}/Conv", strides=strides))
        nodes.append(node(("Relu", "Tanh", "Elu")[at % 3], f"c{at}", f"v{at + 1}", name=f"/{at}/act"))
    return model(nodes, [value("v0", ("batch_size", 16, 32, 32))], [value(f"v{layers}", None)], **tensors)
