"""The weights that an exporter makes by arithmetic, worked out from a side that still has their parts.

A graph says which nodes follow each other. A checkpoint has only names, so each likely kernel is tried with each norm.
Importing this module imports NumPy.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from protodump.analysis.arrays import position
from protodump.analysis.constant_values import ConstantValues
from protodump.analysis.derived_values import Computed, Summed
from protodump.analysis.folding import folded_forms
from protodump.analysis.quantization import Sizes
from protodump.analysis.values import Values
from protodump.analysis.weights import Weight
from protodump.compare.across.pieces import Piece, Side
from protodump.compare.pairing.endings import Steps, steps_of
from protodump.model.widening import Array

_FOLDED = "with a norm folded in"
# A scale, a shift, a mean and a variance, as PyTorch and Keras call them.
_NORMS = (("weight", "bias", "running_mean", "running_var"), ("gamma", "beta", "moving_mean", "moving_variance"))
_LENGTHS_AND_DIRECTIONS = (("weight_g", "weight_v"), ("original0", "original1"))
# A checkpoint does not record it.
_EPSILONS = (1e-5, 1e-3, 1.001e-5, 2e-5, 1e-4, 1e-6)
_MOST_KERNELS, _MOST_TRANSPOSED, _MOST_NORMS = 16, 8, 100

Layer = dict[str, Weight]


class _Spread(NamedTuple):
    """The shapes in which a kernel and a factor for each channel are multiplied."""

    kernel: Sizes
    factor: Sizes


def folded_pieces(side: Side, other: Side, is_free: Callable[[Weight], bool]) -> list[Piece]:
    layers: dict[Steps, Layer] = {}
    for weight in (each for each in side.weights if each.constant is None and side.pieces[each]):
        *layer, last = steps_of(weight.name.partition("/.")[0])
        layers.setdefault(tuple(layer), {})[last] = weight
    found = [*_of_graph(side, is_free), *_of_norms(layers, is_free), *_of_directions(layers, is_free)]
    found += [*_of_numbered(layers, is_free), *_of_two_biases(layers, is_free)]
    return [*found, *_of_earlier_norms(layers, is_free)] if other.analysis.ops.takes_in_earlier_norms() else found


def _of_graph(side: Side, is_free: Callable[[Weight], bool]) -> Iterator[Piece]:
    for form in folded_forms(side.analysis, ConstantValues(side.analysis), lambda _: True):
        weights = [weight for weight, _ in form.sources if weight in side.pieces]
        if form.has_numbers and form.values.is_computed and weights and is_free(weights[0]):
            yield Piece(form.squeezed, weights[0], _FOLDED, tuple(weights[1:]))


def _of_directions(layers: dict[Steps, Layer], is_free: Callable[[Weight], bool]) -> Iterator[Piece]:
    for layer in layers.values():
        for length, direction in (
            [layer[n] for n in names] for names in _LENGTHS_AND_DIRECTIONS if layer.keys() >= set(names)
        ):
            lengths, values = length.real_values(), direction.real_values()
            axes = [axis for axis, size in enumerate(lengths.shape) if size != 1]
            fits = len(axes) == 1 and len(lengths.shape) == len(values.shape) and lengths.count == values.shape[axes[0]]
            if fits and is_free(direction):
                norms = Computed(np.sqrt, Summed(Computed(np.square, values), axes[0])).reshaped(lengths.shape)
                whole = Computed(np.multiply, values, Computed(np.divide, lengths, norms))
                yield Piece(whole.squeezed(), direction, "with its weight norm worked out", (length,))


def _of_norms(layers: dict[Steps, Layer], is_free: Callable[[Weight], bool]) -> Iterator[Piece]:
    kernels: dict[int, list[tuple[Steps, Weight, _Spread]]] = {}
    filters = [(path, layer["weight"]) for path, layer in layers.items() if "weight" in layer]
    filters = [(path, each) for path, each in filters if len(each.real_shape) > 2 and is_free(each)]
    for path, layer in layers.items():
        for name, axis in (("weight", 0), ("kernel", -1), ("depthwise_kernel", -2)):
            if name in layer and len(shape := layer[name].real_shape) > 1 and is_free(layer[name]):
                kernels.setdefault(shape[axis], []).append((path, layer[name], _along(shape, axis)))
    for path, layer in layers.items():
        for parts in ([layer[name] for name in names] for names in _NORMS if layer.keys() >= set(names)):
            if len({each.real_shape for each in parts}) == len(parts[0].real_shape) == 1 and is_free(parts[-1]):
                channels = parts[0].real_shape[0]
                transposed = [(*each, it) for each in filters if (it := _transposed(each[1].real_shape, channels))]
                for found, most in ((kernels.get(channels, []), _MOST_KERNELS), (transposed, _MOST_TRANSPOSED)):
                    for own, kernel, spread in sorted(found, key=lambda each: -_shared(each[0], path))[:most]:
                        yield from _folded(kernel, spread, layers[own].get("bias"), parts)


def _of_numbered(layers: dict[Steps, Layer], is_free: Callable[[Weight], bool]) -> Iterator[Piece]:
    """Keras 3 exports a plain list of variables, in which a kernel and its bias come just before their norm."""
    for layer in layers.values():
        numbered = {int(name): each for name, each in layer.items() if name.isdecimal() and len(name) < 10}
        for at, kernel in ((at, each) for at, each in numbered.items() if len(each.real_shape) > 1 and is_free(each)):
            shape = kernel.real_shape
            # A depthwise kernel has its channels on its last two axes.
            for spread in dict.fromkeys((shape[-1:], shape[-2:])):
                lists: list[Weight] = []
                while (
                    len(lists) < 5
                    and (each := numbered.get(at + 1 + len(lists)))
                    and each.real_shape == (math.prod(spread),)
                ):
                    lists.append(each)
                if len(lists) >= 4:
                    yield from _folded(kernel, _Spread(shape, spread), lists[0] if len(lists) > 4 else None, lists[-4:])
                    break


def _of_two_biases(layers: dict[Steps, Layer], is_free: Callable[[Weight], bool]) -> Iterator[Piece]:
    """PyTorch's recurrent layers have one bias for the input and one for the state. Others have their sum."""
    for layer in layers.values():
        for name, first in layer.items():
            second = layer.get(name.replace("bias_ih", "bias_hh")) if name.startswith("bias_ih") else None
            if second and first.real_shape == second.real_shape and is_free(first):
                total = Computed(np.add, first.real_values(), second.real_values())
                yield Piece(total.squeezed(), first, "with two biases added", (second,))


