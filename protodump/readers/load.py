"""Find a source's format and hand it to that format's reader."""

import importlib
import os

from protodump.base import process
from protodump.base.errors import Malformed, NotAModel, ProtodumpError
from protodump.model.graph import Model
from protodump.readers.detection.detect import detect
from protodump.readers.request import Choices, Request
from protodump.readers.sources import DiskFolder, Source
from protodump.readers.text_forms import SyntaxFault
from protodump.readers.wire import Truncated

# Each module has `read(request) -> Model`.
READERS = {
    "onnx": "onnx.model",
    "onnx-graph": "onnx.model",
    "onnx-tensor": "onnx.lone_values",
    "onnx-sequence": "onnx.lone_values",
    "onnx-optional": "onnx.lone_values",
    "tf-graph": "tensorflow.model",
    "tf-meta-graph": "tensorflow.model",
    "tf-saved-model": "tensorflow.model",
    "tf-tensor": "tensorflow.model",
    "tf-checkpoint": "tensorflow.checkpoint",
    "tfevents": "tensorflow.events",
    "smaug": "smaug.model",
    "smaug-params": "smaug.model",
    "snapshot": "snapshot",
}


def load(source: Source, choices: Choices | None = None) -> Model:
    choices = choices or Choices()
    if choices.format is not None and choices.format not in READERS:
        raise ProtodumpError(f"{choices.format!r} is not a format; choose from {', '.join(READERS)}")
    process.reuse_freed_memory()
    label = source.label
    try:
        source = source if choices.message_class else main_file(source)
        model = _read(source, choices)
    except SyntaxFault as error:
        raise ProtodumpError(f"{label}: {error}") from None
    except Malformed as error:
        cause = "is truncated or damaged" if isinstance(error, Truncated) else "cannot be read"
        fix = "" if ";" in str(error) else "; copy or export it again"
        raise ProtodumpError(f"{label} {cause}: {error}{fix}") from None
    model.label, model.source = label, source
    return model


def _read(source: Source, choices: Choices) -> Model:
    if choices.message_class is not None:
        from protodump.readers.user_schema import read_message

        return read_message(source, choices.message_class)
    if source.blob is None:
        request = Request(source, "tfevents", "binary", choices)
    else:
        found = detect(source, choices.format)
        request = Request(source, found.format, found.encoding, choices, found.text)
    model: Model = importlib.import_module(f"protodump.readers.{READERS[request.format]}").read(request)
    model.warnings += [f"{source.label}: {warning}" for warning in request.warnings]
    return model


def is_event_file(name: str) -> bool:
    return "tfevents" in name.rpartition("/")[2]


def is_side_file(name: str) -> bool:
    """By habit only: a side file may have any name."""
    return name.endswith((".data", "_data")) or ".data-" in name


def main_file_name(names: list[str]) -> str | None:
    """The file that stands for a folder of these files, "" for a TensorBoard run, or None for neither."""
    for name in ("saved_model.pb", "saved_model.pbtxt"):
        if name in names:
            return name
    if any(map(is_event_file, names)):
        return ""
    indexes = [name for name in names if name.endswith(".index")]
    return indexes[0] if len(indexes) == 1 else None


def files_of(model: Model) -> list[str]:
    """The files on disk that the model is read from."""
    source = model.source
    if source is None or not isinstance(source.folder, DiskFolder):
        return []
    names = [name for name in (source.name, *model.side_files) if name and "\0" not in name]
    return [os.path.join(source.folder.path, name) for name in names]


def main_file(source: Source) -> Source:
    """The source itself, or the file that stands for its folder. A TensorBoard run stays a folder."""
    if source.blob is not None:
        return source
    name = main_file_name(source.folder.files())
    if name is None and not any(map(is_event_file, source.folder.files(deep=True))):
        raise NotAModel(
            f"{source.label} is a folder with no saved_model.pb, event file or single checkpoint; name a file in it"
        )
    return Source(source.label, name, source.folder.side_file(name), source.folder, source.path) if name else source
