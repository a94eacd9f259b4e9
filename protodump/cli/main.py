"""The entry point: turns every failure into a line and an exit code, and keeps Typer off the usual paths."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from protodump.base import process
from protodump.base.errors import ProtodumpError
from protodump.base.saving import is_closed_pipe
from protodump.cli import terminal
from protodump.cli.hooks import HOOKS, run_hook

_SIGNALLED = 128


class _Terminated(BaseException):
    """Unwinds the run as Ctrl-C does, so that no worker or half-written file is left."""

    def __init__(self, number: int) -> None:
        self.number = number


def _terminate(number: int, _: object) -> NoReturn:
    signal.signal(number, signal.SIG_IGN)
    raise _Terminated(number)


def main(program: Callable[[list[str]], int] | None = None) -> NoReturn:
    """`program` takes the place of the command line."""
    # A run is short and builds one large graph, which the collector would only walk again and again.
    gc.disable()
    process.claim()
    for number in process.ending_signals():
        signal.signal(number, _terminate)
    code = run(sys.argv[1:], program)
    process.end_children()
    terminal.flush()
    # Tearing down a large graph can take as long as building it. A profiler or tracer needs the plain exit.
    if sys.getprofile() or sys.gettrace():
        sys.exit(code)
    os._exit(code)


def run(arguments: list[str], program: Callable[[list[str]], int] | None = None) -> int:
    is_hook = len(arguments) > 1 and arguments[0] == "git" and arguments[1] in HOOKS and arguments[2:] != ["--help"]
    try:
        if program:
            return program(arguments)
        if is_hook:
            run_hook(arguments[1], arguments[2:])
            return 0
        with terminal.progress_bar():
            return _run_command(arguments)
    except KeyboardInterrupt:
        return _SIGNALLED + signal.SIGINT
    except _Terminated as stop:
        return _SIGNALLED + stop.number
    except ProtodumpError as error:
        terminal.complain(str(error))
    except MemoryError:
        terminal.complain("out of memory; free some, or raise the limit on this process")
    except OSError as error:
        if is_closed_pipe(error) and not error.filename:
            return 0 if is_hook else 2
        terminal.complain(f"{error.filename or 'a system call failed'}: {(error.strerror or str(error)).lower()}")
    except Exception as error:
        if os.environ.get("PROTODUMP_DEBUG"):
            raise
        terminal.complain(f"internal error, {error!r}; please report it, with the output under PROTODUMP_DEBUG=1")
    return 0 if is_hook else 2


def _run_command(arguments: list[str]) -> int:
    from protodump.cli.plain_calls import is_plain_call, run_plain_call

    if is_plain_call(arguments):
        return run_plain_call(arguments)
    from protodump.cli.app import run_app

    return run_app(arguments)
