"""The policy file: protodump.toml, or [tool.protodump] in pyproject.toml."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from protodump.base.errors import ProtodumpError
from protodump.base.spelling import suggestion
from protodump.compare.policy.options import EVERYTHING, Quantity
from protodump.compare.policy.patterns import matches_path
from protodump.compare.policy.rules import (
    CHECK_OPTIONS,
    OPTIONS,
    Policy,
    Settings,
    idle_options,
    key_of,
    parse_settings,
)
from protodump.model.categories import Category
from protodump.sources.hub.addresses import is_address

OPTION_NAMES = {key_of(name): name for name in OPTIONS}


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
    warnings: list[str] = field(default_factory=list)
    flags_are_stored: bool = False  # as a hook's are, for whichever models a commit touches

    def relative(self, paths: Iterable[str]) -> list[str]:
        return [relative_path(path, self.folder).replace(os.sep, "/") for path in paths if path]

    @property
    def may_run(self) -> bool:
        """For any model."""
        layers = [self.base, *(each.settings for each in self.overrides), self.flags]
        return any(
            layer.get("run") or "max_kl" in layer or Category.OUTPUTS in layer.get("fail_on", ()) for layer in layers
        )

    @property
    def idle_flags(self) -> list[str]:
        return idle_options(self.flags, self.may_run)

    def _in_file(self, paths: Iterable[str]) -> Settings:
        settings, relative = dict(self.base), self.relative(paths)
        for override in self.overrides:
            if matches_path(relative, override.patterns):
                settings |= override.settings
        return settings

    def exempts(self, path: str) -> bool:
        """Whether the file says `check = false` for it."""
        return self._in_file([path]).get("check") is False

    def names_as_inputs(self, path: str) -> bool:
        """Whether it is a file of inputs for a run, and so no model."""
        layers = [self.base, *(override.settings for override in self.overrides)]
        named = [self._beside(name) for layer in layers for name in layer.get("inputs", ())]
        named += [name for name in self.flags.get("inputs", ()) if isinstance(name, str)]
        return os.path.realpath(path) in map(os.path.realpath, named)

    def _beside(self, name: str) -> str:
        return os.path.join(self.folder, name.replace("\\", "/"))

    def _text_inside(self, name: str) -> str:
        """A report quotes the text, so a policy file from a pull request must not name just any file."""
        path, folder = Path(self._beside(name)).resolve(), Path(self.folder).resolve()
        if not path.is_relative_to(folder) or any(part.startswith(".") for part in path.relative_to(folder).parts):
            raise ProtodumpError(
                f"text is {name!r}, which is hidden or outside the policy's folder; move it, or use --text"
            )
        return relative_path(self._beside(name))

    def policy(self, *paths: str) -> Policy:
        """Later overrides win over earlier ones, and flags over all. `paths` are names for the one model."""
        settings = self._in_file(paths)
        if "inputs" in settings:
            settings["inputs"] = tuple(relative_path(self._beside(name)) for name in settings["inputs"])
        if "text" in settings:
            settings["text"] = self._text_inside(settings["text"])
        if "adapter" in settings:
            settings["adapter"] = relative_path(self._beside(settings["adapter"]))
        if self.flags_are_stored and is_address(self.flags.get("adapter", "")):
            raise ProtodumpError("a hook never fetches from the hub; download the adapter, and give its folder")
        # What a flag says must fail cannot be ignored by the file.
        asked = self.flags.get("fail_on", frozenset()) | ({Category.OUTPUTS} if self.flags.get("run") else set())
        settings["ignore"] = settings.get("ignore", frozenset()) - asked
        return Policy(**(settings | self.flags))


def relative_path(path: str, start: str = ".") -> str:
    try:
        return os.path.relpath(path, start)
    except ValueError:
        # No relative path leads to another drive.
        return path


def parse_config(table: Any, path: str) -> Config:
    base, overrides = _settings(table, "overrides"), table.get("overrides", [])
    if not isinstance(overrides, list):
        raise ProtodumpError("overrides is a list of tables; write each under [[overrides]], in double brackets")
    path = relative_path(path)
    contradicted = sorted(base.get("ignore", frozenset()) & base.get("fail_on", frozenset()))
    is_all = base.get("fail_on", frozenset()) >= EVERYTHING
    warnings = [f"{path}: {each} is in fail-on and in ignore, so it never fails" for each in contradicted if not is_all]
    warnings += [f"{path}: {each}" for each in idle_options(base, runs=True)]
    folder = os.path.dirname(os.path.abspath(path))
    return Config(folder, base, [_override(each) for each in overrides], path=path, warnings=warnings)


def _override(table: Any) -> Override:
    settings = _settings(table, "path")
    if "path" not in table:
        raise ProtodumpError('an override has no path; give it a pattern, such as path = "models/*.onnx"')
    return Override(_strings(table["path"], "path"), settings)


def _settings(table: Any, other_key: str) -> Settings:
    if not isinstance(table, dict):
        raise ProtodumpError(f"expected a table of settings, not {table!r}")
    given = {}
    if isinstance(rules := table.get("check"), dict):
        keys = [key_of(name) for name in CHECK_OPTIONS]
        for key in rules.keys() - keys:
            hint = "move it above [check]" if key in OPTION_NAMES else suggestion(key, keys)
            raise ProtodumpError(f"{key!r} is not a setting of [check]; {hint}")
        table = table | rules | {"check": True}
    for key, value in table.items():
        if key in OPTION_NAMES:
            given[OPTION_NAMES[key]] = _checked(value, key, OPTIONS[OPTION_NAMES[key]].takes)
        elif key != other_key:
            raise ProtodumpError(f"{key!r} is not a setting; {suggestion(key, (*OPTION_NAMES, other_key))}")
    if is_address(given.get("adapter", "")):
        raise ProtodumpError("a policy file never fetches from the hub; give the adapter's folder, or use --adapter")
    return parse_settings(given)


def _checked(value: Any, key: str, takes: type) -> Any:
    if takes is list:
        return _strings(value, key)
    if takes in (dict, Quantity):
        return value
    if type(value) not in ((int, float) if takes in (int, float) else (takes,)):
        wanted = {str: "a string", bool: "true or false, without quotes"}.get(takes, "a number, without quotes")
        raise ProtodumpError(f"{key} is {value!r}; give {wanted}")
    return value


def _strings(value: Any, key: str) -> list[str]:
    words = value if isinstance(value, list) else [value]
    if not all(isinstance(word, str) for word in words):
        raise ProtodumpError(f"{key} is {value!r}; give a string or a list of strings")
    return words
