"""The policy's options as flags, and those that choose the policy file."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

from protodump.cli.groups import OptionGroup
from protodump.cli.options import as_option
from protodump.compare.policy.file import Config
from protodump.compare.policy.file_lookup import find_config
from protodump.compare.policy.options import Option, Quantity
from protodump.compare.policy.rules import CHECK_OPTIONS, OPTIONS, RUN_OPTIONS, Settings, parse_settings


def _flag(kind: Any, flag: str, metavar: str, text: str, panel: str = "Policy") -> Any:
    return Annotated[kind, as_option(flag, metavar=metavar, help=text, rich_help_panel=panel)]


def _flag_for(name: str, option: Option) -> Any:
    kinds: dict[type, Any] = {list: list[str], dict: list[str], Quantity: str}
    panels = dict.fromkeys(("run", "max_kl", *RUN_OPTIONS), "Running") | dict.fromkeys(
        ("check", *CHECK_OPTIONS), "Rules"
    )
    kind, panel = kinds.get(option.takes, option.takes), panels.get(name, "Policy")
    return _flag(kind | None, option.flag, option.metavar, option.help, panel)


class PolicyChoice(NamedTuple):
    file: str | None
    reads_file: bool
    flags: Settings

    def config(self, find: Callable[[str | None], Config] = find_config) -> Config:
        return replace(find(self.file) if self.reads_file else Config(), flags=self.flags)


def _choice(config: str | None, no_config: bool, **flags: Any) -> PolicyChoice:
    return PolicyChoice(config, not no_config, parse_settings(flags))


POLICY = OptionGroup(
    {
        **{name: (_flag_for(name, each), None) for name, each in OPTIONS.items()},
        "config": (_flag(str | None, "--config", "FILE", "The policy file, in place of the nearest one."), None),
        "no_config": (_flag(bool, "--no-config", "", "Read no policy file."), False),
    },
    _choice,
)
_FOR_CHECK = (*CHECK_OPTIONS, "ignore_nodes", "ignore_tensors", "config", "no_config")
RULES = OptionGroup({name: POLICY.options[name] for name in _FOR_CHECK}, _choice)
