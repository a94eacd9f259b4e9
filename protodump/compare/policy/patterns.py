"""The patterns of a policy, for names and for paths. A later `!PATTERN` takes back an earlier one."""

import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache

_MOST_ALTERNATIVES = 1000


def last_match(names: Sequence[str], patterns: Sequence[str]) -> bool | None:
    """Whether the last pattern that matches one of a thing's names is a plain one. None if none matches."""
    return next((not each.startswith("!") for each in reversed(patterns) if matches_any(names, each)), None)


def matches_any(names: Iterable[str], pattern: str) -> bool:
    # Square brackets are literal, since PyTorch's names are full of them.
    spellings = [each.replace("[", "[[]") for each in _expanded(pattern.removeprefix("!"))]
    return any(fnmatchcase(name, each) for name in names for each in spellings)


def matches_path(paths: Sequence[str], patterns: Sequence[str]) -> bool:
    """As in .gitignore, for any of a model's `paths`."""
    return next((not each.startswith("!") for each in reversed(patterns) if any(map(path_matcher(each), paths))), False)


@cache
def path_matcher(pattern: str) -> Callable[[str], bool]:
    from pathspec import PathSpec

    # People on Windows write backslashes. Square brackets may be a set of letters, or part of a name.
    spellings = [_as_git_has_it(each) for each in _expanded(pattern.removeprefix("!").replace("\\", "/"))]
    lines = [re.sub(special, r"\\\g<0>", each) for each in spellings for special in (r"[\[\]#!]", r"^[#!]")]
    return PathSpec.from_lines("gitignore", lines).match_file


def _as_git_has_it(pattern: str) -> str:
    # A model may be a file or a folder, so a last slash says nothing.
    pattern = re.sub(r"^\./", "/", pattern.rstrip("/"))
    # People write `models/**.onnx`, where git would see a single star.
    return re.sub(r"\*\*(?=[^/*])", "**/*", pattern)


@cache
def _expanded(pattern: str) -> list[str]:
    """The pattern itself, and what a shell makes of its `{a,b}` and `{0..3}`. Reports fold their places so."""
    found, pending = [pattern], [pattern]
    while pending and len(found) < _MOST_ALTERNATIVES:
        each = pending.pop()
        braces = re.search(r"\{([^{}]*,[^{}]*)\}|\{(\d{1,3})\.\.(\d{1,3})\}", each)
        if braces is None:
            found.append(each)
            continue
        parts = braces[1].split(",") if braces[1] else map(str, range(int(braces[2]), int(braces[3]) + 1))
        pending += [each[: braces.start()] + part + each[braces.end() :] for part in parts]
    return list(dict.fromkeys(found))
