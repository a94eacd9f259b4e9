"""`protodump info`."""

from typing import Annotated

from typer import Option

from protodump.base.json_text import json_text, portable
from protodump.cli import terminal
from protodump.cli.highlighting import highlighted
from protodump.cli.options import Color, Colour, File
from protodump.cli.output import warn_about
from protodump.cli.reading import READING, Reading
from protodump.model.text import defuse
from protodump.printers.info import info_data, info_lines
from protodump.readers.load import find_source, load


def info(
    *,
    file: File,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    color: Color = Colour.auto,
    reading: Annotated[Reading, READING],
) -> None:
    """Summarise a model: its interface, ops and parameters."""
    model = load(find_source(file), reading.choices)
    if as_json:
        terminal.show([json_text(portable(info_data(model)))], for_people=False)
    else:
        terminal.show(highlighted(map(defuse, info_lines(model, terminal.width())), terminal.wants_colour(color)))
    warn_about(model)
