"""Read a file of weights, an index with its shards, or whichever of those a folder holds."""

import contextlib
from collections.abc import Callable
from typing import Any

from protodump.base.errors import Malformed, NotAModel, Unreadable
from protodump.model.blob import Blob
from protodump.model.graph import Model
from protodump.readers.data_files import json_object, naming
from protodump.readers.model_folders import layout
from protodump.readers.request import Request
from protodump.sources.source import Folder, is_outside
from protodump.sources.text import looks_like_text

ReadFile = Callable[[Blob], Model]
_SUMS = ("total_size", "total_parameters")


def read_any(request: Request, suffix: str, model: Model, read_file: ReadFile) -> Model:
    """`model` is an empty one, for the shards to be added to."""
    source, folder = request.source, request.source.folder
    names = folder.files() if source.blob is None else []
    main = layout.main_name(suffix, names) if source.blob is None else source.name
    if main is None:
        raise NotAModel(f"{source.label} is a folder with no {suffix} file; name a file in it")
    blob = source.blob or folder.side_file(main)
    with naming(main) if names else contextlib.nullcontext():
        is_index = b"{" in blob.head(16) and looks_like_text(blob)
        index = json_object(blob) if is_index else None
        model = model if is_index else read_file(blob)
    if index is not None:
        _read_shards(index, folder, model, read_file)
    model.side_files.update([main] if names else [])
    return model


def _read_shards(index: dict[str, Any], folder: Folder, model: Model, read_file: ReadFile) -> None:
    places = index.pop("weight_map", None)
    if not isinstance(places, dict) or not all(isinstance(each, str) for each in places.values()):
        raise Malformed("its weight_map does not give a file for each tensor")
    listed: dict[str, set[str]] = {}
    for name, shard in places.items():
        listed.setdefault(shard, set()).add(name)
    if outside := next(filter(is_outside, listed), None):
        raise Malformed(f"its shard {outside} is outside the model's folder; move it beside the index")
    for shard in sorted(listed):
        model.side_files.add(shard)
        try:
            with naming(shard):
                part = read_file(folder.side_file(shard))
        except Unreadable as error:
            model.unread[shard] = str(error)
            continue
        if stray := listed[shard] ^ {each.name for each in part.variables}:
            raise Malformed(f"its index and {shard} disagree on whether that holds {min(stray)}")
        model.variables += part.variables
        model.used_bytes += part.used_bytes
        model.earlier_readings += part.earlier_readings
        for own, theirs in ((model.remainder, part.remainder), (model.notes, part.notes)):
            own |= {key if own.get(key, each) == each else f"{key} in {shard}": each for key, each in theirs.items()}
    if isinstance(metadata := index.pop("metadata", {}), dict):
        metadata = {key: each for key, each in metadata.items() if key not in _SUMS}
    model.remainder |= {f"index.{key}": each for key, each in (index | {"metadata": metadata}).items() if each != {}}
