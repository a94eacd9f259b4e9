"""Which tensors without a partner may pass. Importing this module imports NumPy."""

import math

from protodump.analysis.graph.layers import Path, parts_of, repeat_of, role_of
from protodump.analysis.graph.weight import Weight
from protodump.compare.diff import LeftOver
from protodump.compare.differences.findings import lone_target
from protodump.compare.grouping.naming import label_of
from protodump.compare.nodes.paired_nodes import Sides
from protodump.compare.policy.names import tensor_names
from protodump.compare.policy.rules import Policy
from protodump.compare.weights.across_formats.inventory import Inventory
from protodump.compare.weights.across_formats.join_search import could_make, could_start

_MOST_LEFT, _MOST_READ = 0.1, 1 << 20
_TOO_MANY = "what is left over is a tenth or more of its side's values; --ignore-tensor leaves tensors out"
_OF_ONE_SIZE = "both sides have tensors of one size left over, which may be one weight that changed"
_MAY_BE_JOINED = "a tensor that is left over may be several of the other side's, joined and changed"
_MAY_BE_CUT = "a tensor that is left over may be the first rows of one of the other side's, changed"
_MISSING = "a weight is missing from a layer whose like are there; if that is meant, name it with --ignore-tensor"


class Left:
    def __init__(self, sides: Sides, policy: Policy, side: Inventory, taken: set[Weight]) -> None:
        self._side = side
        self.weights: list[Weight] = []
        self.skipped: list[Weight] = []  # by a pattern
        for weight in (each for each in side.weights if each not in taken):
            target = lone_target(weight, side.word == "old")
            if policy.has_patterns and policy.skips_tensor(*tensor_names(sides, target.weights, target.sites)):
                self.skipped.append(weight)
            # Each exporter has its own tables of positions and masks.
            elif not (weight.constant and weight.tensor.dtype in ("int64", "bool")):
                self.weights.append(weight)
        self._paired = [(side.analysis.layers.of_weight(each), each) for each in side.weights if each in taken]
        self._total = sum(map(_count, side.weights)) - sum(map(_count, self.skipped))
        self._are_many = sum(map(_count, self.weights)) >= _MOST_LEFT * self._total > 0
        acting = [each for each in self.weights if not side.analysis.does_nothing(each)]
        self._forms = [form for each in acting for form in side.forms[each][:1]]
        self._sizes = {each: _count(each) for each in acting}

    def judged(self, other: "Left") -> list[LeftOver]:
        side, sizes = self._side, set(other._sizes.values())
        wholes = () if self._are_many else {each.weight for each in self._forms if could_make(each, other._forms)}
        tables = [each for each in self._forms if each.weight.constant and not self._are_many]
        starts = {part.weight for part in tables if any(could_start(each, part) for each in other._forms)}
        expected = self._expected()
        found = []
        for weight in self.weights:
            reasons = {
                _TOO_MANY: self._are_many,
                _OF_ONE_SIZE: self._sizes.get(weight) in sizes,
                _MAY_BE_JOINED: weight in wholes,
                _MAY_BE_CUT: weight in starts,
                _MISSING: weight in expected,
            }
            reason = side.unreadable.get(weight) or next((text for text, holds in reasons.items() if holds), "")
            count, label = _count(weight), label_of(side.analysis, weight)
            if label != weight.name:
                label += f" ({weight.name})"
            share = count / (self._total or 1)
            found.append(LeftOver(side.word, weight.name, label, count, share, reason))
        return found

    def _expected(self) -> set[Weight]:
        """A checkpoint's tensors whose like were paired: the same one in other layers, or the rest of its own."""

        def kind(path: Path, weight: Weight) -> object:
            return role_of(path), parts_of(weight.name)[-1], weight.real_shape

        kinds, layers = {kind(*each) for each in self._paired}, {path for path, _ in self._paired}
        paths = {each: self._side.analysis.layers.of_weight(each) for each in self._sizes if each.constant is None}
        return {
            weight
            for weight, path in paths.items()
            if (repeat_of(path) and kind(path, weight) in kinds)
            or (path and path in layers and parts_of(weight.name)[-1] == "bias")
            if _acts(weight)
        }


def _acts(weight: Weight) -> bool:
    """An exporter drops a bias of zeros, and a scale of ones."""
    if not (weight.has_numbers() and len(weight.real_shape) == 1):
        return True
    values = weight.real_values()
    numbers = values.read([range(min(values.count, _MOST_READ))])
    return bool((numbers != 0).any() and (numbers != 1).any())


def _count(weight: Weight) -> int:
    return math.prod(weight.real_shape) if min(weight.real_shape, default=0) >= 0 else 0
