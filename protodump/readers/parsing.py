"""Parse a requested file as a message, whichever form it is in."""

from typing import Any

from protodump.readers.protobuf import skeleton, text_forms
from protodump.readers.request import Encoding, Request


def parse_request(request: Request, message_class: Any, layout: skeleton.TensorLayout | None) -> skeleton.Document:
    if request.form == Encoding.BINARY:
        return skeleton.parse(request.blob, message_class, layout)
    parse = text_forms.parse_json if request.form == Encoding.JSON else text_forms.parse_text
    return skeleton.Document(parse(request.text, message_class), layout)
