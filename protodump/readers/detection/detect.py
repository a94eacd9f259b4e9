"""The order in which a file is tried."""

from typing import NamedTuple

from protodump.readers import text_forms
from protodump.readers.checksums import is_record_header
from protodump.readers.detection.binary import Outline, binary_format
from protodump.readers.detection.strangers import describe, refusal, refuse_pointer, supported
from protodump.readers.detection.text import text_format
from protodump.readers.sources import Source

TABLE_MAGIC = bytes.fromhex("57fb808b247547db")


class Detected(NamedTuple):
    format: str
    encoding: str
    text: str = ""


def detect(source: Source, forced: str | None = None) -> Detected:
    blob = source.blob
    assert blob is not None
    head = blob.head(64)
    refuse_pointer(source)
    if not head and not forced:
        raise refusal(source, "is empty; export or download it again")
    if forced in ("tfevents", "tf-checkpoint"):
        return Detected(forced, "binary")
    if not forced and is_record_header(head):
        return Detected("tfevents", "binary")
    if not forced and blob.size >= 48 and blob.read(blob.size - 8, 8) == TABLE_MAGIC:
        return Detected("tf-checkpoint", "binary")
    encoding = text_forms.text_encoding(blob) if head else None
    found = text_format(blob, encoding) if encoding else None
    if encoding and (found or forced) and not (forced and not found and Outline.of(blob)):
        name, form = found or ("", "json" if head.lstrip().startswith(b"{") else "text")
        return Detected(supported(source, forced or name), form, text_forms.read_text(blob, encoding))
    binary = forced or binary_format(blob)
    # Text with a stray control character looks binary at first.
    if binary is None and not encoding and head and (found := text_format(blob, "utf-8")):
        return Detected(supported(source, found[0]), found[1], text_forms.read_text(blob, "utf-8"))
    if binary is None:
        raise refusal(source, describe(source, blob, encoding))
    return Detected(supported(source, binary), "binary")
