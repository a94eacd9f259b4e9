"""A side's weights, in each form in which another format may have them. Importing this module imports NumPy."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from protodump.analysis.analysis import Analysis
from protodump.analysis.layers import is_generated
from protodump.analysis.usage import Purpose
from protodump.analysis.values import Box, Values
from protodump.analysis.weights import Weight
from protodump.base.errors import Unreadable
from protodump.model.graph import Model


@dataclass(frozen=True, eq=False)
class Piece:
    values: Values  # without axes of one
    weight: Weight
    step: str = ""
    absorbed: tuple[Weight, ...] = ()  # others that were folded into it
    is_part: bool = False
    brings: "Piece | None" = None  # the bias that must be there if this kernel is
    telling_place: Callable[[], int] | None = None  # of the value that depends most on its norm's epsilon

    def part(self, box: Box) -> "Piece":
        return replace(self, values=self.values.cropped(box).squeezed(), is_part=True)


class Side:
    def __init__(self, word: str, analysis: Analysis, weights: list[Weight], other: Model) -> None:
        self.word, self.analysis, self.weights = word, analysis, weights
        self.unreadable: dict[Weight, str] = {}
        self.pieces = {weight: self._pieces(weight, other) for weight in weights}

    def _pieces(self, weight: Weight, other: Model) -> list[Piece]:
        """None for one that has no numbers."""
        try:
            if not (weight.has_numbers() and weight.tensor.count):
                return []
        except Unreadable as error:
            self.unreadable[weight] = str(error)
            return []
        undone = self.analysis.ops.undone(weight.name, weight.constant, weight.real_values(), other)
        return [Piece(each.values.squeezed(), weight, each.step) for each in undone]

    @cached_property
    def names(self) -> dict[Weight, str]:
        """As a checkpoint would have them: a weight's own, or one made from its user's layer."""
        return {weight: name for weight in self.weights if (name := self._name(weight))}

    def _name(self, weight: Weight) -> str:
        layers, users = self.analysis.layers, [use for use in weight.uses if use[0].node]
        if (written := self.analysis.ops.written_name(weight.name)) is not None:
            return written
        if weight.constant is None or not is_generated(weight.name):
            return weight.name
        if len(users) != 1 or not (layers.is_stated(users[0][0]) and (path := layers.of_node(users[0][0]))):
            return ""
        purpose = self.analysis.ops.usage(users[0][0], users[0][1] or 0, len(weight.real_shape)).purpose
        is_matrix = purpose is Purpose.FACTOR and len(weight.real_shape) > 1
        return ".".join((*path, "weight")) if is_matrix else ""

    def leaving_axis(self, piece: Piece) -> int | None:
        """Of a matrix in a graph: the axis that runs over the channels which leave its node."""
        uses = piece.weight.uses if len(piece.weight.real_shape) == len(piece.values.shape) == 2 else ()
        axes = {self.analysis.ops.usage(user, slot or 0, 2).out_axis for user, slot in uses}
        return axes.pop() if len(axes) == 1 and not (piece.is_part or piece.step) else None
