"""After any one edit of an export's weights that changes what it computes, the exit code is not 0.

ONNX Runtime says whether it computes something else. The export has no names, which is the hardest case.
"""

import itertools

import numpy as np
import onnxruntime
import pytest

import protodump
from tests.support import weight_files as writing
from tests.support.building import model, node, noise, value

WIDTH, LAYERS = 8, 3


class Network:
    """A convolution, three layers of attention and feed-forward, a norm, a head and a temperature."""

    def __init__(self):
        self.state, self.nodes, self.stored = {}, [], {}
        x = self.add("Conv", "x", self.weight("stem.weight", WIDTH, WIDTH, 3, 3), self.weight("stem.bias", WIDTH))
        x = self.add("Transpose", x, perm=[0, 2, 3, 1])
        for layer in (f"layers.{at}" for at in range(LAYERS)):
            normed = self.norm(f"{layer}.norm1", x)
            q, k, v = (self.linear(f"{layer}.attention.{role}", normed, WIDTH, WIDTH) for role in "qkv")
            scores = self.add("Softmax", self.add("MatMul", q, self.add("Transpose", k, perm=[0, 1, 3, 2])))
            x = self.add("Add", x, self.linear(f"{layer}.attention.out", self.add("MatMul", scores, v), WIDTH, WIDTH))
            hidden = self.add("Tanh", self.linear(f"{layer}.up", self.norm(f"{layer}.norm2", x), WIDTH, 2 * WIDTH))
            x = self.add("Add", x, self.linear(f"{layer}.down", hidden, 2 * WIDTH, WIDTH))
        self.output = self.add("Mul", self.linear("head", self.norm("norm", x), WIDTH, 5), self.weight("temperature"))

    def weight(self, name, *shape, is_transposed=False):
        self.state[name] = np.asarray(0.4 * noise(*shape or [1], seed=len(self.state))).reshape(shape)
        self.stored[f"val_{len(self.state)}"] = self.state[name].T if is_transposed else self.state[name]
        return f"val_{len(self.state)}"

    def add(self, op, *inputs, **attributes):
        self.nodes.append(node(op, " ".join(inputs), f"t{len(self.nodes)}", **attributes))
        return self.nodes[-1].output[0]

    def linear(self, name, x, entering, leaving):
        product = self.add("MatMul", x, self.weight(f"{name}.weight", leaving, entering, is_transposed=True))
        return self.add("Add", product, self.weight(f"{name}.bias", leaving))

    def norm(self, name, x):
        return self.add(
            "LayerNormalization", x, self.weight(f"{name}.weight", WIDTH), self.weight(f"{name}.bias", WIDTH)
        )

    def export(self, **edited):
        return model(self.nodes, [value("x", (1, WIDTH, 6, 6))], [value(self.output, None)], **self.stored | edited)


NETWORK = Network()


def outputs_of(message):
    return onnxruntime.InferenceSession(message.SerializeToString()).run(None, {"x": noise(1, WIDTH, 6, 6)})[0]


def one_value(random):
    for name, values in NETWORK.stored.items():
        edited = values.copy()
        edited.flat[random.integers(edited.size)] += np.float32(0.05)
        yield name, NETWORK.export(**{name: edited})


def two_axes(_):
    for name, values in NETWORK.stored.items():
        for axes in itertools.combinations(range(values.ndim), 2):
            if values.shape[axes[0]] == values.shape[axes[1]]:
                yield (name, axes), NETWORK.export(**{name: values.swapaxes(*axes)})


def two_weights(random):
    stored = NETWORK.stored
    pairs = [
        (one, other) for one, other in itertools.combinations(stored, 2) if stored[one].shape == stored[other].shape
    ]
    names = dict(zip(stored, NETWORK.state, strict=True))
    for one, other in random.permutation(pairs)[:120]:
        yield (names[one], names[other]), NETWORK.export(**{one: stored[other], other: stored[one]})


def one_node(_):
    for at, dropped in enumerate(NETWORK.nodes):
        if dropped.op_type in ("Add", "LayerNormalization", "Mul") and dropped.input[1] in NETWORK.stored:
            message = NETWORK.export()
            message.graph.node[at].CopyFrom(node("Identity", dropped.input[0], dropped.output[0]))
            yield dropped.output[0], message


def test_the_right_export_passes():
    assert protodump.diff(writing.safetensors(NETWORK.state), NETWORK.export()).exit_code == 0
    assert protodump.diff(NETWORK.export(), writing.safetensors(NETWORK.state)).exit_code == 0


@pytest.mark.parametrize("edits", [one_value, two_axes, two_weights, one_node])
def test_no_edit_passes(edits):
    source, expected = writing.safetensors(NETWORK.state), outputs_of(NETWORK.export())
    harmful = [
        (name, message)
        for name, message in edits(np.random.default_rng(0))
        if not np.allclose(outputs_of(message), expected, atol=1e-5)
    ]
    assert len(harmful) > 10
    assert [name for name, message in harmful if protodump.diff(source, message).exit_code == 0] == []


@pytest.mark.parametrize("roles", ["qk", "qv", "kv"])
def test_two_roles_traded_in_every_layer(roles):
    keys, edited = dict(zip(NETWORK.state, NETWORK.stored, strict=True)), {}
    for at, part in itertools.product(range(LAYERS), ("weight", "bias")):
        one, other = (keys[f"layers.{at}.attention.{role}.{part}"] for role in roles)
        edited |= {one: NETWORK.stored[other], other: NETWORK.stored[one]}
    found = protodump.diff(writing.safetensors(NETWORK.state), NETWORK.export(**edited))
    assert found.exit_code == 2 and "is used as" in str(found)


@pytest.mark.parametrize(("is_traded", "exit_code"), [(False, 0), (True, 2)])
def test_a_gate_and_what_it_gates(is_traded, exit_code):
    gate, up = noise(6, 4, seed=1), noise(6, 4, seed=2)
    source = writing.safetensors({"mlp.gate_proj.weight": gate, "mlp.up_proj.weight": up})
    first, second = (up, gate) if is_traded else (gate, up)
    steps = [("MatMul", "x val_1", "a"), ("MatMul", "x val_2", "b"), ("Sigmoid", "a", "s"), ("Mul", "a s", "g")]
    nodes = [node(*step) for step in (*steps, ("Mul", "g b", "y"))]
    export = model(nodes, [value("x", (3, 4))], [value("y", None)], val_1=first.T, val_2=second.T)
    assert protodump.diff(source, export).exit_code == exit_code
