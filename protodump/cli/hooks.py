"""The commands that git calls, parsed by hand: importing Typer would be a large part of their run."""

import os

from protodump.base.errors import ProtodumpError
from protodump.cli import terminal


def run_hook(name: str, words: list[str]) -> None:
    colour = "auto"
    if "--" in words:
        options, words = words[: words.index("--")], words[words.index("--") + 1 :]
        colour = next((each.removeprefix("--color=") for each in options[::-1] if each != "--color"), colour)
    try:
        if name == "textconv":
            from protodump.git.hooks import textconv

            terminal.show((piece for word in words for piece in textconv(word)), for_people=False)
            return
        from protodump.git import driver
        from protodump.reports.entries import ReportOptions

        report_options = ReportOptions(width=terminal.width(), colour=git_colour(colour))
        terminal.show((driver.driver if name == "driver" else driver.difftool)(words, report_options))
    except ProtodumpError as error:
        from protodump.model.text import escape

        terminal.show([f"protodump: {escape(str(error))}\n"])


def git_colour(choice: str) -> bool:
    """Our own flag, then NO_COLOR, then git's configuration. Under git's pager the output is a pipe."""
    if choice in ("always", "never") or os.environ.get("NO_COLOR"):
        return choice == "always"
    from protodump.git import command

    is_seen = terminal.is_terminal()
    if os.environ.get("GIT_PAGER_IN_USE") == "true":
        if command.attempt("config", "--type=bool", "color.pager") == "false":
            return False
        is_seen = True
    return command.attempt("config", "--get-colorbool", "color.diff", str(is_seen).lower()) == "true"
