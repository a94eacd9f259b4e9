"""The policy file: protodump.toml, or [tool.protodump] in pyproject.toml."""

import os
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from protodump.base.errors import ProtodumpError
from protodump.base.spelling import suggestion
from protodump.compare.policy.patterns import matches_path
from protodump.compare.policy.rules import OPTIONS, Policy, Settings, key_of, parse_settings
from protodump.sources.disk import from_path
from protodump.sources.text import read_text

_NAMES = {key_of(name): name for name in OPTIONS}


class Override(NamedTuple):
    patterns: list[str]
    settings: Settings


@dataclass(frozen=True)
class Config:
    """What decides the policy of each model: the file's settings, its overrides, and the flags."""

    folder: str = "."
    base: Settings = field(default_factory=dict)
    overrides: list[Override] = field(default_factory=list)
    flags: Settings = field(default_factory=dict)
    path: str = ""

    def policy(self, *paths: str) -> Policy:
        """Later overrides win over earlier ones, and flags over all. `paths` are names for the one model."""
        settings = dict(self.base)
        relative = [os.path.relpath(path, self.folder).replace(os.sep, "/") for path in paths if path]
        for override in self.overrides:
            if matches_path(relative, override.patterns):
                settings |= override.settings
        # What a flag says must fail cannot be ignored by the file.
        settings["ignore"] = settings.get("ignore", frozenset()) - self.flags.get("fail_on", frozenset())
        return Policy(**(settings | self.flags))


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
    blob = from_path(path).blob
    if blob is None:
        raise ProtodumpError(f"{path} is a folder; name the policy file in it")
    try:
        text = read_text(blob)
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
        if table is not None and os.path.basename(path) != "pyproject.toml" and data.keys() & {*_NAMES, "overrides"}:
            raise ProtodumpError("it has settings both at the top and under [tool.protodump]; keep one place")
        return _parse(data if table is None else table, path)
    except (ValueError, RecursionError, ProtodumpError) as error:
        raise ProtodumpError(f"{path}: {error}") from None


def _parse(table: Any, path: str) -> Config:
    base, overrides = _settings(table, "overrides"), table.get("overrides", [])
    if not isinstance(overrides, list):
        raise ProtodumpError("overrides is a list of tables; write each under [[overrides]], in double brackets")
    return Config(os.path.dirname(os.path.abspath(path)), base, [_override(each) for each in overrides], path=path)


def _override(table: Any) -> Override:
    settings = _settings(table, "path")
    if "path" not in table:
        raise ProtodumpError('an override has no path; give it a pattern, such as path = "models/*.onnx"')
    return Override(_strings(table["path"], "path"), settings)


def _settings(table: Any, other_key: str) -> Settings:
    if not isinstance(table, dict):
        raise ProtodumpError(f"expected a table of settings, not {table!r}")
    given = {}
    for key, value in table.items():
        if key in _NAMES:
            given[_NAMES[key]] = (_number if OPTIONS[_NAMES[key]].is_number else _strings)(value, key)
        elif key != other_key:
            raise ProtodumpError(f"{key!r} is not a setting; {suggestion(key, (*_NAMES, other_key))}")
    return parse_settings(given)


def _number(value: Any, key: str) -> Any:
    if type(value) not in (int, float):
        raise ProtodumpError(f"{key} is {value!r}; give a number, without quotes")
    return value


def _strings(value: Any, key: str) -> list[str]:
    words = value if isinstance(value, list) else [value]
    if not all(isinstance(word, str) for word in words):
        raise ProtodumpError(f"{key} is {value!r}; give a string or a list of strings")
    return words
