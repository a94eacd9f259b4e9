"""The numbers that an export holds in a cause's nodes, and that the module did not use there."""

import math
from collections.abc import Iterator

from protodump.analysis.graph.flow import Constant, Vertex
from protodump.compare.changes.run_results import Baked, Cause
from protodump.model.text import small_values
from protodump.run.feeding.thresholds import op_word
from protodump.run.side_run import SideRun

_LONGEST_SHAPE = 6
_TAKING_SHAPES = ("broadcast_to", "expand", "reshape")
_PLAIN = {
    "add",
    "clamp",
    "clip",
    "div",
    "expand",
    "max",
    "min",
    "mul",
    "pow",
    "reshape",
    "rsub",
    "slice",
    "sub",
    "view",
}
# Ops are written out with these in many ways: a sign, a bound of a ReLU, a square.
_COMMON = (-1, 0, 1)


def baked_numbers(cause: Cause, old: SideRun, new: SideRun) -> list[Baked]:
    code, lines, exported = (old, cause.old, cause.new) if old.runtime.is_code else (new, cause.new, cause.old)
    used = [number for vertex in lines for number in _used_by(vertex, code)]
    held = [baked for vertex in exported for baked in _held_by(vertex)] if used else []
    # An op that an export writes out as several has constants of its own.
    is_plain = all(op_word(vertex) in _PLAIN for vertex in (*lines, *exported))
    # And plain arithmetic in the module has nothing to do with the attributes of another op.
    has_options = any(op_word(vertex) not in _PLAIN for vertex in lines)
    return [baked for baked in held if (is_plain or (baked.name and has_options)) and not _is_among(baked.value, used)]


def _used_by(vertex: Vertex, side: SideRun) -> Iterator[float]:
    """Its arguments, and the single numbers that it reads."""
    for attribute in vertex.attributes:
        yield from attribute.value
    for value in filter(None, map(side.values.get, side.reads[vertex])):
        if value.count == 1:
            yield float(value.sample[0])


def _held_by(vertex: Vertex) -> Iterator[Baked]:
    for operand in vertex.inputs:
        value = small_values(operand.tensor, _LONGEST_SHAPE) if isinstance(operand, Constant) else None
        if isinstance(value, list) and op_word(vertex) in _TAKING_SHAPES:
            yield Baked(vertex.name, "", value)
        elif isinstance(value, list) and len(value) == 1:
            yield Baked(vertex.name, "", value[0])
        elif isinstance(value, int | float):
            yield Baked(vertex.name, "", value)
    for attribute in vertex.attributes:
        if isinstance(attribute.value, float):
            yield Baked(vertex.name, attribute.name, attribute.value)


def _is_among(value: float | list[int], used: list[float]) -> bool:
    numbers = value if isinstance(value, list) else [value]
    return all(n in _COMMON or any(math.isclose(n, own, rel_tol=1e-6) for own in used) for n in numbers)
