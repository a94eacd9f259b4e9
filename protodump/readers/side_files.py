"""The parts of its side files that a model points at. No file is opened for that."""

import posixpath
from functools import partial

from protodump.base.errors import Unreadable
from protodump.model.blob import Blob, Lazy
from protodump.model.used_bytes import ByteRange, UsedBytes
from protodump.sources.source import Folder

TO_THE_END = 1 << 70  # as a length: more than any that a file can state


class SideFileSpans:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._spans: dict[str, list[ByteRange]] = {}

    def add(self, path: str, start: int, length: int) -> None:
        self._spans.setdefault(posixpath.normpath(path.replace("\\", "/")), []).append((start, start + length))

    def used_bytes(self) -> list[UsedBytes]:
        files = {path: Lazy(partial(self._folder.side_file, path)) for path in self._spans}
        return [UsedBytes(file, partial(_within, file, self._spans[path])) for path, file in files.items()]


def _within(file: Blob, spans: list[ByteRange]) -> list[ByteRange]:
    if any(file.size < end < TO_THE_END for _, end in spans):
        raise Unreadable("the file is cut short, or is another model's")
    return spans
