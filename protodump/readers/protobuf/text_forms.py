"""Protobuf's text and JSON forms."""

import itertools
import re
import warnings
from collections.abc import Iterator
from typing import Any

from protodump.base import limits
from protodump.base.errors import Malformed

_STRING = r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?"""
_COMMENT = r"(?:#|//)[^\n]*"
_TOKEN = rf"{_STRING}|{_COMMENT}|=>|[A-Za-z_]\w*|[{{}}<>\[\]:()]"
# What `dump --style pbtxt` leaves of a large payload. Read as a comment, it would make all weights equal.
_SHORTENED = r"(?m)# \w+: \d+ (?:bytes|values), #[0-9a-f]{32}$"
_LONG_STRING = 4096
_PIECE = r"(?:\\(?:[0-7]{1,3}|x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|N\{[^}]*\}|.)|.){1,2000}+"
_DEPTH_OF = {"{": 3, "<": 4, "(": 4, "[": 1, "}": -3, ">": -4, ")": -4, "]": -1}


def tokens(text: str) -> Iterator[str]:
    """Words, strings and brackets, without comments."""
    for match in re.finditer(_TOKEN, text):
        if not match[0].startswith(("#", "//")):
            yield match[0]


def without_comments(text: str) -> str:
    """Lines and columns stay where they were."""
    if "#" not in text and "//" not in text:
        return text
    return re.sub(f"({_STRING})|{_COMMENT}", lambda match: match[1] or "", text)


def check_nesting(text: str) -> None:
    depth = 0
    for bracket in re.findall(r"[{}<>\[\]()]", re.sub(f"{_STRING}|=>", "", text)):
        # A list adds no level of its own to protobuf, but a parser still recurses into it.
        depth = max(0, depth + _DEPTH_OF[bracket])
        if depth > 4 * limits.MAX_NESTING:
            raise Malformed(f"messages nest more than {limits.MAX_NESTING} deep")


def checked(text: str) -> str:
    """The text without comments, once it is known to be UTF-8 and not too deep."""
    text = without_comments(text)
    if not text.isascii() and (stray := re.search("[\udc80-\udcff]", text)):
        line, column = (text.count("\n", 0, stray.start()) + 1, stray.start() - text.rfind("\n", 0, stray.start()))
        raise SyntaxFault(line, column, "this byte is not UTF-8; save the file as UTF-8")
    check_nesting(text)
    return text


class SyntaxFault(Malformed):
    def __init__(self, line: int | None, column: int | None, cause: str) -> None:
        cause = cause if len(cause) <= 200 else cause[:200] + "..."
        super().__init__(f"line {line}, column {column}: {cause}" if line else cause)


def _lines(text: str) -> Iterator[str]:
    """One at a time, and with each long string as several, which protobuf joins.

    Its pattern for a string takes over a hundred bytes of memory for each character.
    """
    for line in re.finditer(r"(?m)^.*", text):
        yield line[0] if line.end() - line.start() < _LONG_STRING else re.sub(_STRING, _in_pieces, line[0])


def _in_pieces(string: re.Match[str]) -> str:
    line, (start, end) = string.string, string.span()
    quote = line[start]
    if end - start < _LONG_STRING:
        return string[0]
    # One that is never closed is refused for that, however short it is.
    if line[end - 1] != quote or re.search(r"(?<!\\)(?:\\\\)*\\\Z", line[max(start, end - _LONG_STRING) : end - 1]):
        return f"{quote}..."
    return " ".join(f"{quote}{piece[0]}{quote}" for piece in re.compile(_PIECE).finditer(line, start + 1, end - 1))


def parse_text(text: str, message_class: Any, pool: Any = None) -> Any:
    from google.protobuf import text_format

    if shortened := re.search(_SHORTENED, text):
        cause = "this dump has a digest in place of values; write it with --full, or use --style json"
        raise SyntaxFault(text.count("\n", 0, shortened.start()) + 1, 1, cause)
    message, text = message_class(), checked(text)
    try:
        # Protobuf unescapes with a codec that warns of any escape it does not know.
        with warnings.catch_warnings(action="ignore"):
            text_format.ParseLines(_lines(text), message, descriptor_pool=pool)  # type: ignore[attr-defined]
    except text_format.ParseError as error:
        line = error.GetLine()
        cause = re.sub(r"^\d+:\d+ : ", "", str(error))
        if line is not None:
            # Protobuf quotes the whole line, which may be megabytes of weights.
            cause = cause.removeprefix("'" + next(itertools.islice(_lines(text), line - 1, None), "") + "': ")
        if _lacks_only_fields(text, message_class, pool):
            cause = cause.rstrip(".") + "; remove the field, or save the model as binary, which keeps it"
        raise SyntaxFault(line, error.GetColumn(), cause) from None
    except (ValueError, TypeError, OverflowError) as error:
        raise SyntaxFault(None, None, f"it is not valid protobuf text: {error}") from None
    return message


def _lacks_only_fields(text: str, message_class: Any, pool: Any) -> bool:
    """Whether text that did not parse would, if the schema had all its fields."""
    from google.protobuf import text_format

    try:
        with warnings.catch_warnings(action="ignore"):
            options = {"descriptor_pool": pool, "allow_unknown_field": True}
            text_format.ParseLines(_lines(text), message_class(), **options)  # type: ignore[attr-defined]
    except (text_format.ParseError, ValueError, TypeError, OverflowError):
        return False
    return True


def load_json(text: str) -> Any:
    import json

    try:
        return json.loads(checked(text), object_pairs_hook=without_duplicates)
    except json.JSONDecodeError as error:
        raise SyntaxFault(error.lineno, error.colno, error.msg.removesuffix(" at").lower()) from None
    except ValueError as error:
        raise SyntaxFault(None, None, str(error)) from None


def without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(f"the key {key!r} comes twice in one object; remove one")
            seen.add(key)
    return found


def parse_json(text: str, message_class: Any, pool: Any = None) -> Any:
    from google.protobuf import json_format

    try:
        return json_format.ParseDict(load_json(text), message_class(), descriptor_pool=pool)
    except (json_format.ParseError, ValueError, TypeError, AttributeError, OverflowError) as error:
        cause = re.sub(r"Failed to parse \w+ field: ", "", str(error).split("\n")[0])
        raise SyntaxFault(None, None, cause) from None
