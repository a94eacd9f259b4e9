"""The policy. Each field is declared here once, and is thereby a flag, a key of the policy file and a keyword."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

from protodump.compare.changes import Change, Edit, Kind, Subject
from protodump.compare.policy.options import (
    BREAKING,
    Option,
    parse_amount,
    parse_categories,
    parse_fail_on,
    parse_patterns,
)
from protodump.compare.policy.patterns import matches_name
from protodump.model.categories import COSMETIC, Category

_FAIL_ON = Option("--fail-on", "LIST", f"What fails: {', '.join(Category)}; or breaking, all, none.", parse_fail_on)
_IGNORE = Option("--ignore", "LIST", "Categories to leave out of the report and the work.", parse_categories)


def _amount(flag: str, text: str) -> Option:
    return Option(flag, "X", text, parse_amount, is_number=True)


def _patterns(flag: str, text: str) -> Option:
    return Option(flag, "PATTERN", text, parse_patterns)


class Allowance(NamedTuple):
    """A value passes if |new - old| <= absolute + relative * |old|."""

    absolute: float
    relative: float


Tolerance = Allowance | None


@dataclass(frozen=True)
class Policy:
    fail_on: Annotated[frozenset[str], _FAIL_ON] = frozenset(Category) - COSMETIC
    ignore: Annotated[frozenset[str], _IGNORE] = frozenset()
    atol: Annotated[float | None, _amount("--atol", "How far a weight may move.")] = None
    rtol: Annotated[float | None, _amount("--rtol", "How far a weight may move, relative to its old value.")] = None
    ignore_nodes: Annotated[tuple[str, ...], _patterns("--ignore-node", "Ignore nodes by name.")] = ()
    ignore_tensors: Annotated[tuple[str, ...], _patterns("--ignore-tensor", "Ignore tensors by name.")] = ()
    ignore_attributes: Annotated[
        tuple[str, ...], _patterns("--ignore-attribute", "Ignore attributes, as NAME or OP.NAME.")
    ] = ()

    @property
    def tolerance(self) -> Tolerance:
        return None if self.atol is None and self.rtol is None else Allowance(self.atol or 0.0, self.rtol or 0.0)

    def fails(self, change: Change) -> bool:
        return change.category in self.fail_on or (bool(change.breaking) and BREAKING in self.fail_on)

    def skips_tensor(self, names: Iterable[str], users: list[str]) -> bool:
        """A tensor is skipped by its own name, or when every node that uses it is."""
        if any(matches_name(name, self.ignore_tensors) for name in names):
            return True
        return bool(users) and all(matches_name(user, self.ignore_nodes) for user in users)

    def skips(self, change: Change) -> bool:
        """Whether a pattern drops the change. No pattern reaches the interface."""
        if not (self.ignore_nodes or self.ignore_tensors or self.ignore_attributes):
            return False
        names = [thing.get("name", "") for thing in (change.old, change.new) if thing]
        if change.subject == Subject.TENSOR:
            return self.skips_tensor(names, [user["name"] for user in change.used_by or ()])
        if change.subject not in (Subject.NODE, Subject.VALUE):
            return False
        if any(matches_name(vertex.name, self.ignore_nodes) for site in change.sites for vertex in site if vertex):
            return True
        if (change.subject, change.kind) == (Subject.NODE, Kind.CHANGED) and change.category != Category.STRUCTURE:
            spellings = (f"{change.field}", f"{change.thing['op']}.{change.field}")
            return any(matches_name(each, self.ignore_attributes) for each in spellings)
        return False

    def kept(self, edits: list[Edit]) -> list[Edit]:
        """The edits without what is ignored."""
        kept = []
        for edit in edits:
            shown = Edit([change for change in edit.changes if not self.skips(change)])
            # What only follows from an ignored node or attribute is ignored with it.
            if not shown.changes or (edit.is_rewrite and not (shown.ops(Kind.ADDED) or shown.ops(Kind.REMOVED))):
                continue
            changes = [change for change in shown.changes if change.category not in self.ignore]
            effects = [each for each in edit.effects if each.category not in self.ignore and not self.skips(each)]
            kept += [Edit(changes, effects, edit.is_rewrite)] if changes else [Edit([each]) for each in effects]
        return kept


# By the name of the field, which is also the keyword in Python.
OPTIONS: dict[str, Option] = {name: hint.__metadata__[0] for name, hint in Policy.__annotations__.items()}
Settings = dict[str, Any]  # parsed values, by the same names


def key_of(name: str) -> str:
    """What the policy file calls an option."""
    return name.replace("_", "-")


def parse_settings(given: Mapping[str, Any]) -> Settings:
    """An option that is None is not given."""
    return {name: OPTIONS[name].parse(value, key_of(name)) for name, value in given.items() if value is not None}
