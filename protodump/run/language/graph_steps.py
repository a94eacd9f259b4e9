"""The nodes of llama.cpp's graph as they are followed, and how much error rounding explains in each."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from protodump.model.graph import Node
from protodump.model.widening import Array
from protodump.run.language.rows import Partner, not_tiny, root_mean_square
from protodump.run.likeness import ALIKE
from protodump.run.roundings import ROUNDING_MARGIN, WeightRounding, rounding_of_float

VIEWS = ("VIEW", "RESHAPE", "PERMUTE", "TRANSPOSE", "CONT", "CPY", "DUP", "SET_ROWS")
PRODUCTS = ("MUL_MAT", "MUL_MAT_ID")
_FLOAT32 = 5e-5  # what two runtimes' float32 may differ by in one step
_ONE_FLOAT32 = 2.0**-24
# How much an op may amplify the error of its inputs.
_GAINS = {"SOFT_MAX": 3.0, "SSM_SCAN": 2.0, "GATED_DELTA_NET": 2.0}
_MOST_CANCELLING = 30.0  # or a result of zeros would explain anything
_BARELY_ALIKE, _LEAST_MARGIN = 0.9, 1.3  # for weights of 2 bits and fewer
ONE_TOKEN = 2  # how much further off than all of them a single token may lie


@dataclass(eq=False)
class Step:
    """A node, and what is known of its result."""

    node: Node
    sources: "list[Step]"
    sizes: Array | None  # the root mean square of each token's row
    noise: float = 0.0  # the relative error that rounding explains, since the last values that were replaced
    partner: Partner | None = None  # which took its place
    nearest: Partner | None = None  # otherwise, what it probably should have been
    factor: str = ""  # for a product with a weight, and its bias or a view of it: the partner of what was multiplied
    rivals: list[Partner] = field(default_factory=list)  # the other model's such products, of which this is none
    rearranged: Partner | None = None  # or the one that it is, with its columns in another order
    is_turned_otherwise: bool = False  # it is a rope, and the other model has one that gives something else
    may_be_interleaved: bool = False

    @property
    def allowed(self) -> float:
        return _allowed(self.noise)

    @property
    def passed_on(self) -> float:
        return 0.0 if self.partner else self.noise

    @property
    def is_product(self) -> bool:
        return self.node.op in PRODUCTS and bool(self.node.notes["weights"])

    @property
    def only_adjusts(self) -> bool:
        """It adds a bias to one value, scales it, or shows it in another shape."""
        return len(self.sources) == 1 and self.node.op in ("ADD", "MUL", "SCALE", *VIEWS)


def noise_of(step: Step, roundings: Mapping[str, WeightRounding], arithmetic: str) -> float:
    """`arithmetic` is the narrow dtype that the other model computes in, if any."""
    node, inherited = step.node, [source.passed_on for source in step.sources]
    if node.op in ("ADD", "VIEW") and step.sizes is not None and all(own.sizes is not None for own in step.sources):
        inherited = [_by_size(step, step.sizes)]
    if node.op == "SOFT_MAX" and step.sources and step.sources[0].sizes is not None:
        # What it makes of its input depends on the absolute error, and some models' scores are huge.
        inherited.append(_ONE_FLOAT32 * float(step.sources[0].sizes.max()))
    rounded = [roundings[weight] for weight in node.notes["weights"] if weight in roundings]
    own = [rounding.error * _cancelling(step, rounding.row_size) for rounding in rounded]
    # ggml looks these up in a table of float16.
    if "GELU" in node.op or "GEGLU" in node.op:
        own.append(rounding_of_float("float16"))
    if node.op not in VIEWS:
        own.append(rounding_of_float(arithmetic))
    return math.hypot(_GAINS.get(node.op, 1.0) * math.hypot(*inherited), *own)


def _by_size(step: Step, sizes: Array) -> float:
    """A small branch adds little noise to a sum, and a small part has as much as the whole."""
    added = np.sqrt(sum((source.passed_on * np.asarray(source.sizes, float)) ** 2 for source in step.sources))
    relative = root_mean_square(added / not_tiny(sizes)) if step.node.op == "ADD" else np.mean(added) / np.mean(sizes)
    return float(np.fmin(relative, _MOST_CANCELLING * sum(source.passed_on for source in step.sources)))


def _cancelling(step: Step, row_size: float) -> float:
    """A product's error goes by the size of its terms, and their sum may be far smaller."""
    factor = step.sources[0].sizes if step.is_product and step.sources else None
    if factor is None or step.sizes is None:
        return 1.0
    return min(root_mean_square(np.maximum(1, row_size * factor / not_tiny(step.sizes))), _MOST_CANCELLING)


def _allowed(noise: float) -> float:
    """However much noise there may be, a value must still be like its partner."""
    return min(_FLOAT32 + ROUNDING_MARGIN * noise, max(ALIKE, min(_LEAST_MARGIN * noise, _BARELY_ALIKE)))


def is_explained(partner: Partner, noise: float) -> bool:
    return partner.error <= _allowed(noise) and partner.worst <= ONE_TOKEN * _allowed(noise)


def since_replaced(last: Step) -> list[Step]:
    """It and the nodes before it, back to the values that were replaced, in the order in which they ran."""
    found, pending = {last}, [last]
    while pending:
        fresh = {source for source in pending.pop().sources if not source.partner} - found
        found |= fresh
        pending += fresh
    return sorted(found, key=lambda step: step.node.notes["number"])


def replaced_before(last: Step) -> list[Step]:
    return [source for step in since_replaced(last) for source in step.sources if source.partner]
