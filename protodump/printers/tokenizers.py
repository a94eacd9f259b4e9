"""A folder's tokenizers, for a snapshot, a listing and `info`."""

import json
from typing import Any

import xxhash

from protodump.base.json_text import Json
from protodump.model.text import count_of
from protodump.model.tokenizer import PARTS, Tokenizer, adds_field, special_field, template_field

_BY_ID = ("tokens", "types", "scores")


def snapshot_entries(tokenizers: dict[str, Tokenizer]) -> list[Json]:
    entries = []
    for place, tokenizer in sorted(tokenizers.items()):
        about = ("notation", "files", "unread", "is_from_transformers_5", "class_steps")
        entry = {name: _part(tokenizer, name) for name in (*about, *PARTS) if getattr(tokenizer, name)}
        entries.append({"folder": place} | entry)
        for file, own in sorted(tokenizer.by_file.items()):
            parts = {name: _part(own, name) for name in PARTS if getattr(own, name) != getattr(tokenizer, name)}
            entries.append({"folder": place, "as_in": file} | parts)
    return entries


def _part(tokenizer: Tokenizer, name: str) -> Any:
    value = getattr(tokenizer, name)
    if name in _BY_ID:
        return _runs(value)
    return dict(sorted(value.items())) if isinstance(value, dict) else value


def _runs(by_id: dict[int, Any]) -> list[tuple[int, list[Any]]]:
    runs: list[tuple[int, list[Any]]] = []
    for at in sorted(by_id):
        if at - 1 not in by_id:
            runs.append((at, []))
        runs[-1][1].append(by_id[at])
    return runs


def listed_fields(tokenizer: Tokenizer, full: bool) -> Json:
    """Unless `full`, each long part is its length and a digest."""
    fields: Json = {special_field(role): token for role, token in tokenizer.special.items()}
    fields |= {adds_field(role): adds for role, adds in tokenizer.adds.items()}
    fields |= {template_field(name): text for name, text in tokenizer.templates.items()}
    for name in (*_BY_ID, "merges"):
        value = getattr(tokenizer, name)
        if value and full:
            fields[name] = value if name == "merges" else [list(entry) for entry in sorted(value.items())]
        elif value:
            digest = xxhash.xxh3_128_hexdigest(json.dumps(_part(tokenizer, name)).encode())
            fields[name] = f"{count_of(len(value), name[:-1])} #{digest}"
    return tokenizer.steps | tokenizer.settings | fields


def summary_of_tokenizer(tokenizer: Tokenizer) -> str:
    """49,152 tokens, BOS <|im_start|>, EOS <|im_end|>, 1 chat template"""
    parts = [count_of(len(tokenizer.tokens), "token")]
    parts += [f"{role.upper()} {tokenizer.special[role]}" for role in ("bos", "eos") if role in tokenizer.special]
    if tokenizer.templates:
        parts.append(count_of(len(tokenizer.templates), "chat template"))
    return ", ".join(parts)
