"""`protodump git textconv`, which git calls for each revision that it shows."""

from protodump.cli import terminal
from protodump.git import hooks


def textconv(files: list[str], colour: str) -> None:
    terminal.show((piece for file in files for piece in hooks.textconv(file)), for_people=False)
