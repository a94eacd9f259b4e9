"""Follow llama.cpp's graph node by node, beside the other model's values on the same tokens.

A result that lies as near to one of those as its rounding explains is replaced by it. So errors never add up, and the
first result that rounding does not explain is where the model goes wrong. This runs in the runtime's process.
"""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from protodump.model.graph import Node
from protodump.model.widening import Array
from protodump.run.language.graph_steps import VIEWS, Step, is_explained, noise_of, replaced_before, since_replaced
from protodump.run.language.rows import (
    Partner,
    in_halves,
    interleaved,
    is_rearranged,
    measured,
    sizes_of,
)
from protodump.run.likeness import ALIKE, Shelves
from protodump.run.roundings import WeightRounding
from protodump.run.token_traces import TokenValues
from protodump.run.values import value_of

# What llama.cpp calls these in every architecture.
_BLOCK_RESULT, _ROUTING = "l_out-", "ffn_moe_weights"
_OF_EXPERTS = ("MUL_MAT_ID", "ADD_ID")
_NO_FURTHER = 1.1
_SOON = 64  # values
_AS_NEAR, _MOST_TRIED, _MOST_REMEMBERED = 1.2, 4, 8


class Region(NamedTuple):
    """The nodes that make one result from values that were replaced. All are given by their names."""

    nodes: list[str]  # in the order in which they ran
    inputs: dict[str, Partner]
    result: Partner | None
    allowed: float


@dataclass
class Followed:
    regions: list[Region] = field(default_factory=list)  # those that agree
    fault: Region | None = None  # its result is what it probably should have been
    is_fault_near: bool = False  # then that is no guess


