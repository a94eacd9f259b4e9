"""The tree of commands."""

import os
from typing import Annotated, Any

import typer

from protodump import __version__
from protodump.base.errors import ProtodumpError
from protodump.cli import diffing, git_setup, inspecting, terminal

_SETTINGS: dict[str, Any] = {"add_completion": False, "context_settings": {"help_option_names": ["-h", "--help"]}}
app = typer.Typer(**_SETTINGS)
git = typer.Typer(help="Review models in git.", **_SETTINGS)


def _version(wanted: bool) -> None:
    if wanted:
        terminal.show([f"protodump {__version__}\n"])
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Dump and diff ONNX, TensorFlow, TensorBoard and SMAUG models."""


def _called_by_git(arguments: list[str]) -> None:
    """Called by git, as `protodump git install` sets up. See docs/git.md."""


app.command()(diffing.diff)
for _command in (inspecting.dump, inspecting.info, inspecting.tensor, inspecting.view, inspecting.export):
    app.command()(_command)
app.add_typer(git, name="git")
git.command("diff")(diffing.git_diff)
for _setup in (git_setup.install, git_setup.uninstall, git_setup.status):
    git.command()(_setup)
# Here only for --help: main.py runs these without Typer.
for _hook in ("textconv", "driver", "difftool"):
    git.command(_hook, hidden=True)(_called_by_git)


def run_app(arguments: list[str]) -> int:
    paths: list[str] = []
    if arguments[:2] == ["git", "diff"]:
        # The parser would drop the `--`, and take a file named -x.onnx, as pre-commit may pass one, for an option.
        end = arguments.index("--") if "--" in arguments else len(arguments)
        dashed = [word for word in arguments[2:end] if word.startswith("-") and "." in word and os.path.isfile(word)]
        paths, arguments = ([*dashed, *arguments[end + 1 :]], [word for word in arguments[:end] if word not in dashed])
    is_bare = arguments in ([], ["git"])
    try:
        code = app(
            [*arguments, "--help"] if is_bare else arguments, prog_name="protodump", standalone_mode=False, obj=paths
        )
    except typer.Abort:
        raise KeyboardInterrupt from None
    except Exception as error:
        # Usage errors are Click's or, in newer releases, Typer's own; both have this method.
        if not hasattr(error, "format_message"):
            raise
        command = getattr(getattr(error, "ctx", None), "command_path", "protodump")
        raise ProtodumpError(f"{' '.join(error.format_message().split())} See `{command} --help`.") from None
    return 2 if is_bare else code or 0
