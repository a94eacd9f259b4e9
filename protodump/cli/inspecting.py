"""The commands that read one model."""

import os
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from protodump.base.errors import ProtodumpError
from protodump.cli import options as shared
from protodump.cli import terminal
from protodump.cli.options import (
    As,
    Color,
    Colour,
    File,
    Full,
    GraphNumber,
    Message,
    Open,
    Output,
    Params,
    Schema,
    Tags,
)
from protodump.locate import locate
from protodump.readers.load import files_of, load

if TYPE_CHECKING:
    from protodump.model.graph import Model


class Style(StrEnum):
    cpp = "cpp"
    torch = "torch"
    listing = "listing"
    pbtxt = "pbtxt"
    json = "json"
    raw = "raw"


def _warn(model: "Model") -> None:
    terminal.warn([*model.warnings, *(f"{model.label}: {name} not read: {why}" for name, why in model.unread.items())])


def _files_in(folder: str) -> list[str]:
    return [os.path.join(folder, name) for name in os.listdir(folder)] if os.path.isdir(folder) else []


def dump(
    file: File,
    style: Annotated[Style, Option("--style", help="The layout.")] = Style.cpp,
    full: Full = False,
    output: Output = None,
    color: Color = Colour.auto,
    as_format: As = None,
    tags: Tags = None,
    graph: GraphNumber = None,
    params: Params = None,
    schema: Schema = None,
    message: Message = None,
) -> None:
    """Print a model as text."""
    source = locate(file)
    if style == "raw":
        from protodump.printers.raw import raw_lines

        warnings: list[str] = []
        shared.deliver(raw_lines(source, full, warnings), output, [file, *_files_in(file)])
        terminal.warn(f"{file}: {warning}" for warning in warnings)
        return
    from protodump.printers.styles import dump_pieces

    model = load(source, shared.choices_of(as_format, tags, graph, params, schema, message))
    pieces = dump_pieces(model, style, full, for_terminal=output in (None, "-") and terminal.is_terminal())
    shared.deliver(pieces, output, [*files_of(model), *(schema or ()), params or file], for_people=False)
    _warn(model)


def info(
    file: File,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    color: Color = Colour.auto,
    as_format: As = None,
    tags: Tags = None,
    graph: GraphNumber = None,
    params: Params = None,
) -> None:
    """Summarise a model: its interface, ops and parameters."""
    from protodump.model.text import defuse
    from protodump.printers.info import info_data, info_lines

    model = load(locate(file), shared.choices_of(as_format, tags, graph, params))
    if as_json:
        from protodump.reports.json_report import json_text, portable

        terminal.show([json_text(portable(info_data(model)))], for_people=False)
    else:
        terminal.show(map(defuse, info_lines(model, terminal.width())))
    _warn(model)


def tensor(
    file: File,
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="Without it, list the tensors.", show_default=False)
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="OUT.npy", help="Save the values for NumPy.")
    ] = None,
    full: Full = False,
    color: Color = Colour.auto,
    as_format: As = None,
    tags: Tags = None,
    graph: GraphNumber = None,
    params: Params = None,
) -> None:
    """Show one tensor's statistics and values, or save it."""
    from protodump.base.errors import Unreadable
    from protodump.base.saving import save
    from protodump.model.text import defuse
    from protodump.printers import tensor as printer

    model = load(locate(file), shared.choices_of(as_format, tags, graph, params))
    tensors = [each for _, each in model.tensors()]
    is_lone = len(tensors) == 1 and (model.graph is None or output is not None)
    if name is None and not is_lone:
        if output is not None:
            raise ProtodumpError(f"{file} has {len(tensors)} tensors; name the one to save")
        terminal.show(map(defuse, printer.list_lines(model)))
    else:
        chosen = tensors[0] if name is None else printer.find_tensor(model, name)
        try:
            if output is None:
                terminal.show(map(defuse, printer.tensor_lines(chosen, terminal.width(), full)))
            else:
                save(output, printer.npy_pieces(chosen), [*files_of(model), params or file])
        except Unreadable as error:
            raise ProtodumpError(f"{file}: {chosen.name} cannot be read: {error}") from None
    _warn(model)


def view(
    file: File,
    output: Output = None,
    open_it: Open = False,
    as_format: As = None,
    tags: Tags = None,
    graph: GraphNumber = None,
    params: Params = None,
) -> None:
    """Draw a model as one offline HTML page."""
    from protodump.viewer.page import model_page

    model = load(locate(file), shared.choices_of(as_format, tags, graph, params))
    shared.deliver_page(model_page(model), output, [*files_of(model), params or file], open_it)
    _warn(model)


def export(
    file: File,
    tensorboard: Annotated[
        str, Option("--tensorboard", metavar="DIR", help="The run folder to write to.", show_default=False)
    ],
    as_format: As = None,
    tags: Tags = None,
    graph: GraphNumber = None,
    params: Params = None,
) -> None:
    """Write a model's graph as a TensorBoard event file."""
    from protodump.model.text import escape
    from protodump.printers.tensorboard import write_event_file

    model = load(locate(file), shared.choices_of(as_format, tags, graph, params))
    terminal.show([escape(write_event_file(model, tensorboard)) + "\n"])
    _warn(model)
