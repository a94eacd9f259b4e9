"""The policy file: protodump.toml, or [tool.protodump] in pyproject.toml."""

import dataclasses
import os
import re
from dataclasses import dataclass, field
from typing import Any

from protodump.base.errors import ProtodumpError
from protodump.base.spelling import suggestion
from protodump.compare.policy import Policy, parse_fail_on, parse_ignore, parse_tolerance
from protodump.readers.sources import from_path

_PATTERN_KEYS = ("ignore-nodes", "ignore-tensors", "ignore-attributes")
_KEYS = ("fail-on", "ignore", "atol", "rtol", *_PATTERN_KEYS)
_GLOB_PARTS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}

Settings = dict[str, Any]  # by the names of Policy's fields


@dataclass
class Config:
    folder: str = "."
    base: Settings = field(default_factory=dict)
    overrides: list[tuple[list[str], Settings]] = field(default_factory=list)
    flags: Settings = field(default_factory=dict)
    path: str = ""

    def policy(self, *paths: str) -> Policy:
        """Later overrides win over earlier ones, and flags over all. `paths` are names for the one model."""
        settings = dict(self.base)
        relative = [os.path.relpath(path, self.folder).replace(os.sep, "/") for path in paths if path]
        for patterns, override in self.overrides:
            # The last pattern that matches decides, and one that starts with ! takes the path back out.
            hits = [each for each in patterns if any(_matches(each.removeprefix("!"), path) for path in relative)]
            if hits and not hits[-1].startswith("!"):
                settings |= override
        # What a flag says must fail cannot be ignored by the file.
        settings["ignore"] = settings.get("ignore", frozenset()) - self.flags.get("fail_on", frozenset())
        return dataclasses.replace(Policy(), **(settings | self.flags))


def _matches(pattern: str, path: str) -> bool:
    """As in .gitignore: a pattern with no slash matches at any depth, and a folder matches all below it."""
    pattern = pattern.rstrip("/")
    start = "" if "/" in pattern else "(?:.*/)?"
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", pattern.removeprefix("./").removeprefix("/"))
    return (
        re.fullmatch(start + "".join(_GLOB_PARTS.get(p, re.escape(p)) for p in parts) + "(?:/.*)?", path, re.DOTALL)
        is not None
    )


def find_config(path: str | None = None) -> Config:
    """The given file, or the nearest one from the working folder up to the root of its repository."""
    if path is not None:
        found = _read(path, required=True)
        assert found is not None
        return found
    folder = os.getcwd()
    while True:
        for name in ("protodump.toml", "pyproject.toml"):
            candidate = os.path.join(folder, name)
            if os.path.isfile(candidate) and (found := _read(os.path.relpath(candidate), name == "protodump.toml")):
                return found
        if os.path.exists(os.path.join(folder, ".git")) or folder == os.path.dirname(folder):
            return Config()
        folder = os.path.dirname(folder)


def _read(path: str, required: bool) -> Config | None:
    from protodump.readers import text_forms

    blob = from_path(path).blob
    if blob is None:
        raise ProtodumpError(f"{path} is a folder; name the policy file in it")
    try:
        text = text_forms.read_text(blob, text_forms.text_encoding(blob) or "utf-8")
        if not required and "protodump" not in text:
            return None
        import tomllib

        data = tomllib.loads(text)
        tool = data.get("tool")
        table = tool.get("protodump") if isinstance(tool, dict) else None
        if table is None and os.path.basename(path) == "pyproject.toml":
            if required:
                raise ProtodumpError("it has no [tool.protodump] table; add one")
            return None
        if table is not None and os.path.basename(path) != "pyproject.toml" and data.keys() & {*_KEYS, "overrides"}:
            raise ProtodumpError("it has settings both at the top and under [tool.protodump]; keep one place")
        return _parse(data if table is None else table, path)
    except (ValueError, RecursionError, ProtodumpError) as error:
        raise ProtodumpError(f"{path}: {error}") from None


def _parse(table: Any, path: str) -> Config:
    config = Config(os.path.dirname(os.path.abspath(path)), _settings(table, ("overrides",)), path=path)
    overrides = table.get("overrides", [])
    if not isinstance(overrides, list):
        raise ProtodumpError("overrides is a list of tables; write each under [[overrides]], in double brackets")
    for each in overrides:
        settings = _settings(each, ("path",))
        if "path" not in each:
            raise ProtodumpError('an override has no path; give it a pattern, such as path = "models/*.onnx"')
        config.overrides.append((_strings(each["path"], "path"), settings))
    return config


def _settings(table: Any, others: tuple[str, ...]) -> Settings:
    if not isinstance(table, dict):
        raise ProtodumpError(f"expected a table of settings, not {table!r}")
    settings: Settings = {}
    for key, value in table.items():
        if key in ("atol", "rtol"):
            if type(value) not in (int, float):
                raise ProtodumpError(f"{key} is {value!r}; give a number, without quotes")
            settings[key] = parse_tolerance(value, key)
        elif key in _KEYS:
            words = _strings(value, key)
            parse = {"fail-on": parse_fail_on, "ignore": parse_ignore}.get(key, tuple)
            settings[key.replace("-", "_")] = parse(words)
        elif key not in others:
            raise ProtodumpError(f"{key!r} is not a setting; {suggestion(key, (*_KEYS, *others))}")
    return settings


def _strings(value: Any, key: str) -> list[str]:
    words = value if isinstance(value, list) else [value]
    if not all(isinstance(word, str) for word in words):
        raise ProtodumpError(f"{key} is {value!r}; give a string or a list of strings")
    return words
