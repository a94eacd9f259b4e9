"""Files that list tokens or merges: vocab.txt, vocab.json, merges.txt, added_tokens.json and tiktoken's ranks."""

import base64
from typing import Any

from protodump.base.errors import Malformed
from protodump.model.blob import Blob
from protodump.model.text import decode
from protodump.model.tokenizer import Tokenizer
from protodump.readers.data_files import large_json_object, limited_text
from protodump.readers.plain import plain_json

_MOST_ID = 1 << 32


def is_id(value: Any) -> bool:
    return type(value) is int and 0 <= value < _MOST_ID


def from_ids(ids: dict[str, Any]) -> Tokenizer:
    if not all(map(is_id, ids.values())):
        token = next(token for token, token_id in ids.items() if not is_id(token_id))
        raise Malformed(f"the token {token[:40]!r} has no proper id")
    found = Tokenizer(tokens={token_id: token for token, token_id in ids.items()})
    if len(found.tokens) < len(ids):
        # The order of the file must not decide which one counts.
        found.tokens = {token_id: token for token, token_id in sorted(ids.items())}
        shared = {token: token_id for token, token_id in ids.items() if found.tokens[token_id] != token}
        found.steps["tokens_that_share_an_id"] = shared
    return found


def _lines(blob: Blob) -> list[str]:
    text = limited_text(blob)
    if not text.strip() or "\0" * 16 in text:
        raise Malformed("there is no text")
    # A token may hold any other character that ends a line.
    return text.rstrip("\n").split("\n")


def read_token_lines(blob: Blob) -> Tokenizer:
    return Tokenizer(tokens=dict(enumerate(_lines(blob))))


def read_token_ids(blob: Blob) -> Tokenizer:
    ids = large_json_object(blob)
    if not ids:
        raise Malformed("there is no token")
    # A model for many languages has a vocabulary for each.
    if any(isinstance(value, dict | list) for value in ids.values()):
        return Tokenizer(settings={"vocab": plain_json(ids)})
    return from_ids(ids)


def read_added_tokens(blob: Blob) -> Tokenizer:
    return from_ids(large_json_object(blob))


def read_merges(blob: Blob) -> Tokenizer:
    merges = [line for line in _lines(blob) if line and not line.startswith("#version")]
    if broken := next((merge for merge in merges if " " not in merge), None):
        raise Malformed(f"the merge {broken[:40]!r} is no pair of tokens")
    return Tokenizer(merges=merges)


def read_ranks(blob: Blob) -> Tokenizer:
    """tiktoken's: a token in base 64 and its id on each line."""
    try:
        pairs = [line.split() for line in _lines(blob) if line]
        return from_ids({decode(base64.b64decode(token, validate=True)): int(rank) for token, rank in pairs})
    except ValueError:
        raise Malformed("a line is not a token in base 64 and its id") from None
