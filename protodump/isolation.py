"""Run native code in a child process, where a crash, a hang or a huge allocation costs only its result."""

import contextlib
import os
import pickle
import signal
import warnings
from collections.abc import Callable
from typing import Generic, NoReturn, TypeVar

from protodump import limits

T = TypeVar("T")


class Isolated(Generic[T]):
    """Starts `work` at once. Without fork (Windows), it runs in this process when its result is asked for."""

    def __init__(self, work: Callable[[], T], seconds: int = limits.NATIVE_SECONDS) -> None:
        self._work = work
        self._child = 0
        if not hasattr(os, "fork"):
            return
        self._pipe, write_end = os.pipe()
        try:
            with warnings.catch_warnings():
                # Python warns of locks held by other threads. The child's alarm ends such a wait.
                warnings.simplefilter("ignore", DeprecationWarning)
                self._child = os.fork()
        except OSError:
            os.close(self._pipe)
        else:
            if self._child == 0:
                os.close(self._pipe)
                _serve(work, write_end, seconds)
        os.close(write_end)

    def result(self) -> T | None:
        """What `work` returned, or None if it raised, crashed or ran out of time."""
        if not self._child:
            try:
                return self._work()
            except Exception:
                return None
        try:
            with open(self._pipe, "rb") as pipe:
                value: T = pickle.load(pipe)
                return value
        except (EOFError, pickle.UnpicklingError):
            return None
        finally:
            with contextlib.suppress(ProcessLookupError, ChildProcessError):
                os.kill(self._child, signal.SIGKILL)
                os.waitpid(self._child, 0)


def _serve(work: Callable[[], object], pipe: int, seconds: int) -> NoReturn:
    try:
        import faulthandler

        faulthandler.disable()
        quiet = os.open(os.devnull, os.O_WRONLY)
        os.dup2(quiet, 1)
        os.dup2(quiet, 2)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.alarm(seconds)
        _cap_memory()
        answer = pickle.dumps(work())
        # Waiting for the parent to read is not part of the work.
        signal.alarm(0)
        with open(pipe, "wb") as out:
            out.write(answer)
    finally:
        os._exit(0)


def _cap_memory() -> None:
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(OSError, ValueError), open("/proc/self/statm") as statm:
        cap = int(statm.read().split()[0]) * resource.getpagesize() + limits.NATIVE_BYTES
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
