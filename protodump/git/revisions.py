"""The files of a commit or of the index. A model's side files always come from its own revision."""

import os
import posixpath
import re
from collections.abc import Hashable
from functools import cached_property

from protodump.base.errors import NotAModel, ProtodumpError, Unreadable
from protodump.folders import Tree, is_named_as_model
from protodump.git import command
from protodump.model.blob import Blob, Lazy
from protodump.readers.sources import LFS_FIX, LFS_POINTER, FileBlob, Folder, Scratch, Source

SHALLOW_FIX = "this clone is shallow; run `git fetch --unshallow`, or set `fetch-depth: 0` on actions/checkout"
_POINTER = re.compile(rb"oid sha256:([0-9a-f]{64})\s+size ([0-9]{1,18})")
_POINTER_BYTES = 1024
_LINK, _SUBMODULE = "120000", "160000"
_MOST_LINKS = 8


def is_shallow() -> bool:
    return command.attempt("rev-parse", "--is-shallow-repository") == "true"


def find_tree(revision: str) -> str | None:
    return command.attempt("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{tree}}")


def resolve_tree(revision: str) -> str:
    found = find_tree(revision)
    if found is None:
        raise ProtodumpError(
            f"{revision} is not a revision here: {SHALLOW_FIX if is_shallow() else 'check the name, or fetch it'}"
        )
    return found


class _LfsBlob(Lazy):
    """Its size and identity come from the pointer, so an unchanged file is never downloaded."""

    def __init__(self, tree: "GitTree", path: str, pointer: bytes, oid: str, size: int) -> None:
        super().__init__(self._fetch)
        self._tree, self._path, self._pointer, self._oid, self._size = tree, path, pointer, oid, size
        self._failure = ""

    @property
    def size(self) -> int:
        return self._size

    @property
    def identity(self) -> Hashable:
        return self._oid

    def _fetch(self) -> Blob:
        tree, oid = self._tree, self._oid
        stored = os.path.join(tree.lfs_objects, oid[:2], oid[2:4], oid)
        if os.path.isfile(stored) and os.path.getsize(stored) == self._size:
            return FileBlob(stored, tree.label(self._path))
        if not self._failure:
            try:
                blob = Scratch().keep(
                    command.stream("lfs", "smudge", "--", self._path, cwd=tree.root, given=self._pointer)
                )
                if blob.size == self._size and blob.head(len(LFS_POINTER)) != LFS_POINTER:
                    return blob
            except Unreadable:
                pass
            self._failure = f"{tree.label(self._path)} is a Git LFS pointer whose content is not here; {LFS_FIX}"
        raise Unreadable(self._failure)


class _GitBlob(Lazy):
    def __init__(self, content: Blob, oid: str) -> None:
        super().__init__(lambda: content)
        self._oid = oid

    @property
    def identity(self) -> Hashable:
        return self._oid


