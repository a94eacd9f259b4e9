"""Where bytes come from: the disk, memory or a stream. Git revisions are another kind of Folder."""

import os
import posixpath
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO

from protodump.base.errors import ProtodumpError, Unreadable
from protodump.model.blob import CHUNK, Blob, MemoryBlob, Slice

LFS_POINTER = b"version https://git-lfs"
LFS_FIX = "run `git lfs pull`, or set `lfs: true` on actions/checkout"
_LFS_POINTER_MAX_BYTES = 1024


class Folder:
    """The files around a model. Paths are relative to it and use `/`."""

    def open(self, path: str) -> Blob:
        """Raises Unreadable with a reason that names the file."""
        raise NotImplementedError

    def files(self, under: str = "", deep: bool = False) -> list[str]:
        """The sorted paths of the files in a subfolder, relative to it; none if it does not exist."""
        raise NotImplementedError

    def side_file(self, path: str) -> Blob:
        """A file that a model names, which is untrusted."""
        if not path or "\0" in path:
            raise Unreadable(f"the side file's name, {path!r}, is not a path")
        clean = posixpath.normpath(path.replace("\\", "/"))
        if clean.startswith("/") or clean.split("/")[0] == ".." or os.path.splitdrive(clean)[0]:
            raise Unreadable(f"{path} is outside the model's folder; move it beside the model")
        blob = self.open(clean)
        if blob.identity is None and blob.size <= _LFS_POINTER_MAX_BYTES and blob.head(len(LFS_POINTER)) == LFS_POINTER:
            raise Unreadable(f"{path} is a Git LFS pointer; {LFS_FIX}")
        return blob


class NoFolder(Folder):
    def __init__(self, reason: str) -> None:
        self._reason = reason

    def open(self, path: str) -> Blob:
        raise Unreadable(f"{path} was not read: {self._reason}")

    def files(self, under: str = "", deep: bool = False) -> list[str]:
        return []


class DiskFolder(Folder):
    """`also_under` is a second folder into which links may lead, as they do in Hugging Face's cache."""

    def __init__(self, path: str, also_under: str | None = None) -> None:
        self.path = path or "."
        self._roots = [os.path.realpath(self.path), *([also_under] if also_under else [])]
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
        for folder, inner, names in os.walk(top):
            inner[:] = [name for name in inner if name != ".git"]
            found += [os.path.relpath(os.path.join(folder, name), top).replace(os.sep, "/") for name in names]
            if not deep:
                break
        return sorted(found)


class FileBlob(Blob):
    """Holds no descriptor, since a model may have thousands of side files."""

    def __init__(self, path: str, label: str) -> None:
        self._path, self._label = os.path.abspath(path), label
        try:
            status = os.stat(path)
        except OSError as error:
            raise Unreadable(describe_os_error(label, error)) from None
        if not stat.S_ISREG(status.st_mode):
            raise Unreadable(f"{label} is not a regular file")
        self._stamp = _stamp(status)

    @property
    def size(self) -> int:
        return self._stamp[0]

    def read(self, offset: int, length: int) -> bytes:
        try:
            with open(self._path, "rb", buffering=0) as file:
                # The new file's weights must never pass for the old one's.
                if _stamp(os.fstat(file.fileno())) != self._stamp:
                    raise Unreadable(f"{self._label} changed after it was opened; work on a copy")
                return _read_at(file, offset, min(length, self.size - offset))
        except OSError as error:
            raise Unreadable(describe_os_error(self._label, error)) from None

    def still_growing(self) -> Blob:
        """The bytes so far, of a file that another program may be appending to."""
        try:
            return _OpenFile(open(self._path, "rb", buffering=0), self.size)
        except OSError as error:
            raise Unreadable(describe_os_error(self._label, error)) from None


