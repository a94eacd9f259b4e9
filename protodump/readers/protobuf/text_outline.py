"""The outline of a text file: its first words, and the keys that it has if it is protobuf text or JSON.

node { op: "Relu" }             has the keys `node` and `node.op`
{"irVersion": 9, "graph": {}}   has the keys `ir_version` and `graph`
"""

import itertools
import re
from functools import cached_property

from protodump.model.blob import Blob
from protodump.readers.protobuf import text_forms
from protodump.sources.text import decoded

_ENOUGH_BYTES = 1 << 20
_ENOUGH_WORDS = 20_000
_DEEPEST_KEY = 3
_OPENING, _CLOSING = ("{", "<"), ("}", ">")


class TextOutline:
    def __init__(self, blob: Blob) -> None:
        self._text = decoded(blob.head(_ENOUGH_BYTES), "replace").replace("\r", "\n")
        self.words = list(itertools.islice(text_forms.tokens(self._text), _ENOUGH_WORDS))
        self.is_json = self.words[:1] == ["{"]

    def has_any(self, *keys: str) -> bool:
        return not self.keys.isdisjoint(keys)

    @cached_property
    def keys(self) -> set[str]:
        if self.is_json:
            return _keys([_as_field_name(word) for word in self.words[1:]])
        return _keys(self.words) if self._opens_with_key() else set()

    def _opens_with_key(self) -> bool:
        """Prose, YAML and source code can hold a key too, but seldom open with one."""
        has_separator = len(self.words) > 1 and self.words[1] in (":", *_OPENING)
        return has_separator and bool(re.match(r"\s*\w+\s*[:{<]", text_forms.without_comments(self._text)))


def _as_field_name(word: str) -> str:
    """JSON spells the field ir_version as "irVersion". Any other string stays as it is."""
    spelled = re.fullmatch(r'"([A-Za-z]\w*)"', word)
    return re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), spelled[1]) if spelled else word


def _keys(words: list[str]) -> set[str]:
    keys: set[str] = set()
    open_keys: list[str] = []
    name = ""
    for word in words:
        if word in (":", *_OPENING) and name:
            keys.add(".".join([*open_keys, name][:_DEEPEST_KEY]))
        if word in _OPENING:
            open_keys.append(name)
        elif word in _CLOSING and open_keys:
            open_keys.pop()
        elif word[0].isalpha() or word[0] == '"':
            name = word
    return keys
