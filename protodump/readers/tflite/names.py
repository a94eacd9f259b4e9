"""Operators have no names, and converters name each tensor after all the layers that went into it.

net.Net/torch.nn.modules.conv.Conv2d_conv1;1                 from PyTorch: the layer is conv1
net/relu/Relu;net/conv1/BiasAdd;net/conv1/Conv2D             from TensorFlow: it is net/conv1

Such a name can run to hundreds of letters. It becomes a note, and the tensor is called after its layer.
"""

import re

from protodump.base.naming import Namer
from protodump.readers.tflite.tensors import SubgraphTensor

# A module's class, then its name in its parent.
_MODULE = re.compile(r"(?:\w+\.)+_*([A-Z][A-Za-z0-9]*)(?:_(\w+))?\Z")
_MADE_UP = re.compile(r";|\A(arith\.constant|std\.constant|tfl\.pseudo_)")
# Of all that was fused, people know the layer that has the kernel, and least of all its norm and activation.
_HAS_KERNEL = re.compile(r"(?i)(conv|depthwise|embedding|linear|matmul)[^/]*\Z")
_FOLDED = re.compile(r"(?i)batchnorm|\.activation\.|/(Relu6?|BiasAdd)\d*\Z")
_LONGEST = 4000
# The inputs at which an op takes its weight and its bias.
_WEIGHT_SLOTS = {"EMBEDDING_LOOKUP": (1,), "TRANSPOSE_CONV": (1, 3)}
_WEIGHT_SLOTS |= dict.fromkeys(("CONV_2D", "CONV_3D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"), (1, 2))
_UNPACKING = ("DENSIFY", "DEQUANTIZE")

Operator = tuple[str, list[SubgraphTensor | None], list[SubgraphTensor | None]]  # its op, inputs and outputs


def name_all(operators: list[Operator], tensors: list[SubgraphTensor], namer: Namer) -> list[str]:
    """Gives a name to each of the tensors that has none yet. Returns the names of the operators."""
    stored = {o[0]: i[0] for op, i, o in operators if op in _UNPACKING and i and o and i[0] and i[0].constant}
    wanted: dict[SubgraphTensor | None, str] = {}
    node_names = []
    for op, inputs, outputs in operators:
        operands = [stored.get(each, each) for each in inputs]
        roles = dict(zip(_WEIGHT_SLOTS.get(op, ()), ("weight", "bias"), strict=False))
        weights = [each for at, each in enumerate(operands) if roles.get(at) == "weight" and each and each.constant]
        layer = _layer([*weights, *filter(None, outputs[:1])], has_kernel=bool(roles))
        node_names.append(namer.unique(f"{layer}/{op}") if layer else namer.numbered(op))
        wanted |= {each: f"{node_names[-1]}:{port}" for port, each in enumerate(outputs)}
        if layer and not (outputs and outputs[0] in stored):
            for at, operand in enumerate(operands):
                if operand and operand.constant:
                    wanted.setdefault(operand, f"{layer}/{roles.get(at, 'constant')}")
    for tensor in tensors:
        if not tensor.name:
            is_renamed = tensor in wanted and (_MADE_UP.search(tensor.written_name) or not tensor.written_name)
            tensor.call(namer.unique(wanted[tensor] if is_renamed else tensor.written_name or "tensor_0"))
    return node_names


def _layer(tensors: list[SubgraphTensor], has_kernel: bool) -> str:
    origins = [each for tensor in tensors for each in tensor.written_name[:_LONGEST].split(";") if "/" in each]
    best = min(
        origins, key=lambda each: (has_kernel and not _HAS_KERNEL.search(each), bool(_FOLDED.search(each))), default=""
    )
    steps = best.split("/")
    modules = [found for step in steps if (found := _MODULE.match(step))]
    if len(modules) < len(steps):
        return "/".join(steps[:-1])
    path = ""
    for module in modules[1:]:
        kind, name = module.groups()
        if not name:
            continue
        if not name.isdigit():
            path += f"/{name}"
        else:
            # An entry of a list has only its number, and the list is left out.
            path = f"{path or '/' + kind}.{name}"
    return path[1:]