class Follower:
    def __init__(
        self, leading: TokenValues, roundings: Mapping[str, WeightRounding], rotated_sizes: tuple[int, int]
    ) -> None:
        """`roundings` are by the name of the weight, and of both sides together."""
        self._leading, self._roundings, self._rotated_sizes = leading, roundings, rotated_sizes
        self._shelves = Shelves(leading.values)
        self._order = {name: at for at, name in enumerate(leading.values)}
        self._products: dict[str, list[str]] = {}
        for product, factor in leading.factors.items():
            self._products.setdefault(factor, []).append(product)
        self._steps: dict[str, Step] = {}
        self._claimed: set[str] = set()
        self._removed: dict[str, tuple[Step, Array]] = {}  # what replacing took from the last few results
        self._last: tuple[Step, Array] | None = None
        self._found = Followed()

    @property
    def is_done(self) -> bool:
        return self._found.fault is not None

    @np.errstate(all="ignore")
    def see(self, node: Node, rows: Array | None) -> Array | None:
        step = Step(node, [self._steps[name] for name in node.inputs], None if rows is None else sizes_of(rows))
        self._steps[node.name] = step
        for source in step.sources:
            if self._should_have_agreed(source, step):
                self._blame(source)
                return None
        step.noise = noise_of(step, self._roundings, self._leading.arithmetic)
        if rows is None:
            return None
        self._inherit(step)
        fed = self._pair(step, rows)
        self._last = step, rows if fed is None else fed
        if fed is None and step.factor:
            self._look_for_product(step, rows)
        if fed is None and node.op == "ROPE":
            self._look_for_rope(step, rows)
        if fed is None and node.name.startswith(_ROUTING):
            self._look_for_routing(step, rows)
        if fed is None and node.name.startswith(_BLOCK_RESULT):
            self._blame(step)
        return fed

    @np.errstate(all="ignore")
    def outcome(self) -> Followed:
        """The last node's result must be the logits."""
        if self.is_done or self._last is None:
            return self._found
        step, rows = self._last
        if step.partner is None or step.partner.name != self._leading.logits:
            wanted = self._leading.values[self._leading.logits].whole()
            width = min(wanted.shape[1], rows.shape[1])
            nearest = measured(self._leading.logits, wanted[:, :width], rows[:, :width])
            if step.partner is None and is_explained(nearest, step.noise):
                self._found.regions.append(self._region(step, nearest))
            else:
                step.partner, step.nearest, step.noise = None, nearest, step.passed_on
                self._blame(step)
        return self._found

    def _should_have_agreed(self, source: Step, user: Step) -> bool:
        """Two runtimes take different ways between their weights, but multiply the same values with them."""
        if self._owed(source) and not user.only_adjusts:
            return True
        weighs_experts = user.node.op == "MUL" and any(other.node.op in _OF_EXPERTS for other in user.sources)
        return (user.is_product or weighs_experts) and source.nearest is not None and source.nearest.error < ALIKE

    def _inherit(self, step: Step) -> None:
        first = step.sources[0] if step.sources else None
        if step.node.op == "MUL_MAT" and step.is_product and first and first.partner:
            step.factor = first.partner.name
        elif step.only_adjusts and first and not (first.partner or first.rearranged):
            step.factor = first.factor
        is_query_or_key = any(".attn_q" in name or ".attn_k" in name for name in step.node.notes["weights"])
        step.may_be_interleaved = is_query_or_key or bool(first and first.may_be_interleaved and not step.is_product)

    def _pair(self, step: Step, rows: Array) -> Array | None:
        for is_interleaved in (False, True):
            if is_interleaved and not step.may_be_interleaved:
                break
            turned = in_halves(rows, *self._rotated_sizes) if is_interleaved else rows
            for name in self._candidates(turned):
                wanted, own, noise = self._leading.values[name].whole(), turned, step.noise
                if earlier := self._taken_too_early(step, name, turned):
                    own, noise = turned + self._removed[name][1], math.hypot(noise, earlier.noise)
                partner = measured(name, wanted, own)._replace(is_interleaved=is_interleaved)
                if is_explained(partner, noise):
                    step.noise = noise
                    if earlier:
                        self._take_back(earlier)
                    self._accept(step, partner, own - wanted)
                    return interleaved(wanted, *self._rotated_sizes) if is_interleaved else wanted
                if name not in self._claimed and partner.error < ALIKE:
                    self._note_nearest(step, partner)
        return None

    def _taken_too_early(self, step: Step, name: str, rows: Array) -> Step | None:
        """An earlier result, which passed for this one since it lacked only something small, such as a bias."""
        earlier, removed = self._removed.get(name, (None, 0))
        if earlier is None or earlier.partner is None or earlier not in replaced_before(step):
            return None
        now = measured(name, self._leading.values[name].whole(), rows + removed).error
        # A sum of two values that both agree may just as well be one that the other model never makes.
        is_sum = earlier in step.sources and any(source.partner for source in step.sources if source is not earlier)
        most = 1 / _AS_NEAR if is_sum else _NO_FURTHER
        return earlier if now <= most * earlier.partner.error else None

    def _take_back(self, earlier: Step) -> None:
        """Its nodes become part of the next region."""
        self._found.regions = [region for region in self._found.regions if region.nodes[-1] != earlier.node.name]
        earlier.partner = None

    def _candidates(self, rows: Array) -> list[str]:
        """Of those that lie about as near, the first to be made is the likeliest."""
        nearest = self._shelves.about_as_near(value_of(rows), _AS_NEAR)
        if not nearest.distance < 1:
            return []
        return sorted(nearest.twins, key=lambda name: (name in self._claimed, self._order[name]))[:_MOST_TRIED]

    def _accept(self, step: Step, partner: Partner, removed: Array) -> None:
        self._found.regions.append(self._region(step, partner))
        step.partner, step.nearest = partner, None
        self._claimed.add(partner.name)
        if step.noise:
            self._removed.pop(partner.name, None)
            self._removed[partner.name] = step, removed
            if len(self._removed) > _MOST_REMEMBERED:
                del self._removed[next(iter(self._removed))]

    def _note_nearest(self, step: Step, partner: Partner) -> None:
        if step.nearest is None or partner.error < step.nearest.error:
            step.nearest = partner

    def _look_for_product(self, step: Step, rows: Array) -> None:
        """A converter may have put a weight's rows in another order, which later nodes then make up for."""
        for name in self._products.get(step.factor, ()):
            value = self._leading.values[name]
            if name not in self._claimed and value.shape == rows.shape:
                partner = measured(name, wanted := value.whole(), rows)
                if is_rearranged(wanted, rows, step.allowed):
                    step.rivals, step.rearranged = [], partner
                    return
                step.rivals.append(partner)

    def _owed(self, step: Step) -> Partner | None:
        """The product that it should have been. The others have found their own partners by now."""
        left = [rival for rival in step.rivals if rival.name not in self._claimed]
        return min(left, key=lambda rival: rival.error, default=None)

    def _look_for_rope(self, step: Step, rows: Array) -> None:
        """Whatever its angles, a rope keeps the size of each row."""
        turned = step.sources[0].partner
        if turned is None or step.sizes is None:
            return
        rows = in_halves(rows, *self._rotated_sizes) if turned.is_interleaved else rows
        start = self._order[turned.name] + 1
        for name, value in itertools.islice(self._leading.values.items(), start, start + _SOON):
            if value.shape == rows.shape and np.allclose(sizes_of(value.whole()), step.sizes, step.allowed, 0):
                step.is_turned_otherwise = True
                self._note_nearest(step, measured(name, value.whole(), rows))

    def _look_for_routing(self, step: Step, rows: Array) -> None:
        """Two runtimes may list a token's experts in different orders."""
        start = max((self._order[source.partner.name] for source in replaced_before(step) if source.partner), default=0)
        step.nearest = None
        for name, value in itertools.islice(self._leading.values.items(), start, start + _SOON):
            if value.shape == rows.shape:
                partner = measured(name, np.sort(value.whole()), np.sort(rows))
                if is_explained(partner, step.noise):
                    step.nearest = None
                    return
                self._note_nearest(step, partner)

    def _region(self, last: Step, result: Partner | None) -> Region:
        inputs = {source.node.name: source.partner for source in replaced_before(last) if source.partner}
        return Region([step.node.name for step in since_replaced(last)], inputs, result, last.allowed)

    def _blame(self, last: Step) -> None:
        """Of the nodes that have had no partner, those up to the first that should have had one."""
        steps = since_replaced(last)
        guilty = next((step for step in steps if self._is_astray(step, steps)), last)
        wanted = self._owed(guilty)
        # A new order that nothing has made up for.
        if not wanted and (moved := [step for step in since_replaced(guilty) if step.rearranged]):
            guilty, wanted = moved[-1], moved[-1].rearranged
        self._found.fault = self._region(guilty, wanted or guilty.nearest)
        self._found.is_fault_near = guilty.nearest is not None and guilty.nearest.error < ALIKE

    def _is_astray(self, step: Step, steps: list[Step]) -> bool:
        users = [user for user in steps if step in user.sources]
        if step.sizes is None or any(user.only_adjusts and user.node.op not in VIEWS for user in users):
            return False
        is_near = step.nearest is not None and step.nearest.error < ALIKE and step.nearest.name not in self._claimed
        joins_agreeing = any(_adds_to_agreeing(user) for user in users) or _adds_to_agreeing(step)
        is_factor = any(user.is_product and user.node.op == "MUL_MAT" for user in users)
        has_counterpart = is_near or step.is_turned_otherwise or self._owed(step) is not None
        return has_counterpart or joins_agreeing or is_factor or not step.sources


def _adds_to_agreeing(step: Step) -> bool:
    return step.node.op == "ADD" and any(source.partner for source in step.sources)
