"""Add to a model all else that its folder holds: configurations, tokenizers and any other file."""

import contextlib
import posixpath
from functools import partial
from typing import Any

from protodump.base.errors import Malformed, Unreadable
from protodump.model.blob import Lazy
from protodump.model.folder_files import CONFIGS, FOLDER_DIALECT, FileSort, FolderFile, data_key
from protodump.model.graph import Model
from protodump.model.snapshot_format import VERSION_KEY
from protodump.model.tensor import Tensor
from protodump.readers import data_files
from protodump.readers.model_folders import belonging
from protodump.readers.tokenizers.assembling import read_tokenizer
from protodump.sources.source import Folder, Source

_DATA_SUFFIXES = (".json", ".yaml", ".yml")
# They say how a model was saved, and not what it is.
_BOOKKEEPING = (
    "transformers_version",
    "_name_or_path",
    "_diffusers_version",
    "peft_version",
    "_commit_hash",
    "__version__",
)


def without_weights(source: Source) -> Model:
    """For a folder whose weights are models of their own, such as an ONNX export's or a pipeline's."""
    return Model("folder", FOLDER_DIALECT, is_only_folder=True, source=source)


def add_contents(model: Model, folder: Folder, paths: list[str]) -> None:
    model.files = {}
    tokenizer_files: dict[str, list[str]] = {}
    for path in sorted(paths):
        if belonging.is_tokenizer_file(path):
            tokenizer_files.setdefault(belonging.tokenizer_folder(path), []).append(path)
        elif file := _read_file(model, folder, path):
            model.files[path] = file
    for place, own_paths in tokenizer_files.items():
        config, sentence_config = (
            model.remainder.get(posixpath.join(place, key)) for key in ("config", "sentence_bert_config")
        )
        model.tokenizers[place] = read_tokenizer(folder, place, own_paths, _as_dict(config), _as_dict(sentence_config))


def _as_dict(data: Any) -> dict[str, Any]:
    return data if isinstance(data, dict) else {}


def _read_file(model: Model, folder: Folder, path: str) -> FolderFile | None:
    content = Tensor("", "file", (), Lazy(partial(folder.side_file, path)), path)
    if belonging.is_note(path):
        return FolderFile(FileSort.NOTE, content)
    if path in CONFIGS:
        with data_files.naming(path):
            _add_data(model, path, data_files.json_object(folder.side_file(path)))
        model.side_files.add(path)
        return FolderFile(FileSort.DATA)
    if path.lower().endswith(_DATA_SUFFIXES) and data_key(path) not in model.remainder:
        # One that cannot be had is reported when its bytes are asked for.
        with contextlib.suppress(Unreadable, data_files.NotPlainData):
            try:
                data = data_files.any_data(folder.side_file(path), path)
            except Malformed as error:
                return FolderFile(FileSort.BYTES, content, damage=str(error))
            if VERSION_KEY in _as_dict(data):
                return None
            if data is not None:
                _add_data(model, path, data)
                return FolderFile(FileSort.DATA)
    return FolderFile(FileSort.BYTES, content)


def _add_data(model: Model, path: str, data: Any) -> None:
    key = data_key(path)
    model.notes |= {f"{key}.{name}": data.pop(name) for name in _BOOKKEEPING if name in _as_dict(data)}
    model.remainder[key] = data
