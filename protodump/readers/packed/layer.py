"""What a method is given, and what it gives back."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from protodump.model import dtypes
from protodump.model.tensor import Tensor
from protodump.model.types import Sizes
from protodump.readers.codings import Part
from protodump.readers.packed.rounding import Allowance

Settings = Mapping[str, Any]  # what the quantizer wrote in the configuration. Empty for a file that has none


class Misfit(Exception):
    """A layer's parts contradict each other or the configuration."""


class MissingPart(Misfit):
    """It may lie in a shard that is not at hand."""


class UnknownVariant(Exception):
    """A layout that we do not read, of a method that we do. The argument names it."""


class Layer:
    """The tensor that holds a weight's packed values, and the tensors beside it."""

    def __init__(self, main: Tensor, tensors: Mapping[str, Tensor]) -> None:
        self.main, self.tensors = main, tensors
        self.name, dot, self.own_name = main.name.rpartition(".")
        self.prefix = self.name + dot
        self.taken: list[Tensor] = []  # the parts that were asked for

    def has(self, name: str) -> bool:
        return self.prefix + name in self.tensors

    def optional(self, name: str) -> Tensor | None:
        return self.part(name) if self.has(name) else None

    def part(self, name: str) -> Tensor:
        if not self.has(name):
            raise MissingPart(f"it has {self.own_name} and no {name}")
        part = self.tensors[self.prefix + name]
        if part not in self.taken:
            self.taken.append(part)
        return part

    def misfit(self, part: Tensor, wanted: str = "") -> Misfit:
        """For a part that does not go with the packed values."""
        own = f"its {part.name.removeprefix(self.prefix)} is {part.type}"
        if part is self.main:
            return Misfit(f"{own}, and should be {wanted}")
        beside = f"{own}, which does not fit its {self.own_name}, {self.main.type}"
        return Misfit(f"{beside}: it should be {wanted}" if wanted else beside)

    def expect(self, part: Tensor, kind: str, shape: Sizes | None = None, rank: int | None = None) -> None:
        """`kind` is int or float."""
        if dtypes.facts(part.dtype).kind != kind:
            raise self.misfit(part, "integers" if kind == "int" else "floats")
        if shape is not None and part.shape != shape:
            raise self.misfit(part, str(list(shape)).replace(" ", ""))
        if rank is not None and len(part.shape) != rank:
            raise self.misfit(part, f"of rank {rank}")
        if not part.count:
            raise self.misfit(part, "not empty")


class Unpacking(NamedTuple):
    dtype: str  # what the packing is called
    real: Part
    allowance: Allowance
    recipe: str = ""  # all that decides the real values, beside the dtype and the parts
    name: str = "weight"  # the last step of the source's name


class Method(NamedTuple):
    holds_values: Callable[[Layer], bool]  # whether a tensor is the main one of a weight that is packed this way
    unpack: Callable[[Layer, Settings], Unpacking]  # may raise Misfit or UnknownVariant
    # For a file that has no configuration: what its tensors say of the settings.
    infer: Callable[[list[Layer]], Settings] = lambda layers: {}


def positive(value: Any) -> int | None:
    """Of a setting, which may be anything."""
    return value if type(value) is int and value > 0 else None
