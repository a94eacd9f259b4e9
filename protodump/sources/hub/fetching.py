"""A file on the hub, of which no more is fetched than is read.

A header is fetched on its own. A file that is read further goes into the cache whole, unless its bytes are here.
"""

import hashlib
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from protodump.base.cores import one_thread_at_a_time
from protodump.base.errors import Unreadable, Unresolved
from protodump.base.progress import progress
from protodump.model.blob import Blob
from protodump.sources.files import FileBlob

if TYPE_CHECKING:
    from protodump.sources.hub.client import Repository

_LEAST_PART, _MOST_READ_AHEAD = 1 << 16, 1 << 22
# Past either of these, a download is the quicker way, and it serves the next run too.
_MOST_PARTS, _MOST_SHARE = 12, 1 / 4


class HubBlob(Blob):
    def __init__(self, repository: "Repository", path: str) -> None:
        self._repository, self._path, self._listed = repository, path, repository.files[path]
        self._label = f"{repository.label}/{path}"
        self._twin: HubBlob | None = None  # a file of the other side with the same digest, which is read in its place
        self._is_paired = False  # then only its layout is likely to be read, however scattered that is
        self.namesake: Blob | None = None  # a file of the other side that is not on the hub, and may be a copy
        self._part, self._part_start = b"", 0
        self._parts_fetched = self._bytes_fetched = 0
        self._failure: Unresolved | None = None

    @property
    def size(self) -> int:
        return self._listed.size

    @property
    def identity(self) -> Hashable | None:
        return self._listed.digest

    def read(self, offset: int, length: int) -> bytes:
        end = min(offset + length, self.size)
        if end <= offset:
            return b""
        if self._twin:
            return self._twin.read(offset, length)
        with one_thread_at_a_time:
            if self._local is None and (self._holds(offset, end) or self._fetch_part(offset, end)):
                return self._part[offset - self._part_start : end - self._part_start]
            whole = self._whole()
        return whole.read(offset, length)

    def chunks_between(self, start: int, end: int, step: int) -> Iterator[bytes]:
        if self._twin:
            return self._twin.chunks_between(start, end, step)
        with one_thread_at_a_time:
            if self._local is None and end - start <= _MOST_SHARE * self.size:
                return super().chunks_between(start, end, step)
            return self._whole().chunks_between(start, end, step)

    def pair_with(self, other: "HubBlob") -> None:
        """Of two files with one digest, only one is read: that in the cache, if either is."""
        if self._twin or self._is_paired:
            return
        other = other._twin or other
        unread, read = (other, self) if self._repository.cached(self._path) else (self, other)
        unread._twin, read._is_paired = read, True

    @cached_property
    def _local(self) -> Blob | None:
        if cached := self._repository.cached(self._path):
            return FileBlob(cached, self._label)
        return self.namesake if self.namesake and self._is_copy(self.namesake) else None

    def _is_copy(self, other: Blob) -> bool:
        try:
            if other.size != self.size or not self._listed.sha256:
                return False
            hasher = hashlib.sha256()
            with progress.aside(f"Checking {self._path}", self.size):
                for chunk in other.chunks():
                    hasher.update(chunk)
                    progress.advance(len(chunk))
        except Unreadable:
            return False
        return hasher.hexdigest() == self._listed.sha256

    def _holds(self, start: int, end: int) -> bool:
        return self._part_start <= start and end <= self._part_start + len(self._part)

    def _fetch_part(self, start: int, end: int) -> bool:
        """False where the whole file should be fetched."""
        reads_on = self._part_start <= start <= self._part_start + len(self._part)
        ahead = min(2 * len(self._part), _MOST_READ_AHEAD) if reads_on else 0
        end = min(max(end, start + _LEAST_PART, start + ahead), self.size)
        self._parts_fetched += 1
        self._bytes_fetched += end - start
        are_too_many = self._parts_fetched > _MOST_PARTS and not self._is_paired
        if are_too_many or self._bytes_fetched > _MOST_SHARE * self.size or self._failure:
            return False
        part = self._repository.read_part(self._path, start, end)
        if part is not None:
            self._part, self._part_start = part, start
        return part is not None

    def _whole(self) -> Blob:
        if self._failure:
            raise self._failure
        if self._local is None:
            try:
                self._local = FileBlob(self._repository.download(self._path), self._label)
            except Unresolved as error:
                self._failure = Unresolved(str(error), self._listed.digest)
                raise self._failure from None
            self._part = b""
        return self._local
