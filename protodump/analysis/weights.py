"""A stored tensor with its users, whether it is a graph's constant, a variable or an entry of a checkpoint."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from protodump.analysis.flow import Constant, Edge, Flow, Vertex
from protodump.analysis.ops import Ops, Quantization
from protodump.analysis.roles import Roles
from protodump.model.graph import Node
from protodump.model.tensor import Tensor

if TYPE_CHECKING:
    from protodump.analysis.real_values import RealValues

# A user, and the input at which it reads the weight. The node that stands for a variable has no such input.
Use = tuple[Vertex, int | None]


class Weight:
    __slots__ = ("_ops", "constant", "flow", "is_setting", "tensor", "uses")

    def __init__(self, tensor: Tensor, flow: Flow, uses: Sequence[Use], ops: Ops) -> None:
        self.tensor, self.flow, self.uses, self._ops = tensor, flow, uses, ops
        self.constant: Constant | None = None
        self.is_setting = False  # then it is compared as an attribute is

    @classmethod
    def of_constant(cls, constant: Constant, roles: Roles) -> Weight:
        weight = cls(constant.tensor, constant.flow, constant.uses, roles.ops)
        weight.constant, weight.is_setting = constant, roles.is_setting(constant)
        return weight

    @classmethod
    def of_variable(cls, tensor: Tensor, main: Flow, ops: Ops) -> Weight:
        holder = main.definitions.get(tensor.held_by)
        return cls(tensor, main, [(holder.source, None)] if isinstance(holder, Edge) else [], ops)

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
        """No edge leads to it, so whatever loads it goes by its name."""
        return self.constant is None

    def quantization(self) -> Quantization | None:
        return self._ops.quantization(self.constant) if self.constant else None

    def real_values(self, dequantize: bool = True) -> RealValues:
        from protodump.analysis.real_values import RealValues

        return RealValues(self.tensor, self.quantization() if dequantize else None)
