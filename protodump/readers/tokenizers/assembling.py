"""Join what each file says into one tokenizer, and keep what a file says in vain.

A folder often has its vocabulary twice, and its special tokens too. Loaders differ in which they read.
"""

import posixpath
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from protodump.base.errors import Unreadable
from protodump.model.blob import Blob
from protodump.model.tensor import Tensor
from protodump.model.tokenizer import DEFAULT_TEMPLATE, PARTS, Notation, Tokenizer
from protodump.readers.data_files import json_data, naming
from protodump.readers.tokenizers import classes, configs, vocabularies
from protodump.readers.tokenizers.sentencepiece import read_sentencepiece
from protodump.readers.tokenizers.tokenizer_json import read_tokenizer_json
from protodump.sources.source import Folder
from protodump.sources.text import looks_like_text

_WHOLE, _CONFIG, _MAP = "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"
_MERGES, _ADDED, _SENTENCE_CONFIG = "merges.txt", "added_tokens.json", "sentence_bert_config.json"
_CONFIGS = (_CONFIG, _MAP, "chat_template.json")
_READERS: dict[str, Callable[[Blob], Tokenizer]] = {
    _WHOLE: read_tokenizer_json,
    "vocab.json": vocabularies.read_token_ids,
    "vocab.txt": vocabularies.read_token_lines,
    _MERGES: vocabularies.read_merges,
    _ADDED: vocabularies.read_added_tokens,
}

Parts = dict[str, Tokenizer]  # by the file's name


def read_tokenizer(
    folder: Folder, place: str, paths: list[str], config: dict[str, Any], sentence_config: dict[str, Any]
) -> Tokenizer:
    """`paths` are its files, which lie in the subfolder `place`. The two configurations are those beside them."""
    parts: Parts = {}
    unread: dict[str, str] = {}
    ids: dict[str, int] | None = None
    # A configuration names tokens, whose ids the other files give.
    for path in sorted(paths, key=lambda path: posixpath.basename(path).lower() in _CONFIGS):
        name = path[len(place) :].lstrip("/")
        try:
            with naming(path):
                blob = folder.side_file(path)
                if name.lower() in _CONFIGS:
                    ids = ids or _ids(_joined(parts))
                    parts[name.lower()] = configs.read_config(blob, ids)
                else:
                    parts[name.lower() if name.lower() in _READERS else name] = _read_part(blob, name)
        except Unreadable as error:
            unread[name] = str(error)
    # sentence-transformers once kept the tokenizer's limit in a file of its own.
    if limit := sentence_config.get("max_seq_length"):
        parts[_SENTENCE_CONFIG] = Tokenizer(settings={"model_max_length": limit})
    return _assembled(parts, config, unread)


def _read_part(blob: Blob, name: str) -> Tokenizer:
    lower = name.lower()
    if lower in _READERS:
        return _READERS[lower](blob)
    if lower.endswith(".jinja"):
        return configs.read_template(blob, posixpath.basename(name)[:-6] if "/" in name else DEFAULT_TEMPLATE)
    if lower.endswith((".model", ".spm", ".tiktoken")) or lower.startswith("tokenizer.model"):
        # A SentencePiece model starts with its first piece, in field 1.
        is_text = blob.head(1) not in (b"\n", b"") and looks_like_text(blob)
        return vocabularies.read_ranks(blob) if is_text else read_sentencepiece(blob)
    if lower.endswith(".json"):
        return Tokenizer(settings={name: json_data(blob)})
    return Tokenizer(settings={name: f"#{Tensor('', 'file', (), blob).digest()}"})


def _ids(tokenizer: Tokenizer) -> dict[str, int]:
    return {token: token_id for token_id, token in tokenizer.tokens.items()}


def _vocabulary_files(parts: Parts) -> list[str]:
    """Those that list all the tokens. The first is the one that counts."""
    names = [
        name for name, part in parts.items() if name == _WHOLE or (part.tokens and name not in (*_CONFIGS, _ADDED))
    ]
    return sorted(names, key=lambda name: (name != _WHOLE, not name.startswith("vocab."), name))


def _overlaid(tokenizer: Tokenizer, part: Tokenizer) -> Tokenizer:
    stated = {name: value for name in PARTS if (value := getattr(part, name))}
    joined = {name: getattr(tokenizer, name) | value for name, value in stated.items() if name != "merges"}
    return replace(tokenizer, **(stated | joined))


def _joined(parts: Parts) -> Tokenizer:
    """Each file overrules those before it, as in transformers."""
    vocabulary = _vocabulary_files(parts)
    # The map of special tokens is read only beside a configuration of the older sort, which lists no tokens.
    is_map_read = _CONFIG not in parts or not (parts[_CONFIG].tokens or parts[_CONFIG].is_from_transformers_5)
    order = [_MERGES, *vocabulary[:1], _ADDED, *((_CONFIG, _MAP) if is_map_read else (_MAP, _CONFIG))]
    order += sorted(parts.keys() - {*order, *vocabulary}, key=lambda name: (name.endswith(".jinja"), name))
    found = Tokenizer(notation=parts[vocabulary[0]].notation if vocabulary else Notation.VOCABULARY)
    for name in order:
        if name in parts:
            found = _overlaid(found, parts[name])
    if _WHOLE in parts:
        whole = parts[_WHOLE]
        listed = parts[_CONFIG].tokens if _CONFIG in parts else {}
        found.types = found.types | {at: sort for at, sort in whole.types.items() if at not in listed}
        found.adds, found.merges = whole.adds, whole.merges
    if _ADDED in parts and _WHOLE not in parts:
        found.types = dict.fromkeys(parts[_ADDED].tokens, "added") | found.types
    return found


def _assembled(parts: Parts, config: dict[str, Any], unread: dict[str, str]) -> Tokenizer:
    joined = _joined(parts)
    ids, vocabulary = _ids(joined), _vocabulary_files(parts)
    found = replace(joined, files=sorted(parts), unread=unread, by_file={})
    found.is_from_transformers_5 = _CONFIG in parts and parts[_CONFIG].is_from_transformers_5
    classes.fill_in(found, config, ids)
    for name, part in parts.items():
        own = _with_vocabulary(joined, part) if name in vocabulary[1:] else _overlaid(joined, part)
        if name == _MERGES:
            own.merges = part.merges
        if own != joined:
            classes.fill_in(own, config, ids)
            found.by_file[name] = own
    return found


def _with_vocabulary(joined: Tokenizer, part: Tokenizer) -> Tokenizer:
    """A second vocabulary need not list the tokens that were added to the first."""
    added = {token_id: joined.tokens[token_id] for token_id in joined.types if token_id in joined.tokens}
    if part.notation == Notation.SENTENCEPIECE:
        return replace(joined, tokens=part.tokens, types=part.types, scores=part.scores, steps=part.steps)
    return replace(joined, tokens=added | part.tokens, steps=joined.steps | part.steps)
