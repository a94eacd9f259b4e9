"""Small parts of the page's JSON."""

from typing import Any

from protodump.base.json_text import Json
from protodump.viewer.scenes import Heat

_LARGEST_SIZE = 1e300


def given(**values: Any) -> Json:
    """Leaving out what is empty keeps the page small."""
    return {name: value for name, value in values.items() if value}


def size_data(size: float) -> float | None:
    """JSON has no infinity, so that is null."""
    return float(f"{size:.4g}") if size < _LARGEST_SIZE else None


def heat_data(heat: Heat | None) -> tuple[float | None, str] | None:
    return heat and (size_data(heat.size), heat.figure)
