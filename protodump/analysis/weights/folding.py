"""What a node's weights become when the nodes around it are folded in.

    x ─ Conv(w, b) ─ BatchNormalization ─ Mul(m) ─ Relu

Each of the two is y = x * scale + shift by channel, so Conv(w * scale, b * scale + shift) computes the same.
Importing this module imports NumPy.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Edge, Vertex
from protodump.analysis.graph.step import FOLDED
from protodump.analysis.graph.usage import Linear, Purpose, Usage
from protodump.analysis.values.derived_views import Broadcast, Computed, Summed
from protodump.analysis.values.views import Values
from protodump.analysis.weights.constant_values import ConstantValues, Input, Known
from protodump.analysis.weights.node_forms import NodeForm, Sources, parameters_first
from protodump.model import dtypes
from protodump.model.types import Sizes
from protodump.model.widening import Array

_LONGEST_CHAIN = 6


class _Term(NamedTuple):
    values: Values
    sources: Sources
    inputs: frozenset[Input]
    constant_nodes: tuple[Vertex, ...]
    is_plain: bool = False

    def combined(self, function: Callable[..., Array], other: "_Term", owns: bool = True) -> "_Term":
        """Without `owns`, the other's inputs are left for another term to stand for."""
        return _Term(
            Computed(function, self.values, other.values),
            self.sources + other.sources,
            self.inputs | other.inputs if owns else self.inputs,
            self.constant_nodes + other.constant_nodes,
        )

    def through(self, function: Callable[..., Array]) -> "_Term":
        return self._replace(values=Computed(function, self.values), is_plain=False)

    def along(self, axis: int, rank: int) -> "_Term":
        return self._replace(values=self.values.reshaped((self.values.count, *[1] * (rank - axis - 1))))


class _Folded(NamedTuple):
    """y = x * factor + shift. Both are lists by channel, unless `usage` says that the factor is a matrix."""

    nodes: tuple[Vertex, ...]
    factor: _Term | None
    shift: _Term | None
    usage: Usage
    channels: int  # 1 while any number would do
    channel_axis: int | None  # from the end
    data_slot: int = 0
    pads: bool = False
    groups: int = 1


def folded_forms(side: Analysis, constants: ConstantValues, is_unpaired: Callable[[Vertex], bool]) -> list[NodeForm]:
    """Only those that take in a node which the other model lacks."""
    vertices = (vertex for flow in side.all_flows for vertex in flow.vertices if not constants.is_constant(vertex))
    affines = {vertex: affine for vertex in vertices if (affine := _affine_of(side, constants, vertex))}
    found: list[NodeForm] = []
    for vertex, own in affines.items():
        for start in (own, *_with_earlier(affines, own, is_unpaired)):
            # What the node reads as it is has its plain form.
            seen = [each for each in (own.factor, own.shift) if each and each.is_plain]
            for chain in _chains(side, affines, start):
                if any(map(is_unpaired, chain.nodes)):
                    both = {Purpose.FACTOR: chain.factor, Purpose.SHIFT: chain.shift}
                    terms = {purpose: each for purpose, each in both.items() if each and each not in seen}
                    found += [_form(side, vertex, chain, purpose, term) for purpose, term in terms.items()]
                    seen += terms.values()
    return [each for each in found if each.values.count > 1 or side.is_parameter(each.weight)]


def _form(side: Analysis, user: Vertex, chain: _Folded, purpose: Purpose, term: _Term) -> NodeForm:
    is_matrix = purpose is Purpose.FACTOR and chain.usage.out_axis is not None
    values = term.values if is_matrix else Broadcast(term.values, (chain.channels,))
    usage = chain.usage if is_matrix else Usage(purpose, is_padded=chain.usage.is_padded)
    slot = 1 if purpose is Purpose.FACTOR else 2
    weights, read_at = parameters_first(side, term.sources)
    earlier = chain.nodes[: chain.nodes.index(user)]
    borrowed = frozenset((node, at) for node in earlier for at in range(len(node.inputs)))
    factor_sources = chain.factor.sources if chain.factor and purpose is Purpose.SHIFT else ()
    return NodeForm(
        values=values,
        weights=weights,
        step=FOLDED if values.is_computed else None,
        usage=usage,
        user=user,
        slot=slot,
        read_at=read_at,
        inputs=term.inputs,
        constant_nodes=term.constant_nodes,
        folded_nodes=chain.nodes,
        borrowed=borrowed,
        in_factor=frozenset(weight for weight, _ in factor_sources),
    )


