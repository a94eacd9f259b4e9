"""Which format a file is: by a signature, or else by the keys of its text or the fields of its message."""

from collections.abc import Callable
from typing import NamedTuple

from protodump.model.blob import Blob
from protodump.readers import registry
from protodump.readers.detection import refusals
from protodump.readers.format import Evidence, Format
from protodump.readers.protobuf.outline import Outline
from protodump.readers.protobuf.text_outline import TextOutline
from protodump.sources.source import Source
from protodump.sources.text import looks_like_text


class Detected(NamedTuple):
    format: Format
    text: TextOutline | None = None  # None for a binary file


def detect(source: Source, chosen: str | None = None) -> Detected:
    """`chosen` is the format that the user named, which leaves only the question of text or binary."""
    blob = source.blob
    assert blob is not None
    refusals.refuse_pointer(source)
    if chosen is not None:
        return _as_chosen(blob, registry.format_named(chosen))
    # A short message can be all printable, and text can hold a stray control character. So both are tried.
    if looks_like_text(blob):
        found = _by_signature(blob, Evidence.STRONG) or _by_text(blob) or _by_fields(blob)
    else:
        found = _by_signature(blob, Evidence.STRONG) or _by_fields(blob) or _by_text(blob)
        found = found or _by_signature(blob, Evidence.WEAK)
    if (
        found is None
        and blob.size
        and not looks_like_text(blob)
        and (named := registry.format_read_by_name(source.name))
    ):
        return Detected(named)
    if found is None:
        raise refusals.unrecognised(source, blob)
    if not found.format.reader:
        raise refusals.without_reader(source, found.format)
    return found


def _as_chosen(blob: Blob, chosen: Format) -> Detected:
    if not (chosen.fits_text and blob.size and looks_like_text(blob)):
        return Detected(chosen)
    if recognised := _by_text(blob):
        return Detected(chosen, recognised.text)
    return Detected(chosen) if Outline.of(blob) else Detected(chosen, TextOutline(blob))


def _by_signature(blob: Blob, least: Evidence) -> Detected | None:
    return _best(lambda each: bool(each.evidence >= least and each.has_signature and each.has_signature(blob)))


def _by_fields(blob: Blob) -> Detected | None:
    top = Outline.of(blob)
    return _best(lambda each: bool(each.fits_fields and each.fits_fields(top))) if top else None


def _by_text(blob: Blob) -> Detected | None:
    text = TextOutline(blob)
    return _best(lambda each: bool(each.fits_text and each.fits_text(text)), text)


def _best(fits: Callable[[Format], bool], text: TextOutline | None = None) -> Detected | None:
    ranked = sorted(registry.formats(), key=lambda each: -each.evidence)
    return next((Detected(each, text) for each in ranked if fits(each)), None)
