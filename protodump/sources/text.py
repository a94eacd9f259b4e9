"""Text files as people save them."""

import re

from protodump.base import limits
from protodump.base.errors import Malformed
from protodump.model.blob import Blob

_SNIFF_BYTES = 4096
_CONTROL = re.compile("[\x00-\x08\x0e-\x19\x1b-\x1f]")


def decoded(content: bytes, errors: str = "surrogateescape") -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    import json

    return content.decode(json.detect_encoding(content), errors)


def looks_like_text(blob: Blob) -> bool:
    head = blob.head(_SNIFF_BYTES)
    text = decoded(head, "replace")
    # Any bytes with zeros in them read as UTF-16, but only text reads as words in ASCII.
    has_words = 2 * len(text.encode("ascii", "ignore")) > len(text) and len(text.split()) > 1
    return not _CONTROL.search(text) and (has_words or b"\0" not in head)


def read_text(blob: Blob) -> str:
    """Bytes that are not UTF-8 are kept: they do no harm in a comment, and a parser stops at them elsewhere."""
    if blob.size > limits.MAX_TEXT_BYTES:
        raise Malformed(f"it is text of over {limits.MAX_TEXT_BYTES // limits.MIB} MiB; save it as binary")
    try:
        text = decoded(blob.whole())
    except UnicodeDecodeError as error:
        raise Malformed(f"the byte at offset {error.start} is not {error.encoding}; save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").rstrip("\x1a")
