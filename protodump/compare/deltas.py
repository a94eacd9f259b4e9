"""How a tensor's values differ. Each sort is a type, and also the dict that the API and the JSON report give."""

import dataclasses
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Delta(dict[str, Any]):
    """A field that is None is no key."""

    def __post_init__(self) -> None:
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        self.update({name: value for name, value in values.items() if value is not None})


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NumbersMoved(Delta):
    changed: int
    total: int
    max_abs: float = 0.0
    max_at: list[int] | None = None
    max_values: list[Any] | None = None
    relative_l2: float
    old_l2: float
    moved_l2: float
    new_nan: int | None = None
    new_inf: int | None = None
    transposed: list[int] | None = None  # the order of the old axes in which the two were compared
    dequantized: bool | None = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OnlyTransposed(Delta):
    """Every value is as it was, bit by bit."""

    changed: int = 0
    total: int
    max_abs: float = 0.0
    relative_l2: float = 0.0
    transposed: list[int]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AlsoTransposed(Delta):
    """For a change of shape, where another change says how the values moved."""

    transposed: list[int]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StringsChanged(Delta):
    changed: int
    total: int
    first_at: int


Measured = NumbersMoved | OnlyTransposed


def is_only_transposed(delta: Delta | None) -> bool:
    return isinstance(delta, Measured) and delta.transposed is not None and not delta.changed


def is_dequantized(delta: Delta | None) -> bool:
    return isinstance(delta, NumbersMoved) and bool(delta.dequantized)
