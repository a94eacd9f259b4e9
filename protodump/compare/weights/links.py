"""A form of the old model and one of the new that stand for each other."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Generic, TypeVar

from protodump.analysis.graph.flow import Vertex
from protodump.analysis.graph.step import COMPUTED, JOINED, MOVED, SPLIT, TRANSPOSED, Step
from protodump.analysis.graph.weight import Weight

if TYPE_CHECKING:
    from protodump.analysis.values.views import Values
    from protodump.analysis.weights.form import Form
    from protodump.analysis.weights.node_forms import NodeForm
    from protodump.model.types import Sizes

F_co = TypeVar("F_co", bound="Form", covariant=True)
# The old and the new nodes that read one weight. The first of each computes with it.
Anchor = tuple[list[Vertex], list[Vertex]]

# A distance is relative, and unrelated values have about 1.4. The first and the last stand for what was not measured.
IDENTICAL = -1.0
AGREES = 0.0
MOSTLY = 0.005  # below this, most values agree
RELATED = 0.5  # two bits a value cost less than this
UNKNOWN = 2.0


@dataclass(frozen=True, eq=False)
class Link(Generic[F_co]):
    old: F_co
    new: F_co
    # Lined up, value by value.
    old_values: Values
    new_values: Values
    order: Sizes | None = None  # of the old axes, if the new form has them in another
    distance: float = UNKNOWN  # between a sample of each
    is_guessed: bool = False  # only the values say that it is transposed, since nothing is known of its user
    is_out_of_order: bool = False  # it is joined with others, and not in the order of the dataflow
    is_old_side_converted: bool = False
    mistake: str = ""  # how the converter went wrong, where the values agree in a way that has no reason

    @property
    def step(self) -> Step:
        """What a tool did to it. Of several, the one that says most."""
        old, new = self.old, self.new
        if new.whole:
            return JOINED
        if old.whole:
            return SPLIT
        if new.step and new.values.is_computed and not old.values.is_computed:
            return new.step
        if step := old.step or new.step:
            return step
        if self.is_computed:
            return COMPUTED
        is_turned_by_nodes = old.values.reads_across_rows != new.values.reads_across_rows
        return TRANSPOSED if bool(self.order) != is_turned_by_nodes else MOVED

    @property
    def users(self) -> list[Vertex]:
        """The old node and the new one, for a weight that was followed within a graph."""
        return [*self.old.users, *self.new.users]

    @property
    def is_computed(self) -> bool:
        return self.old_values.is_computed or self.new_values.is_computed

    @property
    def allows_rounding(self) -> bool:
        """Two tools may round the same arithmetic apart, and also the turning of a quantized weight into numbers."""
        return self.is_computed or self.old_values.is_dequantized

    @property
    def is_new_side_written(self) -> bool:
        """Whether it is the new side that has the weight as people wrote it, before a tool got to it."""
        old, new = self.old, self.new
        if old.whole or new.whole:
            return bool(old.whole)
        if len(old.weights) != len(new.weights) and (old.step or new.step):
            return len(new.weights) > len(old.weights)
        return self.is_old_side_converted


@dataclass
class Followed:
    """What the search within a graph found."""

    links: list[Link[NodeForm]] = field(default_factory=list)
    absorbed: set[Weight] = field(default_factory=set)  # all that the links account for
    anchors: list[Anchor] = field(default_factory=list)  # of all weights that both have, followed or not
    half_folded: list[Weight] = field(default_factory=list)  # the rest of a node of which only some weights were found

    @cached_property
    def nodes(self) -> set[Vertex]:
        """Those whose work lives on in a weight."""
        forms = (form for link in self.links for form in (link.old, link.new))
        return {node for form in forms for node in (*form.folded_nodes, *form.constant_nodes)}
