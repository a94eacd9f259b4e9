"""`protodump git driver` and `difftool`, which git calls for each changed model."""

import os

from protodump.cli import terminal
from protodump.git import driver as drivers
from protodump.reports.entries import ReportOptions
from protodump.sources import git


def driver(arguments: list[str], colour: str) -> None:
    terminal.show(drivers.driver(arguments, _options(colour)))


def difftool(arguments: list[str], colour: str) -> None:
    terminal.show(drivers.difftool(arguments, _options(colour)))


def _options(colour: str) -> ReportOptions:
    return ReportOptions(width=terminal.width(), colour=_wants_colour(colour))


def _wants_colour(choice: str) -> bool:
    """Our own flag, then NO_COLOR, then git's configuration. Under git's pager the output is a pipe."""
    if choice in ("always", "never") or os.environ.get("NO_COLOR"):
        return choice == "always"
    is_seen = terminal.is_terminal()
    if os.environ.get("GIT_PAGER_IN_USE") == "true":
        if git.attempt("config", "--type=bool", "color.pager") == "false":
            return False
        is_seen = True
    return git.attempt("config", "--get-colorbool", "color.diff", str(is_seen).lower()) == "true"
