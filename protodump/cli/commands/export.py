"""`protodump export`."""

from typing import Annotated

from protodump.cli import terminal
from protodump.cli.options import File, as_option
from protodump.cli.output import warn_about
from protodump.cli.reading import READING, Reading
from protodump.model.text import escape
from protodump.printers.tensorboard import write_event_file
from protodump.readers.load import find_source, load


def export(
    file: File,
    tensorboard: Annotated[
        str, as_option("--tensorboard", metavar="DIR", help="The run folder to write to.", show_default=False)
    ],
    reading: Annotated[Reading, READING],
) -> None:
    """Write a model's graph as a TensorBoard event file."""
    model = load(find_source(file), reading.choices)
    terminal.show([escape(write_event_file(model, tensorboard)) + "\n"])
    warn_about(model)
