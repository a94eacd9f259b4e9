"""Bytes that are read on demand, so that a model larger than memory can be opened."""

from collections.abc import Callable, Hashable, Iterable, Iterator

from protodump.base.cores import computed_once
from protodump.base.errors import Unreadable

# Small enough to stay in the processor's cache, and a multiple of every element's size.
CHUNK = 1 << 18


class Blob:
    """Any member may raise Unreadable."""

    is_behind_pointer = False  # git holds only a pointer to it, and so cannot see what it is like

    @property
    def size(self) -> int:
        raise NotImplementedError

    @property
    def identity(self) -> Hashable | None:
        """Equal identities promise equal bytes, as git's object ids do. None promises nothing."""
        return None

    @property
    def is_on_disk(self) -> bool:
        """As it is, so that several threads gain by reading a stretch each."""
        return False

    def read(self, offset: int, length: int) -> bytes:
        """Up to `length` bytes: fewer only at the end."""
        raise NotImplementedError

    def chunks(self, step: int = CHUNK) -> Iterator[bytes]:
        """All the bytes, in pieces of `step` but for the last."""
        return self.chunks_between(0, self.size, step)

    def chunks_between(self, start: int, end: int, step: int) -> Iterator[bytes]:
        for offset in range(start, end, step):
            yield self.read(offset, min(step, end - offset))

    def head(self, length: int) -> bytes:
        return self.read(0, length)

    def whole(self) -> bytes:
        return self.read(0, self.size)


class MemoryBlob(Blob):
    def __init__(self, content: bytes) -> None:
        self._content = content

    @property
    def size(self) -> int:
        return len(self._content)

    def read(self, offset: int, length: int) -> bytes:
        return self._content[offset : offset + length]

    def whole(self) -> bytes:
        return self._content


class Slice(Blob):
    def __init__(self, blob: Blob, offset: int, length: int) -> None:
        self._blob, self._offset, self._length = blob, offset, length

    @property
    def size(self) -> int:
        return self._length

    @property
    def identity(self) -> Hashable | None:
        whole = self._blob.identity
        return None if whole is None else (whole, self._offset, self._length)

    @property
    def is_on_disk(self) -> bool:
        return self._blob.is_on_disk

    def read(self, offset: int, length: int) -> bytes:
        return self._blob.read(self._offset + offset, max(0, min(length, self._length - offset)))

    def chunks_between(self, start: int, end: int, step: int) -> Iterator[bytes]:
        return self._blob.chunks_between(self._offset + start, self._offset + min(end, self._length), step)


class Lazy(Blob):
    """Opened on first use, so that a missing side file harms only the work that needs it."""

    def __init__(self, opener: Callable[[], Blob]) -> None:
        self._opener = opener

    @computed_once
    def _blob(self) -> Blob:
        return self._opener()

    @property
    def size(self) -> int:
        return self._blob.size

    @property
    def identity(self) -> Hashable | None:
        return self._blob.identity

    @property
    def is_on_disk(self) -> bool:
        return self._blob.is_on_disk

    def read(self, offset: int, length: int) -> bytes:
        return self._blob.read(offset, length)

    def chunks(self, step: int = CHUNK) -> Iterator[bytes]:
        return self._blob.chunks(step)

    def chunks_between(self, start: int, end: int, step: int) -> Iterator[bytes]:
        return self._blob.chunks_between(start, end, step)

    def head(self, length: int) -> bytes:
        return self._blob.head(length)


class Missing(Blob):
    def __init__(self, reason: str) -> None:
        self.reason = reason

    @property
    def size(self) -> int:
        raise Unreadable(self.reason)

    def read(self, offset: int, length: int) -> bytes:
        raise Unreadable(self.reason)


class OnlyDigest(Missing):
    """Values of which something, such as a snapshot, kept only a digest."""

    def __init__(self, keeper: str) -> None:
        super().__init__(f"{keeper} has its digest, not its values")
        self.keeper = keeper


class Filled(Blob):
    """Some bytes, then one element repeated up to `size`. It is never held whole."""

    def __init__(self, start: Blob, element: bytes, size: int) -> None:
        self._start, self._element, self._size = start, element, size

    @property
    def size(self) -> int:
        return self._size

    @property
    def identity(self) -> Hashable | None:
        return (self._start.whole(), self._element, self._size) if self._start.size <= CHUNK else None

    def read(self, offset: int, length: int) -> bytes:
        length = max(0, min(length, self._size - offset))
        stored = self._start.read(offset, length) if offset < self._start.size else b""
        wanted, width = length - len(stored), len(self._element)
        phase = (offset + len(stored) - self._start.size) % width
        return stored + (self._element * -(-(wanted + phase) // width))[phase : phase + wanted]


def rechunk(pieces: Iterable[bytes], step: int) -> Iterator[bytes]:
    pending = bytearray()
    for piece in pieces:
        pending += piece
        while len(pending) >= step:
            yield bytes(pending[:step])
            del pending[:step]
    if pending:
        yield bytes(pending)
