"""Nothing learned may be left without a partner. This finds the reasons that let a tensor pass. It imports NumPy."""

import math
import re
from collections.abc import Mapping
from functools import cached_property

from protodump.analysis.graph.layers import is_named_number, parts_of
from protodump.analysis.graph.weight import Weight
from protodump.analysis.weights.computable import what_computes
from protodump.base.errors import Unreadable
from protodump.compare.changes.difference import Aspect, Kind, Unquoted
from protodump.compare.changes.not_compared import Unpaired
from protodump.compare.diff import LeftOver
from protodump.compare.differences.findings import Findings, lone_target
from protodump.compare.differences.stored import first_difference
from protodump.compare.grouping.naming import label_of
from protodump.compare.nodes.paired_nodes import Sides
from protodump.compare.policy.names import tensor_names
from protodump.compare.policy.rules import Policy
from protodump.compare.weights.across_formats.inventory import Inventory
from protodump.model.categories import Category
from protodump.model.types import ValueType

_POOLER = re.compile(r"(\A|\.)pooler\.")
_PRETRAINING_HEAD = re.compile(
    r"(\A|\.)(cls\.(predictions|seq_relationship)|vocab_(transform|layer_norm|projector)|lm_head|lm_predictions"
    r"|(discriminator|generator)_predictions|mask_token|masked_spec_embed|quantizer|project_q|project_hid)(\.|\Z)"
)
_CLASSIFIER = re.compile(r"(\A|\.)(classifier|seq_relationship)\.")
_FEATURES = re.compile(r"hidden|embed|feature|pool", re.IGNORECASE)
_SCORES = re.compile(r"logit|predict|prob|score", re.IGNORECASE)


