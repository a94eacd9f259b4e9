"""What git calls. A hook that fails aborts git, so each turns any trouble into a note.

Git lends a copy of one file and does not say which commit it is from. Side files are therefore read only
for the work tree: anything else could pass off one revision's weights as another's.
"""

import os
import re
from collections.abc import Iterator

import xxhash

from protodump.base.errors import NotAModel, ProtodumpError
from protodump.model.graph import Model
from protodump.model.text import defuse, escape
from protodump.printers.listing import ListingPrinter
from protodump.readers import registry
from protodump.readers.load import load
from protodump.sources.disk import from_path
from protodump.sources.source import NoFolder, Source
from protodump.sources.text import decoded, looks_like_text

EXACT_ROUTE = "git gives this hook no side files; run `protodump git diff` with the same revisions"
_MOST_TEXT = 4 << 20


def lent(file: str, label: str) -> Source:
    return Source(label, os.path.basename(file), from_path(file, label).blob, NoFolder(EXACT_ROUTE))


def try_load(source: Source) -> Model | Exception:
    try:
        return load(source)
    except Exception as error:
        return error


def note(source: Source, error: Exception) -> str:
    """The cause, the size and a hash, so that two unreadable files still differ when their bytes do."""
    hasher, size = xxhash.xxh3_128(), 0
    if source.blob:
        for chunk in source.blob.chunks():
            hasher.update(chunk)
            size += len(chunk)
    cause = str(error) if isinstance(error, ProtodumpError) else f"{source.label} made protodump fail: {error!r}"
    if registry.is_named_as_side_file(source.name):
        cause = f"{source.label} holds a model's weights, which are not compared here; run `protodump git diff`"
    if source.name == "fingerprint.pb":
        cause = f"{source.label} is a SavedModel's fingerprint, which is not compared"
    return defuse(escape(f"protodump: {cause} ({size} bytes, xxh3 {hasher.hexdigest()})")) + "\n"


def as_text(source: Source) -> str | None:
    """A text file that is no model still deserves its ordinary diff."""
    blob = source.blob
    if (
        blob is None
        or blob.size > _MOST_TEXT
        or not looks_like_text(blob)
        or registry.is_named_as_side_file(source.name)
    ):
        return None
    text = decoded(blob.whole(), "replace")
    # Line ends and tabs stay as they are, and any other control character is spelled out.
    return "".join(part if part in ("\r\n", "\n", "\t") else escape(part) for part in re.split("(\r?\n|\t)", text))


def textconv(file: str) -> Iterator[str]:
    """Depends on the file's bytes alone: no path, no side files, no inference."""
    source = lent(file, "this file")
    model = try_load(source)
    if isinstance(model, Model):
        try:
            yield "".join(map(defuse, ListingPrinter(model, infer=False).lines()))
            return
        except Exception as error:
            model = error
    text = as_text(source)
    if not text or not isinstance(model, NotAModel):
        yield note(source, model)
    yield text or ""
