"""What feeding two language models a text showed, as data."""

from dataclasses import dataclass, field
from typing import NamedTuple

from protodump.base.words import Word

ShownTokens = list[tuple[int, str]]  # ids, each as its vocabulary spells it


class TextPart(Word):
    TOKENS = "tokens"
    BOS = "bos"
    EOS = "eos"
    DOUBLED_BOS = "doubled bos"
    TEMPLATE = "chat template"  # only one side's renders. The other's value says why not
    CHAT = "chat"
    CHAT_TOKENS = "tokens of a chat"


class TextDifference(NamedTuple):
    part: TextPart
    before: ShownTokens | str
    after: ShownTokens | str
    text: str = ""  # the piece that the tokens stand for

    @property
    def sides(self) -> tuple[ShownTokens | str, ShownTokens | str]:
        return self.before, self.after


class ScoredToken(NamedTuple):
    text: str
    kl: float | None  # between the two predictions of this token. None for one that nothing comes before
    is_same_top: bool = True


class Predictions(NamedTuple):
    """Of each next token of the text."""

    tokens: int
    kl_mean: float
    kl_p99: float
    top1_agreement: float
    perplexities: tuple[float, float]
    first_tokens: list[ScoredToken]  # as many as a page can show


class LayerError(NamedTuple):
    """What one layer adds, when it is fed the other model's values."""

    layer: str
    storage: str  # of its weights, such as Q4_K
    error: float
    explained: float  # the most that rounding explains


@dataclass
class LanguageRun:
    source: str = "the built-in text"  # or the path of the user's
    has_tokenizers: bool = False  # both have, and those were compared
    has_templates: bool = False
    differences: list[TextDifference] = field(default_factory=list)
    predictions: Predictions | None = None
    longest: int = 0  # the tokens of the longest sequence
    layers: list[LayerError] = field(default_factory=list)  # those with rounded weights, in the order in which they run
    is_quantized: bool = False
    max_kl: float | None = None

    @property
    def is_over_max_kl(self) -> bool:
        return bool(self.predictions and self.max_kl is not None and not self.predictions.kl_mean <= self.max_kl)
