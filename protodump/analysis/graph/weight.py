"""A stored tensor with its users, whether it is a graph's constant, a variable or an entry of a checkpoint."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from protodump.analysis.graph.flow import Constant, Edge, Flow, Vertex
from protodump.analysis.graph.quantization import Quantization
from protodump.analysis.graph.roles import Roles
from protodump.model import dtypes
from protodump.model.graph import Node
from protodump.model.tensor import Tensor
from protodump.model.types import Sizes

if TYPE_CHECKING:
    from protodump.analysis.values.views import Values

# A user, and the input at which it reads the weight. The node that stands for a variable has no such input.
Use = tuple[Vertex, int | None]


class Weight:
    __slots__ = (
        "_has_numbers",
        "_quantizations",
        "_roles",
        "_under",
        "constant",
        "flow",
        "is_setting",
        "tensor",
        "uses",
    )

    def __init__(self, tensor: Tensor, flow: Flow, uses: Sequence[Use], roles: Roles) -> None:
        self.tensor, self.flow, self.uses, self._roles = tensor, flow, uses, roles
        self.constant: Constant | None = None
        self._quantizations: list[Quantization] | None = None
        self._under: dict[Use, int] | None = None
        self._has_numbers: bool | None = None
        self.is_setting = False  # then it is compared as an attribute is

    @classmethod
    def of_constant(cls, constant: Constant, roles: Roles) -> Weight:
        weight = cls(constant.tensor, constant.flow, constant.uses, roles)
        weight.constant, weight.is_setting = constant, roles.is_setting(constant)
        return weight

    @classmethod
    def of_variable(cls, tensor: Tensor, main: Flow, roles: Roles) -> Weight:
        holder = main.definitions.get(tensor.held_by)
        return cls(tensor, main, [(holder.source, None)] if isinstance(holder, Edge) else [], roles)

    @property
    def name(self) -> str:
        return self.tensor.name

    @property
    def value_name(self) -> str:
        """The name by which its graph refers to it."""
        return self.constant.value_name if self.constant else self.name

    @property
    def node(self) -> Node | None:
        """The node that only holds it, if the file has one."""
        return self.constant.node if self.constant else None

    @property
    def is_found_by_name(self) -> bool:
        """A variable, or a constant that nothing reads and so is there to be fetched. Callers go by its name."""
        is_fetched = not self.uses and self.flow.is_main and self._roles.ops.model.dialect.fetches_by_name
        return self.constant is None or is_fetched

    @property
    def is_scale(self) -> bool:
        """Whether it is only ever read as a scale or a zero point."""
        return bool(self.constant and self.uses) and all(
            self._roles.ops.is_scale(user, slot or 0) for user, slot in self.uses
        )

    @property
    def is_initial_state(self) -> bool:
        return self.constant is not None and self._roles.is_initial_state(self.constant)

    @property
    def quantizations(self) -> list[Quantization]:
        """One for each scale under which it is used."""
        if self._quantizations is None:
            found = self._roles.ops.quantizations(self.constant) if self.constant else []
            self._quantizations = [each for each in found if each.fits(self.tensor)]
        return self._quantizations

    @property
    def under(self) -> dict[Use, int]:
        """For each use that has a scale, which of its quantizations that is."""
        if self._under is None:
            found = {use: at for at, each in reversed(list(enumerate(self.quantizations))) for use in each.uses}
            self._under = {use: found[use] for use in self.uses if use in found}
        return self._under

    def quantization(self) -> Quantization | None:
        return self.quantizations[0] if self.quantizations else None

    @property
    def real_shape(self) -> Sizes:
        """That of its values, which packing hides."""
        return self.quantizations[0].shape if self.quantizations else self.tensor.shape

    def has_real_units(self) -> bool:
        """Whether it is known how far a change in it moves the numbers that the model computes with."""
        if self.quantizations:
            return len(self.under) == len(self.uses)
        is_real = dtypes.facts(self.tensor.real.dtype).kind in ("float", "complex")
        return is_real and not (self.constant and self._roles.is_exact(self.constant))

    def has_numbers(self) -> bool:
        """Whether `real_values` can be had. May raise Unreadable."""
        if self._has_numbers is None:
            tensors = [
                self.tensor.real,
                *(tensor for each in self.quantizations for tensor in each.tensors),
            ]
            self._has_numbers = all(not each.has_only_digest and each.is_numeric() for each in tensors)
        return self._has_numbers

    def real_values(self, under: int = 0) -> Values:
        """`under` chooses among its quantizations."""
        if not (self.quantizations or self.tensor.coding):
            return self.stored_values()
        from protodump.analysis.graph.dequantizing import dequantized
        from protodump.analysis.values.codings.decoded import Decoded

        if self.tensor.coding:
            return Decoded(self.tensor, self.tensor.shape, self.tensor.coding.decode)
        quantization = self.quantizations[under]
        return Decoded(self.tensor, quantization.shape, partial(dequantized, self.tensor, quantization))

    def stored_values(self) -> Values:
        from protodump.analysis.values.views import Stored

        return self.tensor.merged or Stored(self.tensor)
