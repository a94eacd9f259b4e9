"""Every style of dump. The command line and the API both ask here."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from protodump.base.registry import Registry
from protodump.model.graph import Model
from protodump.sources.source import Source


class DumpOptions(NamedTuple):
    full: bool = False
    for_terminal: bool = False


class ModelStyle(NamedTuple):
    pieces: Callable[[Model, DumpOptions], Iterator[str]]
    needs_graph: bool = True  # a message of the user's schema is none


class SourceStyle(NamedTuple):
    """For any file, model or not. It adds its warnings to the list."""

    pieces: Callable[[Source, DumpOptions, list[str]], Iterator[str]]


STYLES: Registry[ModelStyle | SourceStyle] = Registry(
    "style",
    {
        "cpp": "protodump.printers.cpp:STYLE",
        "torch": "protodump.printers.cpp:TORCH_STYLE",
        "listing": "protodump.printers.listing:STYLE",
        "pbtxt": "protodump.printers.pbtxt:STYLE",
        "json": "protodump.printers.snapshot:STYLE",
        "raw": "protodump.printers.raw:STYLE",
    },
)


def dump_pieces(model: Model, style: ModelStyle, options: DumpOptions) -> Iterator[str]:
    chosen = STYLES["pbtxt"] if style.needs_graph and model.format == "message" else style
    assert isinstance(chosen, ModelStyle)
    return chosen.pieces(model, options)
