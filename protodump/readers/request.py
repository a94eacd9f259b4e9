"""What a reader is given: a source, the format that it was found to be, and the user's choices."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

from protodump.model.blob import Blob
from protodump.readers.protobuf.text_outline import TextOutline
from protodump.sources.source import Source
from protodump.sources.text import read_text


class Choices(NamedTuple):
    format: str | None = None  # in place of detection
    tags: str | None = None  # which meta graph of a SavedModel, comma-separated
    graph: int | None = None  # which graph of an event file or run, from 1
    params: Source | None = None  # a SMAUG params file
    message_class: Any = None  # from a schema that the user gave
    # For a folder that is one model of many: the paths in it that belong to no other, and whether it has weights.
    own_files: tuple[str, ...] | None = None
    is_only_folder: bool = False


class Encoding(Enum):
    BINARY = auto()
    TEXT = auto()
    JSON = auto()


@dataclass
class Request:
    source: Source
    format: str
    choices: Choices
    outline: TextOutline | None = None  # for a text file
    warnings: list[str] = field(default_factory=list)

    @property
    def blob(self) -> Blob:
        assert self.source.blob is not None
        return self.source.blob

    @property
    def form(self) -> Encoding:
        if self.outline is None:
            return Encoding.BINARY
        return Encoding.JSON if self.outline.is_json else Encoding.TEXT

    @property
    def text(self) -> str:
        return read_text(self.blob)
