"""Small PyTorch modules for the tests, and their exports. Importing this imports PyTorch."""

import dataclasses
import warnings

import torch
from torch import nn


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


class Between(nn.Module):
    """A step between two layers."""

    def __init__(self, step):
        super().__init__()
        with torch.random.fork_rng():
            torch.manual_seed(0)
            self.first, self.step, self.last = nn.Linear(8, 8), step, nn.Linear(8, 8)
        self.eval()

    def forward(self, x):
        hidden = self.first(x)
        stepped = self.step(hidden)
        return self.last(stepped.tanh())


class Scaled(nn.Module):
    def forward(self, x):
        return x / x.shape[1]


class BakedScale(nn.Module):
    def forward(self, x):
        return x / int(x.shape[1])


class VanishedScale(nn.Module):
    """On the sample it multiplies by 1, which the exporter leaves out."""

    def forward(self, x):
        scaled = x * (int(x.shape[1]) / 6)
        return nn.functional.leaky_relu(scaled, 0.3)


class BakedRows(nn.Module):
    def forward(self, x):
        rows = x.reshape(int(x.shape[0] * x.shape[1]), 8)
        return rows.cumsum(0).view_as(x)


class Chunked(nn.Module):
    def forward(self, x):
        if x.shape[1] > 200:
            x = x - x.mean(1, keepdim=True)
        return x


class EvenOnly(nn.Module):
    def forward(self, x):
        if x.shape[1] % 2:
            raise ValueError("the length must be even")
        return x.flip(1)


class Shuffled(nn.Module):
    def __init__(self, order):
        super().__init__()
        self.order = order

    def forward(self, x):
        cube = x.unflatten(-1, (2, 2, 2)).relu()
        moved = cube.permute(self.order)
        return moved.flatten(2)


@dataclasses.dataclass
class Result:
    states: torch.Tensor
    parts: tuple


class Nested(nn.Module):
    def forward(self, pair, *, scale=None, mode="sum"):
        joined = pair[0] + pair[1] if mode == "sum" else pair[0] * pair[1]
        return Result(joined.sin(), (joined.sum(1), {"scaled": joined * scale}))


class Flattened(nn.Module):
    """As a user wraps a module for an exporter that takes only tensors."""

    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, a, b, scale):
        result = self.inner((a, b), scale=scale, mode="product")
        return result.states, result.parts[0], result.parts[1]["scaled"]


class Restless(nn.Module):
    """Changes all that it can."""

    def __init__(self):
        super().__init__()
        self.norm, self.drop, self.gain = nn.BatchNorm1d(6), nn.Dropout(0.5), nn.Parameter(torch.ones(8))
        self.register_buffer("calls", torch.zeros(()))
        self.register_buffer("latest", torch.zeros(8))
        self.seen = []

    def forward(self, x):
        self.calls += 1
        self.gain.data.mul_(2)
        self.latest, self.cache = x.mean((0, 1)), torch.rand(3)
        self.seen.append(len(x))
        print("called")
        return self.drop(self.norm(x.mul_(2))) * self.gain


SAMPLE = (noise(2, 6, 8),)


def export(module, path="model.onnx", sample=SAMPLE, names=("x",), free=(0, 1), **options):
    axes = {name: {axis: f"size{axis}" for axis in free} for name in names}
    options.setdefault("dynamic_axes", axes)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module, sample, path, dynamo=False, input_names=list(names), **options)
    return path
