"""Groups of options that several commands share.

A command takes a group as one argument, `choices: Annotated[Choices, READING]`. Typer sees the group's options.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from protodump.cli.options import Help


@dataclass(frozen=True, eq=False)
class OptionGroup:
    options: dict[str, tuple[Any, Any]]  # by name: an annotation as Typer takes it, and a default
    build: Callable[..., Any]  # from the options, as keywords, to the command's argument


def for_typer(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command, with each group's options in place of the group."""
    groups: dict[str, OptionGroup] = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        group = getattr(parameter.annotation, "__metadata__", [None])[0]
        if isinstance(group, OptionGroup):
            groups[name] = group
        options = group.options if isinstance(group, OptionGroup) else {name: (parameter.annotation, parameter.default)}
        parameters += [
            inspect.Parameter(each, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
            for each, (annotation, default) in options.items()
        ]

    parameters.append(inspect.Parameter("show_help", inspect.Parameter.KEYWORD_ONLY, annotation=Help, default=False))

    def run(show_help: bool, **parsed: Any) -> Any:
        given = {
            name: _list_or_none(value) if isinstance(value, list | tuple) else value for name, value in parsed.items()
        }
        built = {
            name: group.build(**{each: given.pop(each) for each in group.options}) for name, group in groups.items()
        }
        return command(**given, **built)

    run.__doc__, run.__annotations__ = command.__doc__, {each.name: each.annotation for each in parameters}
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run


def _list_or_none(values: Sequence[Any]) -> list[Any] | None:
    """An option that may be repeated has a value each time that it is given. So with none, it was not given."""
    return list(values) or None
