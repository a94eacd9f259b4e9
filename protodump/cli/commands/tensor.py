"""`protodump tensor`."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any

from protodump.analysis.analysis import Analysis
from protodump.base.errors import ProtodumpError, Unreadable
from protodump.base.json_text import json_text, portable
from protodump.base.saving import save
from protodump.cli import terminal
from protodump.cli.highlighting import highlighted
from protodump.cli.options import Color, Colour, File, Full, as_argument, as_option, switch
from protodump.cli.output import warn_about, warn_of_only_format
from protodump.cli.reading import READING, Reading
from protodump.model.packing import with_parts_of
from protodump.model.text import defuse
from protodump.printers.tensor_list import all_tensors, brief_data, find_tensors, list_lines
from protodump.readers.load import files_of, find_source, load

_NAME = as_argument(
    metavar="[NAME]", help="A name, part of one, a layer or a node. Without it, list all.", show_default=False
)


def tensor(
    *,
    file: File,
    name: Annotated[str | None, _NAME] = None,
    output: Annotated[
        str | None, as_option("--output", "-o", metavar="OUT.npy", help="Save the values for NumPy.")
    ] = None,
    real: Annotated[bool, switch("--real", help="With -o, save what a quantized weight stands for.")] = False,
    as_json: Annotated[bool, switch("--json", help="Print JSON.")] = False,
    full: Full = False,
    color: Color = Colour.auto,
    reading: Annotated[Reading, READING],
) -> None:
    """List a model's tensors, show one's statistics and values, or save it."""
    model = load(find_source(file), reading.choices)
    # The parts of a packed weight can be had by their own names, and are saved as they are stored.
    if (output is not None and not real) or name not in {weight.name for weight in model.variables}:
        model = with_parts_of(model, name)
    side, colour = Analysis(model), terminal.wants_colour(color)
    found = all_tensors(side) if name is None else find_tensors(side, name)

    def show(lines: Callable[[], Iterator[str]], data: Callable[[], dict[str, Any]]) -> None:
        pieces = [json_text(portable(data()))] if as_json else highlighted(map(defuse, lines()), colour)
        terminal.show(pieces, for_people=not as_json)

    if len(found) != 1 or (name is None and model.graph is not None and output is None):
        if output is not None:
            problem = f"{file} has {len(found)} such tensors; name the one to save"
            some = ", ".join(weight.name for weight in found[:3])
            raise ProtodumpError(f"{problem}: {some}" if some else problem)
        show(lambda: list_lines(side, found, name), lambda: {"tensors": [brief_data(side, each) for each in found]})
    else:
        # This imports NumPy, which the list does not need.
        from protodump.printers.tensor import npy_pieces, real_tensor_of, tensor_data, tensor_lines

        (weight,) = found
        try:
            if output is None:
                show(
                    lambda: tensor_lines(side, weight, terminal.width(), full), lambda: tensor_data(side, weight, full)
                )
            else:
                warn_of_only_format(output, "npy")
                chosen = (real_tensor_of(weight) if real else None) or weight.tensor
                save(output, npy_pieces(chosen), [file, *files_of(model), *reading.files])
        except Unreadable as error:
            raise ProtodumpError(f"{file}: {weight.name} cannot be read: {error}") from None
    warn_about(model)
