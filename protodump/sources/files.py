"""Files on disk, read on demand."""

import os
import stat
from collections.abc import Iterator
from functools import lru_cache
from typing import IO

from protodump.base.cores import one_thread_at_a_time
from protodump.base.errors import Unreadable
from protodump.model.blob import Blob

# Reading a page takes no longer than opening the file.
_PAGE, _SHORT = 1 << 14, 1 << 12


class FileBlob(Blob):
    """Holds no descriptor, since a model may have thousands of side files."""

    is_on_disk = True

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
        number, skipped = divmod(offset, _PAGE)
        if 0 < length <= _SHORT and skipped + length <= _PAGE and self._is_unchanged():
            return _page(self, number)[skipped : skipped + length]
        return b"".join(self._from_disk(offset, offset + max(0, length), max(1, length)))

    def _is_unchanged(self) -> bool:
        """If not, reading from the disk says why. What a report says must not depend on the pages that were kept."""
        try:
            return _stamp(os.stat(self._path)) == self._stamp
        except OSError:
            return False

    def chunks_between(self, start: int, end: int, step: int) -> Iterator[bytes]:
        if end - start <= _SHORT:
            return super().chunks_between(start, min(end, self.size), step)
        return self._from_disk(start, end, step)

    def _from_disk(self, start: int, end: int, step: int) -> Iterator[bytes]:
        try:
            with open(self._path, "rb", buffering=0) as file:
                for offset in range(start, min(end, self.size), step):
                    chunk = _read_at(file, offset, min(step, end - offset, self.size - offset))
                    # The new file's weights must never pass for the old one's.
                    if _stamp(os.fstat(file.fileno())) != self._stamp:
                        raise Unreadable(f"{self._label} changed after it was opened; work on a copy")
                    yield chunk
        except OSError as error:
            raise Unreadable(describe_os_error(self._label, error)) from None

    def still_growing(self) -> Blob:
        """The bytes so far, of a file that another program may be appending to."""
        try:
            return OpenFile(open(self._path, "rb", buffering=0), self.size)
        except OSError as error:
            raise Unreadable(describe_os_error(self._label, error)) from None


@lru_cache(maxsize=16)
def _page(file: FileBlob, number: int) -> bytes:
    """Small tensors lie side by side, and each is read several times."""
    return file.read(number * _PAGE, _PAGE)


def _stamp(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_size, status.st_mtime_ns, status.st_ino


def _read_at(file: IO[bytes], offset: int, length: int) -> bytes:
    pieces = []
    while length > 0:
        if hasattr(os, "pread"):
            piece = os.pread(file.fileno(), length, offset)
        else:
            with one_thread_at_a_time:
                file.seek(offset)
                piece = file.read(length)
        if not piece:
            break
        pieces.append(piece)
        offset, length = offset + len(piece), length - len(piece)
    return b"".join(pieces)


class OpenFile(Blob):
    def __init__(self, file: IO[bytes], size: int) -> None:
        self.file, self.length = file, size

    def __del__(self) -> None:
        self.file.close()

    @property
    def size(self) -> int:
        return self.length

    def read(self, offset: int, length: int) -> bytes:
        return _read_at(self.file, offset, min(length, self.length - offset))


def describe_os_error(label: str, error: OSError) -> str:
    if isinstance(error, FileNotFoundError):
        return f"{label} does not exist; check the path"
    if isinstance(error, PermissionError):
        return f"{label} cannot be read: permission denied; check its mode and owner"
    return f"{label} cannot be read: {(error.strerror or str(error)).lower()}"
