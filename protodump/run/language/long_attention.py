"""Follow only embeddings, rope and attention, on a sequence that is too long to keep all its values."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from protodump.model.graph import Node
from protodump.model.widening import Array
from protodump.run.language.following import Region
from protodump.run.language.graph_steps import ONE_TOKEN
from protodump.run.language.rows import in_halves, interleaved, measured, root_mean_square, token_errors
from protodump.run.values import RunValue

OPS_OF_LENGTH = ("ROPE", "SOFT_MAX")
# float32 loses digits of an angle as the position grows.
_AT_LENGTH = 5e-3


class LongFault(NamedTuple):
    region: Region
    agreeing: int  # tokens


class LongOutcome(NamedTuple):
    checked: int  # regions
    fault: LongFault | None


class LongAttention:
    def __init__(self, regions: list[Region], leading: Mapping[str, RunValue], rotated_sizes: tuple[int, int]) -> None:
        """The regions are those that agreed on a short sequence."""
        self._leading, self._rotated_sizes = leading, rotated_sizes
        self._regions = {region.nodes[-1]: region for region in regions}
        self._partners = {name: partner for region in regions for name, partner in region.inputs.items()}
        self._partners |= {name: region.result for name, region in self._regions.items() if region.result}
        self._fed: set[str] = set()
        self._checked = 0
        self._fault: LongFault | None = None

    @property
    def is_done(self) -> bool:
        return self._fault is not None or self._checked == len(self._regions)

    def outcome(self) -> LongOutcome:
        return LongOutcome(self._checked, self._fault)

    @np.errstate(all="ignore")
    def see(self, node: Node, rows: Array | None) -> Array | None:
        partner = self._partners.get(node.name)
        value = partner and self._leading.get(partner.name)
        if partner is None or not value or rows is None or rows.shape != value.shape:
            return None
        wanted, region = value.whole(), self._regions.get(node.name)
        if region and self._fed.issuperset(region.inputs):
            self._checked += 1
            self._judge(
                region, partner.name, wanted, in_halves(rows, *self._rotated_sizes) if partner.is_interleaved else rows
            )
        self._fed.add(node.name)
        return interleaved(wanted, *self._rotated_sizes) if partner.is_interleaved else wanted

    def _judge(self, region: Region, name: str, wanted: Array, rows: Array) -> None:
        errors, allowed = token_errors(wanted, rows), region.allowed + _AT_LENGTH
        # A window cuts off the last tokens, and a table may be wrong for any one.
        last = -max(1, len(rows) // 8)
        if root_mean_square(errors[last:]) > allowed or errors.max() > ONE_TOKEN * allowed:
            result = measured(name, wanted[errors > allowed], rows[errors > allowed])
            self._fault = LongFault(region._replace(result=result, allowed=allowed), int(np.argmax(errors > allowed)))
