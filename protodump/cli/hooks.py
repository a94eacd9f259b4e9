"""The commands that git calls, parsed by hand: importing Typer would be a large part of their run."""

from collections.abc import Callable

from protodump.base.errors import ProtodumpError
from protodump.base.registry import Registry
from protodump.cli import terminal
from protodump.model.text import escape

# Each takes git's arguments and the choice of colour.
HOOKS: Registry[Callable[[list[str], str], None]] = Registry(
    "hook",
    {
        "textconv": "protodump.cli.commands.textconv:textconv",
        "driver": "protodump.cli.commands.driver:driver",
        "difftool": "protodump.cli.commands.driver:difftool",
    },
)


def run_hook(name: str, words: list[str]) -> None:
    colour = "auto"
    if "--" in words:
        options, words = words[: words.index("--")], words[words.index("--") + 1 :]
        colour = next((each.removeprefix("--color=") for each in options[::-1] if each != "--color"), colour)
    try:
        HOOKS[name](words, colour)
    except ProtodumpError as error:
        terminal.show([f"protodump: {escape(str(error))}\n"])
