"""What a runtime does for a language model. All in `run.language` is written against this, and knows no format."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

from protodump.model.graph import Node
from protodump.run.roundings import WeightRounding, weight_roundings
from protodump.run.runtimes.runtime import RunRequest
from protodump.run.token_traces import TokenTrace
from protodump.run.values import RunValue


class Tokens(NamedTuple):
    ids: list[int]
    pieces: list[str]  # the text of each. A character of several tokens stands at one of them


class RunTokenizer(ABC):
    template: str | None  # for chats
    special: dict[str, str]  # by the variables that a template has for them, such as bos_token
    special_tokens: list[str]
    always_spaces = False  # where it puts a space before a text, no setting keeps it from doing so after special tokens

    @abstractmethod
    def tokens(self, text: str, adds_special: bool = False) -> Tokens:
        """A special token that the text spells out is that token. `adds_special` asks for a BOS or an EOS too."""

    @abstractmethod
    def name_of(self, token: int) -> str:
        """As its vocabulary spells it."""


class LanguageRuntime(ABC):
    """It loads its model when that is first needed. Methods raise Rejected if the runtime refuses the model or ids."""

    refusal = "it rejects the text"

    def __init__(self, request: RunRequest) -> None:
        self.request, self.word, self.model = request, request.word, request.own.original

    @abstractmethod
    def setting(self, key: str) -> Any:
        """By the key that its own format has for it."""

    def size(self, key: str) -> int | None:
        value = self.setting(key)
        return value if type(value) is int and value > 0 else None

    @property
    @abstractmethod
    def tokenizer(self) -> RunTokenizer | None:
        pass

    @property
    @abstractmethod
    def context(self) -> int | None:
        """The most tokens that it is made for."""

    @property
    @abstractmethod
    def vocabulary_size(self) -> int | None:
        pass

    @property
    @abstractmethod
    def windows(self) -> set[int]:
        """The lengths past which it acts otherwise: of a sliding window, or of a rope scaling that then sets in."""

    @cached_property
    def roundings(self) -> dict[str, WeightRounding]:
        return weight_roundings(self.request.own)

    @abstractmethod
    def logits(self, ids: list[int], kept: list[int], path: str) -> RunValue:
        """A row for each kept position, in the file at `path`."""

    @abstractmethod
    def trace(self, ids: list[int]) -> TokenTrace:
        """The values of the trace before are lost."""

    @abstractmethod
    def trace_only(self, ids: list[int], wanted: Mapping[str, Node]) -> dict[str, RunValue]:
        """`wanted` has values of an earlier trace, by their names, with the nodes that made them."""

    @abstractmethod
    def release(self) -> None:
        """Take the model out of memory, until it is needed again."""
