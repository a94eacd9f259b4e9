"""What one call of torch.save writes: a zip archive, or the older run of pickles followed by data."""

import io
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from protodump.base import limits
from protodump.base.errors import Malformed, Unreadable
from protodump.model.blob import Blob, Slice
from protodump.model.graph import Model
from protodump.model.readings import DISCARDED
from protodump.model.tensor import Tensor
from protodump.model.text import decode
from protodump.model.used_bytes import UsedBytes
from protodump.readers import zips
from protodump.readers.decoding import Budget
from protodump.readers.format import ZIP
from protodump.readers.pytorch import archive, scripted
from protodump.readers.pytorch.contents import Contents
from protodump.readers.pytorch.formats import CHECKPOINT_DIALECT, is_legacy
from protodump.readers.pytorch.tensors import Storage, TensorMaker, is_storage, storage_of, width_of
from protodump.readers.pytorch.unpickling import Pickle, Record, unpickled

# These say how the archive is laid out, or identify one saving of it.
_STORAGE = ("version", ".data/version", "byteorder", ".format_version", ".storage_alignment", ".data/serialization_id")
_CONSTANTS = "constants.pkl"
_COUNT_BYTES = 8


def read_saved(blob: Blob, path: str = "", budget: Budget | None = None) -> Model:
    """`path` is the name of the saved value, if it is part of something larger."""
    reader = _SavedFile(blob, path, budget or Budget(), adds_up=True)
    model = reader.read()
    if reader.has_sparse_tensors:
        tensors, keys = set(model.variables), set(model.remainder)

        def as_stored(seen: Model) -> tuple[Model, list[str]]:
            earlier = _SavedFile(blob, path, Budget(), adds_up=False).read()
            variables = [tensor for tensor in seen.variables if tensor not in tensors] + earlier.variables
            remainder = {key: value for key, value in seen.remainder.items() if key not in keys} | earlier.remainder
            return replace(seen, variables=variables, remainder=remainder), []

        model.earlier_readings.append((3, as_stored))
    return model


def whole_entry(entry: Blob, name: str) -> bytes:
    if entry.size > limits.MAX_HEADER_BYTES:
        raise Malformed(
            f"its {name} takes over {limits.MAX_HEADER_BYTES // limits.MIB} MiB; save large data as tensors"
        )
    try:
        return entry.whole()
    except Unreadable as error:
        raise Malformed(str(error)) from None


