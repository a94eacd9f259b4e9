"""Options that several commands share."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any


@dataclass(frozen=True, eq=False)
class Declared:
    """What `typer.Option` or `typer.Argument` is to be given. A plain call never imports Typer."""

    flags: tuple[str, ...]  # none for an argument
    settings: dict[str, Any]


def as_option(flag: str, *other_flags: str, **settings: Any) -> Declared:
    return Declared((flag, *other_flags), settings)


def as_argument(**settings: Any) -> Declared:
    return Declared((), settings)


def one_of(names: Iterable[str]) -> Any:
    """The type that has Typer offer these names."""
    return StrEnum("Choice", {name: name for name in names})


def switch(*flags: str, **settings: Any) -> Declared:
    """An option that takes no value. Without the empty metavar, Typer would write <bool> after it."""
    return as_option(*flags, metavar="", **settings)


_FILE_HELP = "A file, a SavedModel or TensorBoard folder, REV:path, hf://ORG/NAME, or - for standard input."

File = Annotated[str, as_argument(metavar="FILE", help=_FILE_HELP, show_default=False)]
Output = Annotated[str | None, as_option("--output", "-o", metavar="OUT", help="Write to this file.")]
Full = Annotated[bool, switch("--full", help="Leave nothing out.")]
Open = Annotated[bool, switch("--open", help="Open the HTML page in a browser.")]


class Colour(StrEnum):
    auto = "auto"
    always = "always"
    never = "never"


Color = Annotated[Colour, as_option("--color", help="When to use colour.")]
