"""The `.metadata` of a distributed checkpoint: a pickle that lists each value, and where its chunks lie."""

import io
from typing import Any, NamedTuple

from protodump.base import limits
from protodump.base.errors import Malformed
from protodump.model.blob import Blob
from protodump.model.used_bytes import UsedBytes
from protodump.readers.pytorch.saved import whole_entry
from protodump.readers.pytorch.tensors import sizes_of
from protodump.readers.pytorch.unpickling import Name, Record, unpickled

KeyPath = tuple[str | int, ...]
_MOST_FIELDS = 32
_DAMAGED = "it does not list its values as torch.distributed.checkpoint does"


class StoredAt(NamedTuple):
    file: str
    start: int
    length: int
    is_transformed: bool  # by an extension, such as one that compresses


class Chunk(NamedTuple):
    offsets: tuple[int, ...]
    shape: tuple[int, ...]
    place: StoredAt


class ListedTensor(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]
    chunks: list[Chunk]


class ListedValue(NamedTuple):
    """Anything but a tensor."""

    name: str
    place: StoredAt


class CheckpointIndex(NamedTuple):
    tensors: list[ListedTensor]
    values: list[ListedValue]
    steps: dict[str, KeyPath]  # the way to each value, in the nested dicts and lists that were saved
    places: list[StoredAt]  # of all of these
    used_bytes: UsedBytes


def read_index(blob: Blob) -> CheckpointIndex:
    file = io.BytesIO(whole_entry(blob, "list of values"))
    pickle = unpickled(file)
    if pickle.discarded:
        raise Malformed(_DAMAGED)
    fields = _fields(pickle.value)
    places = {_key(key): _place(place) for key, place in _entries(fields.get("storage_data"))}

    used: list[StoredAt] = []

    def place_of(name: str, offsets: tuple[int, ...] | None) -> StoredAt:
        if (name, offsets) not in places:
            raise Malformed(f"it does not say where {name!r} lies")
        used.append(places.pop((name, offsets)))
        return used[-1]

    tensors, values, empty = [], [], set()
    for name, listed in _named(fields.get("state_dict_metadata")).items():
        if isinstance(listed, Record) and listed.name.endswith(".BytesStorageMetadata"):
            values.append(ListedValue(name, place_of(name, None)))
            continue
        own, chunks = _fields(listed), []
        for chunk in map(_fields, _items(own.get("chunks"))):
            offsets, shape = sizes_of(chunk.get("offsets")), sizes_of(chunk.get("sizes"))
            if len(offsets) != len(shape):
                raise Malformed(_DAMAGED)
            # A rank whose share is empty adds nothing, and several such chunks may have one place.
            if 0 in shape:
                empty.add((name, offsets))
            else:
                chunks.append(Chunk(offsets, shape, place_of(name, offsets)))
        tensors.append(ListedTensor(name, _dtype(own.get("properties")), sizes_of(own.get("size")), chunks))
    if len(tensors) > limits.MAX_TENSORS:
        raise Malformed(f"it has over {limits.MAX_TENSORS:,} tensors")
    used += [place for key, place in places.items() if key in empty]
    steps = _steps(fields.get("planner_data"))
    return CheckpointIndex(tensors, values, steps, used, UsedBytes(blob, [(0, file.tell())].copy))


def _entries(value: Any) -> list[tuple[Any, Any]]:
    if not isinstance(value, Record):
        raise Malformed(_DAMAGED)
    return value.entries


def _items(value: Any) -> list[Any]:
    if not isinstance(value, Record):
        raise Malformed(_DAMAGED)
    return value.items


def _named(value: Any) -> dict[str, Any]:
    entries = _entries(value)
    if not all(isinstance(key, str) for key, _ in entries):
        raise Malformed(_DAMAGED)
    return dict(entries)


def _fields(value: Any) -> dict[str, Any]:
    """An object's attributes. None of these objects has many."""
    if not isinstance(value, Record) or len(_entries(value.state)) > _MOST_FIELDS:
        raise Malformed(_DAMAGED)
    return _named(value.state)


def _key(index: Any) -> tuple[str, tuple[int, ...] | None]:
    fields = _fields(index)
    name, offsets = fields.get("fqn"), fields.get("offset")
    if not isinstance(name, str):
        raise Malformed(_DAMAGED)
    return name, None if offsets is None else sizes_of(offsets)


def _place(stored: Any) -> StoredAt:
    match _fields(stored):
        case {"relative_path": str(file), "offset": int(start), "length": int(length), **rest} if (
            min(start, length) >= 0
        ):
            return StoredAt(file, start, length, rest.get("transform_descriptors") is not None)
    raise Malformed(_DAMAGED)


def _dtype(properties: Any) -> str:
    state = properties.state if isinstance(properties, Record) else None
    dtype = state[0] if isinstance(state, tuple) and state else _fields(properties).get("dtype")
    if not isinstance(dtype, Name):
        raise Malformed(_DAMAGED)
    return dtype.text.removeprefix("torch.")


def _steps(planner_data: Any) -> dict[str, KeyPath]:
    """The default planner keeps them. What another one keeps says only how it cut the values."""
    if not isinstance(planner_data, Record):
        return {}
    found = {}
    for name, steps in planner_data.entries:
        if isinstance(name, str) and isinstance(steps, tuple) and 0 < len(steps) <= limits.MAX_NESTING:
            are_plain = all(isinstance(step, str) or (type(step) is int and 0 <= step < 1 << 32) for step in steps)
            if are_plain and sum(len(str(step)) + 1 for step in steps) == len(name) + 1:
                found[name] = steps
    return found
