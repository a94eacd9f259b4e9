"""Options that several commands share."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated, Any

from typer import Argument, Context, Exit, Option, echo


def one_of(names: Iterable[str]) -> Any:
    """The type that has Typer offer these names."""
    return StrEnum("Choice", {name: name for name in names})


def switch(*flags: str, **settings: Any) -> Any:
    """An option that takes no value. Without the empty metavar, Typer would write <bool> after it."""
    return Option(*flags, metavar="", **settings)


def _show_help(context: Context, wanted: bool) -> None:
    if wanted and not context.resilient_parsing:
        echo(context.get_help())
        raise Exit


Help = Annotated[bool, switch("--help", "-h", callback=_show_help, is_eager=True, help="Show this message and exit.")]

_FILE_HELP = "A file, a SavedModel or TensorBoard folder, REV:path, hf://ORG/NAME, or - for standard input."

File = Annotated[str, Argument(metavar="FILE", help=_FILE_HELP, show_default=False)]
Output = Annotated[str | None, Option("--output", "-o", metavar="OUT", help="Write to this file.")]
Full = Annotated[bool, switch("--full", help="Leave nothing out.")]
Open = Annotated[bool, switch("--open", help="Open the HTML page in a browser.")]


class Colour(StrEnum):
    auto = "auto"
    always = "always"
    never = "never"


Color = Annotated[Colour, Option("--color", help="When to use colour.")]
