"""Plant one bug in an ONNX model's main graph, with onnx's own classes. Each returns the nodes that could be blamed."""

import numpy as np
from onnx import AttributeProto, TensorProto, numpy_helper

_OTHER_OPS = {"Add": "Sub", "Sub": "Add", "Mul": "Add", "Div": "Mul", "Relu": "Softplus", "Sigmoid": "Tanh"}
_OTHER_OPS |= {"Tanh": "Softsign", "Erf": "Tanh", "Sqrt": "Abs", "ReduceMean": "ReduceSum", "HardSwish": "Relu"}
_OTHER_OPS |= {"GlobalAveragePool": "GlobalMaxPool", "Softmax": "LogSoftmax", "BiasGelu": "FastGelu"}
_DROPPED = (
    "Relu",
    "Sigmoid",
    "Tanh",
    "Erf",
    "Gelu",
    "Clip",
    "LeakyRelu",
    "HardSwish",
    "Add",
    "Mul",
    "LayerNormalization",
)


def _floats(graph):
    """Its float constants, by name, each with the nodes that read it."""
    tensors = {each.name: each for each in graph.initializer}
    tensors |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    users = {}
    for node in graph.node:
        for name in node.input:
            users.setdefault(name, []).append(node)
    return {n: (t, users[n]) for n, t in sorted(tensors.items()) if t.data_type == TensorProto.FLOAT and n in users}


def _rewrite(tensor, values):
    tensor.CopyFrom(numpy_helper.from_array(np.asarray(values, np.float32), tensor.name))


def weight(graph, rng):
    tensor, users = rng.choice([each for each in _floats(graph).values() if np.prod(each[0].dims) > 4])
    values = numpy_helper.to_array(tensor).copy()
    flat, how = values.reshape(-1), rng.choice(["move", "zero", "zero a part", "reverse", "scale"])
    if how == "move":
        flat[rng.randrange(flat.size)] += 4 * np.abs(flat).max()
    elif how.startswith("zero"):
        flat[: flat.size if how == "zero" else flat.size // 4] = 0
    else:
        flat[:] = flat[::-1].copy() if how == "reverse" else flat * 1.1
    _rewrite(tensor, values)
    return users


def scalar(graph, rng):
    tensor, users = rng.choice([each for each in _floats(graph).values() if np.prod(each[0].dims) == 1])
    _rewrite(tensor, np.clip(numpy_helper.to_array(tensor), -1e38, 1e38) * 1.5 + 0.01)
    return users


def attribute(graph, rng):
    def can_change(each):
        return each.type == AttributeProto.FLOAT or each.name in ("num_heads", "axis", "perm", "activation", "transB")

    node, chosen = rng.choice([(node, each) for node in graph.node for each in node.attribute if can_change(each)])
    if chosen.name == "perm":
        chosen.ints[-2:] = chosen.ints[-2:][::-1]
    elif chosen.name == "activation":
        chosen.s = b"Tanh"
    elif chosen.type == AttributeProto.FLOAT:
        chosen.f = chosen.f * 1.5 + 0.01
    else:
        chosen.i = {"num_heads": chosen.i // 2, "axis": chosen.i - 1, "transB": 1 - chosen.i}[chosen.name]
    return [node]


def operands(graph, rng):
    node = rng.choice([each for each in graph.node if each.op_type in ("Sub", "Div", "Where", "Concat")])
    node.input[-2:] = node.input[-2:][::-1]
    return [node]


def op(graph, rng):
    node = rng.choice([each for each in graph.node if each.op_type in _OTHER_OPS])
    node.op_type = _OTHER_OPS[node.op_type]
    return [node]


def dropped(graph, rng):
    """Its users are all that is left to blame, and the node before it, which a fused old node may have covered."""
    outputs = {each.name for each in graph.output}
    node = rng.choice([each for each in graph.node if each.op_type in _DROPPED and each.output[0] not in outputs])
    makers = {name: each for each in graph.node for name in each.output if each.op_type != "Constant"}
    source = rng.choice([name for name in node.input if name in makers])
    users = [each for each in graph.node if node.output[0] in each.input]
    for user in users:
        user.input[:] = [source if name == node.output[0] else name for name in user.input]
    graph.node.remove(node)
    return [*users, makers[source]]


BUGS = [weight, weight, scalar, attribute, operands, op, dropped]
