"""The outcome of a comparison."""

from collections import Counter
from dataclasses import dataclass, field
from enum import auto
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from protodump.analysis.graph.step import FACTORS_MOVED, Step
from protodump.analysis.graph.weight import Weight
from protodump.analysis.rules.findings import Finding
from protodump.analysis.summary.totals import Totals, totals_of
from protodump.base.words import Word
from protodump.compare.changes.change import Change, Group
from protodump.compare.changes.difference import Difference
from protodump.compare.changes.not_compared import NotCompared
from protodump.compare.policy.rules import Policy
from protodump.compare.policy.unmatched import PatternMisses, pattern_misses
from protodump.compare.weights.links import Link
from protodump.compare.weights.pairing import Pairing
from protodump.model.categories import COSMETIC
from protodump.model.tokenizer import Tokenizer

if TYPE_CHECKING:
    from protodump.analysis.weights.form import Form
    from protodump.compare.changes.run_results import Run


class Verdict(Word):
    """Worst first."""

    ERROR = auto()
    DIFFERENT = auto()
    FAILED = auto()  # this and PASSED are for a model that is checked on its own
    INCOMPLETE = auto()
    ALLOWED = auto()
    PASSED = auto()
    SAME = auto()

    @property
    def exit_code(self) -> int:
        return {Verdict.ERROR: 2, Verdict.DIFFERENT: 1, Verdict.FAILED: 1, Verdict.INCOMPLETE: 2}.get(self, 0)


def verdict_of(fails: bool, is_stopped: bool, otherwise: Verdict) -> Verdict:
    """What fails outranks what could not be seen, and that outranks a pass."""
    if fails:
        return Verdict.FAILED if otherwise == Verdict.PASSED else Verdict.DIFFERENT
    return Verdict.INCOMPLETE if is_stopped else otherwise


class LeftOver(NamedTuple):
    side: str
    weight: Weight
    label: str
    values: int
    share: float  # of its side's values
    reason: str  # why it passes, if it does

    @property
    def passes(self) -> bool:
        return bool(self.reason)


class Checked(Word):
    """The three things that a conversion has to carry over."""

    WEIGHTS = auto()
    SETTINGS = auto()
    TOKENIZER = auto()


class ComparedSetting(NamedTuple):
    """One that two formats keep under keys of their own. Each pair is the old and the new."""

    label: str
    keys: tuple[str, str]
    values: tuple[Any, Any]
    omitted: str | None  # the key that its file lacks; the value is then the one that is taken in its place


@dataclass
class Across:
    """What a comparison of two formats found beside its changes."""

    agreeing: Counter[Step]  # the weights that agree, by what was done to them
    left_over: list[LeftOver]
    checked: list[Checked] = field(default_factory=list)
    # As a recipe set them against each other, old and new.
    settings: list[ComparedSetting] = field(default_factory=list)
    tokenizers: tuple[Tokenizer | None, Tokenizer | None] | None = None

    @property
    def are_unrelated(self) -> bool:
        """Whether over half of a side's values are left over without a reason."""
        lost = [part for part in self.left_over if not part.passes]
        return any(sum(part.share for part in lost if part.side == side) > 0.5 for side in ("old", "new"))


@dataclass(eq=False, repr=False)
class Diff:
    changes: list[Change]
    not_compared: list[NotCompared]
    groups: list[Group]
    policy: Policy
    pairing: Pairing
    ignored: int = 0  # changes beyond names and metadata that the policy dropped
    unexamined: int = 0  # tensors whose values the policy left unread
    tolerated: int = 0  # tensors that moved within the tolerance
    within_bounds: list[Difference] = field(default_factory=list)  # those of them that a max-error let pass
    within_tolerance: list[Difference] = field(default_factory=list)  # and those of the rest that were measured
    past_bounds: list[Change] = field(default_factory=list)  # they broke one, even if the policy ignores them
    equal_weights: list[tuple[Weight | None, Weight | None]] = field(default_factory=list)
    weights_compared: int = 0
    followed: "dict[Link[Form], bool]" = field(default_factory=dict)  # and whether each agrees
    warnings: list[str] = field(default_factory=list)
    run: "Run | None" = None
    across: Across | None = None
    findings: list[Finding] = field(default_factory=list)  # broken bounds and rules

    @cached_property
    def verdict(self) -> Verdict:
        fails = bool(self.findings) or any(change.fails for change in self.changes)
        is_stopped = any(map(self.policy.is_stopped_by, self.not_compared))
        passed_over = self.ignored or self.unexamined or self.tolerated or self.not_compared or self.across
        passed_over = passed_over or any(link.step is FACTORS_MOVED for link in self.followed)
        is_same = not (passed_over or self.has_module) and all(change.category in COSMETIC for change in self.changes)
        return verdict_of(fails, is_stopped, Verdict.SAME if is_same else Verdict.ALLOWED)

    @cached_property
    def new_non_finite(self) -> Counter[str]:
        """By the words "NaN" and "Inf"."""
        return sum((change.non_finite for change in self.changes if change.non_finite), Counter())

    @cached_property
    def totals(self) -> tuple[Totals, Totals]:
        return totals_of(self.pairing.old), totals_of(self.pairing.new)

    @cached_property
    def pattern_misses(self) -> PatternMisses:
        return pattern_misses(self.policy, [self.pairing.old, self.pairing.new])

    @property
    def has_module(self) -> bool:
        """Then only the outputs were compared."""
        return self.pairing.old.dialect.is_code or self.pairing.new.dialect.is_code

    @property
    def exit_code(self) -> int:
        return self.verdict.exit_code

    @property
    def labels(self) -> tuple[str, str]:
        return self.pairing.old.model.label, self.pairing.new.model.label

    def __repr__(self) -> str:
        return f"<protodump.Diff: {self.verdict}, {len(self.changes)} changes>"
