"""Put a folder's tokenizer and a GGUF file's in the same terms, so that what still differs is a real change.

Where the converter may rightly write one of several things, the source is taken to have the one that the file has.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from protodump.analysis.configs.implied import ModelConfig
from protodump.model.graph import Model
from protodump.model.tokenizer import Notation, Tokenizer, adds_field, special_field
from protodump.readers.gguf.recipes import splitting
from protodump.readers.tokenizers.configs import MORE_SPECIAL, as_jinja_reads

_PREFIX = "tokenizer.ggml."
_BPE, _SENTENCEPIECE, _WORDPIECE = "gpt2", "llama", "bert"
_SPACE, _ORDINARY = "▁", "ordinary"
_BYTE = re.compile(r"<0x[0-9A-Fa-f]{2}>")
_LOOKS_SPECIAL = re.compile(r"<[|｜].*[|｜]>|<unused.*>|<pad>|<mask>|<2mass>|\[@BOS@\]", re.DOTALL)  # noqa: RUF001
_PADDING = re.compile(rf"{_SPACE}?\[PAD[0-9]+\]|<dummy[0-9]+>")
_ROLE_KEYS = {"bos": "bos", "eos": "eos", "unk": "unknown", "sep": "seperator", "pad": "padding", "mask": "mask"}
_STAND_INS = {"bos": "cls", "eos": "sep"}
# What llama.cpp takes for a role that it needs, if the file is silent.
_USUAL_IDS = {
    _BPE: {"bos": 11, "eos": 11},
    _SENTENCEPIECE: {"bos": 1, "eos": 2, "unk": 0},
    _WORDPIECE: {"bos": 101, "unk": 100, "sep": 102},
}
# The converter writes these whatever the source says.
_FIXED_IDS = {"gemma": {"eot": 107}, "nemotron": {"pad": 0, "unk": 1}}
_QWEN_END = "<|endoftext|>"


class TokenizerPair:
    """`wanted` is what the source calls for, and `held` what llama.cpp makes of the file."""

    def __init__(self, source: Tokenizer, config: ModelConfig, file: Model, rows: int) -> None:
        """`rows` are those of the file's embeddings, each of which needs a token."""
        self._source, self._config, self._file, self._rows = source, config, file, rows
        self._own = own = file.tokenizers[""]
        self._model_type = str(config.get("model_type"))
        self._ids = {token: at for at, token in source.tokens.items()}
        self._pieces = _sentencepiece_of(source)
        self._kind = self._kind_of_source()
        self.unseen: dict[str, str] = {}
        self.wanted = Tokenizer(notation=Notation.GGUF, templates=_as_named_in_gguf(source.templates))
        self.held = Tokenizer(own.tokens, own.types, notation=Notation.GGUF, keys=dict(own.keys))
        self.held.templates = {name: as_jinja_reads(text) for name, text in own.templates.items()}
        self._add_tokens()
        self._add_roles()
        self._add_ends()
        self._add_step("model", "model", [self._kind] if self._kind else [])
        if self._kind == self._stated("model") == _BPE:
            self._add_merges()
        elif self._kind == self._stated("model") == _SENTENCEPIECE:
            self._add_scores()
            self._add_step("space before a text", "add_space_prefix", self._space_prefixes(), True)
        elif self._kind == self._stated("model") == _WORDPIECE:
            self._add_letter_case()

    def _stated(self, key: str, default: Any = None) -> Any:
        return self._file.remainder.get(_PREFIX + key, default)

    def _source_steps(self, stage: str) -> list[dict[str, Any]]:
        steps = self._source.steps.get(stage)
        return steps if isinstance(steps, list) else []

    def _kind_of_source(self) -> str:
        model = self._source.steps.get("model") or {}
        if model.get("type") == "WordPiece":
            return _WORDPIECE
        if any(step.get("type") == "ByteLevel" for step in self._source_steps("pre_tokenizer")):
            return _BPE
        if self._pieces or (model.get("type") == "BPE" and model.get("byte_fallback")):
            return _SENTENCEPIECE
        return _BPE if self._source.merges and not model else ""

    def _add_step(self, name: str, key: str, right: Sequence[Any], default: Any = None) -> None:
        """Any of `right` will do. If there is none, it is not known what would."""
        held = self._stated(key, default)
        if not right:
            self.unseen[_PREFIX + key] = "it is not known what llama.cpp needs for a tokenizer like the source's"
            return
        self.wanted.steps[name], self.held.steps[name] = _chosen(held, right), held
        self.held.keys[name] = _PREFIX + key

    def _add_tokens(self) -> None:
        source, own = self._source, self._own
        # No model can read a token that has no row.
        tokens = {at: token for at, token in source.tokens.items() if at < self._rows or at in own.tokens}
        is_byte_level = self._kind == _BPE and not self._pieces
        for at, token in tokens.items():
            # Nearly all tokens are ordinary, and here those have one spelling and one type.
            if is_byte_level and at not in source.types:
                self.wanted.tokens[at] = token
                continue
            kind = self._type_of(at)
            self.wanted.tokens[at] = _chosen(own.tokens.get(at), self._spellings(token, kind))
            kind = _chosen(own.types.get(at, _ORDINARY), self._types(at, token, kind))
            if kind != _ORDINARY:
                self.wanted.types[at] = kind
        for at in range(min(self._rows, len(own.tokens) + 1)):
            if at not in tokens:
                self.wanted.tokens[at] = own.tokens[at] if self._is_filler(at) else f"[PAD{at}]"
                self.wanted.types[at] = own.types.get(at, _ORDINARY)

    def _is_filler(self, at: int) -> bool:
        """Whether the file's token is padding, or one that transformers adds as it loads the source."""
        token, kind = self._own.tokens.get(at), self._own.types.get(at)
        if token is None:
            return False
        is_added = token in self._source.special.values() or (
            token == _QWEN_END and self._model_type.startswith("qwen")
        )
        return kind == "unused" or bool(_PADDING.fullmatch(token)) or (is_added and token not in self._ids)

    def _type_of(self, at: int) -> str:
        """Without what tokenizer.json says of the spaces around it, which GGUF has no place for."""
        return self._source.types.get(at, _ORDINARY).partition(",")[0]

    def _spellings(self, token: str, kind: str) -> list[str]:
        if self._kind == _WORDPIECE and kind != "special":
            # GGUF marks the pieces that start a word, and WordPiece those that do not.
            return [token[2:] if token.startswith("##") else _SPACE + token]
        return [token.replace(_SPACE, " "), token] if kind == "added" else [token]

    def _types(self, at: int, token: str, kind: str) -> list[str]:
        right = [kind]
        if kind == _ORDINARY and self._kind == _SENTENCEPIECE and _BYTE.fullmatch(token):
            right = ["byte"]
        elif kind == _ORDINARY and self._pieces and self._pieces.tokens.get(at) == token:
            right = [self._pieces.types.get(at, _ORDINARY)]
        elif kind == "added" and (
            _LOOKS_SPECIAL.fullmatch(token) or token in self._source.settings.get(MORE_SPECIAL, ())
        ):
            right.append("special")
        elif kind in ("special", "unknown") and token == self._source.special.get("unk"):
            right += ["special", "unknown"]
        # A SentencePiece model has its own word on the tokens that it lists, and none on those that came later.
        if self._pieces and kind != _ORDINARY:
            right.append(self._pieces.types.get(at, kind) if at in self._pieces.tokens else "added")
        return right

    def _add_roles(self) -> None:
        source, tokens, ids, fixed = self._source, self._own.tokens, self._ids, _FIXED_IDS.get(self._model_type, {})
        for role, key in _ROLE_KEYS.items():
            named = source.special.get(role) or source.special.get(_STAND_INS.get(role, ""))
            right = [ids[named]] if named in ids else []
            configured = self._config.get(f"{role}_token_id")
            # Without a tokenizer.json, the converter takes the configuration's word.
            if type(configured) is int and (not right or "tokenizer.json" not in source.files):
                right.append(configured)
            held = self._stated(f"{key}_token_id", _USUAL_IDS.get(self._kind, {}).get(role))
            if right and held not in (*right, None, fixed.get(role)) and right[0] in source.tokens:
                self._add_role(role, key, right[0], held)
            elif held in right and held in tokens and source.tokens.get(held) == tokens[held]:
                self._add_role(role, key, held, held)
        for role in ("eot", "eom"):
            held = self._stated(f"{role}_token_id")
            # It ends a text, which no ordinary token may.
            if type(held) is int and held in tokens and held not in self._own.types and held != fixed.get(role):
                self._add_role(role, role, None, held)

    def _add_role(self, role: str, key: str, wanted: int | None, held: Any) -> None:
        if wanted is not None:
            self.wanted.special[role] = f"{self._source.tokens[wanted]} ({wanted})"
        token = self._own.tokens.get(held, "no token") if type(held) is int else "no token"
        self.held.special[role] = f"{token} ({held})"
        self.held.keys[special_field(role)] = f"{_PREFIX}{key}_token_id"

    def _add_ends(self) -> None:
        adds_bos = self._kind != _BPE or self._stated("pre") in splitting.ADDING_BOS
        for role, usual in (("bos", adds_bos), ("eos", self._kind == _WORDPIECE)):
            # Versions of transformers differ in which file they follow.
            readings = (self._source, *self._source.by_file.values())
            if right := [reading.adds[role] for reading in readings if role in reading.adds]:
                held = self._stated(adds_field(role), usual)
                self.wanted.adds[role], self.held.adds[role] = _chosen(held, right), held
                self.held.keys[adds_field(role)] = _PREFIX + adds_field(role)

    def _add_merges(self) -> None:
        # The converter spells a space in a token as byte-level BPE does.
        self.wanted.merges = [merge.replace("\\x20", "Ġ") for merge in self._source.merges]
        self.held.merges = [merge.replace("\\x20", "Ġ") for merge in self._own.merges]
        right = splitting.names_for(self._source_steps("pre_tokenizer"))
        # transformers builds this class's steps anew, whatever tokenizer.json says.
        if self._model_type == "qwen2" or self._source.settings.get("tokenizer_class") == "Qwen2Tokenizer":
            right.append("qwen2")
        is_known = str(self._stated("pre", "default")) in splitting.KNOWN_NAMES
        self._add_step("pre_tokenizer", "pre", right if is_known else [], "default")

    def _add_scores(self) -> None:
        """They give the order in which ordinary tokens are made."""
        own = self._own
        ordinary = [at for at in self.wanted.tokens if at not in self.wanted.types and at not in own.types]
        if self._pieces:
            ids = {token: at for at, token in own.tokens.items()}
            self.wanted.scores = {at: self._pieces.scores[at] for at in ordinary if at in self._pieces.scores}
            held = (ids.get(self.wanted.tokens[at]) for at in self.wanted.scores)
            self.held.scores = {at: own.scores[at] for at in held if at in own.scores}
            return
        by_token = {own.tokens[at]: own.scores.get(at, 0.0) for at in ordinary if at in own.tokens}
        made = dict.fromkeys(merge.replace(" ", "") for merge in self._source.merges)
        scores = [by_token[token] for token in made if token in by_token and token.strip(_SPACE)]
        is_in_order = all(type(score) is float for score in scores) and all(
            one > other for one, other in pairwise(scores)
        )
        self.wanted.steps["order of merges"] = "by rank"
        self.held.steps["order of merges"] = (
            "by rank" if is_in_order else "another; convert it with its tokenizer.model"
        )
        self.held.keys["order of merges"] = f"{_PREFIX}scores"

    def _space_prefixes(self) -> list[bool]:
        if self._source.notation == Notation.TOKENIZERS:
            steps = self._source_steps("normalizer") + self._source_steps("pre_tokenizer")
            return [
                any(step.get("type") == "Prepend" or step.get("prepend_scheme", "never") != "never" for step in steps)
            ]
        if self._model_type.startswith("gemma"):
            return [False]
        return [self._pieces.steps["normalizer"]["add_dummy_prefix"]] if self._pieces else []

    def _add_letter_case(self) -> None:
        normalizers = [step for step in self._source_steps("normalizer") if step.get("type") == "BertNormalizer"]
        lowers = [bool(step.get("lowercase")) for step in normalizers]
        strips = [step.get("strip_accents", bool(step.get("lowercase"))) for step in normalizers]
        self._add_step("lower case", "normalizer.lowercase", lowers, True)
        self._add_step("strips accents", "normalizer.strip_accents", strips, self._stated("normalizer.lowercase", True))


def _chosen(held: Any, right: Sequence[Any]) -> Any:
    return held if held in right else right[0]


def _sentencepiece_of(source: Tokenizer) -> Tokenizer | None:
    """As its SentencePiece model has it, if it has one."""
    readings = (reading for name, reading in source.by_file.items() if name.endswith(".model") or ".model." in name)
    return next(readings, source if source.notation == Notation.SENTENCEPIECE else None)


def _as_named_in_gguf(templates: dict[str, str]) -> dict[str, str]:
    return {re.sub("[^A-Za-z0-9]", "_", name): text for name, text in templates.items()}
