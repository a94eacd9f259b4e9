"""What a reader is given: a source, the format that it was found to be, and the user's choices."""

from dataclasses import dataclass, field
from typing import Any

from protodump.model.blob import Blob
from protodump.readers import skeleton
from protodump.readers.sources import Source


@dataclass(frozen=True)
class Choices:
    format: str | None = None  # in place of detection
    tags: str | None = None  # which meta graph of a SavedModel, comma-separated
    graph: int | None = None  # which graph of an event file or run, from 1
    params: Source | None = None  # a SMAUG params file
    message_class: Any = None  # from a schema that the user gave


@dataclass
class Request:
    source: Source
    format: str
    encoding: str  # binary, text, json or syntax
    choices: Choices
    text: str = ""
    warnings: list[str] = field(default_factory=list)

    @property
    def blob(self) -> Blob:
        assert self.source.blob is not None
        return self.source.blob

    def parse(self, message_class: Any, layout: skeleton.TensorLayout | None) -> skeleton.Document:
        if self.encoding == "binary":
            return skeleton.parse(self.blob, message_class, layout)
        from protodump.readers import text_forms

        parse = text_forms.parse_json if self.encoding == "json" else text_forms.parse_text
        return skeleton.Document(parse(self.text, message_class), layout)
