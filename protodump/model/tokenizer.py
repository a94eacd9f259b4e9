"""A tokenizer by what it means, whichever files or keys keep it."""

from dataclasses import dataclass, field
from enum import auto
from typing import Any

from protodump.base.words import Word

DEFAULT_TEMPLATE = "default"
# As SentencePiece and GGUF both number them. Type 1 is an ordinary token.
TOKEN_TYPES = {2: "unknown", 3: "special", 4: "added", 5: "unused", 6: "byte"}
# The fields of a Tokenizer that say what it does.
PARTS = ("tokens", "types", "scores", "merges", "special", "adds", "templates", "steps", "settings")


class Notation(Word):
    """The terms in which a tokenizer's types and steps are given. Those of two notations cannot be compared."""

    TOKENIZERS = auto()  # those of tokenizer.json
    SENTENCEPIECE = auto()
    GGUF = auto()
    VOCABULARY = auto()  # only the tokens are in files, and the steps are in some class's code


@dataclass(slots=True)
class Tokenizer:
    tokens: dict[int, str] = field(default_factory=dict)  # by id
    types: dict[int, str] = field(default_factory=dict)  # of the tokens that are not ordinary ones
    scores: dict[int, float] = field(default_factory=dict)
    merges: list[str] = field(default_factory=list)  # two tokens and a space between, the first to apply first
    special: dict[str, str] = field(default_factory=dict)  # the token for each role: bos, eos, pad and so on
    adds: dict[str, bool] = field(default_factory=dict)  # whether a text gets a bos, and an eos
    templates: dict[str, str] = field(default_factory=dict)  # for chats, by name
    steps: dict[str, Any] = field(default_factory=dict)  # normalizer, pre_tokenizer, model, post_processor, decoder
    settings: dict[str, Any] = field(default_factory=dict)  # all else, as plain data

    notation: Notation = Notation.VOCABULARY
    files: list[str] = field(default_factory=list)
    unread: dict[str, str] = field(default_factory=dict)  # files that could not be had, and why
    # Where a file says something else than the one that overrules it: the tokenizer as that file has it.
    by_file: "dict[str, Tokenizer]" = field(default_factory=dict)
    # transformers 5 builds some steps from the tokenizer's class, whatever tokenizer.json says, and saves those.
    is_from_transformers_5: bool = False
    class_steps: list[str] = field(default_factory=list)  # the steps that are as its class builds them
    # For one that is kept in the model's remainder: the key there of each field, such as `eos_token`.
    keys: dict[str, str] = field(default_factory=dict)


def merge_of(left: str, right: str) -> str:
    """A space inside a token is spelled out, so that only one parts the two."""
    return left.replace(" ", "\\x20") + " " + right.replace(" ", "\\x20")


def special_field(role: str) -> str:
    return f"{role}_token"


def adds_field(role: str) -> str:
    return f"add_{role}_token"


def template_field(name: str) -> str:
    return "chat_template" if name == DEFAULT_TEMPLATE else f"chat_template.{name}"


def field_names(tokenizer: Tokenizer) -> list[str]:
    """What changes and patterns call its parts."""
    named = [*map(special_field, tokenizer.special), *map(adds_field, tokenizer.adds)]
    named += map(template_field, tokenizer.templates)
    return ["tokens", "types", "scores", "merges", *named, *tokenizer.steps, *tokenizer.settings]


def path_of(folder: str, field_name: str = "") -> str:
    """`tokenizer.eos_token`, or `onnx/tokenizer.eos_token` for one in a subfolder."""
    tokenizer = f"{folder}/tokenizer" if folder else "tokenizer"
    return f"{tokenizer}.{field_name}" if field_name else tokenizer
