"""The usual calls, which name files and give no option. Importing Typer would be a third of their run."""

from protodump.cli import terminal
from protodump.cli.commands.registry import COMMANDS
from protodump.cli.groups import ungrouped

# Each with its arguments. All its options have defaults.
_ARGUMENTS = {"diff": ("old", "new"), "dump": ("file",), "info": ("file",)}


def is_plain_call(arguments: list[str]) -> bool:
    if not arguments or arguments[0] not in _ARGUMENTS:
        return False
    name, *files = arguments
    return len(files) == len(_ARGUMENTS[name]) and not any(file.startswith("-") for file in files)


def run_plain_call(arguments: list[str]) -> int:
    name, *files = arguments
    terminal.allow_pager()
    parameters, call = ungrouped(COMMANDS[name])
    defaults = {parameter.name: parameter.default for parameter in parameters}
    return call(**defaults | dict(zip(_ARGUMENTS[name], files, strict=True))) or 0
