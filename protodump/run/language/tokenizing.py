"""Whether both models turn a text, and a chat, into the same tokens."""

import itertools
import re

from protodump.compare.changes.language_results import ShownTokens, TextDifference, TextPart
from protodump.model.places import shared_start
from protodump.run.language.chats import RenderedChat, rendered_chats
from protodump.run.runtimes.language_runtime import RunTokenizer, Tokens
from protodump.run.runtimes.process import RunProcess

_MOST_SHOWN, _AROUND = 8, 24  # tokens; characters
_SECONDS_TO_RENDER = 10
_PROBE = "a"


def added_tokens(tokenizer: RunTokenizer) -> tuple[list[int], list[int]]:
    """Those that it puts before a text, and after it."""
    plain, whole = tokenizer.tokens(_PROBE).ids, tokenizer.tokens(_PROBE, adds_special=True).ids
    start = next((at for at in range(len(whole)) if whole[at : at + len(plain)] == plain), 0)
    return whole[:start], whole[start + len(plain) :]


def only_one_spaces(old: RunTokenizer, new: RunTokenizer) -> RunTokenizer | None:
    """SentencePiece puts a space before a text. This is the side, if only one, that does so after special tokens."""
    special = next((token for token in old.special_tokens if token in new.special_tokens), None)
    alone = old.tokens(_PROBE).ids
    if special is None or not alone or alone != new.tokens(_PROBE).ids or not old.name_of(alone[0]).startswith("▁"):
        return None
    spacing = [side for side in (old, new) if side.tokens(special + _PROBE).ids[1:] == alone]
    return spacing[0] if len(spacing) == 1 and spacing[0].always_spaces else None


def _spaced(text: str, tokenizer: RunTokenizer) -> str:
    special = "|".join(map(re.escape, sorted(filter(None, tokenizer.special_tokens), key=len, reverse=True)))
    return re.sub(rf"({special})(?!{special}|\Z)", r"\1 ", text)


def compare_tokens(old: RunTokenizer, new: RunTokenizer, text: str, part: TextPart) -> list[TextDifference]:
    """The first piece of the text that they tokenize differently."""
    spacing = only_one_spaces(old, new)
    before, after = (
        side.tokens(_spaced(text, side) if spacing and side is not spacing else text) for side in (old, new)
    )
    if before.ids == after.ids:
        return []
    start = next(at for at, pair in enumerate(itertools.zip_longest(before.ids, after.ids)) if pair[0] != pair[1])
    before, after = (
        Tokens(own.ids[start : start + 2 * _MOST_SHOWN], own.pieces[start:][:_MOST_SHOWN]) for own in (before, after)
    )
    # It ends where both go on alike.
    counts = sorted(itertools.product(range(_MOST_SHOWN), repeat=2), key=sum)
    level = (pair for pair in counts if before.ids[pair[0] :][:2] == after.ids[pair[1] :][:2])
    ours, theirs = next(level, (_MOST_SHOWN // 2, _MOST_SHOWN // 2))
    piece = max("".join(before.pieces[:ours]), "".join(after.pieces[:theirs]), key=len)
    return [TextDifference(part, _shown(old, before.ids[:ours]), _shown(new, after.ids[:theirs]), piece)]


def _shown(tokenizer: RunTokenizer, ids: list[int]) -> ShownTokens:
    return [(token, tokenizer.name_of(token)) for token in ids]


def compare_added(old: RunTokenizer, new: RunTokenizer) -> list[TextDifference]:
    ends = zip((TextPart.BOS, TextPart.EOS), added_tokens(old), added_tokens(new), strict=True)
    return [TextDifference(part, _shown(old, one), _shown(new, other)) for part, one, other in ends if one != other]


def compare_chats(old: RunTokenizer, new: RunTokenizer, process: RunProcess) -> list[TextDifference] | None:
    """None if neither can render a chat."""
    olds, news = _chats(old, "old", process), _chats(new, "new", process)
    for before, after in zip(olds, news, strict=True):
        if bool(before.error) != bool(after.error):
            return [TextDifference(TextPart.TEMPLATE, before.error, after.error)]
        ours, theirs = _leading_bos(old, before.text), _leading_bos(new, after.text)
        if len(theirs) > max(1, len(ours)):
            return [TextDifference(TextPart.DOUBLED_BOS, ours, theirs)]
        if before.text != after.text:
            start = max(0, len(shared_start([before.text, after.text])) - _AROUND // 2)
            return [
                TextDifference(TextPart.CHAT, before.text[start:][: 2 * _AROUND], after.text[start:][: 2 * _AROUND])
            ]
    if all(chat.error for chat in olds):
        return None
    return compare_tokens(old, new, max((chat.text for chat in olds), key=len), TextPart.CHAT_TOKENS)


def _chats(tokenizer: RunTokenizer, word: str, process: RunProcess) -> list[RenderedChat]:
    arguments, what = (tokenizer.template, tokenizer.special), f"the {word} chat template"
    advice = "mend it, or add --ignore tokenizer"
    chats: list[RenderedChat] = process.call(rendered_chats, arguments, _SECONDS_TO_RENDER, what, advice)
    return chats


def _leading_bos(tokenizer: RunTokenizer, chat: str) -> ShownTokens:
    """A template may write one, and the tokenizer add another."""
    first = _shown(tokenizer, tokenizer.tokens(chat, adds_special=True).ids[:_MOST_SHOWN])
    return list(itertools.takewhile(lambda token: token[1] == tokenizer.special.get("bos_token"), first))
