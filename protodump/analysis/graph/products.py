"""How many multiply-adds the common products take. Each format has a table that says which op is which."""

import math
import re
from collections.abc import Callable
from typing import Any

from protodump.analysis.graph.flow import Vertex
from protodump.analysis.graph.ops import Shapes
from protodump.model.text import decode
from protodump.model.types import Sizes

_EQUATION = re.compile(r"([a-zA-Z]*(?:\.\.\.)?[a-zA-Z]*),([a-zA-Z]*(?:\.\.\.)?[a-zA-Z]*)(?:->([a-zA-Z.]*))?")
_ELLIPSIS = "..."


class Uncountable(Exception):
    """A shape is not known, or the node is of a form that has no rule."""


class Product:
    """A node with the shapes of its inputs and outputs."""

    def __init__(self, vertex: Vertex, shapes: Shapes) -> None:
        self.vertex, self._shapes = vertex, shapes

    def has(self, slot: int) -> bool:
        return self.vertex.operand(slot) is not None

    def given(self, slot: int) -> Sizes:
        return _known(self._shapes.inputs[slot])

    def made(self) -> Sizes:
        return _known(self._shapes.outputs[0])

    def stated(self, name: str) -> Any:
        return self.vertex.stated(name)


Count = Callable[[Product], int]


def by_op(counts: dict[str, Count]) -> dict[str, Count]:
    """For a table whose keys each list several ops."""
    return {op: count for ops, count in counts.items() for op in ops.split()}


def counted(count: Count, vertex: Vertex, shapes: Shapes) -> int | None:
    try:
        return count(Product(vertex, shapes))
    # A malformed node may have any ranks and attributes.
    except (Uncountable, IndexError, TypeError, ValueError, ZeroDivisionError):
        return None


def _known(shape: Sizes | None) -> Sizes:
    if shape is None:
        raise Uncountable
    return shape


def matrices(*turning: str) -> Count:
    """`turning` are the attributes that transpose the first operand."""

    def count(product: Product) -> int:
        is_turned = any(product.stated(name) for name in turning)
        return math.prod(product.made()) * product.given(0)[-2 if is_turned else -1]

    return count


def kernel(slot: int, window: slice) -> Count:
    """`window` has the kernel's axes that one output value sums over."""
    return lambda product: math.prod(product.made()) * math.prod(product.given(slot)[window])


def transposed_kernel(input_slot: int, slot: int, window: slice) -> Count:
    """`window` has the kernel's axes that one input value is spread over."""
    return lambda product: math.prod(product.given(input_slot)) * math.prod(product.given(slot)[window])


def recurrent(*slots: int, input_slot: int = 0) -> Count:
    """Each step of each sequence passes once through every matrix. `slots` are where the op may have one."""

    def count(product: Product) -> int:
        steps = math.prod(product.given(input_slot)[:-1])
        return steps * sum(math.prod(product.given(slot)) for slot in slots if product.has(slot))

    return count


def attention(queries: Sizes, length: int, keys: Sizes, values: Sizes) -> int:
    """The scores, and the sum that they weigh, over `length` keys. No mask is taken off."""
    scores = math.prod(queries) * length
    return scores + scores * math.prod(values) // math.prod(keys)


def einsum(product: Product) -> int:
    """With more than two operands, the work depends on the order that a runtime chooses."""
    if len(product.vertex.inputs) == 1:
        return 0
    stated = product.stated("equation")
    found = _EQUATION.fullmatch(decode(stated).replace(" ", "")) if isinstance(stated, bytes) else None
    if found is None:
        raise Uncountable
    first, second = _sizes_by_label(found[1], product.given(0)), _sizes_by_label(found[2], product.given(1))
    summed = (first.keys() & second.keys()) - set(found[3] or "")
    if not summed:
        return 0
    return math.prod(product.made()) * math.prod(max(first[label], second[label]) for label in summed)


def _sizes_by_label(labels: str, shape: Sizes) -> dict[str, int]:
    before, _, after = labels.partition(_ELLIPSIS)
    return dict(zip(before, shape, strict=False)) | dict(zip(after[::-1], shape[::-1], strict=False))
