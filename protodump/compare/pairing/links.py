"""A weight of the old model that was followed to one of the new."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import auto
from functools import cached_property
from typing import TYPE_CHECKING

from protodump.analysis.flow import Vertex
from protodump.analysis.weights import Weight
from protodump.base.words import Word

if TYPE_CHECKING:
    from protodump.analysis.forms import Form
    from protodump.analysis.quantization import Sizes
    from protodump.analysis.values import Values


# The old and the new nodes that read one weight. The first of each computes with it.
Anchor = tuple[list[Vertex], list[Vertex]]


class Step(Word):
    """What a tool did to it. Of several, the first here is said."""

    JOINED = auto()
    SPLIT = auto()
    FOLDED = auto()
    RELAID = auto()
    COMPUTED = auto()
    TRANSPOSED = auto()
    MOVED = auto()


@dataclass(eq=False)
class Link:
    old: Form
    new: Form
    # Lined up, value by value.
    old_values: Values
    new_values: Values
    order: Sizes | None = None  # of the old axes, if the new form has them in another
    is_guessed: bool = False  # only the values say that it is transposed, since nothing is known of its user
    is_out_of_order: bool = False  # it is joined with others, and not in the order of the dataflow

    @property
    def step(self) -> Step:
        old, new = self.old, self.new
        steps = {
            Step.JOINED: new.whole,
            Step.SPLIT: old.whole,
            Step.FOLDED: any(each.folded_nodes and each.values.is_computed for each in (old, new)),
            Step.RELAID: old.is_relaid or new.is_relaid,
            Step.COMPUTED: old.values.is_computed or new.values.is_computed,
            Step.TRANSPOSED: bool(self.order) != (old.values.reads_across_rows != new.values.reads_across_rows),
        }
        return next((step for step, is_taken in steps.items() if is_taken), Step.MOVED)

    @property
    def is_new_side_written(self) -> bool:
        """Whether it is the new side that has the weight as people wrote it, before a tool got to it."""
        old, new = self.old, self.new
        return bool(old.whole) or (not new.whole and len(new.sources) > len(old.sources) and bool(new.folded_nodes))


@dataclass
class Followed:
    links: list[Link] = field(default_factory=list)
    absorbed: set[Weight] = field(default_factory=set)  # all that the links account for
    anchors: list[Anchor] = field(default_factory=list)  # of all weights that both have, followed or not
    half_folded: list[Weight] = field(default_factory=list)  # the rest of a node of which only some weights were found

    @cached_property
    def nodes(self) -> set[Vertex]:
        """Those whose work lives on in a weight."""
        forms = (form for link in self.links for form in (link.old, link.new))
        return {node for form in forms for node in (*form.folded_nodes, *form.constant_nodes)}