class _SavedFile:
    def __init__(self, blob: Blob, path: str, budget: Budget, adds_up: bool) -> None:
        self._blob, self._path, self._budget, self._adds_up = blob, path, budget, adds_up
        self._model = Model("pytorch", CHECKPOINT_DIALECT)
        self._tensors: dict[str, Tensor] = {}
        self._classes: dict[str, str] = {}
        self.has_sparse_tensors = False

    def read(self) -> Model:
        if self._blob.head(len(ZIP)) == ZIP:
            self._read_archive()
        elif is_legacy(self._blob):
            self._read_legacy()
        else:
            raise Malformed("it does not start as the files of torch.save do")
        self._model.variables = list(self._tensors.values())
        return self._model

    def _add(
        self, value: Any, discarded: list[Any], path: str, storages: Mapping[str, Blob], is_big_endian: bool
    ) -> None:
        model, maker = self._model, TensorMaker(storages, is_big_endian, self._budget, self._adds_up)
        contents = Contents(maker, self._tensors, model.notes)
        model.remainder |= contents.split(value, path)
        # Loading runs every call in a pickle, whatever becomes of its result.
        if discarded or maker.hooks:
            model.remainder |= contents.split((*discarded, *maker.hooks), f"{DISCARDED} {path}".rstrip())
        model.remainder |= contents.orders
        model.used_bytes += maker.used_bytes()
        self._classes |= contents.classes
        self.has_sparse_tensors |= maker.has_sparse_tensors

    def _read_archive(self) -> None:
        entries = archive.entries_of(self._blob, self._budget)
        self._model.used_bytes.append(zips.used_bytes(self._blob))
        is_big_endian = "byteorder" in entries and whole_entry(entries["byteorder"], "byteorder") == b"big"
        for name, path in ((archive.PICKLE, self._path), (_CONSTANTS, "CONSTANTS")):
            if name in entries:
                folder, entry = name.replace(".pkl", "/"), entries.pop(name)
                keys = [key for key in entries if key.startswith(folder)]
                file = io.BytesIO(whole_entry(entry, name))
                pickle, storages = unpickled(file), {key.removeprefix(folder): entries.pop(key) for key in keys}
                self._add(pickle.value, pickle.discarded, path, storages, is_big_endian)
                self._model.used_bytes.append(UsedBytes(entry, [(0, file.tell())].copy))
        self._add_other_entries({name: entry for name, entry in entries.items() if name not in _STORAGE})

    def _add_other_entries(self, entries: Mapping[str, Blob]) -> None:
        model, texts = self._model, dict[str, str]()
        if sum(entry.size for name, entry in entries.items() if name.endswith(".py")) > limits.MAX_HEADER_BYTES:
            raise Malformed(f"its code takes over {limits.MAX_HEADER_BYTES // limits.MIB} MiB")
        for name, entry in entries.items():
            if name.endswith(".py"):
                texts[name] = decode(whole_entry(entry, name))
            else:
                is_note = name.endswith(".debug_pkl") or name.startswith("traced_inputs")
                (model.notes if is_note else model.remainder)[f"entry {name}"] = Tensor("", "bytes", (), entry)
        model.remainder |= scripted.code_by_file(texts) | scripted.code_by_object(texts, self._classes)

    def _read_legacy(self) -> None:
        blob = self._blob
        pickles, declared, at = _legacy_pickles(blob)
        contents, keys = pickles[-2].value, pickles[-1].value
        storages = {}
        listed_keys = keys.items if isinstance(keys, Record) else []
        for key in listed_keys:
            if not isinstance(key, str) or key not in declared:
                raise Malformed("it lists a storage that no tensor uses")
            if key in storages:
                raise Malformed("it lists a storage twice")
            size = int.from_bytes(blob.read(at, _COUNT_BYTES), "little") * width_of(declared[key].dtype)
            storages[key], at = Slice(blob, at + _COUNT_BYTES, size), at + _COUNT_BYTES + size
            if at > blob.size:
                raise Malformed(f"it is cut short: a storage ends at byte {at:,}, and there are {blob.size:,}")
        discarded: list[Any] = [value for pickle in pickles for value in pickle.discarded]
        discarded += [pickle.value for pickle in pickles[:-2] if pickle.has_calls]
        self._add(contents, discarded, self._path, storages, False)
        self._model.used_bytes.append(UsedBytes(blob, [(0, at)].copy))


class _Start(io.BytesIO):
    """The pickles' length is known only once they are read, and the data after them may be huge."""

    def __init__(self, blob: Blob, length: int) -> None:
        super().__init__(blob.head(length))
        self.may_be_short = length < min(blob.size, limits.MAX_HEADER_BYTES)


def _legacy_pickles(blob: Blob) -> tuple[list[Pickle], dict[str, Storage], int]:
    """A magic number, a version, the system, the contents and the keys of the storages; and where those start."""
    length, stored = limits.MIB, list[Record]()
    while True:
        start = _Start(blob, length)
        try:
            pickles = [unpickled(start, stored.append) for _ in range(5)]
            storages = map(storage_of, filter(is_storage, stored))
            return pickles, {storage.key: storage for storage in storages}, start.tell()
        except Malformed:
            if not start.may_be_short or start.tell() < length:
                raise
            length, stored = min(16 * length, limits.MAX_HEADER_BYTES), []
