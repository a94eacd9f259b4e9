"""Find the weights that one joined weight is made of.

old: MatMul(q)  MatMul(k)  MatMul(v)           From the left, each stretch goes to the weight that it is
new: Attention([ q | k | v ])                  most like. If its user fixes the order, that order wins.
"""

import itertools
from collections.abc import Callable, Mapping
from functools import cache

from protodump.analysis.constant_values import Input
from protodump.analysis.flow import Edge, Vertex
from protodump.analysis.forms import Form
from protodump.analysis.values import whole_box
from protodump.compare.following.likeness import AGREES, RELATED, Rated
from protodump.compare.following.neighbours import exits

Rate = Callable[[Form, Form], Rated | None]  # a part, and a stretch of the whole
_MOST_TRIED, _MOST_REORDERED, _MOST_TO_SPLIT = 32, 4, 3


def find_parts(whole: Form, others: list[Form], rate: Rate) -> tuple[int, list[Form]] | None:
    """The axis along which it is joined, and the parts in their order."""
    tries = [(axis, _greedily(whole, axis, others, rate)) for axis in range(len(whole.squeezed.shape))]
    complete = [(sum(error for error, _ in chosen) / len(chosen), axis, chosen) for axis, chosen in tries if chosen]
    if not complete:
        return None
    _, axis, chosen = min(complete, key=lambda each: each[:2])
    parts = [part for _, part in chosen]
    return axis, sorted(parts, key=lambda each: each.order) if whole.usage.joins_in_order else parts


def stretches(whole: Form, axis: int, parts: list[Form]) -> list[Form]:
    ends = itertools.accumulate((_length(part, whole, axis) for part in parts), initial=0)
    return [_stretch(whole, axis, start, stop) for start, stop in itertools.pairwise(ends)]


def _stretch(whole: Form, axis: int, start: int, stop: int) -> Form:
    box = whole_box(whole.squeezed.shape)
    box[axis] = range(start, stop)
    return whole.part(box)


def _length(part: Form, whole: Form, axis: int) -> int:
    """0 if it does not fit."""
    size, own = whole.squeezed.shape, part.squeezed.shape
    is_known = part.is_turned is not None and whole.is_turned is not None
    shapes = [own[::-1] if part.is_turned != whole.is_turned else own] if is_known else [own, own[::-1]]
    fitting = (each for each in shapes if each[:axis] + each[axis + 1 :] == size[:axis] + size[axis + 1 :])
    return next((each[axis] for each in fitting if len(each) == len(size) and each[axis] < size[axis]), 0)


def _greedily(whole: Form, axis: int, others: list[Form], rate: Rate) -> list[tuple[float, Form]]:
    lengths = {each: length for each in others if (length := _length(each, whole, axis))}
    size = whole.squeezed.shape[axis]
    chosen: list[tuple[float, Form]] = []
    start, taken = 0, set[Input]()
    stretch = cache(lambda start, length: _stretch(whole, axis, start, start + length))
    while start < size and (chosen or sum(lengths.values()) >= size):
        fitting = (each for each, length in lengths.items() if start + length <= size and taken.isdisjoint(each.inputs))
        rated = []
        for each in itertools.islice(fitting, _MOST_TRIED):
            if found := rate(each, stretch(start, lengths[each])):
                rated.append((found.error, each))
                if found.error <= AGREES:
                    break
        if not rated:
            break
        # Among those that it is not like, the first in the dataflow is the likeliest.
        chosen.append(min(rated, key=lambda each: min(each[0], RELATED)))
        start += lengths.pop(chosen[-1][1])
        taken |= chosen[-1][1].inputs
    return chosen if start == size else []


def in_order_of_split(
    whole: Form, parts: list[Form], own: Mapping[Vertex, Vertex], others: Mapping[Vertex, Vertex]
) -> list[Form]:
    """Where the result is split again, each part belongs at the output that leads where its own result led.

    `own` and `others` give the paired nodes of the whole's side and the parts', in the same terms.
    """
    vertex = whole.user
    for _ in range(_MOST_TO_SPLIT):
        if len(vertex.outputs) == 1 and len(vertex.uses) == 1:
            vertex = vertex.uses[0][0]
    if len(vertex.outputs) != len(parts) or len(parts) > _MOST_REORDERED:
        return parts
    by_port: list[list[Vertex]] = [[] for _ in parts]
    for user, slot in vertex.uses:
        edge = user.operand(slot) if slot >= 0 else None
        if isinstance(edge, Edge) and isinstance(edge.port, int) and edge.port < len(parts):
            by_port[edge.port].append(user)
    ends = [exits(users, own, set()) for users in by_port]
    beyond = {vertex: partner for vertex, partner in others.items() if any(partner in each for each in ends)}
    leads = {part: exits([part.user], beyond, set()) for part in parts}

    def fit(order: tuple[Form, ...]) -> int:
        return sum(leads[part] == end for part, end in zip(order, ends, strict=True))

    return list(max(itertools.permutations(parts), key=fit))
