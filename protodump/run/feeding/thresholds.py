"""The sizes and values at which a graph's constants suggest that it acts otherwise."""

from collections.abc import Iterator

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Constant, Vertex
from protodump.compare.diff import Diff
from protodump.model.text import small_values

# Ops go by their names in small letters, which ONNX and TFLite mostly share.
CLIPPING = {"clip", "max", "maximum", "min", "minimum"}
COMPARING = {"greater", "greaterorequal", "greater_equal", "less", "lessorequal", "less_equal"}
_ON_POSITIONS = CLIPPING | COMPARING | {"add", "div", "equal", "floor_mod", "mod", "slice", "sub", "trilu"}
_SHORTEST, _LONGEST = 12, 2400
# A long trial may take as long as one of this many bytes of weights and one token.
_BYTE_TOKENS = 250e9


def op_word(vertex: Vertex) -> str:
    return vertex.node.op.lower() if vertex.node else ""


def numbers_of(vertex: Vertex) -> Iterator[int | float]:
    """The single numbers among its operands."""
    for operand in vertex.inputs:
        number = small_values(operand.tensor, 1) if isinstance(operand, Constant) else None
        number = number[0] if isinstance(number, list) and number else number
        if isinstance(number, int | float) and not isinstance(number, bool):
            yield number


def long_lengths(diff: Diff, in_code: set[int]) -> list[int]:
    """Ascending: those a little past each threshold, and those that reach the end of a table that changed."""
    sides = diff.pairing.old, diff.pairing.new
    thresholds = in_code.union(*map(_length_thresholds, sides))
    lengths = {size + size // 8 + 2 for size in thresholds if size >= _SHORTEST}
    changed = {weight.constant for change in diff.changes for weight in change.weights if weight}
    lengths |= {table.tensor.shape[0] for table in _position_tables(sides[0]) if table in changed}
    longest = longest_affordable(diff)
    return sorted(size for size in lengths if size <= longest)


def longest_affordable(diff: Diff) -> int:
    """In tokens."""
    sizes = (side.original.file_bytes() for side in (diff.pairing.old, diff.pairing.new))
    return max(1, min(_LONGEST, int(_BYTE_TOKENS / max(1, *sizes))))


def _length_thresholds(side: Analysis) -> set[int]:
    found = set()
    for vertex in side.all_vertices():
        if op_word(vertex) in _ON_POSITIONS:
            found |= {abs(number) for number in numbers_of(vertex) if isinstance(number, int)}
        windows = [attribute.value for attribute in vertex.attributes if "window" in attribute.name]
        found |= {window for window in windows if isinstance(window, int)}
    return found


def _position_tables(side: Analysis) -> Iterator[Constant]:
    for vertex in side.main.vertices:
        table = vertex.operand(0)
        if op_word(vertex) in ("gather", "slice") and isinstance(table, Constant) and len(table.tensor.shape) == 2:
            yield table


def value_thresholds(*sides: Analysis) -> list[float]:
    """The magnitudes, ascending, at which floats are clipped or compared."""
    bounding = [vertex for side in sides for vertex in side.all_vertices() if op_word(vertex) in CLIPPING | COMPARING]
    return sorted({abs(number) for vertex in bounding for number in numbers_of(vertex) if isinstance(number, float)})
