"""Options that several commands share."""

from collections.abc import Iterable
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from protodump.base.errors import ProtodumpError
from protodump.cli import terminal

if TYPE_CHECKING:
    from protodump.readers.request import Choices


class Colour(StrEnum):
    auto = "auto"
    always = "always"
    never = "never"


_READING = "Reading"
_FILE_HELP = "A file, a SavedModel or TensorBoard folder, REV:path, or - for standard input."

File = Annotated[str, Argument(metavar="FILE", help=_FILE_HELP, show_default=False)]
Output = Annotated[str | None, Option("--output", "-o", metavar="OUT", help="Write to this file.")]
Full = Annotated[bool, Option("--full", help="Leave nothing out.")]
Open = Annotated[bool, Option("--open", help="Open the HTML page in a browser.")]
Color = Annotated[Colour, Option("--color", help="When to use colour.")]
As = Annotated[
    str | None, Option("--as", metavar="FORMAT", help="The format, if detection is wrong.", rich_help_panel=_READING)
]
Tags = Annotated[
    str | None, Option("--tags", metavar="LIST", help="Which meta graph of a SavedModel.", rich_help_panel=_READING)
]
GraphNumber = Annotated[
    int | None,
    Option("--graph", metavar="N", help="Which graph of an event file; 1 is the oldest.", rich_help_panel=_READING),
]
Params = Annotated[
    str | None, Option("--params", metavar="FILE", help="A SMAUG params file.", rich_help_panel=_READING)
]
Schema = Annotated[
    list[str] | None,
    Option(
        "--schema",
        metavar="FILE",
        help="A .proto file or descriptor set, to read any message.",
        rich_help_panel=_READING,
    ),
]
Message = Annotated[
    str | None, Option("--message", metavar="NAME", help="The message type, with --schema.", rich_help_panel=_READING)
]


def choices_of(
    format_name: str | None = None,
    tags: str | None = None,
    graph: int | None = None,
    params: str | None = None,
    schema: list[str] | None = None,
    message: str | None = None,
) -> "Choices":
    from protodump.locate import locate
    from protodump.readers.request import Choices

    message_class = None
    if schema:
        from protodump.readers import user_schema

        message_class = user_schema.message_class(tuple(schema), message)
    elif message:
        raise ProtodumpError("--message names a type of a schema; give that with --schema")
    return Choices(format_name, tags, graph, locate(params) if params else None, message_class)


def deliver(pieces: Iterable[str], output: str | None, inputs: Iterable[str], for_people: bool = True) -> None:
    if output in (None, "-"):
        terminal.show(pieces, for_people)
    else:
        from protodump.base.saving import save

        save(str(output), terminal.encoded(pieces), inputs)


def deliver_page(page: str, output: str | None, inputs: Iterable[str], open_it: bool) -> None:
    if output in (None, "-") and open_it:
        import os
        import tempfile

        output = os.path.join(tempfile.mkdtemp(prefix="protodump-"), "model.html")
    if output is None and terminal.is_terminal():
        raise ProtodumpError("an HTML page is not for the terminal; give -o PAGE.html, or --open")
    deliver([page], output, inputs, for_people=False)
    if output and open_it:
        import pathlib
        import webbrowser

        if not webbrowser.open(pathlib.Path(output).resolve().as_uri()):
            terminal.warn([f"no browser was found; open {output} yourself"])
