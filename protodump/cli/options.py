"""Options that several commands share."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated, Any

from typer import Argument, Option


def one_of(names: Iterable[str]) -> Any:
    """The type that has Typer offer these names."""
    return StrEnum("Choice", {name: name for name in names})


_FILE_HELP = "A file, a SavedModel or TensorBoard folder, REV:path, or - for standard input."

File = Annotated[str, Argument(metavar="FILE", help=_FILE_HELP, show_default=False)]
Output = Annotated[str | None, Option("--output", "-o", metavar="OUT", help="Write to this file.")]
Full = Annotated[bool, Option("--full", help="Leave nothing out.")]
Open = Annotated[bool, Option("--open", help="Open the HTML page in a browser.")]


class Colour(StrEnum):
    auto = "auto"
    always = "always"
    never = "never"


Color = Annotated[Colour, Option("--color", help="When to use colour.")]
