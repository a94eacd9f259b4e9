"""The tree of commands, as Typer parses it."""

import inspect
import os
from collections.abc import Callable
from typing import Annotated, Any, get_args

import typer

from protodump import __version__
from protodump.base.errors import ProtodumpError
from protodump.cli import terminal
from protodump.cli.commands.registry import COMMANDS
from protodump.cli.groups import declaration_of, ungrouped
from protodump.cli.hooks import HOOKS
from protodump.cli.options import Declared, switch

_COMPLETING = "_PROTODUMP_COMPLETE"  # set by the shell


def _show_help(context: typer.Context, wanted: bool) -> None:
    if wanted and not context.resilient_parsing:
        from protodump.cli.examples import examples_of

        typer.echo(context.get_help())
        typer.echo(examples_of(context.command_path.partition(" ")[2]))
        raise typer.Exit


_HELP = switch("--help", "-h", callback=_show_help, is_eager=True, help="Show this message and exit.")


def _for_typer(command: Callable[..., Any]) -> Callable[..., Any]:
    parameters, call = ungrouped(command)
    show_help = inspect.Parameter(
        "show_help", inspect.Parameter.KEYWORD_ONLY, annotation=Annotated[bool, _HELP], default=False
    )
    parameters = [
        parameter.replace(annotation=_in_typers_terms(parameter.annotation)) for parameter in (*parameters, show_help)
    ]

    def run(show_help: bool, **parsed: Any) -> Any:
        return call(**parsed)

    run.__doc__ = command.__doc__
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run


def _in_typers_terms(annotation: Any) -> Any:
    declared = declaration_of(annotation)
    if not isinstance(declared, Declared):
        return annotation
    declare = typer.Option if declared.flags else typer.Argument
    return Annotated[get_args(annotation)[0], declare(*declared.flags, **declared.settings)]


def _version(wanted: bool) -> None:
    if wanted:
        terminal.show([f"protodump {__version__}\n"])
        raise typer.Exit


def _root(
    version: Annotated[bool, switch("--version", callback=_version, is_eager=True, help="Print the version.")] = False,
    no_pager: Annotated[bool, switch("--no-pager", help="Never send long output to a pager.")] = False,
) -> None:
    """Say what changed between two models or checkpoints, and whether the new one is still right.

    It reads ONNX, TensorFlow, TensorBoard, TFLite, Core ML, SMAUG, safetensors, PyTorch and GGUF files.
    """


def _git() -> None:
    """Review models in git, and gate pull requests."""


def _called_by_git(arguments: list[str]) -> None:
    """Called by git, as `protodump git install` sets up. See docs/ci.md."""


def _app(arguments: list[str]) -> typer.Typer:
    called = [name for name in COMMANDS if arguments[: len(name.split())] == name.split()]
    app = typer.Typer(add_completion=not called and arguments != ["--version"])
    git = typer.Typer(add_completion=False)
    app.callback()(_for_typer(_root))
    git.callback()(_for_typer(_git))
    app.add_typer(git, name="git")
    for name in called or ([] if arguments == ["--version"] else COMMANDS):
        (git if name.startswith("git ") else app).command(name.split()[-1])(_for_typer(COMMANDS[name]))
    # Here only for --help: main.py runs these without Typer.
    if not called:
        for hook in HOOKS:
            git.command(hook, hidden=True)(_called_by_git)
    return app


def run_app(arguments: list[str]) -> int:
    paths: list[str] = []
    end = arguments.index("--") if "--" in arguments else len(arguments)
    if "--no-pager" not in arguments[:end]:
        terminal.allow_pager()
    arguments = [*(word for word in arguments[:end] if word != "--no-pager"), *arguments[end:]]
    if arguments[:2] == ["git", "log"] and "--" in arguments[:-1]:
        # Options may follow the path.
        end = arguments.index("--")
        paths, arguments = [arguments[end + 1]], [*arguments[:end], *arguments[end + 2 :]]
    if arguments[:2] == ["git", "diff"]:
        # The parser would drop the `--`, and take a file named -x.onnx, as pre-commit may pass one, for an option.
        end = arguments.index("--") if "--" in arguments else len(arguments)
        dashed = [word for word in arguments[2:end] if word.startswith("-") and "." in word and os.path.isfile(word)]
        paths, arguments = ([*dashed, *arguments[end + 1 :]], [word for word in arguments[:end] if word not in dashed])
    is_bare = arguments in ([], ["git"]) and _COMPLETING not in os.environ
    try:
        code = _app(arguments)(
            [*arguments, "--help"] if is_bare else arguments, prog_name="protodump", standalone_mode=False, obj=paths
        )
    except SystemExit as end_of_completion:
        return int(bool(end_of_completion.code))
    except typer.Abort:
        raise KeyboardInterrupt from None
    except Exception as error:
        # Usage errors are Click's or, in newer releases, Typer's own; both have this method.
        if not hasattr(error, "format_message"):
            raise
        command = getattr(getattr(error, "ctx", None), "command_path", "protodump")
        raise ProtodumpError(f"{' '.join(error.format_message().split())} See `{command} --help`.") from None
    return 2 if is_bare else code or 0
