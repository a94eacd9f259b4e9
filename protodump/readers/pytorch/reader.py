"""PyTorch's two containers: a zip archive, and the older run of pickles followed by data."""

import io
from collections.abc import Mapping
from typing import Any

from protodump.base import limits
from protodump.base.errors import Malformed, Unreadable
from protodump.model.blob import Blob, Slice
from protodump.model.graph import Model
from protodump.model.tensor import Tensor
from protodump.model.text import decode
from protodump.readers.decoding import Budget
from protodump.readers.model_folders.reading import read_any
from protodump.readers.pytorch import archive
from protodump.readers.pytorch.contents import MANGLING, Contents
from protodump.readers.pytorch.formats import CHECKPOINT_DIALECT, SHARD_SUFFIX, ZIP, is_legacy
from protodump.readers.pytorch.tensors import Storage, TensorMaker, is_storage, storage_of, width_of
from protodump.readers.pytorch.unpickling import Record, unpickled
from protodump.readers.request import Request

# These say how the archive is laid out, or identify one saving of it.
_STORAGE = ("version", ".data/version", "byteorder", ".format_version", ".storage_alignment", ".data/serialization_id")
_CONSTANTS = "constants.pkl"
_COUNT_BYTES = 8


def read(request: Request) -> Model:
    return read_any(request, SHARD_SUFFIX, Model("pytorch", CHECKPOINT_DIALECT), _read_file)


def _read_file(blob: Blob) -> Model:
    model, tensors = Model("pytorch", CHECKPOINT_DIALECT), dict[str, Tensor]()
    if blob.head(len(ZIP)) == ZIP:
        _read_archive(blob, model, tensors)
    elif is_legacy(blob):
        _read_legacy(blob, model, tensors)
    else:
        raise Malformed("it does not start as the files of torch.save do")
    model.variables = list(tensors.values())
    return model


def _whole(entry: Blob, name: str) -> bytes:
    if entry.size > limits.MAX_HEADER_BYTES:
        raise Malformed(
            f"its {name} takes over {limits.MAX_HEADER_BYTES // limits.MIB} MiB; save large data as tensors"
        )
    try:
        return entry.whole()
    except Unreadable as error:
        raise Malformed(str(error)) from None


def _read_archive(blob: Blob, model: Model, tensors: dict[str, Tensor]) -> None:
    entries = archive.entries_of(blob, budget := Budget())
    is_big_endian = "byteorder" in entries and _whole(entries["byteorder"], "byteorder") == b"big"
    for name, path in ((archive.PICKLE, ""), (_CONSTANTS, "CONSTANTS")):
        if name in entries:
            folder = name.replace(".pkl", "/")
            storages = {key.removeprefix(folder): entries.pop(key) for key in list(entries) if key.startswith(folder)}
            contents = Contents(TensorMaker(storages, is_big_endian, budget), tensors, model.notes)
            model.remainder |= contents.split(unpickled(io.BytesIO(_whole(entries.pop(name), name))), path)
    _add_other_entries({name: each for name, each in entries.items() if name not in _STORAGE}, model)


def _add_other_entries(entries: Mapping[str, Blob], model: Model) -> None:
    """TorchScript keeps its code as text. That is compared, and never parsed."""
    code: dict[str, list[str]] = {}
    if sum(each.size for name, each in entries.items() if name.endswith(".py")) > limits.MAX_HEADER_BYTES:
        raise Malformed(f"its code takes over {limits.MAX_HEADER_BYTES // limits.MIB} MiB")
    for name, entry in entries.items():
        if name.endswith(".py"):
            code.setdefault(MANGLING.sub("", name), []).append(MANGLING.sub("", decode(_whole(entry, name))))
        else:
            is_note = name.endswith(".debug_pkl") or name.startswith("traced_inputs")
            (model.notes if is_note else model.remainder)[f"entry {name}"] = Tensor("", "bytes", (), entry)
    model.remainder |= {f"entry {name}": "".join(sorted(texts)) for name, texts in code.items()}


class _Start(io.BytesIO):
    """The pickles' length is known only once they are read, and the data after them may be huge."""

    def __init__(self, blob: Blob, length: int) -> None:
        super().__init__(blob.head(length))
        self.may_be_short = length < min(blob.size, limits.MAX_HEADER_BYTES)


def _legacy_pickles(blob: Blob) -> tuple[list[Any], dict[str, Storage], int]:
    """A magic number, a version, the system, the contents and the keys of the storages; and where those start."""
    length, stored = limits.MIB, list[Record]()
    while True:
        start = _Start(blob, length)
        try:
            pickles = [unpickled(start, stored.append) for _ in range(5)]
            return pickles, {each.key: each for each in map(storage_of, filter(is_storage, stored))}, start.tell()
        except Malformed:
            if not start.may_be_short or start.tell() < length:
                raise
            length, stored = min(16 * length, limits.MAX_HEADER_BYTES), []


def _read_legacy(blob: Blob, model: Model, tensors: dict[str, Tensor]) -> None:
    (*_, contents, keys), declared, at = _legacy_pickles(blob)
    storages = {}
    for key in keys.items if isinstance(keys, Record) else ():
        if not isinstance(key, str) or key not in declared:
            raise Malformed("it lists a storage that no tensor uses")
        size = int.from_bytes(blob.read(at, _COUNT_BYTES), "little") * width_of(declared[key].dtype)
        storages[key], at = Slice(blob, at + _COUNT_BYTES, size), at + _COUNT_BYTES + size
        if at > blob.size:
            raise Malformed(f"it is cut short: a storage ends at byte {at:,}, and there are {blob.size:,}")
    model.remainder = Contents(TensorMaker(storages, False, Budget()), tensors, model.notes).split(contents)
