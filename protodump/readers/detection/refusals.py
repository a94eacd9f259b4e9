"""Say what a file is, when it is no model that protodump reads."""

import os
import re

from protodump.base.errors import ModelOrData, NotAModel, ProtodumpError, UnreadFormat, Unresolved
from protodump.model.blob import Blob
from protodump.readers import registry
from protodump.readers.detection import file_names
from protodump.readers.foreign import OTHER_WAYS
from protodump.readers.format import Format
from protodump.readers.protobuf.outline import Outline
from protodump.sources import lfs
from protodump.sources.source import Source
from protodump.sources.text import decoded, looks_like_text

_OTHER_FILES = {
    b"PK\x03\x04": "a zip archive, not a model in a format that protodump reads",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"\x93NUMPY": "a NumPy array, not a model in a format that protodump reads",
}
# A version number, then a producer's name or a graph.
_OPENING_OF_A_MODEL = re.compile(rb"\x08[\x01-\x7f][\x12\x3a]")


def refuse_conflict(source: Source) -> None:
    if source.blob is not None and source.path and looks_like_text(source.blob):
        from protodump.sources import conflicts

        if conflicts.has_markers(source.blob):
            path = os.path.relpath(source.path).replace(os.sep, "/")
            raise Unresolved(f"{source.label} {conflicts.advice(path if path.startswith('../') else f'./{path}')}")


def refuse_pointer(source: Source) -> None:
    if source.blob is not None and lfs.is_pointer(source.blob):
        refuse_conflict(source)
        pointer = lfs.read_pointer(source.blob)
        raise Unresolved(f"{source.label} is a Git LFS pointer, not the model; {lfs.FIX}", pointer and pointer.oid)


def without_reader(source: Source, found: Format) -> ProtodumpError:
    return _refusal(source, found.description, UnreadFormat)


def unrecognised(source: Source, blob: Blob) -> ProtodumpError:
    head, path = blob.head(512), source.path or source.name
    if file_names.is_namesake(path, blob):
        return _refusal(source, "a Python path file or a page template, not a model")
    if failure := _failed_copy(head):
        if file_names.is_named_as_checkpoint(path) or file_names.is_named_as_graph(path):
            return _refusal(source, failure, ProtodumpError)
        if file_names.suggests_model(path) or (head and registry.unread_format_named_as(path)):
            return _refusal(source, failure, UnreadFormat)
        # Raw weights may well start with zeros.
        if not (head.startswith(b"\0") and file_names.suggests_model_or_data(path)):
            return _refusal(source, failure)
    if named := registry.unread_format_named_as(path):
        return without_reader(source, named)
    if looks_like_text(blob):
        if registry.is_named_as_model(source.name):
            refuse_conflict(source)
        if file_names.is_named_as_checkpoint(path):
            return _refusal(
                source, "text, not a checkpoint; look at what it says, and download it again", ProtodumpError
            )
        what = "text, but not a model in a format that protodump reads; for other protobuf text, give --schema"
        return _refusal(source, what)
    kind = _kind_of_binary(path)
    if path.lower().endswith(".npz"):
        return _refusal(source, "an archive of NumPy arrays, which has no reader; save weights as safetensors", kind)
    for signature, what in _OTHER_FILES.items():
        if head.startswith(signature):
            return _refusal(source, what, kind)
    top = Outline.of(blob)
    if top.cut and (registry.is_named_as_protobuf(source.name) or _OPENING_OF_A_MODEL.match(head)):
        return ProtodumpError(f"{source.label} is truncated or damaged: {top.cut}; copy or download it again")
    if top:
        return _refusal(source, f"protobuf, but not a model in a format that protodump reads; {OTHER_WAYS}", kind)
    what = "not a model in a format that protodump reads; if it is one, name the format with --as"
    return _refusal(source, what, kind)


def _failed_copy(head: bytes) -> str | None:
    """What an export or a download leaves when it goes wrong."""
    if not head:
        return "empty; export or download it again"
    if not any(head):
        return "blank, with zeros in place of a header; export or download it again"
    if re.match(r"(?i)\W*(!doctype html|html|head|body)\b", decoded(head, "replace")):
        return "an HTML web page, not a model; download the raw file, not the page that shows it"
    return None


def _kind_of_binary(path: str) -> type[NotAModel]:
    if file_names.suggests_model(path):
        return UnreadFormat
    return ModelOrData if file_names.suggests_model_or_data(path) else NotAModel


def _refusal(source: Source, what: str, kind: type[ProtodumpError] = NotAModel) -> ProtodumpError:
    """A file that is named as a model and is none is broken; any other is just not a model."""
    error = ProtodumpError if registry.is_surely_a_model(source.name) else kind
    return error(f"{source.label} is {what}")
