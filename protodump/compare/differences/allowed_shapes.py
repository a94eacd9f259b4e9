"""Find a shape that the old input took and the new one refuses, where a format limits the sizes that are open."""

from itertools import islice

from protodump.analysis.graph.ops import SizeRanges
from protodump.model.types import Sizes


def first_refused(old: list[SizeRanges], new: list[SizeRanges]) -> Sizes | None:
    """Each side is one range of shapes, or a list of single ones."""
    singles = {tuple(sizes.start for sizes in ranges) for ranges in new}
    for ranges in old:
        if not all(ranges):
            continue
        if len(new) == 1:
            corners = [tuple(sizes[end] for sizes in ranges) for end in (0, -1)]
            refused = [shape for shape in corners if not _lies_in(shape, new[0])]
        else:
            # Of more shapes than the list has, one must be missing from it.
            refused = [shape for shape in _first_shapes(ranges, len(singles) + 1) if shape not in singles]
        if refused:
            return refused[0]
    return None


def _lies_in(shape: Sizes, ranges: SizeRanges) -> bool:
    return len(shape) == len(ranges) and all(size in sizes for size, sizes in zip(shape, ranges, strict=True))


def _first_shapes(ranges: SizeRanges, most: int) -> list[Sizes]:
    shapes: list[Sizes] = [()]
    for sizes in ranges:
        shapes = list(islice(((*shape, size) for shape in shapes for size in sizes), most))
    return shapes
