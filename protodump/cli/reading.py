"""The options that say how to read a model."""

from typing import Annotated, Any, NamedTuple

from protodump.base.errors import ProtodumpError
from protodump.cli.groups import OptionGroup
from protodump.cli.options import as_option
from protodump.readers.load import find_source
from protodump.readers.request import Choices


class _Choice(NamedTuple):
    flag: str
    metavar: str
    help: str
    type: Any = str


# By the names of Choices' fields.
_CHOICES = {
    "format": _Choice("--as", "FORMAT", "The format, if detection is wrong."),
    "tags": _Choice("--tags", "LIST", "Which meta graph of a SavedModel."),
    "graph": _Choice("--graph", "N", "Which graph of an event file; 1 is the oldest.", int),
    "params": _Choice("--params", "FILE", "A SMAUG params file."),
}


class Reading(NamedTuple):
    choices: Choices
    files: list[str]  # those that the options name, which are inputs too


def _option(choice: _Choice, per_side: bool = False) -> tuple[Any, None]:
    text = f"{choice.help} Give it twice for OLD, then NEW." if per_side else choice.help
    one = choice.type
    option = as_option(choice.flag, metavar=choice.metavar, help=text, rich_help_panel="Reading")
    return Annotated[(list[one] if per_side else one) | None, option], None  # type: ignore[valid-type]


def _reading(
    params: str | None = None, schema: list[str] | None = None, message: str | None = None, **given: Any
) -> Reading:
    choices = Choices(
        **given, params=find_source(params) if params else None, message_class=_message_class(schema, message)
    )
    return Reading(choices, [*(schema or ()), *([params] if params else ())])


def _message_class(schema: list[str] | None, message: str | None) -> Any:
    if schema:
        from protodump.readers import user_schema

        return user_schema.message_class(tuple(schema), message)
    if message:
        raise ProtodumpError("--message names a type of a schema; give that with --schema")
    return None


def _both_readings(schema: list[str] | None, message: str | None, **given: list[Any] | None) -> list[Reading]:
    for name, values in given.items():
        if values and len(values) > 2:
            flag = _CHOICES[name].flag
            raise ProtodumpError(f"{flag} is given {len(values)} times; give it once for both sides, or once for each")
    # The first value is the old side's and the last the new side's, which is the same one if there is only one.
    sides = [_reading(**{name: values[at] for name, values in given.items() if values}) for at in (0, -1)]
    message_class = _message_class(schema, message)
    return [
        Reading(each.choices._replace(message_class=message_class), [*each.files, *(schema or ())]) for each in sides
    ]


_SCHEMA_OPTIONS = {
    "schema": _option(_Choice("--schema", "FILE", "A .proto file or descriptor set, to read any message.", list[str])),
    "message": _option(_Choice("--message", "NAME", "The message type, with --schema.")),
}
READING = OptionGroup({name: _option(each) for name, each in _CHOICES.items()}, _reading)
READING_ANY_MESSAGE = OptionGroup(READING.options | _SCHEMA_OPTIONS, _reading)
READING_REVISIONS = OptionGroup({name: READING.options[name] for name in ("tags", "graph")}, _reading)
READING_TWO_SIDES = OptionGroup(
    {name: _option(each, per_side=True) for name, each in _CHOICES.items()} | _SCHEMA_OPTIONS, _both_readings
)
