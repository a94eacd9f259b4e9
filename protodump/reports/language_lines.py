"""What feeding two language models a text showed, in words."""

from protodump.compare.changes.language_results import (
    LanguageRun,
    LayerError,
    Predictions,
    ShownTokens,
    TextDifference,
    TextPart,
)
from protodump.model.text import and_more, count_of, quote
from protodump.reports.causes import amount
from protodump.reports.detail import Detail
from protodump.reports.lines import Line, Span, cells, shortened, wrap
from protodump.reports.values import arrow, listed
from protodump.reports.weights import bar

_RANKED, _FIGURE = 5, 8
_OF_CHATS = (TextPart.TEMPLATE, TextPart.CHAT, TextPart.DOUBLED_BOS)


def tokens_sentence(language: LanguageRun) -> str:
    """Tokens and chat template agree."""
    if not language.has_tokenizers:
        return ""
    parts = [difference.part for difference in language.differences]
    agrees = {"tokens": all(part in _OF_CHATS for part in parts)}
    if language.has_templates:
        agrees["chat template"] = not any(part in _OF_CHATS for part in parts)
    if len(set(agrees.values())) > 1:
        return "Tokens agree, but chats differ." if agrees["tokens"] else "Tokens differ, and the chat template agrees."
    return f"{listed(list(agrees)).capitalize()} {'agree' if agrees['tokens'] else 'differ'}."


def predictions_sentence(found: Predictions) -> str:
    """On 2,048 tokens: KL 0.041 (p99 0.31), the same top token in 89%, perplexity 14.2 → 14.9."""
    old, new = (_perplexity(figure) for figure in found.perplexities)
    return (
        f"On {count_of(found.tokens, 'token')}: KL {kl_text(found.kl_mean)} (p99 {kl_text(found.kl_p99)}),"
        f" the same top token in {_share(found.top1_agreement)}, perplexity {old} → {new}."
    )


def kl_text(kl: float) -> str:
    return f"{kl:.2g}".replace("e-0", "e-") if kl < 10 else f"{kl:.0f}"


def _perplexity(figure: float) -> str:
    return f"{figure:,.0f}" if 100 <= figure < 1e7 else f"{figure:#.3g}"


def _share(share: float) -> str:
    """It is 100% only if none differs."""
    return f"{min(100 * share, 99.9):.1f}%" if 0.99 < share < 1 else f"{share:.0%}"


def difference_spans(difference: TextDifference) -> list[Span]:
    before, after = difference.sides
    if isinstance(before, str) and isinstance(after, str):
        if difference.part == TextPart.CHAT:
            return [Span("A chat renders differently: "), *arrow(f"…{quote(before)}…", f"…{quote(after)}…")]
        return [Span(f"Only the {'new' if before else 'old'} model renders a chat; the other: {before or after}")]
    assert not isinstance(before, str) and not isinstance(after, str)
    return [Span(f"{_title(difference)}: "), *arrow(_tokens(before), _tokens(after))]


def _title(difference: TextDifference) -> str:
    if difference.part == TextPart.DOUBLED_BOS:
        return "BOS is doubled in a chat, since the template writes one too"
    if difference.part in (TextPart.BOS, TextPart.EOS):
        where = "before" if difference.part == TextPart.BOS else "after"
        if not difference.after:
            return f"{difference.part.upper()} is missing {where} a text"
        return f"{difference.part.upper()} {'differs' if difference.before else 'is added'} {where} a text"
    where = " in a chat" if difference.part == TextPart.CHAT_TOKENS else ""
    return f"{quote(difference.text)} tokenizes differently{where}"


def _tokens(tokens: ShownTokens) -> str:
    return " ".join(f"{quote(piece)}={token}" for token, piece in tokens) or "(none)"


def difference_lines(language: LanguageRun, mark: list[Span], width: int) -> list[Line]:
    if not language.differences:
        return []
    said = [line for found in language.differences for line in wrap(difference_spans(found), width, "  ", "    ")]
    return [[Span("Tokens", "bold"), *mark], *said]


def ranked_layers(language: LanguageRun) -> list[LayerError]:
    return sorted(language.layers, key=lambda layer: -layer.error)


def ranking_lines(language: LanguageRun, width: int, detail: Detail) -> list[Line]:
    ranked = ranked_layers(language)
    shown = ranked if detail.is_full else ranked[: min(_RANKED, detail.rows)]
    names = [shortened(layer.layer, max(20, width // 2)) for layer in shown]
    lines = [[Span("Rounding", "bold"), Span(", by the error that each layer adds itself")]]
    for layer, name in zip(shown, names, strict=True):
        figure = [Span(f"  {amount(layer.error):>{_FIGURE}} "), bar(layer.error, ranked[0].error), Span(" ")]
        gap = " " * (max(map(cells, names)) - cells(name) + 2)
        lines.append([*figure, Span(name, "bold"), Span(gap + layer.storage, "dim")])
    if rest := ranked[len(shown) :]:
        lines.append([Span(f"  {and_more(len(rest))}, each by at most {amount(rest[0].error)}", "dim")])
    return lines


def fed_note(language: LanguageRun, is_second: bool) -> str:
    if not language.predictions:
        return ""
    start = "Also fed" if is_second else "Fed"
    return f"{start} {language.source}, in sequences of up to {count_of(language.longest, 'token')}."
