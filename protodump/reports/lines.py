"""Styled lines of text. Every span is escaped here, so no caller can forget to."""

from itertools import groupby
from typing import NamedTuple

from protodump.model.text import defuse, escape


class Span(NamedTuple):
    text: str
    style: str = ""  # as Rich names styles; never parsed out of the text


Line = list[Span]
_OUR_SYMBOLS = dict.fromkeys(map(ord, "→×↳…·█▏▎▍▌▋▊▉"))


def cells(text: str) -> int:
    """Its width on a terminal. Most reports hold nothing that needs Rich, which takes time to import."""
    if text.isascii() or text.translate(_OUR_SYMBOLS).isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def shortened(text: str, width: int) -> str:
    """Cut in the middle, since names tend to differ at both ends."""
    text = escape(text)
    keep = width - 1
    while cells(text) > width:
        text = text[: keep // 3] + "…" + text[len(text) - (keep - keep // 3) :]
        keep -= 2
    return text


def wrap(spans: list[Span], width: int, first: str = "", hanging: str = "") -> list[Line]:
    """Break at spaces, or else after a comma, a slash or a dot."""
    lines: list[Line] = [[Span(first)]]
    used, margin = cells(first), cells(first)
    whole = [Span(escape(text), style) for text, style in spans]
    if used + sum(cells(span.text) for span in whole) <= width:
        return [lines[0] + whole]
    for text, style in spans:
        for word in _words(escape(text), max(8, width - len(hanging))):
            if used > margin and used + cells(word.rstrip()) > width:
                lines.append([Span(hanging)])
                used, margin, word = len(hanging), len(hanging), word.lstrip()
            lines[-1].append(Span(word, style))
            used += cells(word)
    return lines


def _words(text: str, room: int) -> list[str]:
    words = []
    for word in text.replace(" ", " \0").split("\0"):
        while cells(word.rstrip()) > room:
            most = room if word.isascii() else room // 2
            cut = (word.rfind(",", 0, most) + 1) or (word.rfind("/", 1, most) + 1)
            cut = cut or (word.rfind(".", 1, most) + 1) or most
            words.append(word[:cut])
            word = word[cut:]
        words.append(word)
    return words


def plain(line: Line) -> str:
    return "".join(escape(span.text) for span in line).rstrip()


def render(lines: list[Line], colour: bool) -> str:
    if not colour:
        return defuse("".join(plain(line) + "\n" for line in lines))
    from rich.color import ColorSystem
    from rich.style import Style

    def paint(line: Line) -> str:
        runs = [
            (style, "".join(escape(span.text) for span in spans)) for style, spans in groupby(line, lambda s: s.style)
        ]
        return "".join(
            Style.parse(s).render(text, color_system=ColorSystem.STANDARD) if s else text for s, text in runs
        ).rstrip()

    return defuse("".join(paint(line) + "\n" for line in lines))
