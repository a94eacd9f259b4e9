"""`protodump tensor`."""

from typing import Annotated

from typer import Argument, Option

from protodump.base.errors import ProtodumpError, Unreadable
from protodump.base.saving import save
from protodump.cli import terminal
from protodump.cli.highlighting import highlighted
from protodump.cli.options import Color, Colour, File, Full
from protodump.cli.output import warn_about
from protodump.cli.reading import READING, Reading
from protodump.model.text import defuse
from protodump.printers.tensor_list import find_tensor, list_lines
from protodump.readers.load import files_of, find_source, load


def tensor(
    *,
    file: File,
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="Without it, list the tensors.", show_default=False)
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="OUT.npy", help="Save the values for NumPy.")
    ] = None,
    full: Full = False,
    color: Color = Colour.auto,
    reading: Annotated[Reading, READING],
) -> None:
    """Show one tensor's statistics and values, or save it."""
    model = load(find_source(file), reading.choices)
    colour = terminal.wants_colour(color)
    tensors = [each for _, each in model.tensors()]
    is_lone = len(tensors) == 1 and (model.graph is None or output is not None)
    if name is None and not is_lone:
        if output is not None:
            raise ProtodumpError(f"{file} has {len(tensors)} tensors; name the one to save")
        terminal.show(highlighted(map(defuse, list_lines(model)), colour))
    else:
        # This imports NumPy, which the list does not need.
        from protodump.printers.tensor import npy_pieces, tensor_lines

        chosen = tensors[0] if name is None else find_tensor(model, name)
        try:
            if output is None:
                terminal.show(highlighted(map(defuse, tensor_lines(chosen, terminal.width(), full)), colour))
            else:
                save(output, npy_pieces(chosen), [file, *files_of(model), *reading.files])
        except Unreadable as error:
            raise ProtodumpError(f"{file}: {chosen.name} cannot be read: {error}") from None
    warn_about(model)
