"""The policy's options as flags, and those that choose the policy file."""

from dataclasses import replace
from typing import Annotated, Any

import typer

from protodump.cli.groups import OptionGroup
from protodump.compare.policy.file import Config, find_config
from protodump.compare.policy.rules import OPTIONS, parse_settings


def _flag(kind: Any, flag: str, metavar: str | None, text: str) -> Any:
    return Annotated[kind, typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Policy")]


def _config(config: str | None, no_config: bool, **flags: Any) -> Config:
    given = {name: value for name, value in flags.items() if value != []}
    return replace(Config() if no_config else find_config(config), flags=parse_settings(given))


POLICY = OptionGroup(
    {
        **{
            name: (
                _flag(float | None if each.is_number else list[str] | None, each.flag, each.metavar, each.help),
                None,
            )
            for name, each in OPTIONS.items()
        },
        "config": (_flag(str | None, "--config", "FILE", "The policy file, in place of the nearest one."), None),
        "no_config": (_flag(bool, "--no-config", None, "Read no policy file."), False),
    },
    _config,
)
