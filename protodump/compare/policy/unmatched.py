"""Find the patterns that match nothing, and so do not do what their author meant."""

import os

from protodump.analysis.analysis import Analysis
from protodump.compare.policy.file import Config
from protodump.compare.policy.names import all_names
from protodump.compare.policy.options import parse_bounds, parse_frozen, parse_patterns
from protodump.compare.policy.patterns import matches_any, path_matcher
from protodump.compare.policy.rules import OPTIONS, Policy, key_of

# The walk for an override's paths gives up after this many, and then warns of nothing.
_MOST_FILES = 50_000


def pattern_hits(policy: Policy, sides: list[Analysis]) -> dict[str, bool]:
    """For each pattern, as a message names it, whether it matches anything in these models."""
    hits: dict[str, bool] = {}
    for name, option in OPTIONS.items():
        patterns = getattr(policy, name) if option.parse in (parse_patterns, parse_frozen) else ()
        if option.parse is parse_bounds:
            patterns = [pattern for pattern, _ in getattr(policy, name) if pattern != "*"]
        names = {each for side in sides for each in all_names(side, name)} if patterns else ()
        hits |= {f"the {key_of(name)} pattern {each!r}": matches_any(names, each) for each in patterns}
    return hits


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
