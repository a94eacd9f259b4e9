"""The types of values that flow along edges."""

from typing import NamedTuple

# A size, a named dimension, or None for an unknown size.
Dim = int | str | None
Sizes = tuple[int, ...]  # a shape that is wholly known
# None is an unknown rank; () is a scalar.
Shape = tuple[Dim, ...] | None


class ValueType(NamedTuple):
    dtype: str | None = None  # for a map, the type of its keys
    shape: Shape = None
    kind: str = "tensor"  # or sparse, sequence, optional, map, opaque
    element: "ValueType | None" = None
    traits: tuple[tuple[str, str], ...] = ()  # what else the format fixes, such as a memory layout

    def __str__(self) -> str:
        traits = "{" + ", ".join(f"{key}={value}" for key, value in self.traits) + "}" if self.traits else ""
        if self.kind in ("tensor", "sparse"):
            text = f"{self.dtype or ''}{shape_text(self.shape)}{traits}"
            return text if self.kind == "tensor" else f"sparse<{text}>"
        inner = [str(part) for part in (self.dtype, self.element) if part is not None]
        return f"{self.kind}<{', '.join(inner)}>{traits}"


def shape_text(shape: Shape) -> str:
    return "[...]" if shape is None else "[" + ",".join(map(_dim_text, shape)) + "]"


def _dim_text(dim: Dim) -> str:
    if dim is None:
        return "?"
    # A dimension named "3" or "?" must not read as a size.
    return f"'{dim}'" if isinstance(dim, str) and not (dim[:1].isalpha() or dim[:1] == "_") else str(dim)
