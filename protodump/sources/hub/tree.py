"""A repository on the hub, as a tree of sources."""

import os
import posixpath
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from protodump.base import extras
from protodump.base.errors import ProtodumpError, Unreadable
from protodump.base.spelling import nearest
from protodump.model.blob import Lazy
from protodump.sources.hub.fetching import HubBlob
from protodump.sources.source import Folder, Source, Subtree, Tree

if TYPE_CHECKING:
    from protodump.sources.hub.client import Repository

# From the paths in a folder to those that hold its model once more, and the words that say so.
Sifting = Callable[[list[str]], tuple[list[str], str]]


class HubTree(Tree):
    def __init__(self, repository: "Repository") -> None:
        self.repository, self.root, self.warnings = repository, repository.label, list(repository.warnings)
        self.blobs = {path: HubBlob(repository, path) for path in sorted(repository.files)}
        self.left_out: set[str] = set()

    def label(self, path: str) -> str:
        return self.root if path in ("", ".") else f"{self.root}/{path}"

    def files(self) -> list[str]:
        return [path for path in self.blobs if path not in self.left_out]

    def source(self, path: str) -> Source:
        if path in self.blobs:
            folder, name = posixpath.split(path)
            return Source(self.label(path), name, self.blobs[path], HubFolder(self, folder))
        inside = HubFolder(self, "" if path == "." else path)
        if not inside.files(deep=True):
            meant = nearest(path, self.blobs)
            fix = f"did you mean {meant}?" if meant else "check the path"
            raise ProtodumpError(f"{self.label(path)} does not exist; {fix}")
        return Source(self.label(path), "", None, inside)


class HubFolder(Folder):
    def __init__(self, tree: HubTree, path: str) -> None:
        self._tree, self._path, self.warnings = tree, path, tree.warnings

    def open(self, path: str) -> HubBlob:
        whole_path = posixpath.join(self._path, path)
        if whole_path not in self._tree.blobs:
            raise Unreadable(f"{self._tree.label(whole_path)} does not exist; upload it with its model")
        return self._tree.blobs[whole_path]

    def files(self, under: str = "", deep: bool = False) -> list[str]:
        prefix = posixpath.join(self._path, under, "")
        inside = [path.removeprefix(prefix) for path in self._tree.files() if path.startswith(prefix)]
        return [path for path in inside if deep or "/" not in path]

    def tree(self) -> Tree:
        return Subtree(self._tree, self._path)

    def on_disk(self, is_needed: Callable[[str], bool]) -> str | None:
        needed = [path for path in self.files() if is_needed(path)]
        kept = [self._tree.repository.download(posixpath.join(self._path, path)) for path in needed]
        return os.path.dirname(kept[0]) if kept else None

    def meet(self, name: str, other: Source) -> None:
        if isinstance(other.folder, HubFolder):
            theirs = {blob.identity: blob for blob in other.folder._tree.blobs.values() if blob.identity}
            for blob in self._tree.blobs.values():
                if blob.identity in theirs:
                    blob.pair_with(theirs[blob.identity])
            return
        for path in self.files(deep=True):
            self.open(path).namesake = Lazy(partial(other.folder.side_file, path))
        if name and other.blob:
            self.open(name).namesake = other.blob


def hub_source(address: str, sift: Sifting) -> Source:
    if not extras.HUB.is_installed:
        raise ProtodumpError(f"{address} {extras.HUB.advice}")
    from protodump.sources.hub.client import Repository

    repository = Repository(address)
    tree = HubTree(repository)
    source = tree.source(repository.path)
    if source.blob is None:
        paths, words = sift(source.folder.files(deep=True))
        if paths:
            tree.left_out = {posixpath.join(repository.path, path) for path in paths}
            tree.warnings.append(f"{source.label} {words}")
    return source
