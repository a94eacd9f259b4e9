"""Find the patterns that match nothing, and so do not do what their author meant."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from protodump.analysis.analysis import Analysis
from protodump.analysis.rules.budgets import is_listed
from protodump.base.spelling import nearest
from protodump.compare.policy.file import Config
from protodump.compare.policy.names import all_names
from protodump.compare.policy.options import parse_bounds, parse_frozen, parse_ops, parse_patterns
from protodump.compare.policy.patterns import matches_any, path_matcher
from protodump.compare.policy.rules import OPTIONS, Policy, key_of

BOUND_OPTIONS = ("frozen", "max_error")
OP_OPTIONS = ("allow_ops", "deny_ops")
# The walk for an override's paths gives up after this many, and then warns of nothing.
_MOST_FILES = 50_000


class Pattern(NamedTuple):
    option: str  # a field of Policy
    text: str

    def __str__(self) -> str:
        return f"the {key_of(self.option)} pattern {self.text!r}"


class Miss(NamedTuple):
    """What a pattern could have matched, and did not."""

    names: frozenset[str]
    has_unlisted_ops: bool = False  # those of a format whose ops are not all known by name

    @property
    def has_only_listed_ops(self) -> bool:
        return bool(self.names) and not self.has_unlisted_ops

    def hint(self, pattern: Pattern) -> str:
        meant = nearest(pattern.text.removeprefix("!"), self.names)
        return f"; did you mean {meant!r}?" if meant else ""


# None for a pattern that matches something.
PatternMisses = dict[Pattern, Miss | None]


def pattern_misses(policy: Policy, sides: list[Analysis], options: Iterable[str] = OPTIONS) -> PatternMisses:
    found: PatternMisses = {}
    for option in options:
        texts = _texts(policy, option)
        if not texts:
            continue
        miss = _ops_in(sides) if option in OP_OPTIONS else _names_in(sides, option)
        for text in texts:
            found[Pattern(option, text)] = None if _matches(option, text, miss.names) else miss
    return found


def _texts(policy: Policy, option: str) -> list[str]:
    given = getattr(policy, option) or ()
    if OPTIONS[option].parse is parse_bounds:
        given = [pattern for pattern, _ in given]
    elif OPTIONS[option].parse not in (parse_patterns, parse_frozen, parse_ops):
        return []
    return [text for text in given if text != "*"]


def _names_in(sides: list[Analysis], option: str) -> Miss:
    return Miss(frozenset(name for side in sides for name in all_names(side, option)))


def _ops_in(sides: list[Analysis]) -> Miss:
    by_side = [{vertex.op for flow in side.all_flows for vertex in flow.vertices if vertex.node} for side in sides]
    has_unlisted = any(ops and not side.dialect.standard_ops for side, ops in zip(sides, by_side, strict=True))
    return Miss(frozenset().union(*by_side), has_unlisted)


def _matches(option: str, text: str, names: frozenset[str]) -> bool:
    if option in OP_OPTIONS:
        return any(is_listed(op, (text.lstrip("!"),), by_bare_name=True) for op in names)
    return matches_any(names, text)


def missed_by_all(models: Iterable[PatternMisses]) -> dict[Pattern, Miss]:
    searches: dict[Pattern, list[Miss | None]] = {}
    for misses in models:
        for pattern, miss in misses.items():
            searches.setdefault(pattern, []).append(miss)
    found = {}
    for pattern, outcomes in searches.items():
        if None not in outcomes:
            missed = [miss for miss in outcomes if miss]
            names = frozenset[str]().union(*(miss.names for miss in missed))
            found[pattern] = Miss(names, any(miss.has_unlisted_ops for miss in missed))
    return found


def unmatched_overrides(config: Config, compared: list[str]) -> list[str]:
    """Those of its path patterns that match neither a compared model nor any file below the policy file."""
    patterns = {pattern for override in config.overrides for pattern in override.patterns}
    paths, seen = [*compared, *config.relative(compared)], 0
    walk = os.walk(config.folder)
    while patterns := {each for each in patterns if not any(map(path_matcher(each), paths))}:
        step = next(walk, None)
        if step is None:
            return [f"{config.path}: the path pattern {each!r} matches no file" for each in sorted(patterns)]
        folder, inner, names = step
        inner[:] = [name for name in inner if not name.startswith(".")]
        paths = config.relative([os.path.join(folder, name) for name in names])
        if (seen := seen + len(paths)) > _MOST_FILES:
            break
    return []
