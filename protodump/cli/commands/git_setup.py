"""`protodump git install`, `uninstall` and `status`."""

from collections.abc import Iterable
from typing import Annotated

from protodump.cli import terminal
from protodump.cli.options import as_option, switch
from protodump.git import install as installing
from protodump.model.text import escape

Global = Annotated[bool, switch("--global", help="For all of this user's repositories.")]
DryRun = Annotated[bool, switch("--dry-run", help="Say what would change, and change nothing.")]
Patterns = Annotated[list[str] | None, as_option("--pattern", metavar="GLOB", help="Further files to treat as models.")]


def _say(lines: Iterable[str]) -> None:
    terminal.show([escape(line) + "\n" for line in lines])


def install(is_global: Global = False, dry_run: DryRun = False, pattern: Patterns = None) -> None:
    """Make git diff, log -p, show and difftool show model changes."""
    _say(list(installing.Setup(is_global, dry_run).install(pattern or [])) or ["already installed"])
    if not dry_run and installing.in_repository():
        if problem := installing.overruled():
            terminal.warn([f"not active in this repository: {problem}"])
        else:
            _say(["checked: git now uses protodump for this repository's models"])


def uninstall(is_global: Global = False, dry_run: DryRun = False) -> None:
    """Remove what install added."""
    _say(list(installing.Setup(is_global, dry_run).uninstall()) or ["not installed, so nothing was removed"])


def status() -> None:
    """Say what is installed, and whether git uses it here."""
    _say(installing.status())
