"""`protodump dump`."""

import os
from typing import Annotated

from protodump.cli import terminal
from protodump.cli.highlighting import highlighted
from protodump.cli.options import Color, Colour, File, Full, Output, as_option, one_of
from protodump.cli.output import deliver, suffix_of, warn_about
from protodump.cli.reading import READING_ANY_MESSAGE, Reading
from protodump.printers.styles import STYLES, DumpOptions, SourceStyle, dump_pieces
from protodump.readers.load import files_of, find_source, load

_BY_SUFFIX = {".json": "json", ".pbtxt": "pbtxt", ".txtpb": "pbtxt", ".textproto": "pbtxt", ".prototxt": "pbtxt"}
_STYLE = as_option("--style", help="The layout. The default is cpp, or what the suffix of -o names.")


def dump(
    *,
    file: File,
    style: Annotated[one_of(STYLES) | None, _STYLE] = None,  # type: ignore[valid-type]
    full: Full = False,
    output: Output = None,
    color: Color = Colour.auto,
    reading: Annotated[Reading, READING_ANY_MESSAGE],
) -> None:
    """Print a model as text."""
    source, chosen = find_source(file), STYLES[style or _BY_SUFFIX.get(suffix_of(output), "cpp")]
    colour = terminal.wants_colour(color, output)
    options = DumpOptions(full, for_terminal=colour or (output in (None, "-") and terminal.is_terminal()))
    if isinstance(chosen, SourceStyle):
        warnings: list[str] = []
        deliver(highlighted(chosen.pieces(source, options, warnings), colour), output, [file, *_files_in(file)])
        terminal.warn(f"{file}: {warning}" for warning in warnings)
    else:
        model = load(source, reading.choices)
        pieces = highlighted(dump_pieces(model, chosen, options), colour)
        deliver(pieces, output, [file, *files_of(model), *reading.files], for_people=False)
        warn_about(model)


def _files_in(folder: str) -> list[str]:
    return [os.path.join(folder, name) for name in os.listdir(folder)] if os.path.isdir(folder) else []
