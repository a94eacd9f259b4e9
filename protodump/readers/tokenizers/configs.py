"""What transformers keeps beside a vocabulary: tokenizer_config.json, special_tokens_map.json and chat templates."""

from typing import Any

from protodump.base.errors import Malformed
from protodump.model.blob import Blob
from protodump.model.tokenizer import DEFAULT_TEMPLATE, Tokenizer
from protodump.readers.data_files import json_object, limited_text
from protodump.readers.tokenizers.tokenizer_json import added_type
from protodump.readers.tokenizers.vocabularies import is_id

MORE_SPECIAL = "additional_special_tokens"
_ADDS = {"add_bos_token": "bos", "add_eos_token": "eos"}
# They say how and from where it was loaded.
_BOOKKEEPING = ("backend", "is_local", "local_files_only", "name_or_path", "from_slow", "use_fast", "_commit_hash")
_LISTS = (MORE_SPECIAL, "extra_special_tokens")


def read_config(blob: Blob, ids: dict[str, int]) -> Tokenizer:
    """Either of the two, or chat_template.json. `ids` are those of the vocabulary."""
    data = json_object(blob)
    found = Tokenizer(is_from_transformers_5="backend" in data)
    # Roles that only some models have, such as image_token, come in a group.
    for group in ("extra_special_tokens", "model_specific_special_tokens"):
        if isinstance(data.get(group), dict):
            data = data.pop(group) | data
    for key, value in data.items():
        if key in _BOOKKEEPING or key.endswith("_file"):
            continue
        if key in _ADDS and isinstance(value, bool):
            found.adds[_ADDS[key]] = value
        elif key.endswith("_token") and (value is None or isinstance(value, str | dict)):
            _add_role(found, key.removesuffix("_token"), value, ids)
        elif key == "chat_template" and value is not None:
            found.templates = _templates(value)
        elif key in _LISTS and isinstance(value, list):
            found.settings[MORE_SPECIAL] = sorted({*found.settings.get(MORE_SPECIAL, ()), *map(_text_of, value)})
        elif key not in ("added_tokens_decoder", "max_len", *_LISTS):
            found.settings[key] = value
    if "max_len" in data:
        found.settings.setdefault("model_max_length", data["max_len"])
    _add_tokens(found, data.get("added_tokens_decoder") or {})
    return found


def _text_of(token: Any) -> str:
    text = token.get("content") if isinstance(token, dict) else token
    if not isinstance(text, str):
        raise Malformed("a special token has no text")
    return text


def _add_role(found: Tokenizer, role: str, token: Any, ids: dict[str, int]) -> None:
    """A role that is said to have no token gets an empty one, so that it does not get its class's."""
    found.special[role] = "" if token is None else _text_of(token)
    if isinstance(token, dict) and token["content"] in ids:
        found.types[ids[token["content"]]] = added_type(token, is_special=True)


def _add_tokens(found: Tokenizer, by_id: Any) -> None:
    if not isinstance(by_id, dict):
        raise Malformed("its added_tokens_decoder is no JSON object")
    for key, entry in by_id.items():
        if not (key.isascii() and key.isdecimal() and len(key) < 12 and is_id(int(key)) and isinstance(entry, dict)):
            raise Malformed(f"its added token {key[:40]!r} lacks its id or its text")
        found.tokens[int(key)], found.types[int(key)] = _text_of(entry), added_type(entry, bool(entry.get("special")))


def _templates(stated: Any) -> dict[str, str]:
    if isinstance(stated, str):
        named = {DEFAULT_TEMPLATE: stated}
    elif isinstance(stated, list) and all(isinstance(entry, dict) for entry in stated):
        named = {str(entry.get("name")): entry.get("template") for entry in stated}
    else:
        named = stated
    if not (isinstance(named, dict) and all(isinstance(text, str) for text in named.values())):
        raise Malformed("its chat_template is neither a text nor a list of named texts")
    return {name: as_jinja_reads(text) for name, text in named.items()}


def read_template(blob: Blob, name: str) -> Tokenizer:
    text = limited_text(blob)
    if "\0" in text:
        raise Malformed("there is no text")
    return Tokenizer(templates={name: as_jinja_reads(text)})


def as_jinja_reads(template: str) -> str:
    """Jinja takes all line ends alike, and drops one at the very end."""
    return template.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n")