def _affine_of(side: Analysis, constants: ConstantValues, vertex: Vertex) -> _Folded | None:
    linear = side.ops.linear(vertex) if vertex.node else None
    known = {slot: constants.at(vertex, slot) for slot, each in enumerate(vertex.inputs) if linear and each is not None}
    data_slots = [slot for slot, each in known.items() if each is None]
    if linear is None or len(data_slots) != 1 or len(known) < 2:
        return None
    given = {slot: each for slot, each in known.items() if each}
    usages = {slot: side.ops.usage(vertex, slot, len(each.values.shape)) for slot, each in given.items()}
    terms = {usages[slot].purpose: _term(vertex, slot, each) for slot, each in given.items()}
    if None in terms or len(terms) < len(given) or not all(_is_real(each.values) for each in terms.values()):
        return None
    matrix = next((each for each in usages.values() if each.out_axis is not None), None)
    if matrix is None:
        return _by_channel(vertex, linear, terms, data_slots[0])
    factor, shift = terms[Purpose.FACTOR], terms.get(Purpose.SHIFT)
    channels, rank = factor.values.shape[matrix.out_axis or 0] * linear.groups, len(factor.values.shape)
    if linear.groups < 1 or factor.values.shape[0] % linear.groups:
        return None
    if data_slots != [0] or matrix.is_padded or (shift and shift.values.count not in (1, channels)):
        return None
    axis = linear.channel_axis or 1 - rank
    return _Folded(
        (vertex,), factor, shift and shift.along(0, 1), matrix, channels, axis, pads=linear.pads, groups=linear.groups
    )


def _term(vertex: Vertex, slot: int, known: Known) -> _Term:
    return _Term(known.values, known.sources, frozenset({(vertex, slot)}), known.nodes, is_plain=True)


def _is_real(values: Values) -> bool:
    return values.count > 0 and (values.is_dequantized or dtypes.facts(values.dtype).kind == "float")


def _by_channel(vertex: Vertex, linear: Linear, terms: dict[Purpose | None, _Term], data_slot: int) -> _Folded | None:
    shape = max((each.values for each in terms.values()), key=lambda values: values.count).shape
    channels = max(shape, default=1)
    if any(each.values.squeezed().shape not in ((), (channels,)) for each in terms.values()):
        return None
    if not linear.broadcasts and linear.channel_axis and Purpose.FACTOR in terms and len(terms) == 1:
        return None  # a product with a vector, which sums over it
    lists = {purpose: each.along(0, 1) for purpose, each in terms.items()}
    factor, shift = lists.get(Purpose.FACTOR), lists.get(Purpose.SHIFT)
    if divisor := lists.get(Purpose.DIVISOR):
        factor = divisor.through(np.reciprocal)
    if factor and (variance := lists.get(Purpose.VARIANCE)):
        factor = factor.combined(lambda scale, spread: scale / np.sqrt(spread + linear.epsilon), variance)
    if mean := lists.get(Purpose.MEAN):
        moved = mean.combined(np.multiply, factor, owns=False) if factor else mean
        shift = shift.combined(np.subtract, moved) if shift else moved.through(np.negative)
    axis = shape.index(channels) - len(shape) if linear.broadcasts and channels > 1 else linear.channel_axis
    return _Folded((vertex,), factor, shift, Usage(), channels, axis, data_slot)


