"""Deliver a result: to standard output, to a file, or to a browser."""

import os
from collections.abc import Iterable

from protodump.base.errors import ProtodumpError
from protodump.base.saving import save
from protodump.cli import terminal
from protodump.model.graph import Model

_FAMILIAR_SUFFIXES = ".bin .csv .htm .html .json .md .npy .npz .pdf .png .pt .safetensors .svg .txt"


def deliver(pieces: Iterable[str], output: str | None, inputs: Iterable[str], for_people: bool = True) -> None:
    if output in (None, "-"):
        terminal.show(pieces, for_people)
    else:
        save(str(output), terminal.encoded(pieces), inputs)


def deliver_page(page: str, output: str | None, inputs: Iterable[str], open_it: bool) -> None:
    if output in (None, "-") and open_it:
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


def warn_about(model: Model) -> None:
    terminal.warn([*model.warnings, *(f"{model.label}: {name} not read: {why}" for name, why in model.unread.items())])


def suffix_of(output: str | None) -> str:
    return os.path.splitext(output or "")[1].lower()


def warn_of_only_format(output: str | None, written: str) -> None:
    """For a command that writes one format, so that a suffix has nothing to choose."""
    suffix = suffix_of(output)
    if suffix in _FAMILIAR_SUFFIXES.split() and not f".{written}".startswith(suffix):
        terminal.warn([f"{output} is written as {written}, whatever its name says"])
