"""Bytes that have no place of their own: those in memory, and those that can be read only once."""

import itertools
from collections.abc import Iterable, Iterator
from typing import IO

from protodump.base.errors import Unreadable
from protodump.model.blob import CHUNK, Blob, MemoryBlob, Slice
from protodump.sources.files import OpenFile
from protodump.sources.source import NoFolder, Source


class Scratch:
    """A nameless temporary file for bytes that cannot be read twice or at random where they come from."""

    def __init__(self) -> None:
        self._store: OpenFile | None = None

    def keep(self, pieces: Iterable[bytes]) -> Blob:
        stream, first = iter(pieces), bytearray()
        for piece in stream:
            first += piece
            if len(first) > CHUNK // 4:
                return self._spill(bytes(first), stream)
        return MemoryBlob(bytes(first))

    def _spill(self, first: bytes, rest: Iterator[bytes]) -> Blob:
        import tempfile

        try:
            store = self._store = self._store or OpenFile(tempfile.TemporaryFile(buffering=0), 0)  # noqa: SIM115
            start = store.length
            for piece in itertools.chain([first], rest):
                store.file.seek(store.length)
                while piece:
                    written = store.file.write(piece)
                    store.length, piece = store.length + written, piece[written:]
        except OSError as error:
            raise Unreadable(f"no room for a temporary file ({error.strerror}); set TMPDIR") from None
        return Slice(store, start, store.length - start)


def from_bytes(content: bytes, label: str = "<bytes>") -> Source:
    return Source(label, "", MemoryBlob(content), NoFolder("bytes have no folder; pass the model's path"))


def from_stream(stream: IO[bytes], label: str) -> Source:
    blob = Scratch().keep(iter(lambda: stream.read(CHUNK), b""))
    return Source(label, "", blob, NoFolder("a stream has no folder; pass the model's path"))
