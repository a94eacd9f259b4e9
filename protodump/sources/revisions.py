"""The files of a commit or of the index. A model's side files always come from its own revision."""

import io
import os
import posixpath
import re
from collections.abc import Hashable
from functools import cached_property

from protodump.base.errors import NotAModel, ProtodumpError, Unreadable, Unresolved
from protodump.model.blob import Blob, Lazy
from protodump.sources import git, lfs
from protodump.sources.dvc.following import with_dvc
from protodump.sources.files import FileBlob
from protodump.sources.source import BrokenLink, Folder, Source, Subtree, Tree
from protodump.sources.streams import Scratch

SHALLOW_FIX = "this clone is shallow; run `git fetch --unshallow`, or set `fetch-depth: 0` on actions/checkout"
_LINK, _SUBMODULE = "120000", "160000"
_MOST_LINKS = 8


def is_shallow() -> bool:
    return git.attempt("rev-parse", "--is-shallow-repository") == "true"


def find_tree(revision: str) -> str | None:
    def parsed(name: str) -> str | None:
        return git.attempt("rev-parse", "--verify", "--quiet", "--end-of-options", name)

    # In `:/text` and `REV:folder`, git would take the suffix for part of the text or the path.
    found = parsed(revision) if ":" in revision else revision
    return found and parsed(f"{found}^{{tree}}")


def resolve_tree(revision: str) -> str:
    found = find_tree(revision)
    if found is None:
        raise ProtodumpError(
            f"{revision} is not a revision here: {SHALLOW_FIX if is_shallow() else 'check the name, or fetch it'}"
        )
    return found


def closed_submodule(label: str, commit: str | None = None) -> Unresolved:
    return Unresolved(f"{label} is a submodule, which is not entered; run protodump there", commit)


class _LfsBlob(Lazy):
    """Its size and identity come from the pointer, so an unchanged file is never downloaded."""

    is_behind_pointer = True

    def __init__(self, tree: "GitTree", path: str, pointer: lfs.Pointer) -> None:
        super().__init__(self._fetch)
        self._tree, self._path, self._pointer = tree, path, pointer
        self._has_failed = False

    @property
    def size(self) -> int:
        return self._pointer.size

    @property
    def identity(self) -> Hashable:
        return self._pointer.oid

    def _fetch(self) -> Blob:
        oid, label = self._pointer.oid, self._tree.label(self._path)
        stored = os.path.join(self._tree.lfs_objects, oid[:2], oid[2:4], oid)
        if os.path.isfile(stored) and os.path.getsize(stored) == self.size:
            return FileBlob(stored, label)
        if not self._has_failed and (downloaded := self._download()):
            return downloaded
        self._has_failed = True
        raise Unresolved(f"{label} is a Git LFS pointer whose content is not here; {lfs.FIX}", oid)

    def _download(self) -> Blob | None:
        smudge = git.stream("lfs", "smudge", "--", self._path, cwd=self._tree.root, given=self._pointer.content)
        try:
            blob = Scratch().keep(smudge)
        except Unreadable:
            return None
        return blob if blob.size == self.size and not lfs.is_pointer(blob) else None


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

    @property
    def title(self) -> str:
        return self._name or "the index"

    @cached_property
    def lfs_objects(self) -> str:
        common = git.output("rev-parse", "--git-common-dir", cwd=self.root)
        storage = git.attempt("config", "--type=path", "lfs.storage", cwd=self.root) or "lfs"
        return os.path.join(self.root, common, storage, "objects")

    @cached_property
    def _entries(self) -> dict[str, tuple[str, str]]:
        """Each path's mode and object id."""
        if self._tree is None:
            rows = [row.split("\t", 1) for row in git.records("ls-files", "--stage", "-z", cwd=self.root)]
            return {path: (meta.split()[0], meta.split()[1]) for meta, path in rows if meta[-1] in self._stages}
        rows = [
            row.split("\t", 1) for row in git.records("ls-tree", "-r", "-z", "--full-tree", self._tree, cwd=self.root)
        ]
        return {path: (meta.split()[0], meta.split()[2]) for meta, path in rows}

    def contents(self, paths: list[str]) -> list[bytes]:
        asked = "".join(f"{self._entries[path][1]}\n" for path in paths).encode()
        answer = git.run("cat-file", "--batch=%(objectsize)", cwd=self.root, given=asked).stdout if paths else b""
        stream, found = io.BytesIO(answer), []
        for _ in paths:
            size = stream.readline().strip()
            found.append(stream.read(int(size) + 1)[:-1] if size.isdigit() else b"")
        return found

    @cached_property
    def links(self) -> dict[str, str]:
        """Where each symbolic link leads in the end, which may be no file of this tree."""
        paths = [path for path, (mode, _) in self._entries.items() if mode == _LINK]
        steps = {
            path: posixpath.normpath(posixpath.join(posixpath.dirname(path), os.fsdecode(target)))
            for path, target in zip(paths, self.contents(paths), strict=True)
        }
        ends = dict(steps)
        for _ in range(_MOST_LINKS):
            ends = {path: steps.get(end, end) for path, end in ends.items()}
        return ends

    def closed_folders(self) -> list[str]:
        return [path for path, (mode, _) in self._entries.items() if mode == _SUBMODULE]

    def _is_file(self, path: str) -> bool:
        return self._entries.get(self.links.get(path, path), ("", ""))[0].startswith("100")

    def files(self) -> list[str]:
        return [path for path, (mode, _) in self._entries.items() if mode != _SUBMODULE]

    def open(self, path: str) -> Blob:
        if path not in self._entries:
            raise Unreadable(f"{self.label(path)} is not in git; commit it with its model")
        if self._entries[path][0] == _SUBMODULE:
            raise closed_submodule(self.label(path), self._entries[path][1])
        if not self._is_file(path):
            raise BrokenLink(f"{self.label(path)} is a link to no file in git; commit the file itself")
        oid = self._entries[self.links.get(path, path)][1]
        try:
            content = Scratch().keep(git.stream("cat-file", "blob", oid, cwd=self.root))
        except Unreadable as error:
            raise Unreadable(f"{self.label(path)} cannot be read: {error}") from None
        if lfs.is_pointer(content):
            if pointer := lfs.read_pointer(content):
                return _LfsBlob(self, path, pointer)
            raise Unresolved(f"{self.label(path)} is a damaged Git LFS pointer; {lfs.FIX}")
        return _GitBlob(content, oid)

    def source(self, path: str) -> Source:
        if path in self._entries:
            folder, name = posixpath.split(path)
            return Source(
                self.label(path), name, self.open(path), GitFolder(self, folder), os.path.join(self.root, path)
            )
        inside = GitFolder(self, "" if path == "." else path)
        if not (inside.files(deep=True) or inside.tree().closed_folders()):
            raise NotAModel(
                f"{self.label(path)} does not exist; paths after a colon start at the repository's root, or with ./"
            )
        return Source(self.label(path), "", None, inside, os.path.join(self.root, path))