class GitTree(Tree):
    """`tree` is a tree's id, or None for the index."""

    def __init__(self, root: str, tree: str | None, name: str, stages: str = "02") -> None:
        # During a conflict, stage 2 of the index is our side.
        self.root, self._tree, self._name, self._stages = root, tree, name, stages

    def label(self, path: str) -> str:
        return f"{self._name}:{path}"

    @cached_property
    def lfs_objects(self) -> str:
        common = command.output("rev-parse", "--git-common-dir", cwd=self.root)
        return os.path.join(self.root, common, "lfs", "objects")

    @cached_property
    def _entries(self) -> dict[str, tuple[str, str]]:
        """Each path's mode and object id."""
        if self._tree is None:
            rows = [row.split("\t", 1) for row in command.records("ls-files", "--stage", "-z", cwd=self.root)]
            return {path: (meta.split()[0], meta.split()[1]) for meta, path in rows if meta[-1] in self._stages}
        rows = [
            row.split("\t", 1)
            for row in command.records("ls-tree", "-r", "-z", "--full-tree", self._tree, cwd=self.root)
        ]
        return {path: (meta.split()[0], meta.split()[2]) for meta, path in rows}

    @cached_property
    def links(self) -> dict[str, str]:
        """Where each symbolic link leads in the end, which may be no file of this tree."""
        ids = {path: oid for path, (mode, oid) in self._entries.items() if mode == _LINK}
        asked = "".join(f"{oid}\n" for oid in ids.values()).encode()
        answer = command.run("cat-file", "--batch=%(objectsize)", cwd=self.root, given=asked).stdout if ids else b""
        steps = {}
        for path in ids:
            size, _, answer = answer.partition(b"\n")
            length = int(size) if size.isdigit() else -1
            steps[path] = posixpath.normpath(
                posixpath.join(posixpath.dirname(path), os.fsdecode(answer[: max(0, length)]))
            )
            answer = answer[length + 1 :]
        ends = dict(steps)
        for _ in range(_MOST_LINKS):
            ends = {path: steps.get(end, end) for path, end in ends.items()}
        return ends

    def submodules(self) -> list[str]:
        return [path for path, (mode, _) in self._entries.items() if mode == _SUBMODULE]

    def _is_file(self, path: str) -> bool:
        return self._entries.get(self.links.get(path, path), ("", ""))[0].startswith("100")

    def files(self) -> list[str]:
        """A link that is named as a model stays, wherever it leads, so that it cannot change unnoticed."""
        return [path for path in self._entries if self._is_file(path) or is_named_as_model(path)]

    def open(self, path: str) -> Blob:
        if path not in self._entries:
            raise Unreadable(f"{self.label(path)} is not in git; commit it with its model")
        if not self._is_file(path):
            raise Unreadable(f"{self.label(path)} is a submodule, or a link to no file in git; commit the file itself")
        oid = self._entries[self.links.get(path, path)][1]
        try:
            content = Scratch().keep(command.stream("cat-file", "blob", oid, cwd=self.root))
        except Unreadable as error:
            raise Unreadable(f"{self.label(path)} cannot be read: {error}") from None
        if content.size <= _POINTER_BYTES and content.head(len(LFS_POINTER)) == LFS_POINTER:
            if pointer := _POINTER.search(content.whole()):
                return _LfsBlob(self, path, content.whole(), pointer[1].decode(), int(pointer[2]))
            raise Unreadable(f"{self.label(path)} is a damaged Git LFS pointer; {LFS_FIX}")
        return _GitBlob(content, oid)

    def source(self, path: str) -> Source:
        if path in self._entries:
            folder, name = posixpath.split(path)
            return Source(
                self.label(path), name, self.open(path), GitFolder(self, folder), os.path.join(self.root, path)
            )
        inside = GitFolder(self, "" if path == "." else path)
        if not inside.files(deep=True):
            raise NotAModel(
                f"{self.label(path)} does not exist; paths after a colon start at the repository's root, or with ./"
            )
        return Source(self.label(path), "", None, inside, os.path.join(self.root, path))


class GitFolder(Folder):
    def __init__(self, tree: GitTree, path: str) -> None:
        self.tree, self.path = tree, path
        self._opened: dict[str, Blob | Unreadable] = {}

    def open(self, path: str) -> Blob:
        if path not in self._opened:
            try:
                self._opened[path] = self.tree.open(posixpath.join(self.path, path))
            except Unreadable as error:
                self._opened[path] = error
        found = self._opened[path]
        if isinstance(found, Unreadable):
            raise found
        return found

    def files(self, under: str = "", deep: bool = False) -> list[str]:
        prefix = posixpath.join(self.path, under, "")
        inside = [path[len(prefix) :] for path in self.tree.files() if path.startswith(prefix)]
        return sorted(path for path in inside if deep or "/" not in path)


class Subtree(Tree):
    """A folder of a revision, as one side of a diff of folders."""

    def __init__(self, folder: GitFolder) -> None:
        self._folder, self.root = folder, os.path.join(folder.tree.root, folder.path)

    def files(self) -> list[str]:
        return self._folder.files(deep=True)

    def source(self, path: str) -> Source:
        return self._folder.tree.source(posixpath.normpath(posixpath.join(self._folder.path, path)))


def revision_source(name: str) -> Source:
    """`REV:path` as git reads it: from the root, unless the path starts with a dot. `:path` is the index."""
    split = re.fullmatch(r"((?:[^:{]|\{[^}]*\})*):(.*)", name, re.DOTALL)
    if split is None or command.attempt("rev-parse", "--git-dir") is None:
        raise ProtodumpError(f"{name} does not exist, and REV:path works only inside a git repository")
    revision, path = split[1], split[2]
    root = command.repository_root()
    tree = GitTree(root, resolve_tree(revision) if revision else None, revision)
    if not revision and re.match("[0-3]:", path):
        tree, path = GitTree(root, None, f":{path[0]}", "0" + path[0]), path[2:]
    if path == "." or path.startswith(("./", "../")):
        path = posixpath.join(command.output("rev-parse", "--show-prefix"), path)
    return tree.source(posixpath.normpath(path))
