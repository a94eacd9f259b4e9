"""Feed two language models a text, step by step: its tokens first, and then their predictions."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from protodump.base import limits
from protodump.base.errors import ProtodumpError
from protodump.base.progress import progress
from protodump.compare.changes.language_results import LanguageRun, Predictions, ScoredToken, TextPart
from protodump.compare.changes.run_results import Error, Mismatch
from protodump.compare.policy.rules import Policy
from protodump.model.categories import Category
from protodump.model.text import count_of
from protodump.run.language import texts, tokenizing
from protodump.run.language.divergence import Divergence, divergence, joined
from protodump.run.language.sequences import TokenSequence, sequence_length, sequences_of
from protodump.run.runtimes.failures import Rejected, RunFailed
from protodump.run.runtimes.language_runtime import LanguageRuntime, RunTokenizer, Tokens

_MOST_SPECIAL, _MOST_SHOWN, _MADE_IDS = 16, 4096, 256
_LARGEST_LOSS = 700  # its exponential is still a float


class Compared(NamedTuple):
    sequence: TokenSequence
    found: Divergence  # at its kept positions


class TextFeeding:
    def __init__(self, old: LanguageRuntime, new: LanguageRuntime, policy: Policy) -> None:
        self._old, self._new, self._policy = old, new, policy
        self.result = LanguageRun(policy.text or LanguageRun.source, max_kl=policy.max_kl)
        self.notes: list[str] = []
        self.sequences: list[TokenSequence] = []
        self.compared: list[Compared] = []
        self.running = old  # if one of them fails
        self.opening: list[int] = []
        self.vocabulary_sizes = 0, 0

    def _tokenizer(self, side: LanguageRuntime) -> RunTokenizer | None:
        self.running = side
        return side.tokenizer

    def tokenize(self) -> Tokens:
        """As the old model does, if it has a tokenizer."""
        progress.begin("Tokenizing")
        old, new = self._tokenizer(self._old), self._tokenizer(self._new)
        either = old or new
        if either is None:
            return self._made_ids()
        text = texts.given_text(self._policy.text) if self._policy.text else texts.built_in_text(_special(old, new))
        tokens, self.opening = either.tokens(text), tokenizing.added_tokens(either)[0]
        if len(self.opening) + len(tokens.ids) < 2:
            raise ProtodumpError(f"--text {self._policy.text}: it is a single token, so there is nothing to predict")
        if old is None or new is None:
            lacking = "old" if old is None else "new"
            self.notes.append(f"The {lacking} model has no tokenizer, so it was fed the other's tokens.")
        elif Category.TOKENIZER not in self._policy.ignore:
            found = tokenizing.compare_tokens(old, new, text, TextPart.TOKENS)
            if tokenizing.only_one_spaces(old, new):
                self.notes.append(
                    "Only llama.cpp puts a space after a special token, as it does for any such tokenizer."
                )
            in_chats = tokenizing.compare_chats(old, new, self._old.request.process)
            if found and in_chats and in_chats[0].part == TextPart.CHAT_TOKENS:
                in_chats = []
            self.result.differences = found + tokenizing.compare_added(old, new) + (in_chats or [])
            self.result.has_tokenizers, self.result.has_templates = True, in_chats is not None
        return tokens

    def _made_ids(self) -> Tokens:
        if self._policy.text:
            raise RunFailed("neither model has a tokenizer for --text")
        self.result.source = f"ids generated with seed {self._policy.seed}, since neither model has a tokenizer"
        rows = min(filter(None, (self._old.vocabulary_size, self._new.vocabulary_size)), default=_MADE_IDS)
        ids = np.random.default_rng(self._policy.seed).integers(rows, size=_MADE_IDS).tolist()
        return Tokens(ids, [f"{token} " for token in ids])

    @property
    def windows(self) -> set[int]:
        return self._old.windows | self._new.windows

    def predict(self, tokens: Tokens, first: LanguageRuntime, takes_turns: bool) -> None:
        """If they take turns, each is out of memory while the other runs."""
        length = sequence_length(list(filter(None, (self._old.context, self._new.context))), self.windows)
        needs_length = not self._policy.text or any(window < length for window in self.windows)
        self.sequences = sequences = sequences_of(tokens.ids, self.opening, length, length if needs_length else 0)
        if not any(sequence.scored for sequence in sequences):
            raise RunFailed(f"a model's context of {count_of(length, 'token')} leaves nothing to predict")
        self.result.longest = len(sequences[0].ids)
        second = self._new if first is self._old else self._old
        progress.begin("Running both models", 2 * sum(len(sequence.ids) for sequence in sequences))
        for turn in _turns(sequences, first.vocabulary_size or 0):
            if takes_turns:
                second.release()
            self.running = first
            path = first.request.process.path
            stored = [first.logits(own.ids, own.kept, path(f"{at}.logits")) for at, own in enumerate(turn)]
            if takes_turns:
                first.release()
            self.running = second
            for sequence, earlier in zip(turn, stored, strict=True):
                later = second.logits(sequence.ids, sequence.kept, path("last.logits"))
                old, new = (earlier, later) if first is self._old else (later, earlier)
                self.vocabulary_sizes = old.shape[1], new.shape[1]
                if max(sequence.ids) >= min(self.vocabulary_sizes):
                    self.running = self._old if old.shape[1] < new.shape[1] else self._new
                    raise Rejected(f"it has no logit for the token {max(sequence.ids)}")
                following = [sequence.ids[at + 1] for at in sequence.kept]
                self.compared.append(Compared(sequence, divergence(old, new, following)))
        if not np.isfinite(self.all.old_loss).any():
            self.running = self._old
            raise RunFailed("the old model's logits are all NaN or infinite")
        self.result.predictions = self._predictions(tokens)

    @property
    def all(self) -> Divergence:
        return joined([found for _, found in self.compared])

    @property
    def error(self) -> Error:
        """Of all the logits."""
        found = self.all
        relative = math.sqrt(found.moved.sum() / max(found.size.sum(), 1e-30))
        if not math.isfinite(relative):
            return Error(math.inf, math.inf, math.inf, mismatch=Mismatch.NON_FINITE)
        return Error(relative, relative, float(found.largest.max()))

    @property
    def worst_error(self) -> float:
        """Of one token's logits."""
        return float(self.all.errors.max())

    def _predictions(self, tokens: Tokens) -> Predictions:
        scored = joined([Divergence(*(part[: own.scored] for part in found)) for own, found in self.compared])
        shown = [ScoredToken(piece, None) for piece in tokens.pieces[:_MOST_SHOWN]]
        for sequence, found in self.compared:
            for at in range(max(0, sequence.opening - 1), sequence.scored):
                if (place := sequence.start + at + 1 - sequence.opening) < len(shown):
                    shown[place] = ScoredToken(shown[place].text, float(found.kl[at]), bool(found.is_same_top[at]))
        old, new = (math.exp(min(loss.mean(), _LARGEST_LOSS)) for loss in (scored.old_loss, scored.new_loss))
        kl_mean, kl_p99 = float(scored.kl.mean()), float(np.quantile(scored.kl, 0.99))
        return Predictions(len(scored.kl), kl_mean, kl_p99, float(scored.is_same_top.mean()), (old, new), shown)


def far_beyond(tolerance: float) -> float:
    """The error of one token's logits that no model makes of its rounding."""
    return max(10 * tolerance, 0.01)


def _special(old: RunTokenizer | None, new: RunTokenizer | None) -> list[str]:
    """The first and the last, since a large vocabulary has hundreds in reserve."""
    found = list(dict.fromkeys(token for side in (old, new) if side for token in side.special_tokens))
    half = _MOST_SPECIAL // 2
    return found if len(found) <= _MOST_SPECIAL else found[:half] + found[-half:]


def _turns(sequences: list[TokenSequence], width: int) -> Iterator[list[TokenSequence]]:
    """As many at a time as leave one model's logits a bounded room on disk."""
    count = max(1, limits.MAX_STORED_LOGITS_BYTES // (4 * max(1, width) * max(len(own.kept) for own in sequences)))
    for start in range(0, len(sequences), count):
        yield sequences[start : start + count]