def _chains(side: Analysis, affines: dict[Vertex, _Folded], start: _Folded) -> Iterator[_Folded]:
    """The node itself, then with one more node folded in at a time."""
    chain: _Folded | None = start
    while chain and len(chain.nodes) <= _LONGEST_CHAIN:
        yield chain
        users = [user for user, _ in chain.nodes[-1].uses if not side.ops.reads_only_shape(user)]
        after = affines.get(users[0]) if len(users) == 1 else None
        chain = _followed_by(chain, after) if after else None


def _followed_by(first: _Folded, then: _Folded) -> _Folded | None:
    is_matrix = first.usage.out_axis is not None
    has_room = then.channels in (1, first.channels) or (first.channels == 1 and not is_matrix)
    axes = {each.channel_axis for each in (first, then) if each.channels > 1} - {None}
    if then.usage.out_axis is not None or not has_room or len(axes) > 1:
        return None
    factor, shift = first.factor, first.shift
    if scale := then.factor:
        factor = factor.combined(np.multiply, _over(first, factor.values.shape, scale)) if factor else scale
        shift = shift and shift.combined(np.multiply, scale, owns=False)
    if then.shift:
        shift = shift.combined(np.add, then.shift) if shift else then.shift
    channels = max(first.channels, then.channels)
    axis = next(iter(axes), first.channel_axis)
    return _Folded(first.nodes + then.nodes, factor, shift, first.usage, channels, axis, groups=first.groups)


def _over(affine: _Folded, shape: Sizes, scale: _Term) -> _Term:
    """A scale for each channel that leaves, lined up with the factor."""
    if affine.groups == 1 or scale.values.count == 1:
        return scale.along(affine.usage.out_axis or 0, len(shape))
    by_group = Broadcast(scale.values.reshaped((affine.groups, 1, shape[1])), (shape[0] // affine.groups, 1))
    return scale._replace(values=by_group.reshaped((*shape[:2], *[1] * (len(shape) - 2))))


def _with_earlier(
    affines: dict[Vertex, _Folded], own: _Folded, is_unpaired: Callable[[Vertex], bool]
) -> Iterator[_Folded]:
    """A matrix can also take in the nodes before it: w * scale along its inputs, and w @ shift in its bias."""
    chain: _Folded | None = own if own.usage.out_axis is not None and own.groups == 1 else None
    earliest = own
    while chain and len(chain.nodes) < _LONGEST_CHAIN:
        operand = earliest.nodes[0].operand(earliest.data_slot)
        before = affines.get(operand.source) if isinstance(operand, Edge) else None
        if before is None or before.usage.out_axis is not None or not is_unpaired(before.nodes[0]):
            return
        if chain := _preceded_by(chain, earliest := before):
            yield chain


def _preceded_by(chain: _Folded, before: _Folded) -> _Folded | None:
    matrix, shift, usage = chain.factor, chain.shift, chain.usage
    assert matrix is not None and usage.in_axis is not None and usage.out_axis is not None
    shape = matrix.values.shape
    # In a depthwise kernel each channel that leaves has one that enters.
    axis = usage.out_axis if shape[usage.in_axis] == 1 else usage.in_axis
    is_lined_up = before.channels == shape[axis] and before.channel_axis in (None, chain.channel_axis)
    if not (before.channels == 1 or is_lined_up) or (before.shift and chain.pads):
        return None
    if before.shift:
        product = matrix.combined(np.multiply, before.shift.along(axis, len(shape)))
        sources = before.shift.sources + matrix.sources
        summed = _Term(Summed(product.values, usage.out_axis), sources, frozenset(), product.constant_nodes)
        shift = shift.combined(np.add, summed) if shift else summed
    if before.factor:
        # Several matrices may take in the same node, so none of them stands for its inputs.
        matrix = matrix.combined(np.multiply, before.factor.along(axis, len(shape)), owns=False)
    return chain._replace(nodes=before.nodes + chain.nodes, factor=matrix, shift=shift)
