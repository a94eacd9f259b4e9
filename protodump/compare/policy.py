"""Which changes fail, which are dropped, and how far a weight may move."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from protodump.base.errors import ProtodumpError
from protodump.base.spelling import suggestion
from protodump.compare.changes import CATEGORIES, COSMETIC, Change

DEFAULT_FAIL_ON = frozenset(CATEGORIES) - COSMETIC
Words = str | Iterable[str]


@dataclass(frozen=True)
class Policy:
    fail_on: frozenset[str] = DEFAULT_FAIL_ON  # categories, and perhaps "breaking"
    ignore: frozenset[str] = frozenset()
    atol: float | None = None
    rtol: float | None = None
    ignore_nodes: tuple[str, ...] = ()
    ignore_tensors: tuple[str, ...] = ()
    ignore_attributes: tuple[str, ...] = ()

    @property
    def tolerance(self) -> tuple[float, float] | None:
        return None if self.atol is None and self.rtol is None else (self.atol or 0.0, self.rtol or 0.0)

    def fails(self, change: Change) -> bool:
        return change.category in self.fail_on or (bool(change.breaking) and "breaking" in self.fail_on)

    def skips_tensor(self, names: Iterable[str], users: list[str]) -> bool:
        """A tensor is skipped by its own name, or when every node that uses it is."""
        if any(_matches(name, self.ignore_tensors) for name in names):
            return True
        return bool(users) and all(_matches(user, self.ignore_nodes) for user in users)

    def skips(self, change: Change) -> bool:
        """Whether a pattern drops the change. No pattern reaches the interface."""
        if not (self.ignore_nodes or self.ignore_tensors or self.ignore_attributes):
            return False
        names = [thing.get("name", "") for thing in (change.old, change.new) if thing]
        if change.subject == "tensor":
            return self.skips_tensor(names, [user["name"] for user in change.used_by or ()])
        if change.subject not in ("node", "value"):
            return False
        nodes = [vertex.name for site in change.sites for vertex in site if vertex]
        if any(_matches(name, self.ignore_nodes) for name in nodes):
            return True
        if change.subject == "node" and change.kind == "changed" and change.field and change.category != "structure":
            spellings = (change.field, f"{change.thing['op']}.{change.field}")
            return any(_matches(each, self.ignore_attributes) for each in spellings)
        return False


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    # Brackets are literal, since PyTorch's names are full of them.
    return any(fnmatchcase(name, pattern.replace("[", "[[]")) for pattern in patterns)


def _words(words: Words, known: tuple[str, ...], option: str) -> frozenset[str]:
    parts = [words] if isinstance(words, str) else list(words)
    found = [word for part in parts for word in part.replace(",", " ").split()]
    for word in found:
        if word not in known:
            raise ProtodumpError(f"{option} does not take {word!r}; {suggestion(word, known)}")
    return frozenset(found)


def parse_fail_on(words: Words) -> frozenset[str]:
    found = _words(words, (*CATEGORIES, "breaking", "all", "none"), "fail-on")
    # An unset variable in a script must not turn the check off.
    if not found:
        raise ProtodumpError("fail-on is empty; name a category, or say 'none'")
    return frozenset(CATEGORIES) if "all" in found else found - {"none"}


def parse_ignore(words: Words) -> frozenset[str]:
    return _words(words, (*CATEGORIES, "none"), "ignore") - {"none"}


def parse_tolerance(value: float, option: str) -> float:
    if not 0 <= value <= sys.float_info.max:
        raise ProtodumpError(f"{option} is {str(value)[:20]}; give a finite number, zero or more")
    return float(value)
