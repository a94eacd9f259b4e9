"""Where each stage of a pipeline works. `dvc.lock` gives paths from there, and only `dvc.yaml` says where that is.

export: {foreach: [de, en], do: {wdir: "models/${item}"}}       the stage export@de works in models/de
"""

import itertools
import json
import math
import posixpath
import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

from protodump.sources.dvc.documents import parsed
from protodump.sources.text import decoded

DEFINITIONS, _PARAMETERS = "dvc.yaml", "params.yaml"
_PLACEHOLDER = re.compile(r"(?<!\\)\$\{([^{}]*)\}")
_MOST_MEMBERS, _LONGEST_TEXT, _MOST_MERGED = 100_000, 4096, 1_000_000
Variables = dict[str, Any]


class Stages:
    """Any method may raise one of DOCUMENT_FAULTS."""

    def __init__(self, read: Callable[[str], bytes | None]) -> None:
        """`read` gives a file beside `dvc.lock`, or None if there is none."""
        self._read = read
        self._groups: dict[str, dict[str, Variables]] = {}
        self._merged = 0

    @cached_property
    def _document(self) -> Any:
        content = self._read(DEFINITIONS)
        return None if content is None else parsed(content) or {}

    def folder_of(self, stage: str) -> str | None:
        """None for a stage that is no longer defined, which DVC leaves in the lock file and passes over."""
        if self._document is None:
            return ""
        group, _, member = stage.partition("@")
        definition = (self._document.get("stages") or {}).get(group)
        if definition is None or bool(member) != ("foreach" in definition or "matrix" in definition):
            return None
        folder = definition.get("do", definition).get("wdir", "")
        if _PLACEHOLDER.search(folder):
            own = self._members(group, definition)[member] if member else {}
            # An item may itself mention a variable.
            folder = _text(_resolved(_resolved(folder, self._variables | own), self._variables))
        return str(folder).replace("\\", "/")

    @cached_property
    def _variables(self) -> Variables:
        found: Variables = {}
        has_parameters = self._read(_PARAMETERS) is not None
        sources = [_PARAMETERS] if has_parameters else []
        for source in [*sources, *self._document.get("vars", ())]:
            found = self._merge(found, self._variables_in(source) if isinstance(source, str) else source)
        return found

    def _variables_in(self, source: str) -> Variables:
        """`FILE` or `FILE:key,key`. A Python file is never run, so what it defines stays unknown."""
        path, _, keys = source.partition(":")
        content, suffix = self._read(path), posixpath.splitext(path)[1].lower()
        if content is None or suffix == ".py":
            return {}
        if suffix == ".toml":
            import tomllib

            data = tomllib.loads(decoded(content, "strict"))
        elif suffix == ".json":
            data = json.loads(content)
        else:
            data = parsed(content) or {}
        return {key: data[key] for key in keys.split(",")} if keys else data

    def _merge(self, old: Variables, new: Variables) -> Variables:
        # Aliases let a short document repeat its parts without end.
        self._merged += len(old) + len(new)
        if self._merged > _MOST_MERGED:
            raise ValueError
        merged = dict(old)
        for key, value in new.items():
            are_maps = isinstance(value, dict) and isinstance(old.get(key), dict)
            merged[key] = self._merge(old[key], value) if are_maps else value
        return merged

    def _members(self, group: str, definition: Any) -> dict[str, Variables]:
        """What `item` and `key` stand for in each stage of a group, by the end of its name."""
        if group not in self._groups:
            if "matrix" in definition:
                self._groups[group] = _combinations(definition["matrix"], self._variables)
            else:
                self._groups[group] = _items(definition["foreach"], self._variables)
        return self._groups[group]


def _items(written: Any, variables: Variables) -> dict[str, Variables]:
    items = _resolved(written, variables)
    if isinstance(items, dict):
        return {_text(key): {"item": item, "key": key} for key, item in items.items()}
    items = [_resolved(item, variables) for item in items]
    are_numbered = any(isinstance(item, dict | list) for item in items)
    return {_text(at if are_numbered else item): {"item": item} for at, item in enumerate(items)}


def _combinations(written: Any, variables: Variables) -> dict[str, Variables]:
    axes = {name: _resolved(values, variables) for name, values in _resolved(written, variables).items()}
    if math.prod(map(len, axes.values())) * len(axes) > _MOST_MEMBERS:
        raise ValueError
    found = {}
    for choice in itertools.product(*map(enumerate, axes.values())):
        item, words = {}, []
        for name, (at, value) in zip(axes, choice, strict=True):
            item[name] = _resolved(value, variables)
            words.append(f"{name}{at}" if isinstance(item[name], dict | list) else _text(item[name]))
        found["-".join(words)] = {"item": item, "key": "-".join(words)}
    return found


def _resolved(value: Any, variables: Variables) -> Any:
    """Text with its placeholders filled in. One on its own may stand for a list or a map."""
    if not isinstance(value, str):
        return value
    if len(value) > _LONGEST_TEXT:
        raise ValueError
    if alone := _PLACEHOLDER.fullmatch(value):
        return _looked_up(alone[1], variables)
    return _PLACEHOLDER.sub(lambda placeholder: _text(_looked_up(placeholder[1], variables)), value)


def _looked_up(path: str, variables: Variables) -> Any:
    """Such as `models[0].folder`."""
    value: Any = variables
    for step in re.findall(r"[^.\[\]\s]+", path):
        value = value[int(step)] if isinstance(value, list) else value[step]
    return value


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, dict | list | tuple | set) or len(str(value)) > _LONGEST_TEXT:
        raise TypeError
    return str(value)
