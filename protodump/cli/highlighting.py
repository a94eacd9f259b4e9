"""Colour for what `dump`, `info` and `tensor` print. It adds escape codes, and changes no character."""

import re
from collections.abc import Iterable, Iterator

_STYLES = {
    "string": "green",
    "faint": "dim",
    "heading": "bold",
    "op": "bold",
    "type": "magenta",
    "key": "cyan",
    "bar": "yellow",
}
_PARTS = re.compile(
    r"""(?P<string>"(?:[^"\\\n]|\\.)*+")
    | (?P<faint>\#[0-9a-f]{32} | (?<!\S)\#\ .*)
    | (?P<heading>^(?:[A-Z][\w ]*|graph\b.*|function\b.*)$)
    | (?P<op>(?<==\ )[\w.:]+(?=\() | \b[A-Z]\w*(?=\ \{))
    | (?P<type>\b(?:b?float|q?u?int|bool|string|complex)\w*\[[^\]\n]*+\])
    | (?P<key>\b\w++(?=:\s|=))
    | (?P<bar>█+)""",
    re.MULTILINE | re.VERBOSE,
)


def highlighted(pieces: Iterable[str], colour: bool) -> Iterator[str]:
    if not colour:
        return iter(pieces)
    from rich.color import ColorSystem
    from rich.style import Style

    def paint(part: re.Match[str]) -> str:
        return Style.parse(_STYLES[part.lastgroup or ""]).render(part[0], color_system=ColorSystem.STANDARD)

    return (_PARTS.sub(paint, piece) for piece in pieces)