def _of_earlier_norms(layers: dict[Steps, Layer], is_free: Callable[[Weight], bool]) -> Iterator[Piece]:
    """A matrix that follows a layer norm may hold that norm's scale, and its bias the norm's shift."""
    norms: dict[Sizes, list[Layer]] = {}
    for layer in layers.values():
        if (
            "weight" in layer
            and layer.keys() <= {"weight", "bias"}
            and len({w.real_shape for w in layer.values()}) == 1
        ):
            norms.setdefault(layer["weight"].real_shape, []).append(layer)
    for layer in (each for each in layers.values() if "weight" in each and is_free(each["weight"])):
        matrix, bias = layer["weight"], layer.get("bias")
        if len(matrix.real_shape) != 2 or (bias and bias.real_shape != matrix.real_shape[:1]):
            continue
        for norm in norms.get(matrix.real_shape[1:], [])[:_MOST_NORMS]:
            values, its_bias = matrix.real_values(), None
            if bias and "bias" in norm:
                moved = Summed(Computed(np.multiply, values, norm["bias"].real_values()), 0)
                its_bias = Piece(Computed(np.add, bias.real_values(), moved).squeezed(), bias, _FOLDED, (norm["bias"],))
            scaled = Computed(np.multiply, values, norm["weight"].real_values())
            yield Piece(scaled.squeezed(), matrix, _FOLDED, (norm["weight"],), brings=its_bias)


def _along(shape: Sizes, axis: int) -> _Spread:
    return _Spread(shape, (shape[axis], *[1] * (len(shape) - axis % len(shape) - 1)))


def _transposed(shape: Sizes, channels: int) -> _Spread | None:
    """A transposed convolution has the channels that enter first, and then those that leave one group."""
    groups, rest = divmod(channels, shape[1])
    if rest or not groups or shape[0] % groups or shape[1] == 1:
        return None
    return _Spread((groups, shape[0] // groups, *shape[1:]), (groups, 1, shape[1], *[1] * (len(shape) - 2)))


def _shared(one: Steps, other: Steps) -> int:
    return next((at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]), len(one))


def _factor(epsilon: float, scale: Array, variance: Array) -> Array:
    factor: Array = scale / np.sqrt(variance + epsilon)
    return factor


def _folded(kernel: Weight, spread: _Spread, bias: Weight | None, norm: list[Weight]) -> Iterator[Piece]:
    scale, shift, mean, variance = (each.real_values() for each in norm)
    values = kernel.real_values()
    own_bias = [bias] if bias and bias.real_shape == scale.shape else []
    centre: Values = Computed(np.subtract, mean, own_bias[0].real_values()) if own_bias else mean

    @cache
    def telling_place() -> int:
        channel = position(int(np.argmin(variance.whole())), spread.factor)
        return sum(at * math.prod(spread.kernel[len(spread.kernel) - back :]) for back, at in enumerate(channel[::-1]))

    for epsilon in _EPSILONS:
        factor = Computed(partial(_factor, epsilon), scale, variance)
        scaled = Computed(np.multiply, values.reshaped(spread.kernel), factor.reshaped(spread.factor))
        total = Computed(np.subtract, shift, Computed(np.multiply, centre, factor))
        its_bias = Piece(total.squeezed(), norm[1], _FOLDED, (norm[2], *own_bias))
        whole = scaled.reshaped(values.shape).squeezed()
        yield Piece(whole, kernel, _FOLDED, (norm[0], norm[3]), brings=its_bias, telling_place=telling_place)
