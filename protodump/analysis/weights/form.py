"""A weight in one of the forms that another model may store it in. Importing this module imports NumPy.

    stored: w, with a norm after it        forms: w; w with the norm folded in; the first third of w

A graph's ops, a checkpoint's names and a format's converter each offer forms.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, TypeVar

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Vertex
from protodump.analysis.graph.layers import Path
from protodump.analysis.graph.step import Step
from protodump.analysis.graph.usage import Usage
from protodump.analysis.graph.weight import Weight
from protodump.analysis.values.views import Box, Values
from protodump.base.errors import Unreadable

F = TypeVar("F", bound="Form")


@dataclass(eq=False, kw_only=True)
class Form:
    values: Values
    weights: tuple[Weight, ...]  # all that go into it. The first names it
    step: Step | None = None  # what was done to them, beyond what their own graph does
    usage: Usage = field(default_factory=Usage)
    whole: "Form | None" = None  # for a part of a joined weight
    box: Box | None = None  # and where it lies in the squeezed whole
    brings: "Form | None" = None  # the bias that must be there if this kernel is
    telling_place: Callable[[], int] | None = None  # of the value that depends most on its norm's epsilon

    @classmethod
    def of(cls, weight: Weight) -> "Form":
        """As it is stored. The weight must have numbers."""
        return Form(values=weight.real_values(), weights=(weight,))

    @property
    def weight(self) -> Weight:
        return self.weights[0]

    @property
    def users(self) -> list[Vertex]:
        """The node at whose input it has this form, if it is at one."""
        return []

    @property
    def is_as_stored(self) -> bool:
        return not (self.step or self.whole)

    @property
    def taken_in(self) -> tuple[Weight, ...]:
        """The other weights that it answers for."""
        return self.weights[1:]

    @cached_property
    def squeezed(self) -> Values:
        return self.values.squeezed()

    @cached_property
    def is_turned(self) -> bool | None:
        """For a matrix, whether it has a row for each channel that leaves. None if that is not known."""
        long_axes = [axis for axis, size in enumerate(self.values.shape) if size != 1]
        return self.usage.out_axis == long_axes[0] if len(long_axes) == 2 and self.usage.out_axis in long_axes else None

    @cached_property
    def has_numbers(self) -> bool:
        try:
            return self.values.count > 0 and all(weight.has_numbers() for weight in self.weights)
        except Unreadable:
            return False

    def after(self, step: Step, values: Values, *taken_in: Self) -> Self:
        """The form that a step makes of this one, and of those that it takes in."""
        weights = (*self.weights, *(weight for form in taken_in for weight in form.weights))
        return replace(self, values=values, step=step, weights=weights)

    def part(self, box: Box) -> Self:
        """`box` is one of its squeezed values."""
        spans = iter(box)
        own = [range(1) if size == 1 else next(spans) for size in self.values.shape]
        return replace(self, values=self.values.cropped(own), whole=self, box=box)

    def rules_out(self, other: Self) -> bool:
        """Whether only one of the two can have a partner."""
        return self.weight is other.weight

    def must_lie_like(self, other: Self) -> bool:
        """Whether enough is known of their users to rule out a transposition that these do not account for."""
        return None not in (self.usage.out_axis, other.usage.out_axis)

    def layer(self, side: Analysis) -> Path:
        return side.layers.of_node(self.users[0]) if self.users else side.layers.of_weight(self.weight)
