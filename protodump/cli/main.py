"""The entry point: turns every failure into a line and an exit code, and keeps Typer off git's path."""

import gc
import os
import sys
from typing import NoReturn

from protodump.base import process
from protodump.base.errors import ProtodumpError
from protodump.cli import terminal
from protodump.cli.hooks import HOOKS, run_hook

_INTERRUPTED = 130


def main() -> NoReturn:
    # A run is short and builds one large graph, which the collector would only walk again and again.
    gc.disable()
    process.claim()
    code = run(sys.argv[1:])
    terminal.flush()
    # Tearing down a large graph can take as long as building it. A profiler or tracer needs the plain exit.
    if sys.getprofile() or sys.gettrace():
        sys.exit(code)
    os._exit(code)


def run(arguments: list[str]) -> int:
    is_hook = len(arguments) > 1 and arguments[0] == "git" and arguments[1] in HOOKS and arguments[2:] != ["--help"]
    try:
        if is_hook:
            run_hook(arguments[1], arguments[2:])
            return 0
        from protodump.cli.app import run_app

        with terminal.progress_bar():
            return run_app(arguments)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        return 0
    except ProtodumpError as error:
        terminal.complain(str(error))
    except MemoryError:
        terminal.complain("out of memory; free some, or raise the limit on this process")
    except OSError as error:
        terminal.complain(f"{error.filename or 'a system call failed'}: {(error.strerror or str(error)).lower()}")
    except Exception as error:
        if os.environ.get("PROTODUMP_DEBUG"):
            raise
        terminal.complain(f"internal error, {error!r}; please report it, with the output under PROTODUMP_DEBUG=1")
    return 0 if is_hook else 2