class GitFolder(Folder):
    def __init__(self, revision: GitTree, path: str) -> None:
        self.revision, self.path = revision, path
        self._opened: dict[str, Blob | Unreadable] = {}

    def open(self, path: str) -> Blob:
        if path not in self._opened:
            try:
                self._opened[path] = self.revision.open(posixpath.join(self.path, path))
            except Unreadable as error:
                self._opened[path] = error
        found = self._opened[path]
        if isinstance(found, Unreadable):
            raise found
        return found

    def files(self, under: str = "", deep: bool = False) -> list[str]:
        prefix = posixpath.join(self.path, under, "")
        inside = [path[len(prefix) :] for path in self.revision.files() if path.startswith(prefix)]
        return sorted(path for path in inside if deep or "/" not in path)

    def tree(self) -> Tree:
        return Subtree(self.revision, self.path)


def revision_source(name: str) -> Source:
    """`REV:path` as git reads it: from the root, unless the path starts with a dot. `:path` is the index."""
    split = re.fullmatch(r"((?:[^:{]|\{[^}]*\})*):(.*)", name, re.DOTALL)
    if split is None or git.attempt("rev-parse", "--git-dir") is None:
        raise ProtodumpError(f"{name} does not exist, and REV:path works only inside a git repository")
    revision, path = split[1], split[2]
    root = git.repository_root()
    tree = GitTree(root, resolve_tree(revision) if revision else None, revision)
    if not revision and re.match("[0-3]:", path):
        tree, path = GitTree(root, None, f":{path[0]}", "0" + path[0]), path[2:]
    if path == "." or path.startswith(("./", "../")):
        path = posixpath.join(git.output("rev-parse", "--show-prefix"), path)
    path = posixpath.normpath(path)
    return with_dvc(tree).source(path)
