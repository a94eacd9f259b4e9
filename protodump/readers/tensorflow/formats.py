"""The light half of TensorFlow's formats."""

import posixpath
import re

from protodump.model.dialect import Dialect
from protodump.readers.format import Evidence, FolderRule, Format
from protodump.readers.tensorflow import recognition

TENSORFLOW_DIALECT = Dialect(
    "TensorFlow",
    "protodump.readers.tensorflow.ops:TensorFlowOps",
    settle="protodump.readers.tensorflow.interface:settle",
    named_functions=False,
    fetches_by_name=True,
)
_READER = "protodump.readers.tensorflow.model:read"
_SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
KERAS_METADATA = "keras_metadata.pb"
_SAVED_MODEL_PARTS = (*_SAVED_MODEL_FILES, "variables", "assets", "assets.extra", "fingerprint.pb", KERAS_METADATA)


def is_named_as_events(path: str) -> bool:
    return "tfevents" in posixpath.basename(path)


def _saved_model_file(names: list[str]) -> str | None:
    return next((name for name in _SAVED_MODEL_FILES if name in names), None)


def _saved_model_members(paths: list[str]) -> dict[str, str]:
    folders = {posixpath.dirname(path) for path in paths if posixpath.basename(path) in _SAVED_MODEL_FILES}
    if not folders:
        return {}
    members: dict[str, str] = {}
    for path in paths:
        steps = path.split("/")
        for depth, step in enumerate(steps):
            if step in _SAVED_MODEL_PARTS and (folder := "/".join(steps[:depth])) in folders:
                members.setdefault(path, folder)
    return members


def _only_index(names: list[str]) -> str | None:
    indexes = [name for name in names if name.endswith(".index")]
    return indexes[0] if len(indexes) == 1 else None


def _index_of_data_file(name: str) -> str | None:
    found = re.fullmatch(r"(.+)\.data-\d{5}-of-\d{5}", name)
    return f"{found[1]}.index" if found else None


FORMATS = (
    Format(
        "tf-saved-model",
        _READER,
        dialects=(TENSORFLOW_DIALECT,),
        message="tensorflow.SavedModel",
        fits_fields=recognition.is_saved_model,
        fits_text=lambda text: text.has_any("meta_graphs", "saved_model_schema_version"),
        sure_names=("*saved_model.pb", "*saved_model.pbtxt"),
        folder=FolderRule("saved_model.pb", _saved_model_file, _saved_model_members),
        git_patterns=(*_SAVED_MODEL_FILES, "variables.index", "variables.data-*"),
    ),
    Format(
        "tf-meta-graph",
        _READER,
        message="tensorflow.MetaGraphDef",
        fits_fields=recognition.is_meta_graph,
        fits_text=lambda text: text.has_any("meta_info_def", "graph_def"),
        usual_names=("*.meta",),
    ),
    Format(
        "tf-graph",
        _READER,
        message="tensorflow.GraphDef",
        fits_fields=recognition.is_graph,
        fits_text=recognition.is_graph_text,
        usual_names=("*.pb", "*.pbtxt"),
        local_git_patterns=("*.pb", "*.pbtxt"),
    ),
    Format(
        "tf-tensor",
        _READER,
        message="tensorflow.TensorProto",
        fits_fields=recognition.is_tensor,
        fits_text=lambda text: text.has_any("tensor_shape", "tensor_content"),
        evidence=Evidence.WEAK,
    ),
    Format(
        "tfevents",
        "protodump.readers.tensorflow.events:read",
        has_signature=recognition.is_event_file,
        usual_names=("*tfevents*",),
        folder=FolderRule(
            "event file",
            main_file=lambda names: "" if any(map(is_named_as_events, names)) else None,
            members=lambda paths: {path: posixpath.dirname(path) for path in paths if is_named_as_events(path)},
            searches_deep=True,
        ),
        git_patterns=("*.tfevents.*",),
    ),
    Format(
        "tf-checkpoint",
        "protodump.readers.tensorflow.checkpoint:read",
        has_signature=recognition.is_table,
        usual_names=("*.index",),
        main_file_beside=_index_of_data_file,
        side_file_names=("*.data-*",),
        optional_suffix=".index",
        folder=FolderRule("single checkpoint", _only_index, is_main_file=recognition.is_table),
    ),
)
