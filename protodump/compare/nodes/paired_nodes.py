"""Which node and function of the old model is which of the new."""

from dataclasses import dataclass, field
from functools import cached_property

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Flow, Vertex
from protodump.analysis.graph.weight import Weight
from protodump.compare.nodes.fingerprints import Fingerprints


@dataclass(eq=False)
class Sides:
    old: Analysis
    new: Analysis

    def side_of(self, flow: Flow) -> Analysis:
        return self.new if flow in self._new_flows else self.old

    @cached_property
    def _new_flows(self) -> set[Flow]:
        return set(self.new.all_flows)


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
