"""Columns and wrapped lists, with their cells escaped."""

from collections.abc import Iterator

from protodump.model.text import escape


def table(rows: list[list[str]], alignments: str) -> Iterator[str]:
    cells = [[escape(cell) for cell in row] for row in rows]
    widths = [max((len(row[column]) for row in cells), default=0) for column in range(len(alignments))]
    for row in cells:
        padded = (f"{cell:{align}{width}}" for cell, align, width in zip(row, alignments, widths, strict=True))
        yield ("  " + "  ".join(padded)).rstrip() + "\n"


def wrapped(items: list[str], width: int, indent: str) -> Iterator[str]:
    line = ""
    for item in map(escape, items):
        if line and len(indent) + len(line) + len(item) + 3 > width:
            yield f"{indent}{line},\n"
            line = ""
        line = f"{line}, {item}" if line else item
    if line:
        yield f"{indent}{line}\n"
