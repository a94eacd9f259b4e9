"""Within one format, equal bytes show that two weights are one. Importing this module imports NumPy."""

from dataclasses import replace

from protodump.analysis.weights.form import F, Form
from protodump.compare.nodes.fingerprints import Fingerprints
from protodump.compare.weights.links import IDENTICAL, Link
from protodump.compare.weights.sampling import Sampler


class TwinSampler(Sampler):
    """It needs no sample of identical weights, and so finds them in a snapshot too."""

    def __init__(self, fingerprints: Fingerprints) -> None:
        super().__init__()
        self._fingerprints = fingerprints

    def rated(self, link: Link[F]) -> Link[F]:
        return replace(link, distance=IDENTICAL) if self.are_identical(link) else super().rated(link)

    def are_identical(self, link: Link[Form]) -> bool:
        if link.order or not (link.old.is_as_stored and link.new.is_as_stored) or link.old_values.is_dequantized:
            return False
        return self.are_stored_alike(link)

    def are_stored_alike(self, link: Link[Form]) -> bool:
        old, new = link.old.weight.tensor, link.new.weight.tensor
        return self._fingerprints.is_known(old) and self._fingerprints.of(old) == self._fingerprints.of(new)
