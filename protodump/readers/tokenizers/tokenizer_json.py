"""tokenizer.json, which holds all of a tokenizer but its roles and its chat template."""

from array import array
from typing import Any

from protodump.base.errors import Malformed
from protodump.model.blob import Blob
from protodump.model.tokenizer import Notation, Tokenizer, merge_of
from protodump.readers.data_files import large_json_object
from protodump.readers.plain import plain_json, plain_number
from protodump.readers.tokenizers import steps
from protodump.readers.tokenizers.vocabularies import from_ids, is_id


def read_tokenizer_json(blob: Blob) -> Tokenizer:
    data = large_json_object(blob)
    model = data.pop("model", None)
    if not (isinstance(model, dict) and isinstance(model.get("vocab"), dict | list)):
        raise Malformed("there is no model with a vocabulary")
    found = from_ids(model["vocab"]) if isinstance(model["vocab"], dict) else _from_scored(model["vocab"])
    found.notation, found.merges = Notation.TOKENIZERS, _merges(model.get("merges") or [])
    data = plain_json(data)
    found.steps["model"] = plain_json(steps.model_step(model))
    found.steps |= {stage: steps.stage_steps(stage, data.pop(stage, None)) for stage in steps.STAGES}
    found.adds = steps.added_ends(found.steps["post_processor"])
    _add_tokens(found, data.pop("added_tokens", None) or [])
    if isinstance(data.get("truncation"), dict):
        data["truncation"].setdefault("direction", "Right")
    found.steps |= {key: value for key, value in data.items() if value is not None and key != "version"}
    return found


def _from_scored(pieces: list[Any]) -> Tokenizer:
    try:
        tokens = [token + "" for token, _ in pieces]
        # They began as 32-bit floats, and versions differ in the digits that they print past those.
        scores = array("f", [score for _, score in pieces])
    except (TypeError, ValueError, OverflowError):
        raise Malformed("an entry of its vocabulary is not a token and a score") from None
    return Tokenizer(tokens=dict(enumerate(tokens)), scores=dict(enumerate(map(plain_number, scores))))


def _merges(stated: Any) -> list[str]:
    """Older versions write a pair as one string."""
    try:
        return [merge if isinstance(merge, str) else merge_of(*merge) for merge in stated]
    except (TypeError, AttributeError):
        raise Malformed("a merge is no pair of tokens") from None


def _add_tokens(found: Tokenizer, added: Any) -> None:
    if not isinstance(added, list):
        raise Malformed("its added_tokens are no list")
    for entry in added:
        if not (isinstance(entry, dict) and is_id(entry.get("id")) and isinstance(entry.get("content"), str)):
            raise Malformed("an added token lacks its id or its text")
        token_id, token = entry["id"], entry["content"]
        if found.tokens.get(token_id, token) != token:
            found.steps.setdefault("tokens_that_share_an_id", {})[found.tokens[token_id]] = token_id
        found.tokens[token_id], found.types[token_id] = token, added_type(entry, bool(entry.get("special")))


def added_type(entry: dict[str, Any], is_special: bool) -> str:
    """special, lstrip"""
    words = ["special" if is_special else "added"]
    words += [flag for flag in ("single_word", "lstrip", "rstrip") if entry.get(flag)]
    is_normalized = bool(entry.get("normalized", not is_special))
    if is_normalized == is_special:
        words.append("normalized" if is_normalized else "not normalized")
    return ", ".join(words)
