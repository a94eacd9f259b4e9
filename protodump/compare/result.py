"""The outcome of a comparison."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from protodump.compare.changes import COSMETIC, Change, Group, NotCompared
from protodump.compare.policy import Policy

if TYPE_CHECKING:
    from protodump.compare.pairing.models import Pairing

# Worst first.
EXIT_CODES = {"error": 2, "different": 1, "incomplete": 2, "allowed": 0, "same": 0}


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
    weights_compared: int = 0
    warnings: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        if any(map(self.policy.fails, self.changes)):
            return "different"
        if any(each.category in self.policy.fail_on for each in self.not_compared):
            return "incomplete"
        passed_over = self.ignored or self.unexamined or self.tolerated or self.not_compared
        return "allowed" if passed_over or any(c.category not in COSMETIC for c in self.changes) else "same"

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    @property
    def labels(self) -> tuple[str, str]:
        return self.pairing.old.model.label, self.pairing.new.model.label

    def __repr__(self) -> str:
        return f"<protodump.Diff: {self.verdict}, {len(self.changes)} changes>"
