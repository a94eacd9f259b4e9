"""Which node, function and weight of the old model is which of the new."""

from dataclasses import dataclass, field
from functools import cached_property

from protodump.analysis.analysis import Analysis
from protodump.analysis.flow import Constant, Flow, Vertex
from protodump.analysis.weights import Weight
from protodump.compare.pairing.fingerprints import Fingerprints
from protodump.compare.pairing.links import Followed

# A user of a weight: its old vertex, its new vertex, and the input at which it reads the weight.
User = tuple[Vertex | None, Vertex | None, int | None]
# Weights that stand for each other, with the paired users that read both at one input.
WeightPairs = dict[tuple[Weight, Weight], list[User]]


@dataclass(eq=False)
class Sides:
    old: Analysis
    new: Analysis

    def side_of(self, flow: Flow) -> Analysis:
        return self.new if flow in self._new_flows else self.old

    @cached_property
    def _new_flows(self) -> set[Flow]:
        return set(self.new.all_flows())


@dataclass(eq=False)
class PairedNodes(Sides):
    """Between two formats there are none."""

    forward: dict[Vertex, Vertex] = field(default_factory=dict)
    backward: dict[Vertex, Vertex] = field(default_factory=dict)
    flows: list[tuple[Flow, Flow]] = field(default_factory=list)
    functions: dict[str, str] = field(default_factory=dict)  # by key, old to new

    @cached_property
    def paired_new(self) -> dict[Vertex, Vertex]:
        """As `forward`, for the new side: each paired vertex in new terms, which is itself."""
        return {vertex: vertex for vertex in self.backward}


@dataclass(eq=False, kw_only=True)
class NodePairing(PairedNodes):
    """With the keys of the weights, by which the nodes were paired."""

    fingerprints: Fingerprints

    @cached_property
    def _untouched(self) -> set[tuple[str, int]]:
        old_keys, new_keys = (
            {(each.name, self.fingerprints.of(each.tensor)) for each in side.constants} for side in (self.old, self.new)
        )
        return old_keys & new_keys

    def are_other_weights(self, old: Weight, new: Weight) -> bool:
        """Whether two differing weights each live on, name and all. A node that trades them was rewired."""
        old_values, new_values = self.fingerprints.of(old.tensor), self.fingerprints.of(new.tensor)
        if old.name == new.name or old.is_setting or new.is_setting:
            return False
        # Values that cannot be read leave only the names, which say something if no exporter numbered them anew.
        differ = old_values != new_values if self.fingerprints.is_known(old.tensor) else self._names_are_kept
        return differ and self._untouched >= {(old.name, old_values), (new.name, new_values)}

    @cached_property
    def _names_are_kept(self) -> bool:
        old_names, new_names = ({w.name for w in side.weights if not w.is_setting} for side in (self.old, self.new))
        return old_names == new_names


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
