"""A Source is a file to read, its Folder holds its side files, and a Tree holds many sources."""

import os
import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from protodump.base.errors import NotLent, ProtodumpError, Unreadable
from protodump.model.blob import Blob
from protodump.sources import lfs


def _clean(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def is_outside(path: str) -> bool:
    clean = _clean(path)
    return clean.startswith("/") or clean.split("/")[0] == ".." or bool(os.path.splitdrive(clean)[0])


# JSON can spell half of a surrogate pair. The halves left out here stand for bytes that are not UTF-8.
_IN_NO_PATH = r"[\0\ud800-\udc7f\udd00-\udfff]"


class Folder:
    """The files around a model. Paths are relative to it and use `/`."""

    warnings: Sequence[str] = ()  # of how its files were come by

    def open(self, path: str) -> Blob:
        """Raises Unreadable with a reason that names the file."""
        raise NotImplementedError

    def files(self, under: str = "", deep: bool = False) -> list[str]:
        """The sorted paths of the files in a subfolder, relative to it; none if it does not exist."""
        raise NotImplementedError

    def around(self, name: str) -> "Folder":
        """This folder, as the folder of the model file `name`."""
        return self

    def tree(self) -> "Tree":
        """This folder, as one side of a diff of folders."""
        raise NotImplementedError

    def on_disk(self, is_needed: Callable[[str], bool]) -> str | None:
        """For a library that opens files itself: a folder with the needed ones, if there can be one."""
        return None

    def meet(self, name: str, other: "Source") -> None:
        """Learn of the other side of a diff, whose bytes need not be fetched twice. `name` is this side's file."""

    def side_file(self, path: str) -> Blob:
        """A file that a model names, which is untrusted."""
        if not path or re.search(_IN_NO_PATH, path):
            raise Unreadable(f"the side file's name, {path!r}, is not a path")
        if is_outside(path):
            raise Unreadable(f"{path} is outside the model's folder; move it beside the model")
        blob = self.open(_clean(path))
        if blob.identity is None and lfs.is_pointer(blob):
            raise Unreadable(f"{path} is a Git LFS pointer; {lfs.FIX}")
        return blob


class NoFolder(Folder):
    def __init__(self, reason: str) -> None:
        self._reason = reason

    def open(self, path: str) -> Blob:
        raise NotLent(f"{path} was not read: {self._reason}")

    def files(self, under: str = "", deep: bool = False) -> list[str]:
        return []


@dataclass(eq=False)
class Source:
    """A file and the folder around it or, without `blob`, the folder itself."""

    label: str  # as the user gave it, for messages
    name: str  # the file's own name, by which its side files are found
    blob: Blob | None
    folder: Folder
    path: str = ""  # where it lies in the work tree or on disk, for the policy's patterns


class Tree:
    """All the files of one side of a diff of many models, by paths that use `/`."""

    root = "."  # where those paths lie on disk, for the policy's patterns

    def files(self) -> list[str]:
        raise NotImplementedError

    def closed_folders(self) -> list[str]:
        """Submodules, and folders that cannot be listed. Asking for their source raises Unresolved."""
        return []

    def source(self, path: str) -> Source:
        raise NotImplementedError

    def label(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.root, path))

    @property
    def title(self) -> str:
        """What people call the whole of it."""
        return self.label(".")

    def contents(self, paths: list[str]) -> list[bytes]:
        """Of small files. One that cannot be read is empty."""
        found = []
        for path in paths:
            try:
                blob = self.source(path).blob
                found.append(blob.whole() if blob else b"")
            except ProtodumpError:
                found.append(b"")
        return found


class BrokenLink(Unreadable):
    """A path of a Tree that leads to no file."""


class Subtree(Tree):
    """A folder of a tree, as one side of a diff of folders."""

    def __init__(self, tree: Tree, path: str) -> None:
        self._tree, self._prefix, self.root = tree, posixpath.join(path, ""), os.path.join(tree.root, path)

    def _inside(self, paths: list[str]) -> list[str]:
        return sorted(path.removeprefix(self._prefix) for path in paths if path.startswith(self._prefix))

    def files(self) -> list[str]:
        return self._inside(self._tree.files())

    def closed_folders(self) -> list[str]:
        return self._inside(self._tree.closed_folders())

    def source(self, path: str) -> Source:
        return self._tree.source(posixpath.normpath(self._prefix + path))

    def label(self, path: str) -> str:
        return self._tree.label(posixpath.normpath(self._prefix + path))
