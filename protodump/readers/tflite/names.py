"""Operators have no names. Converters name each tensor after the layers that went into it, so those are recovered.

net.Net/torch.nn.modules.conv.Conv2d_conv1;1            conv1                from PyTorch
model/conv1/Relu;model/conv1/BiasAdd;model/conv1/Conv2D   model/conv1          from TensorFlow
"""

import re

# A module's class, then its name in its parent.
_MODULE = re.compile(r"(?:\w+\.)+_*[A-Z][A-Za-z0-9]*(?:_(\w+))?\Z")
# Where a norm and an activation were folded into a layer, it is that layer which people know.
_FOLDED = re.compile(r"(?i)batchnorm|\.activation\.|/(Relu6?|BiasAdd)\d*\Z")
_LONGEST = 4000


def layer_in(tensor_name: str) -> str:
    origins = [each for each in tensor_name[:_LONGEST].split(";") if "/" in each]
    steps = min(origins, key=lambda each: bool(_FOLDED.search(each)), default="").split("/")
    modules = [_MODULE.match(step) for step in steps]
    if not all(modules):
        return "/".join(steps[:-1])
    names = [each[1] for each in modules[1:] if each and each[1]]
    return re.sub(r"/(?=\d+(/|\Z))", ".", "/".join(names))
