"""A batch norm folded into the kernel before it.

A checkpoint has only names to say which kernel that is, so each likely one is tried with each norm.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from protodump.analysis.graph.layers import Path, shared_path
from protodump.analysis.graph.step import NORM_FOLDED
from protodump.analysis.values.arrays import position
from protodump.analysis.values.derived_views import Computed
from protodump.analysis.weights.form import F
from protodump.analysis.weights.steps.stock import Stock
from protodump.model.types import Sizes
from protodump.model.widening import Array

# A scale, a shift, a mean and a variance, as PyTorch and Keras call them.
_NORMS = (("weight", "bias", "running_mean", "running_var"), ("gamma", "beta", "moving_mean", "moving_variance"))
_CHANNEL_AXES = {"weight": 0, "kernel": -1, "depthwise_kernel": -2}
# A checkpoint does not record it.
_EPSILONS = (1e-5, 1e-3, 1.001e-5, 2e-5, 1e-4, 1e-6)
_MOST_KERNELS, _MOST_TRANSPOSED = 16, 8


class _FactorShapes(NamedTuple):
    """The shapes in which a kernel and a factor for each channel are multiplied."""

    kernel: Sizes
    factor: Sizes


class _Kernel(NamedTuple):
    layer: Path
    name: str
    spread: _FactorShapes


def forms(stock: Stock[F]) -> Iterator[F]:
    yield from _by_names(stock)
    for layer in stock.layers.values():
        numbered = {int(name): form for name, form in layer.items() if name.isdecimal() and len(name) < 10}
        for number, kernel in numbered.items():
            if len(kernel.values.shape) > 1 and stock.is_free(kernel):
                yield from _by_numbers(kernel, [numbered.get(number + ahead) for ahead in range(1, 6)])


def _by_names(stock: Stock[F]) -> Iterator[F]:
    by_channels: dict[int, list[_Kernel]] = {}
    convolutions: dict[Path, Sizes] = {}
    for path, layer in stock.layers.items():
        for name, axis in _CHANNEL_AXES.items():
            if name in layer and len(shape := layer[name].values.shape) > 1 and stock.is_free(layer[name]):
                by_channels.setdefault(shape[axis], []).append(_Kernel(path, name, _along(shape, axis)))
                if name == "weight" and len(shape) > 2:
                    convolutions[path] = shape
    for path, norm in _norms(stock):
        channels = norm[0].values.count
        spreads = {layer: _transposed(shape, channels) for layer, shape in convolutions.items()}
        transposed = [_Kernel(layer, "weight", spread) for layer, spread in spreads.items() if spread]
        likely = _nearest(by_channels.get(channels, []), path)[:_MOST_KERNELS]
        for kernel in likely + _nearest(transposed, path)[:_MOST_TRANSPOSED]:
            layer = stock.layers[kernel.layer]
            yield from _folded(layer[kernel.name], kernel.spread, layer.get("bias"), norm)


def _norms(stock: Stock[F]) -> Iterator[tuple[Path, list[F]]]:
    for path, layer in stock.layers.items():
        for names in _NORMS:
            if layer.keys() >= set(names):
                norm = [layer[name] for name in names]
                shapes = {form.values.shape for form in norm}
                if len(shapes) == 1 and len(shapes.pop()) == 1 and stock.is_free(norm[-1]):
                    yield path, norm


def _nearest(kernels: list[_Kernel], norm: Path) -> list[_Kernel]:
    return sorted(kernels, key=lambda kernel: -len(shared_path([kernel.layer, norm])))


def _by_numbers(kernel: F, following: list[F | None]) -> Iterator[F]:
    """Keras 3 exports a plain list of variables, in which a kernel and its bias come just before their norm."""
    shape = kernel.values.shape
    # A depthwise kernel has its channels on its last two axes.
    for channels in dict.fromkeys((shape[-1:], shape[-2:])):
        lists: list[F] = []
        for form in following:
            if form is None or form.values.shape != (math.prod(channels),):
                break
            lists.append(form)
        if len(lists) >= 4:
            bias = lists[0] if len(lists) > 4 else None
            yield from _folded(kernel, _FactorShapes(shape, channels), bias, lists[-4:])
            return


def _along(shape: Sizes, axis: int) -> _FactorShapes:
    return _FactorShapes(shape, (shape[axis], *[1] * (len(shape) - axis % len(shape) - 1)))


def _transposed(shape: Sizes, channels: int) -> _FactorShapes | None:
    """A transposed convolution has the channels that enter first, and then those that leave one group."""
    groups, rest = divmod(channels, shape[1])
    if rest or not groups or shape[0] % groups or shape[1] == 1:
        return None
    return _FactorShapes((groups, shape[0] // groups, *shape[1:]), (groups, 1, shape[1], *[1] * (len(shape) - 2)))


def _factor(epsilon: float, scale: Array, variance: Array) -> Array:
    factor: Array = scale / np.sqrt(variance + epsilon)
    return factor


def _folded(kernel: F, spread: _FactorShapes, bias: F | None, norm: list[F]) -> Iterator[F]:
    scale, shift, mean, variance = norm
    own_bias = [bias] if bias and bias.values.shape == scale.values.shape else []
    centre = Computed(np.subtract, mean.values, own_bias[0].values) if own_bias else mean.values

    @cache
    def telling_place() -> int:
        channel = position(int(np.argmin(variance.values.whole())), spread.factor)
        return sum(at * math.prod(spread.kernel[len(spread.kernel) - back :]) for back, at in enumerate(channel[::-1]))

    for epsilon in _EPSILONS:
        factor = Computed(partial(_factor, epsilon), scale.values, variance.values)
        scaled = Computed(np.multiply, kernel.values.reshaped(spread.kernel), factor.reshaped(spread.factor))
        total = Computed(np.subtract, shift.values, Computed(np.multiply, centre, factor))
        folded = kernel.after(NORM_FOLDED, scaled.reshaped(kernel.values.shape), scale, variance)
        yield replace(folded, brings=shift.after(NORM_FOLDED, total, mean, *own_bias), telling_place=telling_place)
