"""Which node, function and weight of the old model is which of the new."""

from dataclasses import dataclass, field
from functools import cached_property

from protodump.analysis.graph.flow import Constant, Flow, Vertex
from protodump.analysis.graph.weight import Weight
from protodump.compare.nodes.paired_nodes import PairedNodes
from protodump.compare.weights.links import Followed

# A user of a weight: its old vertex, its new vertex, and the input at which it reads the weight.
User = tuple[Vertex | None, Vertex | None, int | None]
# Weights that stand for each other, with the paired users that read both at one input.
WeightPairs = dict[tuple[Weight, Weight], list[User]]


@dataclass(eq=False, kw_only=True)
class Pairing(PairedNodes):
    """All that the two models have in common."""

    weights: WeightPairs
    removed_weights: list[Weight]
    added_weights: list[Weight]
    followed: Followed = field(default_factory=Followed)

    @cached_property
    def partners(self) -> dict[Weight, Weight]:
        """One shared weight may have several. This has the first."""
        return dict(reversed(self.weights.keys()))

    def counterpart(self, flow: Flow, name: str) -> str | None:
        """What an old value is called in the new model. A name that names nothing stays as it is."""
        found = flow.find(name)
        if found is None:
            return name
        if isinstance(found, Constant):
            weight = self.partners.get(self.old.constants[found])
            return weight.value_name if weight else None
        partner = self.forward.get(found.source)
        if partner is None or not isinstance(found.port, int) or found.port >= len(partner.outputs):
            return None
        return partner.outputs[found.port] or None
