"""Say what a file is, when it is no model that protodump reads."""

import os
import re

from protodump.base.errors import NotAModel, ProtodumpError, UnreadFormat, Unresolved
from protodump.model.blob import Blob
from protodump.readers import registry
from protodump.readers.foreign import OTHER_WAYS
from protodump.readers.format import Format
from protodump.readers.protobuf.outline import Outline
from protodump.sources import lfs
from protodump.sources.source import Source
from protodump.sources.text import looks_like_text

_OTHER_FILES = {
    b"PK\x03\x04": "a zip archive, not a model",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"\x93NUMPY": "a NumPy array, not a model",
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
    head = blob.head(512)
    if not head:
        return _refusal(source, "empty; export or download it again")
    if named := registry.unread_format_named_as(source.path or source.name):
        return without_reader(source, named)
    if looks_like_text(blob):
        if registry.is_named_as_model(source.name):
            refuse_conflict(source)
        if re.match(rb"\W*(!doctype html|html|head|body)\b", head, re.IGNORECASE):
            return _refusal(source, "an HTML web page, not a model; download the raw file, not the page that shows it")
        what = "text, but not a model in a format that protodump reads; for other protobuf text, give --schema"
        return _refusal(source, what)
    for signature, what in _OTHER_FILES.items():
        if head.startswith(signature):
            return _refusal(source, what)
    top = Outline.of(blob)
    if top.cut and (registry.is_named_as_protobuf(source.name) or _OPENING_OF_A_MODEL.match(head)):
        return ProtodumpError(f"{source.label} is truncated or damaged: {top.cut}; copy or download it again")
    if top:
        return _refusal(source, f"protobuf, but not a model in a format that protodump reads; {OTHER_WAYS}")
    return _refusal(source, "not a model in a format that protodump reads; if it is one, name the format with --as")


def _refusal(source: Source, what: str, kind: type[NotAModel] = NotAModel) -> ProtodumpError:
    """A file that is named as a model and is none is broken; any other is just not a model."""
    error = ProtodumpError if registry.is_surely_a_model(source.name) else kind
    return error(f"{source.label} is {what}")
