"""Sources, folders and trees on disk."""

import os
import re
import stat
from collections.abc import Callable
from functools import cached_property

from protodump.base.errors import NotAModel, ProtodumpError, Unreadable, Unresolved
from protodump.model.blob import CHUNK, Blob, MemoryBlob
from protodump.sources.dvc.following import with_dvc
from protodump.sources.files import FileBlob, describe_os_error
from protodump.sources.source import BrokenLink, Folder, Source, Tree
from protodump.sources.streams import from_stream

_NEVER_ENTERED = (".git", ".dvc")


def _unlisted(error: OSError) -> Unresolved:
    return Unresolved(f"{os.path.normpath(error.filename)} cannot be listed: {(error.strerror or str(error)).lower()}")


def _refuse_unlisted(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise _unlisted(error)


def _hub_stores(folder: str) -> list[str]:
    """Where the links of a folder in Hugging Face's cache lead: CACHE/models--NAME/snapshots/COMMIT, or below that."""
    inside = re.fullmatch(r"(.*)[/\\](models--[^/\\]+)[/\\]snapshots[/\\].+", folder)
    if inside is None:
        return []
    own, shared = os.path.join(inside[1], inside[2], "blobs"), os.path.join(inside[1], "blobs")
    return [own, shared] if os.path.isfile(os.path.join(shared, ".huggingface-shared-blobs")) else [own]


class DiskFolder(Folder):
    """`also_under` is a second folder into which links may lead: that of the model file's own real path."""

    def __init__(self, path: str, also_under: str | None = None) -> None:
        self.path = path or "."
        self._roots = [os.path.realpath(self.path), *([also_under] if also_under else [])]
        self._roots += _hub_stores(self._roots[0])
        self._opened: dict[str, Blob] = {}

    def open(self, path: str) -> Blob:
        if path not in self._opened:
            real = os.path.realpath(os.path.join(self.path, path))
            if not any(real.startswith(os.path.join(root, "")) for root in self._roots):
                raise Unreadable(f"{path} links to a file outside the model's folder; copy it there")
            self._opened[path] = FileBlob(real, path)
        return self._opened[path]

    def files(self, under: str = "", deep: bool = False) -> list[str]:
        top, found = os.path.join(self.path, under), []
        for folder, inner, names in os.walk(top, onerror=_refuse_unlisted):
            inner[:] = [name for name in inner if name != ".git"]
            found += [os.path.relpath(os.path.join(folder, name), top).replace(os.sep, "/") for name in names]
            if not deep:
                break
        return sorted(found)

    def around(self, name: str) -> Folder:
        return DiskFolder(self.path, os.path.dirname(os.path.realpath(os.path.join(self.path, name))))

    def on_disk(self, is_needed: Callable[[str], bool]) -> str:
        return self.path

    def tree(self) -> Tree:
        return with_dvc(DiskTree(self.path))


class DiskTree(Tree):
    def __init__(self, root: str) -> None:
        self.root = root
        self._unlisted: dict[str, OSError] = {}

    def files(self) -> list[str]:
        return self._files

    def closed_folders(self) -> list[str]:
        self.files()
        return sorted(self._unlisted)

    def _note_unlisted(self, error: OSError) -> None:
        self._unlisted[os.path.relpath(error.filename, self.root).replace(os.sep, "/")] = error

    @cached_property
    def _files(self) -> list[str]:
        found: list[str] = []
        above: dict[str, frozenset[str]] = {self.root: frozenset()}
        for folder, inner, names in os.walk(self.root, onerror=self._note_unlisted, followlinks=True):
            real = os.path.realpath(folder)
            # A link back up the tree would never end.
            is_loop = real in above[folder]
            inner[:] = [] if is_loop else [name for name in inner if name not in _NEVER_ENTERED]
            above |= {os.path.join(folder, name): above[folder] | {real} for name in inner}
            if not is_loop:
                found += [os.path.relpath(os.path.join(folder, name), self.root).replace(os.sep, "/") for name in names]
        return sorted(found)

    def source(self, path: str) -> Source:
        full = os.path.join(self.root, path)
        if path in self._unlisted:
            raise _unlisted(self._unlisted[path])
        try:
            os.stat(full)
        except OSError as error:
            failure = Unresolved if isinstance(error, PermissionError) else BrokenLink
            raise failure(describe_os_error(os.path.normpath(full), error)) from None
        if not (os.path.isfile(full) or os.path.isdir(full)):
            raise NotAModel(f"{full} is not a regular file")
        return from_path(os.path.normpath(full))


def from_path(path: str, label: str | None = None) -> Source:
    label = label or path
    try:
        mode = os.stat(path).st_mode
        if stat.S_ISDIR(mode):
            return Source(label, "", None, DiskFolder(path), path)
        if stat.S_ISFIFO(mode):
            with open(path, "rb") as pipe:
                return from_stream(pipe, label)
    except OSError as error:
        raise ProtodumpError(describe_os_error(label, error)) from None
    except ValueError:
        raise ProtodumpError(f"{label!r} is not a path") from None
    file = FileBlob(path, label)
    blob = MemoryBlob(file.still_growing().whole()) if file.size <= CHUNK else file
    parent, name = os.path.split(path)
    return Source(label, name, blob, DiskFolder(parent, os.path.dirname(os.path.realpath(path))), path)
