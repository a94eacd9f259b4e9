"""The policy's options as flags, and those that choose the policy file."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

import typer

from protodump.cli.groups import OptionGroup
from protodump.compare.policy.file import Config
from protodump.compare.policy.finding import find_config
from protodump.compare.policy.rules import OPTIONS, Settings, parse_settings


def _flag(kind: Any, flag: str, metavar: str | None, text: str) -> Any:
    return Annotated[kind, typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Policy")]


class PolicyChoice(NamedTuple):
    file: str | None
    reads_file: bool
    flags: Settings

    def config(self, find: Callable[[str | None], Config] = find_config) -> Config:
        return replace(find(self.file) if self.reads_file else Config(), flags=self.flags)


def _choice(config: str | None, no_config: bool, **flags: Any) -> PolicyChoice:
    return PolicyChoice(
        config, not no_config, parse_settings({name: each for name, each in flags.items() if each != []})
    )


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
    _choice,
)
