"""A folder of torch.distributed.checkpoint, as the model that torch.save would have written of the same state.

Each `.distcp` file holds what one rank saved: an archive for each chunk of a tensor, and for each other value.
"""

from dataclasses import replace
from functools import partial
from typing import Any

from protodump.base.errors import Malformed, Unreadable
from protodump.model.blob import Blob, Lazy, MemoryBlob, Slice
from protodump.model.graph import Model
from protodump.model.remainder import Remainder
from protodump.model.tensor import Tensor
from protodump.model.used_bytes import unused_bytes
from protodump.readers import sliced_variables
from protodump.readers.decoding import Budget
from protodump.readers.model_folders.layout import DISTRIBUTED_DATA
from protodump.readers.pytorch.contents import TENSOR
from protodump.readers.pytorch.distributed_index import KeyPath, ListedTensor, ListedValue, StoredAt, read_index
from protodump.readers.pytorch.formats import CHECKPOINT_DIALECT, DISTRIBUTED_INDEX, rank_of_index
from protodump.readers.pytorch.saved import read_saved
from protodump.readers.request import Request
from protodump.readers.side_files import SideFileSpans
from protodump.sources.source import Folder
from protodump.sources.streams import Scratch


def read(request: Request) -> Model:
    source, model = request.source, Model(request.format, CHECKPOINT_DIALECT)
    reader = _Checkpoint(source.folder, model)
    if source.blob is not None:
        reader.add(source.blob, "")
    else:
        _add_folder(source.folder, reader, model)
    model.used_bytes += reader.spans.used_bytes()
    return model


def _add_folder(folder: Folder, reader: "_Checkpoint", model: Model) -> None:
    names = folder.files()
    # Ranks that save without talking to each other write an index each.
    indexes = {name: f"rank {rank}." for name in names if (rank := rank_of_index(name))}
    if DISTRIBUTED_INDEX in names:
        indexes[DISTRIBUTED_INDEX] = ""
    if not indexes:
        raise Malformed(
            f"it has no {DISTRIBUTED_INDEX}, which is written last; save it again, or copy hidden files too"
        )
    for name, prefix in indexes.items():
        model.side_files.add(name)
        try:
            reader.add(folder.side_file(name), prefix)
        except Malformed as error:
            raise Malformed(f"in {name}, {error}") from None
    for name in names:
        if name.endswith(DISTRIBUTED_DATA):
            model.side_files.add(name)
            reader.spans.add(name, 0, 0)


class _Checkpoint:
    def __init__(self, folder: Folder, model: Model) -> None:
        self._folder, self._model = folder, model
        self._budget, self._scratch = Budget(), Scratch()
        self.spans = SideFileSpans(folder)

    def add(self, index_file: Blob, prefix: str) -> None:
        index, model = read_index(index_file), self._model
        model.used_bytes.append(index.used_bytes)
        for place in index.places:
            model.side_files.add(place.file)
            self.spans.add(place.file, place.start, place.length)
        leaves: dict[KeyPath, Any] = {}
        for tensor in index.tensors:
            model.variables += self._tensors(tensor._replace(name=prefix + tensor.name))
            leaves[index.steps.get(tensor.name, (tensor.name,))] = TENSOR
        for value in index.values:
            steps = index.steps.get(value.name, (value.name,))
            try:
                leaves[steps] = self._value(value._replace(name=prefix + value.name))
            except Unreadable as error:
                model.unread[prefix + str(steps[0])] = str(error)
        model.remainder |= {prefix + key: value for key, value in _nested(leaves).items()}

    def _saved(self, name: str, place: StoredAt) -> Model:
        if place.is_transformed:
            raise Unreadable(f"{place.file} was written through an extension, which is not read; save it without one")
        file = self._folder.side_file(place.file)
        if place.start + place.length > file.size:
            raise Unreadable(f"{place.file} is cut short at {file.size:,} bytes; copy or download it again")
        try:
            return read_saved(Slice(file, place.start, place.length), name, self._budget)
        except Malformed as error:
            raise Unreadable(f"{place.file} has no proper value at byte {place.start:,}: {error}") from None

    def _value(self, listed: ListedValue) -> Any:
        saved = self._saved(listed.name, listed.place)
        value = saved.remainder.pop(listed.name, TENSOR if saved.variables else [])
        self._model.variables += saved.variables
        self._model.remainder |= saved.remainder
        self._model.notes |= saved.notes
        self._model.used_bytes += saved.used_bytes
        return value

    def _tensors(self, listed: ListedTensor) -> list[Tensor]:
        """The whole tensor or, if its chunks do not make it up, those."""
        whole = Tensor(listed.name, listed.dtype, listed.shape, None)
        if not listed.chunks:
            return [whole if whole.count else replace(whole, data=MemoryBlob(b""))]
        parts = []
        for chunk in listed.chunks:
            extents = list(zip(chunk.offsets, chunk.shape, strict=True))
            part = Tensor(
                sliced_variables.part_name(listed.name, extents), listed.dtype, chunk.shape, None, chunk.place.file
            )
            part.data = Lazy(partial(self._values_of, part, chunk.place))
            parts.append(sliced_variables.TensorPiece(extents, part))
        return sliced_variables.joined(whole, parts, self._scratch)

    def _values_of(self, part: Tensor, place: StoredAt) -> Blob:
        saved = self._saved(part.name, place)
        match saved.variables:
            case [Tensor(data=Blob() as data, coding=None) as tensor] if tensor.type == part.type:
                if not (saved.remainder or tensor.remainder or unused_bytes(saved.used_bytes)):
                    return data
        raise Unreadable(f"{place.file} does not hold a plain {part.type} at byte {place.start:,}, as its index says")


def _nested(leaves: dict[KeyPath, Any]) -> Remainder:
    """The dicts and lists that were saved, without their tensors. Only a list's steps are numbers."""
    inner: dict[str | int, dict[KeyPath, Any]] = {}
    for steps, value in leaves.items():
        inner.setdefault(steps[0], {})[steps[1:]] = value
    found = {str(step): _branch(rest) for step, rest in inner.items()}
    return {key: value for key, value in found.items() if value is not TENSOR}


def _branch(leaves: dict[KeyPath, Any]) -> Any:
    if all(value is TENSOR for value in leaves.values()):
        return TENSOR
    if () in leaves:
        if len(leaves) > 1:
            raise Malformed("it lists a value both whole and in parts")
        return leaves[()]
    found, steps = _nested(leaves), {steps[0] for steps in leaves}
    if steps == set(range(len(steps))):
        return [found.get(str(at), TENSOR) for at in range(len(steps))]
    return found
