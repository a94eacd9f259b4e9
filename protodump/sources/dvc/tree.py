"""A tree in which each DVC pointer is replaced by what it stands for."""

import contextlib
import hashlib
import os
import posixpath
from dataclasses import replace
from functools import cache, cached_property

from protodump.base.errors import ProtodumpError, Unreadable, Unresolved
from protodump.model.blob import Blob
from protodump.sources.dvc.pointers import Cache, CachedBlob, CachedFile, Closed, read_pointer
from protodump.sources.source import Folder, Source, Subtree, Tree


class DvcTree(Tree):
    """Where the inner tree has the file itself, as a folder does after `dvc checkout`, that is taken."""

    def __init__(self, inner: Tree, pointers: list[str]) -> None:
        self.inner, self.root, self._pointers = inner, inner.root, pointers

    @cached_property
    def tracked(self) -> dict[str, CachedFile | Closed]:
        cache_of, present = cache(Cache), self.inner.files()
        folders = {path[:at] for path in present for at, letter in enumerate(path) if letter == "/"}
        found: dict[str, CachedFile | Closed] = {}
        files = set(present)

        def read(path: str) -> bytes | None:
            return self.inner.contents([path])[0] if path in files else None

        for pointer, content in zip(self._pointers, self.inner.contents(self._pointers), strict=True):
            found |= read_pointer(pointer, content, cache_of(_project_of(os.path.join(self.root, pointer))), read)
        there = {*present, *folders}
        return {path: each for path, each in found.items() if path not in there or path == each.pointer}

    def take_edits(self, of_models: set[str]) -> None:
        """For a work tree: read the files that were edited since `dvc add` as they are now.

        Hashing a data set would take too long, so a file that is no model's counts as edited only if its size says so.
        """
        for path, stored in self.tracked.items():
            if not isinstance(stored, CachedFile) or not (path in of_models or stored.size is not None):
                continue
            full = os.path.join(self.root, path)
            # One that is not checked out, or cannot be opened, is what its pointer says.
            with contextlib.suppress(OSError):
                size = os.path.getsize(full)
                if os.path.isfile(full) and (path in of_models or size != stored.size):
                    with open(full, "rb") as file:
                        digest = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
                    if digest != stored.identity:
                        self.tracked[path] = stored._replace(identity=digest, size=size, edited=full)

    def files(self) -> list[str]:
        stored = (path for path, each in self.tracked.items() if isinstance(each, CachedFile))
        return sorted({*self.inner.files(), *stored}.difference(self._pointers))

    def closed_folders(self) -> list[str]:
        return [*self.inner.closed_folders(), *(p for p, each in self.tracked.items() if isinstance(each, Closed))]

    def label(self, path: str) -> str:
        return self.inner.label(path)

    @property
    def title(self) -> str:
        return self.inner.title

    def open(self, path: str) -> Blob | None:
        """None for a path that DVC does not track."""
        steps = path.split("/")
        for above in ("/".join(steps[: depth + 1]) for depth in range(len(steps))):
            if isinstance(closed := self.tracked.get(above), Closed):
                raise Unresolved(f"{self.label(above)} {closed.problem}", closed.identity)
        stored = self.tracked.get(path)
        return CachedBlob(stored, self.label(path)) if isinstance(stored, CachedFile) else None

    def source(self, path: str) -> Source:
        if path in self._pointers and path not in self.tracked:
            path = self._meant_by(path)
        folder, name = posixpath.split(path)
        if blob := self.open(path):
            return Source(self.label(path), name, blob, self._folder(folder), os.path.join(self.root, path))
        if self._tracks_below(path):
            inside = self._folder("" if path == "." else path)
            return Source(self.label(path), "", None, inside, os.path.join(self.root, path))
        own = self.inner.source(path)
        is_beside = own.blob is not None and self._tracks_below(folder)
        return replace(own, folder=_DvcFolder(self, folder, own.folder)) if is_beside else own

    def _meant_by(self, pointer: str) -> str:
        paths = [path for path, each in self.tracked.items() if each.pointer == pointer]
        usual = pointer.removesuffix(".dvc")
        return usual if not paths or paths[0].startswith(f"{usual}/") else posixpath.commonpath(paths) or "."

    def _tracks_below(self, folder: str) -> bool:
        return any(folder in ("", ".") or path.startswith(f"{folder}/") for path in self.tracked)

    def _folder(self, path: str) -> Folder:
        try:
            return _DvcFolder(self, path, self.inner.source(path or ".").folder)
        except ProtodumpError:
            return _DvcFolder(self, path, None)


class _DvcFolder(Folder):
    def __init__(self, tree: DvcTree, path: str, inner: Folder | None) -> None:
        self._tree, self._path, self._inner = tree, path, inner

    def open(self, path: str) -> Blob:
        full = posixpath.join(self._path, path)
        if blob := self._tree.open(full):
            return blob
        if self._inner is None:
            raise Unreadable(f"{self._tree.label(full)} is not tracked by DVC; add it with its model")
        return self._inner.open(path)

    def files(self, under: str = "", deep: bool = False) -> list[str]:
        paths = Subtree(self._tree, posixpath.join(self._path, under)).files()
        return [path for path in paths if deep or "/" not in path]

    def tree(self) -> Tree:
        return Subtree(self._tree, self._path)


def _project_of(pointer: str) -> str:
    folder = os.path.dirname(os.path.abspath(pointer))
    while not os.path.isdir(os.path.join(folder, ".dvc")) and folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
    return folder
