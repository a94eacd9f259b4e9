"""The tokenizers that a snapshot of a folder holds."""

from dataclasses import replace
from typing import Any

from protodump.model.tokenizer import PARTS, Notation, Tokenizer
from protodump.readers.plain import plain_json
from protodump.readers.snapshot.fields import Json, checked, field_of, list_of, map_of, only_known


def read_tokenizers(entries: list[Json]) -> dict[str, Tokenizer]:
    found: dict[str, Tokenizer] = {}
    for data in entries:
        only_known(data, f"folder as_in notation files unread is_from_transformers_5 class_steps {' '.join(PARTS)}")
        place, parts = field_of(data, "folder", str), _parts(data)
        if "as_in" in data:
            whole = checked(found.get(place), Tokenizer, "the tokenizer that overrules a file")
            whole.by_file[field_of(data, "as_in", str)] = replace(whole, by_file={}, **parts)
        else:
            found[place] = Tokenizer(**parts, **_about(data))
    return found


def _about(data: Json) -> Json:
    notation = field_of(data, "notation", str)
    checked(notation if notation in list(Notation) else None, str, "a tokenizer's notation")
    return {
        "notation": Notation(notation),
        "files": list_of(data, "files", str),
        "unread": map_of(data, "unread", str),
        "is_from_transformers_5": field_of(data, "is_from_transformers_5", bool, False),
        "class_steps": list_of(data, "class_steps", str),
    }


def _parts(data: Json) -> Json:
    parts = {
        "tokens": _by_id(data, "tokens", str),
        "types": _by_id(data, "types", str),
        "scores": _by_id(data, "scores", float, str),
        "merges": list_of(data, "merges", str),
        "special": map_of(data, "special", str),
        "adds": map_of(data, "adds", bool),
        "templates": map_of(data, "templates", str),
        "steps": plain_json(field_of(data, "steps", dict, {})),
        "settings": plain_json(field_of(data, "settings", dict, {})),
    }
    return {name: part for name, part in parts.items() if name in data}


def _by_id(data: Json, key: str, *types: type) -> dict[int, Any]:
    found: dict[int, Any] = {}
    for run in list_of(data, key, list):
        is_proper = len(run) == 2 and isinstance(run[1], list) and set(map(type, run[1])) <= set(types)
        found.update(
            enumerate(checked(run[1] if is_proper else None, list, f"a run of {key}"), checked(run[0], int, "an id"))
        )
    return found
