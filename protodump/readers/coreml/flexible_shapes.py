"""The sizes that an input takes. Its type has `?` for them, and its remainder has a range or a list."""

from typing import Any

from protodump.analysis.graph.ops import SizeRanges
from protodump.model.graph import Value

# Stands for no upper bound.
_ENDLESS = 1 << 31


def allowed_shapes(port: Value) -> list[SizeRanges] | None:
    fields = port.remainder
    try:
        if bounds := fields.get("shapeRange", {}).get("sizeRanges"):
            return [tuple(map(_between, bounds))]
        if "imageSizeRange" in fields:
            return [tuple(_between(fields["imageSizeRange"].get(side, {})) for side in ("heightRange", "widthRange"))]
        if listed := fields.get("enumeratedShapes", {}).get("shapes"):
            return [_exactly(choice.get("shape", [])) for choice in listed]
        if listed := fields.get("enumeratedSizes", {}).get("sizes"):
            return [_exactly([choice.get("height", 0), choice.get("width", 0)]) for choice in listed]
    # A snapshot may have been edited by hand.
    except (AttributeError, TypeError):
        return None
    shape = port.type.shape if port.type else None
    return [_exactly(shape)] if shape and all(isinstance(size, int) for size in shape) else None


def _between(bounds: dict[str, int]) -> range:
    upper = bounds.get("upperBound", 0)
    return range(bounds.get("lowerBound", 0), _ENDLESS if upper < 0 else upper + 1)


def _exactly(shape: Any) -> SizeRanges:
    return tuple(range(size, size + 1) for size in shape)
