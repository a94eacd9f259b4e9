"""The tokenizer that a GGUF file's keys describe. The keys stay in the remainder, so a snapshot gives it too."""

from typing import Any

from protodump.model.graph import Model
from protodump.model.tokenizer import (
    DEFAULT_TEMPLATE,
    TOKEN_TYPES,
    Notation,
    Tokenizer,
    adds_field,
    special_field,
    template_field,
)

_PREFIX, _OWN_PREFIX, _TEMPLATE = "tokenizer.", "tokenizer.ggml.", "tokenizer.chat_template"
# Where GGUF's word is not that of transformers.
_ROLES = {"unknown": "unk", "seperator": "sep", "padding": "pad"}
_STEPS = {"model": "model", "pre": "pre_tokenizer"}


def add_tokenizer(model: Model) -> None:
    stated = {key: value for key, value in model.remainder.items() if key.startswith(_PREFIX)}
    if not stated:
        return
    found = Tokenizer(notation=Notation.GGUF)
    # The roles name tokens by id, so the tokens come first.
    for key in sorted(stated, key=lambda key: key != f"{_OWN_PREFIX}tokens"):
        field = _add_key(found, key, stated[key])
        if field is None:
            field = key
            found.settings[key] = stated[key]
        found.keys[field] = key
    model.tokenizers[""] = found


def _is_list_of(value: Any, *types: type) -> bool:
    return isinstance(value, list) and bool(value) and set(map(type, value)) <= set(types)


def _add_key(found: Tokenizer, key: str, value: Any) -> str | None:
    """Returns the name of the field that it gave, or None if it is only a setting."""
    if (key == _TEMPLATE or key.startswith(f"{_TEMPLATE}.")) and isinstance(value, str):
        name = key[len(_TEMPLATE) + 1 :] or DEFAULT_TEMPLATE
        if name not in found.templates:
            found.templates[name] = value
            return template_field(name)
    if not key.startswith(_OWN_PREFIX):
        return None
    name = key.removeprefix(_OWN_PREFIX)
    if isinstance(value, list):
        return _add_list(found, name, value)
    if name in _STEPS:
        found.steps[_STEPS[name]] = value
        return _STEPS[name]
    if name in ("add_bos_token", "add_eos_token") and isinstance(value, bool):
        found.adds[name[4:7]] = value
        return adds_field(name[4:7])
    if name.endswith("_token_id") and type(value) is int and value in found.tokens:
        role, token = _ROLES.get(name[:-9], name[:-9]), found.tokens[value]
        # A token that comes twice does not say which id is meant.
        if role not in found.special and list(found.tokens.values()).count(token) == 1:
            found.special[role] = token
            return special_field(role)
    return None


def _add_list(found: Tokenizer, name: str, items: list[Any]) -> str | None:
    is_one_for_each = len(items) == len(found.tokens)
    if name == "tokens" and _is_list_of(items, str):
        found.tokens = dict(enumerate(items))
        return "tokens"
    if name == "merges" and _is_list_of(items, str):
        found.merges = items
        return "merges"
    if name == "scores" and is_one_for_each and _is_list_of(items, float, str):
        found.scores = dict(enumerate(items))
        return "scores"
    if name == "token_type" and is_one_for_each and _is_list_of(items, int):
        found.types = {at: TOKEN_TYPES.get(number, f"type {number}") for at, number in enumerate(items) if number != 1}
        return "types"
    return None
