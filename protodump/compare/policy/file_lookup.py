"""Find the policy file, and stop at one that is misnamed: its rules would be left out unnoticed."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from protodump.base import limits
from protodump.base.errors import ProtodumpError
from protodump.compare.policy.file import OPTION_NAMES, Config, parse_config, relative_path
from protodump.sources.disk import from_path
from protodump.sources.source import Source
from protodump.sources.text import read_text

FILE_NAMES = ("protodump.toml", "pyproject.toml")
_NEAR_MISS = re.compile(r"\.?proto[-_]?dump([-_]?ml)?(rc)?", re.IGNORECASE)


def searched_folders() -> list[str]:
    """From the working folder up to the root of its repository."""
    folders = [os.getcwd()]
    while not os.path.exists(os.path.join(folders[-1], ".git")) and folders[-1] != os.path.dirname(folders[-1]):
        folders.append(os.path.dirname(folders[-1]))
    return folders


def _on_disk(path: str) -> Source | None:
    return from_path(relative_path(path)) if os.path.isfile(path) else None


def find_config(path: str | None = None, open_file: Callable[[str], Source | None] = _on_disk) -> Config:
    """The given file, or the nearest one. `open_file` may take it from elsewhere than the disk."""
    if path is not None:
        source = from_path(path) if open_file is _on_disk else open_file(os.path.abspath(path))
        return _required(source, path) if source else Config()
    warnings: list[str] = []
    for folder in searched_folders():
        own, shared = (open_file(os.path.join(folder, name)) for name in FILE_NAMES)
        found = _in_pyproject(shared, os.path.join(folder, FILE_NAMES[1])) if shared and not own else None
        if own:
            found = _required(own, os.path.join(folder, FILE_NAMES[0]))
            if shared and shared.blob and b"[tool.protodump]" in shared.blob.head(limits.MIB):
                warnings.append(f"{shared.label}: [tool.protodump] is not read, since {own.label} is")
        if found:
            return replace(found, warnings=[*warnings, *found.warnings])
        warnings += _misnamed_files(folder)
    return Config(warnings=warnings)


def _misnamed_files(folder: str) -> list[str]:
    names = os.listdir(folder) if os.access(folder, os.R_OK) else []
    stems = {name: re.sub(r"(?i)\.(toml|ya?ml|cfg|ini)$", "", name) for name in names}
    near = [
        name for name, stem in stems.items() if stem != name and name not in FILE_NAMES and _NEAR_MISS.fullmatch(stem)
    ]
    warnings = []
    for name in sorted(near):
        message = f"{relative_path(os.path.join(folder, name))} is not read; the policy file is protodump.toml"
        # One in another language may belong to a CI system.
        if name.lower().endswith(".toml"):
            raise ProtodumpError(message)
        warnings.append(message)
    return warnings


@contextlib.contextmanager
def _naming(source: Source) -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError, ProtodumpError) as error:
        raise ProtodumpError(f"{source.label}: {error}") from None


def _toml(text: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """The document, and its [tool] table."""
    import tomllib

    data = tomllib.loads(text)
    return data, data["tool"] if isinstance(data.get("tool"), dict) else {}


def _required(source: Source, path: str) -> Config:
    if source.blob is None:
        raise ProtodumpError(f"{source.label} is a folder; name the policy file in it")
    with _naming(source):
        data, tool = _toml(read_text(source.blob))
        is_pyproject = os.path.basename(path) == "pyproject.toml"
        if "protodump" not in tool and is_pyproject:
            raise ProtodumpError("it has no [tool.protodump] table; add one")
        if "protodump" in tool and not is_pyproject and data.keys() & {*OPTION_NAMES, "overrides"}:
            raise ProtodumpError("it has settings both at the top and under [tool.protodump]; keep one place")
        return parse_config(tool.get("protodump", data), path)


def _in_pyproject(source: Source, path: str) -> Config | None:
    assert source.blob is not None
    with _naming(source):
        text = read_text(source.blob)
        if not _NEAR_MISS.search(text):
            return None
        data, tool = _toml(text)
        tables = [[name] for name in data] + [
            [name, key] for name in ("tool", "tools") if isinstance(data.get(name), dict) for key in data[name]
        ]
        for steps in tables:
            if steps != ["tool", "protodump"] and _NEAR_MISS.fullmatch(steps[-1]):
                raise ProtodumpError(f"[{'.'.join(steps)}] is not read; the table is [tool.protodump]")
        if "protodump" in tool and "overrides" in data:
            raise ProtodumpError("[[overrides]] is not read; write [[tool.protodump.overrides]]")
        return parse_config(tool["protodump"], path) if "protodump" in tool else None