def _stamp(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_size, status.st_mtime_ns, status.st_ino


def _read_at(file: IO[bytes], offset: int, length: int) -> bytes:
    pieces = []
    while length > 0:
        if hasattr(os, "pread"):
            piece = os.pread(file.fileno(), length, offset)
        else:
            file.seek(offset)
            piece = file.read(length)
        if not piece:
            break
        pieces.append(piece)
        offset, length = offset + len(piece), length - len(piece)
    return b"".join(pieces)


class _OpenFile(Blob):
    def __init__(self, file: IO[bytes], size: int) -> None:
        self.file, self.length = file, size

    def __del__(self) -> None:
        self.file.close()

    @property
    def size(self) -> int:
        return self.length

    def read(self, offset: int, length: int) -> bytes:
        return _read_at(self.file, offset, min(length, self.length - offset))


class Scratch:
    """A nameless temporary file for bytes that cannot be read twice or at random where they come from."""

    def __init__(self) -> None:
        self._store: _OpenFile | None = None

    def keep(self, pieces: Iterable[bytes]) -> Blob:
        stream, first = iter(pieces), bytearray()
        for piece in stream:
            first += piece
            if len(first) > CHUNK // 4:
                return self._spill(bytes(first), stream)
        return MemoryBlob(bytes(first))

    def _spill(self, first: bytes, rest: Iterator[bytes]) -> Blob:
        import itertools
        import tempfile

        try:
            store = self._store = self._store or _OpenFile(tempfile.TemporaryFile(buffering=0), 0)  # noqa: SIM115
            start = store.length
            for piece in itertools.chain([first], rest):
                store.file.seek(store.length)
                while piece:
                    written = store.file.write(piece)
                    store.length, piece = store.length + written, piece[written:]
        except OSError as error:
            raise Unreadable(f"no room for a temporary file ({error.strerror}); set TMPDIR") from None
        return Slice(store, start, store.length - start)


@dataclass
class Source:
    """A file and the folder around it or, without `blob`, the folder itself."""

    label: str  # as the user gave it, for messages
    name: str  # the file's own name, by which its side files are found
    blob: Blob | None
    folder: Folder
    path: str = ""  # where it lies in the work tree or on disk, for the policy's patterns


def describe_os_error(label: str, error: OSError) -> str:
    if isinstance(error, FileNotFoundError):
        return f"{label} does not exist; check the path"
    if isinstance(error, PermissionError):
        return f"{label} cannot be read: permission denied; check its mode and owner"
    return f"{label} cannot be read: {(error.strerror or str(error)).lower()}"


def from_bytes(content: bytes, label: str = "<bytes>") -> Source:
    return Source(label, "", MemoryBlob(content), NoFolder("bytes have no folder; pass the model's path"))


def from_stream(stream: IO[bytes], label: str) -> Source:
    blob = Scratch().keep(iter(lambda: stream.read(CHUNK), b""))
    return Source(label, "", blob, NoFolder("a stream has no folder; pass the model's path"))


def from_path(path: str, label: str | None = None) -> Source:
    label = label or path
    try:
        mode = os.stat(path).st_mode
        if stat.S_ISDIR(mode):
            return Source(label, "", None, _model_folder(path), path)
        if stat.S_ISFIFO(mode):
            with open(path, "rb") as pipe:
                return from_stream(pipe, label)
    except FileNotFoundError as error:
        # TensorFlow names a checkpoint by the prefix of its files.
        if os.path.isfile(path + ".index"):
            return from_path(path + ".index", label)
        raise ProtodumpError(describe_os_error(label, error)) from None
    except OSError as error:
        raise ProtodumpError(describe_os_error(label, error)) from None
    except ValueError:
        raise ProtodumpError(f"{label!r} is not a path") from None
    blob: Blob = FileBlob(path, label)
    if blob.size <= CHUNK and "tfevents" not in path:
        blob = MemoryBlob(blob.whole())
    parent, name = os.path.split(path)
    return Source(label, name, blob, DiskFolder(parent, os.path.dirname(os.path.realpath(path))), path)


def _model_folder(path: str) -> Folder:
    for name in ("saved_model.pb", "saved_model.pbtxt"):
        if os.path.exists(os.path.join(path, name)):
            return DiskFolder(path, os.path.dirname(os.path.realpath(os.path.join(path, name))))
    return DiskFolder(path)
