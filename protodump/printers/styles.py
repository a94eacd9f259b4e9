"""Choose a printer by the name of its style."""

from collections.abc import Iterator

from protodump.model.graph import Model
from protodump.model.text import defuse


def dump_pieces(model: Model, style: str, full: bool = False, for_terminal: bool = False) -> Iterator[str]:
    """For every style but raw, which reads bytes and not a model."""
    if style == "json":
        from protodump.printers.snapshot import SnapshotPrinter

        return SnapshotPrinter(model).lines()
    # A message of the user's schema is no graph, and has only the one form.
    if style == "pbtxt" or model.format == "message":
        from protodump.printers.pbtxt import PbtxtPrinter

        return PbtxtPrinter(model, full).lines()
    if style == "listing":
        from protodump.printers.listing import ListingPrinter

        return map(defuse, ListingPrinter(model, full).lines())
    from protodump.printers.cpp import CppPrinter

    return CppPrinter(style == "torch", for_terminal).model(model)
