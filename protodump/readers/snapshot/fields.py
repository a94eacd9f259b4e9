"""Take values out of a snapshot. Each is checked: people edit such files."""

from typing import Any, TypeVar

from protodump.base.errors import Malformed

T = TypeVar("T")
Json = dict[str, Any]


def checked(value: Any, kind: type[T], what: str) -> T:
    if type(value) is not kind or (isinstance(value, int) and value.bit_length() > 64):
        raise Malformed(f"in this snapshot, {what} is not a proper {kind.__name__}; write the snapshot again")
    proper: T = value
    return proper


def field_of(data: Json, key: str, kind: type[T], default: T | None = None) -> T:
    return checked(data.get(key, default), kind, repr(key))


def list_of(data: Json, key: str, kind: type[T]) -> list[T]:
    return [checked(item, kind, f"an item of {key!r}") for item in field_of(data, key, list, [])]


def map_of(data: Json, key: str, kind: type[T]) -> dict[str, T]:
    return {name: checked(item, kind, f"an item of {key!r}") for name, item in field_of(data, key, dict, {}).items()}


def only_known(data: Any, keys: str) -> Json:
    unknown = checked(data, dict, "an entry").keys() - {*keys.split(), "remainder", "notes"}
    if unknown:
        raise Malformed(f"this snapshot has an unknown key, {min(unknown)!r}; upgrade protodump or write it again")
    known: Json = data
    return known
