"""The commands, by name. Only the one that is called is imported."""

from collections.abc import Callable
from typing import Any

from protodump.base.registry import Registry

COMMANDS: Registry[Callable[..., Any]] = Registry(
    "command",
    {
        "diff": "protodump.cli.commands.diff:diff",
        "check": "protodump.cli.commands.check:check",
        "dump": "protodump.cli.commands.dump:dump",
        "info": "protodump.cli.commands.info:info",
        "tensor": "protodump.cli.commands.tensor:tensor",
        "view": "protodump.cli.commands.view:view",
        "export": "protodump.cli.commands.export:export",
        "git diff": "protodump.cli.commands.git_diff:git_diff",
        "git log": "protodump.cli.commands.git_log:git_log",
        "git install": "protodump.cli.commands.git_setup:install",
        "git uninstall": "protodump.cli.commands.git_setup:uninstall",
        "git status": "protodump.cli.commands.git_setup:status",
    },
)