class Left:
    """The weights of one side that have no partner."""

    def __init__(self, sides: Sides, policy: Policy, side: Inventory, taken: set[Weight]) -> None:
        self._side, self._taken = side, [weight for weight in side.weights if weight in taken]
        self._other = sides.new if side.word == "old" else sides.old
        self._parts: dict[re.Pattern[str], bool] = {}
        self.weights: list[Weight] = []
        self.skipped: list[Weight] = []  # by a pattern
        for weight in side.weights:
            # Each exporter has its own numbers, and its own tables of positions and masks.
            is_exporters = weight.constant and (weight.is_setting or weight.tensor.dtype in ("int64", "bool"))
            if weight in taken or (is_exporters and not self._is_lost_number(weight)):
                continue
            target = lone_target(weight, side.word == "old")
            is_skipped = policy.has_patterns and policy.skips_tensor(*tensor_names(sides, target.weights, target.sites))
            (self.skipped if is_skipped else self.weights).append(weight)

    def _is_lost_number(self, weight: Weight) -> bool:
        """One that a person named in a graph, and that the other graph lacks."""
        return is_named_number(weight) and self._other.model.graph is not None and not re.search("[/:]", weight.name)

    def judged(self, excused: Mapping[Weight, str]) -> list[LeftOver]:
        """`excused` has the reasons that a converter's recipe gives."""
        side, found = self._side, []
        total = sum(map(_count, side.weights)) - sum(map(_count, self.skipped))
        for weight in self.weights:
            # A name with a path already says where it is.
            label = weight.name if "/" in weight.name else label_of(side.analysis, weight)
            if label != weight.name:
                label += f" ({weight.name})"
            try:
                reason = excused.get(weight) or self._reason(weight)
            except Unreadable as error:
                side.unreadable[weight], reason = str(error), ""
            found.append(LeftOver(side.word, weight, label, _count(weight), _count(weight) / (total or 1), reason))
        return found

    def _reason(self, weight: Weight) -> str:
        if self._is_copy(weight):
            return "a tied copy"
        has_graph = self._other.model.graph is not None
        if has_graph and weight.constant is None and (head := self._unused_head(weight)):
            return head
        if weight.tensor.count == 1 and self._is_attribute(weight):
            return "a number that the export has as an attribute"
        computed = what_computes(weight)
        is_neutral = computed in ("zeros", "ones") and weight.constant is None
        if is_neutral and not self._may_be_left_out(weight, computed):
            return ""
        if computed == "one number" and self._is_lost_number(weight):
            return ""
        return computed

    def _may_be_left_out(self, weight: Weight, fill: str) -> bool:
        """A graph can do without adding zeros and multiplying by ones. A loader wants all but a bias."""
        last = parts_of(weight.name)[-1]
        if self._other.model.graph is None:
            return "mask" in last or (fill == "zeros" and "bias" in last)
        is_list = sum(size > 1 for size in weight.real_shape) < 2
        return fill == "zeros" or "mask" in last or (is_list and "bias" not in last)

    def _is_attribute(self, weight: Weight) -> bool:
        """Core ML keeps single numbers so, and in float16."""
        if self._other.dialect.has_constant_numbers or not weight.has_numbers():
            return False
        number = float(weight.real_values().whole().real.item())
        stated = [attribute.value for node in self._other.model.nodes() for attribute in node.attributes]
        forms = [number, 1 / (number or 1), math.exp(min(number, 80))]
        return any(
            math.isclose(own, value, rel_tol=2**-10) for value in stated if type(value) is float for own in forms
        )

    def _is_copy(self, weight: Weight) -> bool:
        like = self._taken_by_type.get(weight.tensor.type, [])
        if weight.tensor.count < 2 or weight.quantizations:
            return False
        return any(first_difference(weight.tensor, other.tensor) is None for other in like if len(other.real_shape) > 1)

    @cached_property
    def _taken_by_type(self) -> dict[ValueType, list[Weight]]:
        """Only tables are tied."""
        found: dict[ValueType, list[Weight]] = {}
        for weight in self._taken:
            if re.search("embed|wte|shared|head|decoder.weight|output.weight", weight.name):
                found.setdefault(weight.tensor.type, []).append(weight)
        return found

    def _unused_head(self, weight: Weight) -> str:
        """A head that the export has a part of, or whose output it names, is not unused."""
        outputs = " ".join(vertex.name for vertex in self._other.main.vertices if vertex.kind == "output")
        if _POOLER.search(weight.name):
            is_used = "pooler" in outputs.lower() or self._has_part(_POOLER) or self._has_part(_CLASSIFIER)
            return "" if is_used else "a pooler, for which the export has no output"
        if not _PRETRAINING_HEAD.search(weight.name) or self._has_part(_PRETRAINING_HEAD):
            return ""
        # The head of a language model is its whole point, unless the export says that it gives features.
        is_own_output = weight.name.endswith("lm_head.weight") and not _FEATURES.search(outputs)
        is_other_task = self._has_part(_CLASSIFIER) or self._has_part(re.compile("qa_outputs"))
        if is_own_output or (_SCORES.search(outputs) and not is_other_task and "mask" not in weight.name):
            return ""
        return "a pre-training head, for which the export has no output"

    def _has_part(self, pattern: re.Pattern[str]) -> bool:
        if pattern not in self._parts:
            tied = {weight for weights in self._taken_by_type.values() if len(weights) > 1 for weight in weights}
            parts = (weight for weight in self._taken if weight not in tied and pattern.search(weight.name))
            # A bias of zeros finds a partner in any other.
            self._parts[pattern] = any(not what_computes(weight) for weight in parts)
        return self._parts[pattern]


def missing_partners(old: Inventory, new: Inventory, left_over: list[LeftOver]) -> Findings:
    """Each that has no reason is a change, unless its partner may be among weights that could not be read."""
    findings, unreadable = Findings(), old.unreadable | new.unreadable
    is_partly_read = bool(unreadable or old.analysis.model.unread or new.analysis.model.unread)
    has_digests = any(side.analysis.model.snapshot_of for side in (old, new))
    for part in left_over:
        weight, is_old = part.weight, part.side == "old"
        if part.passes:
            continue
        if is_partly_read or has_digests:
            reason = unreadable.get(weight, "it has no partner among the weights whose values could be read")
            findings.not_compared.append(Unpaired(part.side, weight.name, reason))
        else:
            kind, shown = Kind.REMOVED if is_old else Kind.ADDED, Unquoted(weight.tensor.type)
            both = (shown, None) if is_old else (None, shown)
            findings.add(Category.STRUCTURE, kind, lone_target(weight, is_old), Aspect.TYPE, *both)
    return findings


def _count(weight: Weight) -> int:
    return math.prod(weight.real_shape) if min(weight.real_shape, default=0) >= 0 else 0
