"""Groups of options that several commands share.

A command takes a group as one argument, `choices: Annotated[Choices, READING]`. Typer sees the group's options.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class OptionGroup:
    options: dict[str, tuple[Any, Any]]  # by name: an annotation that declares it, and a default
    build: Callable[..., Any]  # from the options, as keywords, to the command's argument


def declaration_of(annotation: Any) -> Any:
    """What follows the type in an `Annotated`. None for any other annotation."""
    return getattr(annotation, "__metadata__", [None])[0]


def ungrouped(command: Callable[..., Any]) -> tuple[list[inspect.Parameter], Callable[..., Any]]:
    """The command's parameters, with each group's options in place of the group, and a function that takes those."""
    groups: dict[str, OptionGroup] = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        group = declaration_of(parameter.annotation)
        if isinstance(group, OptionGroup):
            groups[name] = group
        options = group.options if isinstance(group, OptionGroup) else {name: (parameter.annotation, parameter.default)}
        parameters += [
            inspect.Parameter(option, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
            for option, (annotation, default) in options.items()
        ]

    def call(**parsed: Any) -> Any:
        given = {
            name: _list_or_none(value) if isinstance(value, list | tuple) else value for name, value in parsed.items()
        }
        built = {
            name: group.build(**{option: given.pop(option) for option in group.options})
            for name, group in groups.items()
        }
        return command(**given, **built)

    return parameters, call


def _list_or_none(values: Sequence[Any]) -> list[Any] | None:
    """An option that may be repeated has a value each time that it is given. So with none, it was not given."""
    return list(values) or None
