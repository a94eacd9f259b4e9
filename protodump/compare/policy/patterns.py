"""The patterns of a policy: for names in a model, and for paths."""

import re
from fnmatch import fnmatchcase


def matches_name(name: str, patterns: tuple[str, ...]) -> bool:
    # Brackets are literal, since PyTorch's names are full of them.
    return any(fnmatchcase(name, pattern.replace("[", "[[]")) for pattern in patterns)


def matches_path(paths: list[str], patterns: list[str]) -> bool:
    """As in .gitignore, for any of a model's `paths`. The last pattern that matches decides."""
    from pathspec import PathSpec

    for pattern in reversed(patterns):
        spec = PathSpec.from_lines("gitignore", [_as_git_has_it(pattern.removeprefix("!"))])
        if any(map(spec.match_file, paths)):
            return not pattern.startswith("!")
    return False


def _as_git_has_it(pattern: str) -> str:
    # A model may be a file or a folder, so a last slash says nothing.
    pattern = re.sub(r"^\./", "/", pattern.rstrip("/"))
    # People write `models/**.onnx`, where git would see a single star.
    pattern = re.sub(r"\*\*(?=[^/*])", "**/*", pattern)
    return re.sub(r"([\[\]#!\\])", r"\\\1", pattern)
