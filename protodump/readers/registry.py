"""Every format. Detection, folders, git's patterns, snapshots and the API all ask here."""

import importlib
import posixpath
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import cache

from protodump.base.errors import ProtodumpError
from protodump.model.dialect import Dialect
from protodump.readers.format import FolderRule, Format

# Each has FORMATS. Where two formats fit a file with equal evidence, the earlier wins.
_MODULES = [
    "protodump.readers.onnx.formats",
    "protodump.readers.tensorflow.formats",
    "protodump.readers.smaug.formats",
    "protodump.readers.safetensors.formats",
    "protodump.readers.pytorch.formats",
    "protodump.readers.gguf.formats",
    "protodump.readers.tflite.formats",
    "protodump.readers.coreml.formats",
    "protodump.readers.snapshot.formats",
    "protodump.readers.torch_graph.formats",
    "protodump.readers.foreign",
]


def register(module: str) -> None:
    """Add the formats of a module that is not part of protodump."""
    _MODULES.append(module)
    formats.cache_clear()


@cache
def formats() -> list[Format]:
    return [each for module in _MODULES for each in importlib.import_module(module).FORMATS]


def format_named(name: str) -> Format:
    readable = {each.name: each for each in formats() if each.reader}
    if name not in readable:
        raise ProtodumpError(f"{name!r} is not a format; choose from {', '.join(readable)}")
    return readable[name]


def format_of_message(full_name: str) -> str | None:
    # TensorBoard's copy of TensorFlow's schemas has a package of its own.
    full_name = full_name.replace("tensorboard.", "tensorflow.", 1)
    return next((each.name for each in formats() if each.message == full_name), None)


def dialect_named(name: str) -> Dialect | None:
    return next((dialect for each in formats() for dialect in each.dialects if dialect.name == name), None)


def folder_rules() -> list[tuple[Format, FolderRule]]:
    rules = [(known, known.folder) for known in formats() if known.folder]
    return sorted(rules, key=lambda pair: not pair[1].comes_first)


def first_parts(paths: list[str]) -> dict[str, str]:
    """For each later part of a split model, its first part, if that is there."""
    finders, known = [each.first_part for each in formats() if each.first_part], set(paths)
    return {path: first for find in finders for path in paths if (first := find(path)) and first in known}


def git_patterns(with_local: bool) -> list[str]:
    shared = [pattern for each in formats() for pattern in each.git_patterns]
    local = [pattern for each in formats() for pattern in each.local_git_patterns] if with_local else []
    return list(dict.fromkeys([*shared, *local]))


def is_named_as_model(path: str) -> bool:
    return _has_name(path, lambda each: (*each.usual_names, *each.sure_names))


def unread_format_named_as(path: str) -> Format | None:
    """For a file whose content says nothing. It may be one of several that make up a model."""
    path = path.replace("\\", "/").lower()
    return next((each for each in formats() if any(fnmatchcase(path, one) for one in each.unread_paths)), None)


def format_read_by_name(path: str) -> Format | None:
    name = posixpath.basename(path).lower()
    readers = (each for each in formats() if each.reads_by_name)
    return next((each for each in readers if any(fnmatchcase(name, pattern) for pattern in each.sure_names)), None)


def is_surely_a_model(path: str) -> bool:
    return _has_name(path, lambda each: each.sure_names)


def is_named_as_protobuf(path: str) -> bool:
    return _has_name(path, lambda each: (*each.usual_names, *each.sure_names) if each.message else ())


def is_named_as_side_file(path: str) -> bool:
    """By habit only: a side file may have any name."""
    return _has_name(path, lambda each: each.side_file_names)


def _has_name(path: str, patterns_of: Callable[[Format], Iterable[str]]) -> bool:
    name = posixpath.basename(path).lower()
    return any(fnmatchcase(name, pattern) for each in formats() for pattern in patterns_of(each))
