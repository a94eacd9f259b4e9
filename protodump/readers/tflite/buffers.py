"""Where a tensor's bytes lie: inside the flatbuffer, behind it, or in another file."""

from functools import partial
from typing import NamedTuple, TypeVar

from protodump.base.errors import Malformed, Unreadable
from protodump.model.blob import Blob, Lazy, Slice
from protodump.model.graph import Model
from protodump.model.remainder import Bag, Remainder
from protodump.model.tensor import Tensor
from protodump.readers.side_files import SideFileSpans
from protodump.readers.tflite.tables import Flatbuffer, Table
from protodump.sources.source import Folder

T = TypeVar("T")
# A converter writes this before it knows the offset, and leaves it where there is no data.
_PLACEHOLDER = 1


def entry(entries: list[T], index: int, what: str) -> T:
    if not 0 <= index < len(entries):
        raise Malformed(f"it refers to {what} {index:,}, and has only {len(entries):,}")
    return entries[index]


def inside_or_behind(file: Flatbuffer, table: Table, data: str, offset: str, size: str) -> Blob | None:
    """The bytes that three fields of a table describe."""
    inside, start, length = table.take(data), table.take(offset, 0), table.take(size, 0)
    behind = file.stretch(start, length, "a buffer") if start > _PLACEHOLDER and length else None
    if inside and behind:
        raise Malformed(f"a {table.kind} has data both inside the flatbuffer and behind it")
    return inside.blob() if inside else behind


def as_file(data: Blob) -> Tensor:
    return Tensor("", "uint8", (data.size,), data)


class BufferData(NamedTuple):
    data: Blob | None
    remainder: Remainder
    location: str = ""


class Buffers:
    def __init__(self, file: Flatbuffer, root: Table, folder: Folder, model: Model) -> None:
        self._folder, self._model, self.side_files = folder, model, SideFileSpans(folder)
        self._buffers = [
            BufferData(inside_or_behind(file, each, "data", "offset", "size"), each.rest("buffer."))
            for each in root.take_list("buffers")
        ]
        self._groups = [
            (each.take("name", ""), each.rest("group.")) for each in root.take_list("external_buffer_groups")
        ]
        self._external = {each.take("id", 0): self._in_other_file(each) for each in root.take_list("external_buffers")}
        self._used: set[Blob | None] = set()

    def inner(self, index: int) -> BufferData:
        """The first buffer stands for none."""
        return self._use(entry(self._buffers, index, "buffer")) if index else BufferData(None, {})

    def of_tensor(self, tensor: Table) -> BufferData:
        inner, identifier = self.inner(tensor.take("buffer", 0)), tensor.take("external_buffer")
        if not identifier:
            return inner
        if identifier not in self._external or inner.data:
            raise Malformed(f"a tensor's external buffer, {identifier}, is not listed, or is not its only one")
        self._model.side_files.add(self._external[identifier].location)
        return self._use(self._external[identifier])

    def _use(self, stored: BufferData) -> BufferData:
        self._used.add(stored.data)
        return stored

    def note_unused(self) -> None:
        """Nothing that the schema knows reads these."""
        if unused := [each.data for each in self._buffers if each.data and each.data not in self._used]:
            self._model.notes["unused buffers"] = Bag(map(as_file, unused))
        self._used.add(None)
        strays = (
            each for each in (*self._buffers, *self._external.values()) if each.data not in self._used or not each.data
        )
        if fields := [each.remainder for each in strays if each.remainder]:
            self._model.remainder["buffers"] = Bag(fields)

    def _in_other_file(self, table: Table) -> BufferData:
        path, of_group = entry(self._groups, table.take("group", 0), "group of external buffers")
        offset, length = table.take("offset", 0), table.take("length", 0)
        self.side_files.add(path, offset, length)
        data = Lazy(partial(self._open, path, offset, length))
        return BufferData(data, table.rest("buffer.") | of_group, path)

    def _open(self, path: str, offset: int, length: int) -> Blob:
        file = self._folder.side_file(path)
        if offset + length > file.size:
            raise Unreadable(f"{path} has {file.size:,} bytes and {offset + length:,} are needed; copy it again")
        return Slice(file, offset, length)
