"""`protodump view`."""

from typing import Annotated

from protodump.cli.options import File, Open, Output
from protodump.cli.output import deliver_page, warn_about, warn_of_only_format
from protodump.cli.reading import READING, Reading
from protodump.readers.load import files_of, find_source, load
from protodump.viewer.page import model_page


def view(*, file: File, output: Output = None, open_it: Open = False, reading: Annotated[Reading, READING]) -> None:
    """Draw a model as one offline HTML page."""
    model = load(find_source(file), reading.choices)
    warn_of_only_format(output, "html")
    deliver_page(model_page(model), output, [file, *files_of(model), *reading.files], open_it)
    warn_about(model)
